package notify

import (
	"strings"
	"unicode"
)

const zeroWidthSpace = '\u200b'

// unlinked breaks up what a chat or mail program would take for a mention, a link, an emoji or a template.
func unlinked(text string) string {
	var out strings.Builder
	var last rune
	for _, r := range text {
		if strings.ContainsRune(`@#.:]{|\`, last) && !unicode.IsSpace(r) {
			out.WriteRune(zeroWidthSpace)
		}
		out.WriteRune(r)
		last = r
	}
	return out.String()
}

// lookalikes stand in for the marks of emphasis, which Slack and Google Chat have no way to escape.
var lookalikes = map[rune]rune{'*': '∗', '~': '∼', '`': 'ˋ', '_': 'ˍ'}

// inert is text in which a chat program finds no mention, link or emphasis. Angle brackets are left to each format.
func inert(text string) string {
	runes := []rune(text)
	isInWord := func(i int) bool {
		return i > 0 && i < len(runes)-1 && isAlphanumeric(runes[i-1]) && isAlphanumeric(runes[i+1])
	}
	for i, r := range runes {
		// An underscore inside a word, as in a tool's name, marks nothing.
		if lookalike, isMark := lookalikes[r]; isMark && (r != '_' || !isInWord(i)) {
			runes[i] = lookalike
		}
	}
	return unlinked(string(runes))
}

func isAlphanumeric(r rune) bool {
	return r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r))
}

var (
	// slackEntities is Slack's own escaping.
	slackEntities = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	// angleQuotes is for the services that would show an entity as it is written.
	angleQuotes = strings.NewReplacer("<", "‹", ">", "›")
)

func withoutMarkup(text string) string { return angleQuotes.Replace(inert(text)) }
