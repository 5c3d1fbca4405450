package secrets

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

// longestInURL is the longest value that is looked for in more than its plainest spellings.
const longestInURL = 16 << 10

// plainSpellings is a secret as it is, and as the plainest encoders of JSON and of a query write it.
func plainSpellings(secret string) []string {
	spellings := []string{inJSON(secret), secret}
	if len(secret) <= longestInURL {
		spellings = append(spellings, url.QueryEscape(secret))
	}
	return withoutRepeats(spellings)
}

// What encoders of URLs leave as it is, or of JSON escape, beyond the least.
var (
	likeJavaScript = strings.NewReplacer("%21", "!", "%27", "'", "%28", "(", "%29", ")", "%2A", "*")
	likeGo         = strings.NewReplacer("<", `\u003c`, ">", `\u003e`, "&", `\u0026`)
)

// allSpellings adds those of Python's, JavaScript's, Go's and PHP's encoders, and JSON inside JSON.
// A secret of letters, digits, dots, dashes and underscores has only one.
func allSpellings(secret string) []string {
	spellings := plainSpellings(secret)
	if len(spellings) == 1 || len(secret) > longestInURL {
		return spellings
	}
	inPath := strings.ReplaceAll(url.QueryEscape(secret), "+", "%20")
	spellings = append(spellings, inPath, strings.ReplaceAll(inPath, "%2F", "/"), likeJavaScript.Replace(inPath))
	least := inJSON(secret)
	ascii := asASCII(least)
	for _, escaped := range []string{least, ascii, likeGo.Replace(least), strings.ReplaceAll(ascii, "/", `\/`)} {
		spellings = append(spellings, escaped, inJSON(escaped))
	}
	return withoutRepeats(spellings)
}

func inJSON(text string) string {
	quoted := rawjson.String(text)
	return string(quoted[1 : len(quoted)-1])
}

func asASCII(text string) string {
	var escaped []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		if unit < utf8.RuneSelf {
			escaped = append(escaped, byte(unit))
		} else {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	return string(escaped)
}

func withoutRepeats(all []string) (distinct []string) {
	for _, text := range all {
		if !slices.Contains(distinct, text) {
			distinct = append(distinct, text)
		}
	}
	return distinct
}
