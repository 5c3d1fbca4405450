package views

import (
	"regexp"

	"github.com/a-h/templ"
)

var commandFlag = regexp.MustCompile(` (--?[a-z][a-z-]{0,24})\b`)

// withWholeFlags keeps a browser from breaking a line at the hyphens of a command's flag.
func withWholeFlags(text string) templ.Component {
	return templ.Raw(commandFlag.ReplaceAllString(templ.EscapeString(text), ` <span class="unbroken">$1</span>`))
}
