// Package markdown renders text that anyone may have written, and says what of it a person then sees.
package markdown

import (
	"bytes"
	"html"
	"regexp"
	"strings"

	"github.com/microcosm-cc/bluemonday"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// maxBrackets bounds the parser, whose time grows with the square of unclosed links.
const maxBrackets = 4000

var (
	parser = goldmark.New(
		goldmark.WithExtensions(extension.Table, extension.Strikethrough),
		goldmark.WithRendererOptions(renderer.WithNodeRenderers(util.Prioritized(inlineHTML{}, 1))),
	)
	sanitiser = newSanitiser()

	// A code block's language is not shown, so only a name that can carry no message is kept.
	language = regexp.MustCompile(`(?i)^language-(bash|c|console|cpp|csharp|css|csv|diff|dockerfile|go|graphql|html|http|ini|` +
		`java|javascript|js|json|jsx|kotlin|markdown|md|mermaid|php|powershell|py|python|ruby|rust|sh|shell|sql|swift|` +
		`cmd|conf|cs|dart|docker|elixir|env|haskell|hcl|jsonc|lua|make|makefile|nginx|perl|plaintext|proto|protobuf|r|rb|rs|` +
		`scala|scss|svelte|terraform|tf|txt|vue|text|toml|ts|tsx|typescript|xml|yaml|yml|zsh)$`)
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

// LeavesOut reports whether a source has HTML or an image, which its rendering drops.
func LeavesOut(source string) (found bool) {
	if isShownAsTyped(source) {
		return false
	}
	typed := []byte(source)
	_ = ast.Walk(parser.Parser().Parse(text.NewReader(typed)), func(node ast.Node, _ bool) (ast.WalkStatus, error) {
		kind := node.Kind()
		found = found || kind == ast.KindHTMLBlock || kind == ast.KindImage || kind == ast.KindRawHTML && !isLineBreak(node, typed)
		return ast.WalkContinue, nil
	})
	return found
}

// inlineHTML drops every tag but <br>, which is the only way to break a line in a table's cell.
type inlineHTML struct{}

func (inlineHTML) RegisterFuncs(registry renderer.NodeRendererFuncRegisterer) {
	registry.Register(ast.KindRawHTML, func(w util.BufWriter, source []byte, node ast.Node, entering bool) (_ ast.WalkStatus, err error) {
		if entering && isLineBreak(node, source) {
			_, err = w.WriteString("<br>")
		}
		return ast.WalkSkipChildren, err
	})
}

var lineBreak = regexp.MustCompile(`(?i)^<br ?/?>$`)

func isLineBreak(node ast.Node, source []byte) bool {
	return lineBreak.Match(node.(*ast.RawHTML).Segments.Value(source))
}
