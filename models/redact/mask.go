package redact

import (
	"bytes"
	"encoding/hex"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// kind is what a mask stands for.
type kind uint8

const (
	credential kind = iota
	card
	iban
	email
	pattern
)

type kindWords struct{ name, mask, noun, plural string }

var kinds = [...]kindWords{
	credential: {"credential", "[redacted:credential]", "credential", "credentials"},
	card:       {"card", "[redacted:card]", "card number", "card numbers"},
	iban:       {"iban", "[redacted:iban]", "IBAN", "IBANs"},
	email:      {"email", "[redacted:email]", "email address", "email addresses"},
	pattern:    {"pattern", "[redacted:pattern]", "match of a pattern", "matches of a pattern"},
}

func (k kind) mask() string { return kinds[k].mask }

// maxCounterDigits bounds the number that keeps a key unique, as in [redacted:email](2).
const maxCounterDigits = 7

// maskLength is the length of the mask with which text starts, its counter included, or 0.
func maskLength(text []byte) int {
	if bytes.HasPrefix(text, []byte(secrets.Masked)) {
		return len(secrets.Masked)
	}
	for _, kind := range kinds {
		rest, found := bytes.CutPrefix(text, []byte(kind.mask))
		if !found {
			continue
		}
		digits := 0
		for digits < maxCounterDigits && isDigit(byteAt(rest, 1+digits)) {
			digits++
		}
		if byteAt(rest, 0) == '(' && digits > 0 && byteAt(rest, 1+digits) == ')' {
			return len(kind.mask) + digits + len("()")
		}
		return len(kind.mask)
	}
	return 0
}

// masksIn returns the places of the masks that a text holds already.
func masksIn(text []byte) (masks []match) {
	for at := 0; ; at++ {
		skip := bytes.IndexByte(text[at:], '[')
		if skip < 0 {
			return masks
		}
		at += skip
		if length := maskLength(text[at:]); length > 0 {
			masks = append(masks, match{start: at, end: at + length})
		}
	}
}

// FindMask returns the first mask in a call's arguments, escaped or in base64, and the top-level argument that
// holds it. The mask of a connection's secret counts too. If there is none, it allocates nothing.
func FindMask(arguments jsontext.Value) (argument, mask string) {
	mask = firstMask(arguments)
	if mask == "" {
		return "", ""
	}
	return argumentWithMask(arguments), mask
}

func argumentWithMask(arguments jsontext.Value) string {
	for name, value := range rawjson.Children(arguments) {
		if firstMask([]byte(name)) != "" || firstMask(value) != "" {
			return name
		}
	}
	return ""
}

// firstMask reads JSON as it is written. Outside its strings, nothing can spell a mask.
func firstMask(text []byte) (first string) {
	for _, opening := range [...]string{"[", `\u005b`, `\u005B`} {
		for at := 0; ; at++ {
			skip := bytes.Index(text[at:], []byte(opening))
			if skip < 0 {
				break
			}
			at += skip
			if mask := maskAfterBracket(text[at+len(opening):]); mask != "" {
				first = mask
				text = text[:at] // another opening counts only if it comes earlier
				break
			}
		}
	}
	if first == "" {
		return firstEncodedMask(text)
	}
	return first
}

func maskAfterBracket(text []byte) string {
	if c := byteAt(text, 0); c != 'r' && c != 'm' && c != '\\' {
		return ""
	}
	for i := range kinds {
		if spells(text, kinds[i].mask[1:]) {
			return kinds[i].mask
		}
	}
	if spells(text, secrets.Masked[1:]) {
		return secrets.Masked
	}
	return ""
}

// spells reports whether text starts with an ASCII word, any of whose characters may be escaped.
// JSON inside a string has more backslashes.
func spells(text []byte, word string) bool {
	for i := range len(word) {
		if byteAt(text, 0) == word[i] {
			text = text[1:]
			continue
		}
		code := bytes.TrimLeft(text, `\`)
		if escaped, ok := decodeEscape(code); !ok || len(code) == len(text) || escaped != rune(word[i]) {
			return false
		}
		text = code[len("u0000"):]
	}
	return true
}

// decodeEscape reads what follows the backslash in \u00e9.
func decodeEscape(text []byte) (rune, bool) {
	if len(text) < len("u0000") || text[0] != 'u' {
		return 0, false
	}
	var code [2]byte
	_, err := hex.Decode(code[:], text[1:5])
	return rune(code[0])<<8 | rune(code[1]), err == nil
}

func isDigit(c byte) bool             { return '0' <= c && c <= '9' }
func isLetter(c byte) bool            { return 'a' <= c|0x20 && c|0x20 <= 'z' }
func isAlphanumeric(c byte) bool      { return isLetter(c) || isDigit(c) }
func isOneOf(c byte, set string) bool { return strings.IndexByte(set, c) >= 0 }

// byteAt is 0 outside the text.
func byteAt(text []byte, at int) byte {
	if at < 0 || at >= len(text) {
		return 0
	}
	return text[at]
}
