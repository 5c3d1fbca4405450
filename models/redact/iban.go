package redact

import (
	"bytes"
	"strings"

	"github.com/behalf-gateway/behalf/models/secrets"
)

// ibanLengths is the length of an IBAN by its country.
var ibanLengths = indexCountries(map[int]string{
	15: "NO",
	16: "BE",
	18: "DK FI FK FO GL NL SD",
	19: "MK SI",
	20: "AT BA EE KZ LT LU MN XK",
	21: "CH HR LI LV",
	22: "BG BH CR DE GB GE IE ME RS VA",
	23: "AE GI IL IQ OM SO TL",
	24: "AD CZ ES MD PK RO SA SE SK TN VG",
	25: "LY PT ST",
	26: "IS TR",
	27: "BI DJ FR GR IT MC MR SM",
	28: "AL AZ BY CY DO GT HN HU LB NI PL SV",
	29: "BR EG PS QA UA",
	30: "JO KW MU YE",
	31: "MT SC",
	32: "LC",
	33: "RU",
})

func indexCountries(byLength map[int]string) map[[2]byte]int {
	lengths := map[[2]byte]int{}
	for length, countries := range byLength {
		for country := range strings.FieldsSeq(countries) {
			lengths[[2]byte{country[0], country[1]}] = length
		}
	}
	return lengths
}

func upper(letter byte) byte { return letter &^ 0x20 }

func findIBANs(text []byte) (places []secrets.Place) {
	for at := 0; at+4 < len(text); at++ {
		starts := isDigit(text[at+2]) && isLetter(text[at+1]) && isLetter(text[at]) && isDigit(text[at+3])
		if !starts || !secrets.StartsWord(text, at) {
			continue
		}
		if end := ibanEnd(text, at); end > 0 {
			places = append(places, secrets.Place{Start: at, End: end})
		}
	}
	return places
}

// ibanEnd is where the IBAN that starts here ends, or 0 if there is none.
func ibanEnd(text []byte, start int) int {
	length := ibanLengths[[2]byte{upper(text[start]), upper(text[start+1])}]
	end := start + 4
	remainder := 0
	for range length - 4 {
		end += separatorLength(text[end:])
		if !isAlphanumeric(byteAt(text, end)) {
			return 0
		}
		remainder = mod97(remainder, text[end])
		end++
	}
	for _, c := range text[start : start+4] {
		remainder = mod97(remainder, c)
	}
	if length == 0 || remainder != 1 || isAlphanumeric(byteAt(text, end)) {
		return 0
	}
	return end
}

func separatorLength(text []byte) int {
	for _, separator := range [...]string{" ", "-", "\u00a0", "\u202f"} {
		if bytes.HasPrefix(text, []byte(separator)) {
			return len(separator)
		}
	}
	return 0
}

// mod97 appends a digit, or a letter as 10 to 35, to a number of which only the remainder is kept.
func mod97(remainder int, c byte) int {
	if isDigit(c) {
		return (remainder*10 + int(c-'0')) % 97
	}
	return (remainder*100 + int(upper(c)-'A') + 10) % 97
}
