package markdown

import (
	"errors"
	"regexp"
	"strings"

	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/strikethrough"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/table"
)

// maxNesting bounds the rewriter, whose time grows with the depth of lists and quotes times their length.
const maxNesting = 20

var (
	container  = regexp.MustCompile(`</?(?:blockquote|ul|ol|em|strong|del)\b`)
	errTooDeep = errors.New("the text is nested too deeply")

	tableCell  = regexp.MustCompile(`(?s)<t[dh]>.*?</t[dh]>`)
	codeSpan   = regexp.MustCompile(`(?s)<code>.*?</code>`)
	entityLike = regexp.MustCompile(`&(#?\w+;)`)
)

// rewrite turns what HTML rendered into Markdown that renders the same.
func rewrite(shown string) (string, error) {
	depth := 0
	for _, tag := range container.FindAllString(shown, -1) {
		if tag[1] == '/' {
			depth--
		} else if depth++; depth > maxNesting {
			return "", errTooDeep
		}
	}
	rewriter := converter.NewConverter(converter.WithPlugins(
		base.NewBasePlugin(),
		commonmark.NewCommonmarkPlugin(
			commonmark.WithListEndComment(false),
			commonmark.WithLinkEmptyContentBehavior(commonmark.LinkBehaviorSkip),
		),
		strikethrough.NewStrikethroughPlugin(),
		table.NewTablePlugin(
			table.WithCellPaddingBehavior(table.CellPaddingBehaviorMinimal),
			table.WithNewlineBehavior(table.NewlineBehaviorPreserve),
		),
	))
	// The library leaves text that reads as an entity, and a bar in a cell's code, to be taken for markup.
	rewriter.Register.TextTransformer(func(_ converter.Context, text string) string {
		return entityLike.ReplaceAllString(text, "&amp;$1")
	}, converter.PriorityEarly)
	return rewriter.ConvertString(tableCell.ReplaceAllStringFunc(shown, escapeBarsInCode))
}

func escapeBarsInCode(cell string) string {
	return codeSpan.ReplaceAllStringFunc(cell, func(code string) string { return strings.ReplaceAll(code, "|", `\|`) })
}
