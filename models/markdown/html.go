// Package markdown renders text that anyone may have written, and says what of it a person then sees.
package markdown

import (
	"bytes"
	"html"
	"regexp"
	"strings"

	"github.com/microcosm-cc/bluemonday"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
)

// maxBrackets bounds the parser, whose time grows with the square of unclosed links.
const maxBrackets = 4000

var (
	parser    = goldmark.New(goldmark.WithExtensions(extension.Table, extension.Strikethrough))
	sanitiser = newSanitiser()

	// A code block's language is not shown, so only a name that can carry no message is kept.
	language = regexp.MustCompile(`(?i)^language-(bash|c|console|cpp|csharp|css|csv|diff|dockerfile|go|graphql|html|http|ini|` +
		`java|javascript|js|json|jsx|kotlin|markdown|md|mermaid|php|powershell|py|python|ruby|rust|sh|shell|sql|swift|` +
		`text|toml|ts|tsx|typescript|xml|yaml|yml|zsh)$`)
)

// newSanitiser allows no image: loading one would tell its host who is reading, and what.
func newSanitiser() *bluemonday.Policy {
	policy := bluemonday.NewPolicy()
	policy.AllowStandardURLs()
	policy.AllowAttrs("href").OnElements("a")
	policy.AllowAttrs("start").Matching(bluemonday.Integer).OnElements("ol")
	policy.AllowAttrs("class").Matching(language).OnElements("code")
	policy.AllowElements("p", "br", "hr", "h1", "h2", "h3", "h4", "h5", "h6", "em", "strong", "del", "code", "pre", "blockquote",
		"ul", "ol", "li", "table", "thead", "tbody", "tr", "th", "td")
	return policy
}

// HTML renders Markdown as HTML that is safe to put in a page.
func HTML(source string) string {
	var rendered bytes.Buffer
	if isShownAsTyped(source) || parser.Convert([]byte(source), &rendered) != nil {
		return "<pre>" + html.EscapeString(WithoutInvisible(source)) + "</pre>"
	}
	return WithoutInvisible(sanitiser.SanitizeReader(&rendered).String())
}

func isShownAsTyped(source string) bool { return strings.Count(source, "[") > maxBrackets }
