package webtest

import (
	"slices"
	"strings"
	"unicode"
)

// The words of Pages, its tools and its permissions. A lone "page" is any page of the dashboard.
var (
	wordsOfPages = []string{"pages", "site", "reader", "readers", "draft", "drafts"}
	partsOfPages = []string{"_pages", "_page_", "get_doc", "_docs", "campaign", "publish"}
)

// LacksPages fails the test if the text speaks of Pages, campaigns or the site.
func LacksPages(t T, what, text string) {
	t.Helper()
	text = strings.ToLower(strings.ReplaceAll(text, "<wbr>", ""))
	isBetween := func(r rune) bool { return r != '_' && !unicode.IsLetter(r) }
	for word := range strings.FieldsFuncSeq(text, isBetween) {
		isPart := func(part string) bool { return strings.Contains(word, part) }
		isTool := word != "_page" && strings.HasSuffix(word, "_page") // the other is a field of every form
		if isTool || slices.Contains(wordsOfPages, word) || slices.ContainsFunc(partsOfPages, isPart) {
			at := strings.Index(text, word)
			t.Errorf("%s speaks of Pages: %.100s", what, text[max(0, at-40):])
			return
		}
	}
}
