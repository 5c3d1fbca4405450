package toolsearch

import (
	"iter"
	"strings"
	"unicode"

	"github.com/kljensen/snowball/english"
)

// words yields a text's words in lower case. It splits camelCase, and keeps an acronym whole: listGPGKeys, getPRs.
// Scripts that are written without spaces give a word for each character.
func words(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for run := range strings.FieldsFuncSeq(text, isSeparator) {
			letters, start := []rune(run), 0
			for end := 1; end <= len(letters); end++ {
				if end < len(letters) && !beginsWord(letters, end) {
					continue
				}
				if !yield(strings.ToLower(string(letters[start:end]))) {
					return
				}
				start = end
			}
		}
	}
}

func isSeparator(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r)
}

func beginsWord(letters []rune, i int) bool {
	before, letter, rest := letters[i-1], letters[i], letters[i+1:]
	switch {
	case isIdeograph(before) || isIdeograph(letter):
		return true
	case !unicode.IsUpper(letter):
		return false
	case !unicode.IsUpper(before):
		return true
	}
	isPlural := len(rest) > 0 && rest[0] == 's' && (len(rest) == 1 || !unicode.IsLower(rest[1]))
	return len(rest) > 0 && unicode.IsLower(rest[0]) && !isPlural
}

func isIdeograph(r rune) bool {
	return r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai)
}

// termOf is what a word is filed under: its stem, or that of the word which it abbreviates.
func termOf(word string) string {
	if full, isShort := abbreviations[strings.TrimSuffix(word, "s")]; isShort {
		word = full
	}
	if own, isOwn := ownStems[word]; isOwn {
		return own
	}
	return english.Stem(word, true)
}

// isFiller reports whether a word says nothing of which tool is meant.
func isFiller(word string) bool { return english.IsStopWord(word) || isOwnFiller[word] }
