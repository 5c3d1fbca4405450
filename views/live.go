package views

import (
	"fmt"
	"time"

	"github.com/a-h/templ"

	"github.com/behalf-gateway/behalf/models"
)

// ShownHeader carries the stamp of what a live part of a page shows. The server answers 204 while that is current.
const ShownHeader = "Behalf-Shown"

// live makes the element with this id fetch the page again every so often, and take its own part from it.
func live(id, address, stamp string, every time.Duration) templ.Attributes {
	return templ.Attributes{
		"id": id, "hx-get": address, "hx-select": "#" + id, "hx-swap": "outerMorph",
		"hx-trigger": fmt.Sprintf("every %dms", every.Milliseconds()), "hx-headers": models.Fields{ShownHeader: stamp}.JSON(),
	}
}
