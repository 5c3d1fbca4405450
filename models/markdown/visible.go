package markdown

import (
	"html"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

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

var (
	listNumber   = regexp.MustCompile(`(?m)^[ \t>]*\d{1,3}[.)] `)
	autolink     = regexp.MustCompile(`<(https?://[^\s<>]+)>`)
	escapedMarks = strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&")
)

// wording is text without the spaces, marks and list numbers in which two spellings of the same Markdown differ.
func wording(text string) string {
	text = autolink.ReplaceAllString(text, "[$1]($1)")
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
