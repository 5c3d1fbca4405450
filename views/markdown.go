package views

import (
	"github.com/a-h/templ"

	md "github.com/behalf-gateway/behalf/models/markdown"
)

// markdown renders text that anyone may have written.
func markdown(source string) templ.Component { return templ.Raw(md.HTML(source)) }
