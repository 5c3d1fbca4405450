package audit

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// The summary of a call is the first words of its masked arguments.
const (
	summaryLength = 1000
	summaryWords  = 32
	maxWordLength = 64
)

var jsonEscape = regexp.MustCompile(`\\(u[0-9a-fA-F]{4}|.)`)

func summaryOf(inputs string) []string {
	if len(inputs) > summaryLength {
		inputs = fmt.Sprintf("%.*s", summaryLength, inputs) // by characters, as SQL cuts it
	}
	if strings.Contains(inputs, `\`) {
		inputs = jsonEscape.ReplaceAllStringFunc(inputs, func(escape string) string {
			return rawjson.Plain(jsontext.Value(`"` + escape + `"`))
		})
	}
	return wordsOf(inputs, isBetweenWords)
}

func isBetweenWords(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }

// soughtWords is what a bare word asks of a summary: each of these must match one of its words.
func soughtWords(text string) (sought []glob) {
	for _, word := range wordsOf(text, func(r rune) bool { return r != '*' && isBetweenWords(r) }) {
		sought = append(sought, strings.Split(word, "*"))
	}
	return sought
}

func hasWords(summary []string, sought []glob) bool {
	isMissing := func(word glob) bool { return !slices.ContainsFunc(summary, word.matches) }
	return len(sought) > 0 && !slices.ContainsFunc(sought, isMissing)
}

func wordsOf(text string, isBetween func(rune) bool) (words []string) {
	for word := range strings.FieldsFuncSeq(strings.ToLower(text), isBetween) {
		if word = models.Clip(word, maxWordLength); !slices.Contains(words, word) {
			words = append(words, word)
		}
		if len(words) == summaryWords {
			break
		}
	}
	return words
}
