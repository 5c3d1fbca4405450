package content

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/behalf-gateway/behalf/models"
)

// maxSlugLength is in characters, and leaves room for a number within the 80 that the tools take.
const maxSlugLength = 60

var (
	// Only Latin letters lose their marks. In other scripts a mark makes another letter: й is not и, nor が か.
	latinAccents = regexp.MustCompile(`(\p{Latin})\p{M}+`)
	slugWord     = regexp.MustCompile(`[\p{L}\p{N}][\p{L}\p{N}\p{M}]*`)
)

// slugOf is the title's words in lower case and in their own script, with hyphens between them.
func slugOf(title string) string {
	title = withoutHidden(norm.NFKD.String(title))
	title = norm.NFC.String(latinAccents.ReplaceAllString(strings.ToLower(title), "$1"))
	slug := []rune(strings.Join(slugWord.FindAllString(title, -1), "-"))
	slug = slug[:min(len(slug), maxSlugLength)]
	return cmp.Or(strings.TrimSuffix(string(slug), "-"), "page")
}

func withoutHidden(text string) string {
	return strings.Map(func(r rune) rune {
		if models.IsHidden(r) {
			return -1
		}
		return r
	}, text)
}

// PagePath is where the page with this id is, in the dashboard and below a site.
func PagePath(id string) string { return "/pages/" + url.PathEscape(id) }

// Path is where the page is in the dashboard.
func (p *Page) Path() string { return PagePath(p.ID) }

// IDInPath reads a page's id from a path's segment. The router leaves that escaped if the client
// spelled it unusually, as curl does with %d0. No id holds a percent sign, so none is unescaped twice.
func IDInPath(segment string) string {
	if id, err := url.PathUnescape(segment); err == nil {
		return id
	}
	return segment
}
