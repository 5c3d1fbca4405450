package redact

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/behalf-gateway/behalf/models/secrets"
)

const (
	escapeLength = len(`\u0000`)
	// longestUser bounds the look back for a URL's scheme.
	longestUser = 256
)

var (
	// fileEndings are no top-level domains. They end names such as logo@2x.png and getty@tty1.service.
	fileEndings = strings.Fields(`png jpg jpeg gif svg webp avif ico bmp tif tiff heic pdf js mjs ts css json html
		txt yml yaml tgz gz patch service socket timer`)
	// version starts what follows the @ in a package's name.
	version = regexp.MustCompile(`^v?\d+\.(?:\d+|x)\.`)
	// urlUser ends the text before a password in a URL.
	urlUser = regexp.MustCompile(`://[\w.%+-]*:(?:[^\s\d/@?,;|"'][^\s/@?,;|"']*)?$`)
	// unspaced are the scripts in which an address in Latin letters may touch the words around it.
	unspaced = []*unicode.RangeTable{unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai}
)

// findEmails also finds an address that is escaped for a URL, or for JSON in the middle of other text.
func findEmails(text []byte) (places []secrets.Place) {
	floor := 0 // no byte is read backwards twice
	for at, c := range text {
		if c != '@' && c != '%' && c != '\\' {
			continue
		}
		sign := signLength(text, at)
		if sign == 0 {
			continue
		}
		start := floor + localStart(text[floor:at])
		end := domainEnd(text, at+sign)
		floor = at + sign
		if start < at && end > 0 && !isAccount(text, start, at, end) {
			places = append(places, secrets.Place{Start: start, End: end})
		}
	}
	return places
}

func signLength(text []byte, at int) int {
	switch c := text[at]; {
	case c == '@':
		return 1
	case c == '%' && bytes.HasPrefix(text[at:], []byte("%40")):
		return len("%40")
	case c == '\\' && bytes.HasPrefix(text[at:], []byte(`\u0040`)):
		return escapeLength
	}
	return 0
}

func isWordRune(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r) }

func isLatin(r rune) bool { return r < utf8.RuneSelf && isLetter(byte(r)) }

func isUnspaced(r rune) bool { return r >= utf8.RuneSelf && unicode.In(r, unspaced...) }

// localStart is where the name at the end of text starts. Quotes and dots before it are left out.
func localStart(text []byte) int {
	if name, quoted := bytes.CutSuffix(text, []byte(`"`)); quoted {
		open := bytes.LastIndexAny(name, "\"\n\\")
		if open >= 0 && name[open] == '"' && isLetter(byteAt(name, open+1)) {
			return open
		}
	}
	start := len(text)
	var next rune
	for at := len(text); at > 0; {
		r, size := lastRune(text[:at])
		fits := isWordRune(r) || strings.ContainsRune("._%+-'’", r)
		if !fits || isLatin(next) && isUnspaced(r) {
			break
		}
		at -= size
		next = r
		if isWordRune(r) || r == '_' || r == '%' {
			start = at
		}
	}
	return start
}

// lastRune reads an escape as the character that it stands for.
func lastRune(text []byte) (r rune, size int) {
	if byteAt(text, len(text)-escapeLength) == '\\' {
		if r, ok := decodeEscape(text[len(text)-escapeLength+1:]); ok {
			return r, escapeLength
		}
	}
	if byteAt(text, len(text)-2) == '\\' && isOneOf(text[len(text)-1], "nrt") {
		return ' ', 2
	}
	return utf8.DecodeLastRune(text)
}

func firstRune(text []byte) (r rune, size int) {
	if byteAt(text, 0) == '\\' {
		if r, ok := decodeEscape(text[1:]); ok {
			return r, escapeLength
		}
	}
	return utf8.DecodeRune(text)
}

// domainEnd is the end of the last label that can be a top-level domain, or 0 if no domain starts here.
func domainEnd(text []byte, start int) (end int) {
	for at := start; ; at++ {
		length, letters := readLabel(text[at:])
		name := strings.ToLower(string(text[at : at+letters]))
		switch {
		case at == start || slices.Contains(fileEndings, name):
		case bytes.HasPrefix(text[at:], []byte("xn--")):
			end = at + length
		case letters >= 2:
			end = at + letters
		}
		at += length
		if length == 0 || byteAt(text, at) != '.' {
			break
		}
	}
	if end > 0 && version.Match(text[start:end]) {
		return 0
	}
	return end
}

// readLabel returns the length in bytes of the domain's label with which text starts, and of its leading letters.
func readLabel(text []byte) (length, letters int) {
	var previous rune
	for length < len(text) {
		r, size := firstRune(text[length:])
		if !isWordRune(r) && r != '-' || isLatin(previous) && isUnspaced(r) {
			break
		}
		if letters == length && r != '-' && !unicode.IsDigit(r) {
			letters += size
		}
		length += size
		previous = r
	}
	return length, letters
}

// isAccount holds for git@host:path, user@host:/path and scheme://user:password@host, which are no one's address.
func isAccount(text []byte, start, sign, end int) bool {
	if string(text[start:sign]) == "git" && isOneOf(byteAt(text, end), ":/") {
		return true
	}
	if byteAt(text, end) == ':' && isOneOf(byteAt(text, end+1), "/~") {
		return true
	}
	before := text[max(0, start-longestUser):start]
	return text[sign] == '@' && bytes.Contains(before, []byte("://")) && urlUser.Match(before)
}
