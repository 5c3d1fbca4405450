package dashboard

import (
	"net/http"
	"slices"

	"github.com/behalf-gateway/behalf/views"
)

// isPoll reports whether a page's script is asking, rather than a person.
func (v *Visit) isPoll() bool { return v.Request().Header.Get("HX-Request") != "" }

// isCurrent reports whether the part of the page that is asking already shows one of these states.
func (v *Visit) isCurrent(stamps ...string) bool {
	shown := v.Request().Header.Get(views.ShownHeader)
	return shown != "" && slices.Contains(stamps, shown)
}

// reloadPage answers a script whose page can no longer be served, so that the reader sees why.
func (v *Visit) reloadPage() error {
	v.Response().Header().Set("HX-Refresh", "true")
	return v.NoContent(http.StatusNoContent)
}
