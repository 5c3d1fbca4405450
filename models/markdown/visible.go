package markdown

import (
	"errors"
	"html"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/strikethrough"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/table"
	"github.com/microcosm-cc/bluemonday"
)

// Visible is Markdown that says what HTML(source) shows, and no more. It is made from that HTML, so it needs no list of
// the places where text can hide: comments, tags, images, link titles, unused definitions, surplus table cells.
// A source that hides nothing is returned as it is.
func Visible(source string) string {
	if isShownAsTyped(source) {
		return WithoutInvisible(source)
	}
	shown := HTML(source)
	rewritten, err := rewrite(shown)
	if err != nil {
		return html.UnescapeString(bluemonday.StrictPolicy().Sanitize(shown))
	}
	if wording(rewritten) == wording(source) {
		return source
	}
	return rewritten
}

// maxNesting bounds the rewriter, whose time grows with the depth of lists and quotes times their length.
const maxNesting = 20

var (
	container  = regexp.MustCompile(`</?(?:blockquote|ul|ol|em|strong|del)\b`)
	errTooDeep = errors.New("the text is nested too deeply")
)

func rewrite(shown string) (string, error) {
	depth := 0
	for _, tag := range container.FindAllString(shown, -1) {
		if tag[1] == '/' {
			depth--
		} else if depth++; depth > maxNesting {
			return "", errTooDeep
		}
	}
	return converter.NewConverter(converter.WithPlugins(
		base.NewBasePlugin(),
		commonmark.NewCommonmarkPlugin(
			commonmark.WithListEndComment(false),
			commonmark.WithLinkEmptyContentBehavior(commonmark.LinkBehaviorSkip),
		),
		strikethrough.NewStrikethroughPlugin(),
		table.NewTablePlugin(table.WithCellPaddingBehavior(table.CellPaddingBehaviorMinimal)),
	)).ConvertString(shown)
}

var (
	listNumber   = regexp.MustCompile(`(?m)^[ \t>]*\d{1,3}[.)] `)
	escapedMarks = strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&")
)

// wording is text without the spaces, marks and list numbers in which two spellings of the same Markdown differ.
func wording(text string) string {
	return strings.Map(func(r rune) rune {
		if r < utf8.RuneSelf && r != '<' && (unicode.IsSpace(r) || unicode.IsPunct(r) || unicode.IsSymbol(r)) {
			return -1
		}
		return r
	}, escapedMarks.Replace(listNumber.ReplaceAllString(text, "")))
}

// maxJoiners is the longest run of invisible characters that emoji and scripts need.
const maxJoiners = 2

// WithoutInvisible drops what could spell words that only a program reads: Unicode's tags and extra variation
// selectors, and longer runs of any other invisible characters.
func WithoutInvisible(text string) string {
	const firstTag, lastSelector = 0xE0000, 0xE0FFF
	var kept strings.Builder
	var run []rune
	flush := func() {
		if len(run) <= maxJoiners {
			kept.WriteString(string(run))
		}
		run = run[:0]
	}
	for _, r := range text {
		switch {
		case r >= firstTag && r <= lastSelector:
		case isInvisible(r):
			run = append(run, r)
		default:
			flush()
			kept.WriteRune(r)
		}
	}
	flush()
	return kept.String()
}

func isInvisible(r rune) bool {
	return r >= utf8.RuneSelf &&
		unicode.In(r, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}
