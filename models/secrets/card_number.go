package secrets

import (
	"bytes"
	"slices"
	"strings"
)

// issuer is a range of a card's first four digits, and how long its numbers are.
type issuer struct{ first, last, length int }

// issuers leaves out Visa's 13 digits, which look like barcodes.
var issuers = []issuer{
	{4000, 4999, 16},                   // Visa
	{5100, 5599, 16}, {2221, 2720, 16}, // Mastercard
	{3400, 3499, 15}, {3700, 3799, 15}, // American Express
	{6011, 6011, 16}, {6440, 6599, 16}, // Discover
	{3528, 3589, 16},                                     // JCB
	{3000, 3059, 14}, {3600, 3699, 14}, {3800, 3999, 14}, // Diners Club
	{6200, 6299, 16}, // UnionPay
}

// groupings are the ways in which cards are printed. Nineteen digits count only so, since in one run they are mostly ids.
var groupings = [][]int{{4, 4, 4, 4, 3}, {4, 4, 4, 4}, {4, 6, 5}, {4, 6, 4}}

// cardTest says whether digits that could be a card's count as one where they stand.
type cardTest func(text []byte, number span) bool

// findCard returns the card number that starts with this run of digits, or an empty span.
func findCard(text []byte, run span, counts cardTest) span {
	switch length := run.end - run.start; {
	case length >= 14 && length <= 16:
		if isCardNumber(text[run.start:run.end]) && counts(text, run) && !followsIDLabel(text, run.start) {
			return run
		}
	case length == 4:
		for _, grouping := range groupings {
			if number := groupedCard(text, run, grouping, counts); number.end > 0 {
				return number
			}
		}
	}
	return span{}
}

func groupedCard(text []byte, first span, grouping []int, counts cardTest) span {
	separator := byteAt(text, first.end)
	if separator != ' ' && separator != '-' {
		return span{}
	}
	digits := append(make([]byte, 0, 19), text[first.start:first.end]...)
	number := first
	for _, length := range grouping[1:] {
		start := number.end + 1
		if byteAt(text, number.end) != separator || runEnd(text, start, isDigit) != start+length {
			return span{}
		}
		number.end = start + length
		digits = append(digits, text[start:number.end]...)
	}
	if !isCardNumber(digits) || !counts(text, number) {
		return span{}
	}
	return number
}

func isCardNumber(digits []byte) bool {
	start := 0
	for _, digit := range digits[:4] {
		start = start*10 + int(digit-'0')
	}
	issued := slices.ContainsFunc(issuers, func(i issuer) bool {
		return i.first <= start && start <= i.last && (i.length == len(digits) || i.length == 16 && len(digits) == 19)
	})
	return issued && passesLuhn(digits)
}

func passesLuhn(digits []byte) bool {
	sum := 0
	for i, digit := range digits {
		value := int(digit - '0')
		if (len(digits)-i)%2 == 0 {
			value = value*2/10 + value*2%10
		}
		sum += value
	}
	return sum%10 == 0
}

// isWholeNumber is false for a part of a word, and for a decimal's fraction.
func isWholeNumber(text []byte, number span) bool {
	isFraction := byteAt(text, number.start-1) == '.' && isDigit(byteAt(text, number.start-2))
	return startsWord(text, number.start) && !isFraction && !isLetter(byteAt(text, number.end))
}

// standsAlone is also false for a part of a path, a file's name, a UUID or a phone number.
func standsAlone(text []byte, number span) bool {
	after := byteAt(text, number.end)
	goesOn := after == '_' || (after == '.' || after == '-') && isAlphanumeric(byteAt(text, number.end+1))
	return isWholeNumber(text, number) && strings.IndexByte("_+/-", byteAt(text, number.start-1)) < 0 && !goesOn
}

// followsIDLabel reports whether a number stands as in order_id=… or "userId": ….
func followsIDLabel(text []byte, at int) bool {
	before := bytes.TrimRight(text[max(0, at-40):at], `"'\:=[ `)
	start := len(before)
	for start > 0 && isTokenByte(before[start-1]) {
		start--
	}
	return namesID(string(before[start:]))
}

// namesID holds for id, order_id, userID and their plurals, but not for "paid".
func namesID(name string) bool {
	name = strings.TrimSuffix(name, "s")
	at := len(name) - 2
	if at < 0 || !strings.EqualFold(name[at:], "id") {
		return false
	}
	before := byteAt(name, at-1)
	return !isLetter(before) || isLower(before) && name[at] == 'I'
}
