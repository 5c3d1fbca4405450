package views

import (
	"bytes"
	"context"
	"io"
	"strings"

	"github.com/a-h/templ"
	"github.com/microcosm-cc/bluemonday"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
)

var (
	markdownParser = goldmark.New(goldmark.WithExtensions(extension.Table, extension.Strikethrough))
	markdownPolicy = newMarkdownPolicy()
)

// newMarkdownPolicy allows no image: loading one would tell its host who is reading, and what.
func newMarkdownPolicy() *bluemonday.Policy {
	policy := bluemonday.NewPolicy()
	policy.AllowStandardURLs()
	policy.AllowAttrs("href").OnElements("a")
	policy.AllowAttrs("start").Matching(bluemonday.Integer).OnElements("ol")
	policy.AllowElements("p", "br", "hr", "h1", "h2", "h3", "h4", "h5", "h6", "em", "strong", "del", "code", "pre", "blockquote",
		"ul", "ol", "li", "table", "thead", "tbody", "tr", "th", "td")
	return policy
}

// maxMarkdownBrackets bounds the parser, whose time grows with the square of unclosed links.
const maxMarkdownBrackets = 4000

// markdown renders text that anyone may have written.
func markdown(source string) templ.Component {
	if strings.Count(source, "[") > maxMarkdownBrackets {
		return plainText(source)
	}
	return templ.ComponentFunc(func(_ context.Context, w io.Writer) error {
		var html bytes.Buffer
		if err := markdownParser.Convert([]byte(source), &html); err != nil {
			return err
		}
		return markdownPolicy.SanitizeReaderToWriter(&html, w)
	})
}
