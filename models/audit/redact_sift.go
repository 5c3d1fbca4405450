package audit

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// mayHoldSecretKey is false only for JSON in which no key names a secret, however deep inside strings. It looks at what
// stands before each colon, which spares the rows of a result the reading of every token.
func mayHoldSecretKey(text []byte) bool {
	at := 0
	// Eight bytes at a time, since rows have too many colons and escapes to search for each.
	for ; at+9 <= len(text); at += 8 {
		here, next := binary.LittleEndian.Uint64(text[at:]), binary.LittleEndian.Uint64(text[at+1:])
		places := bytesEqual(here, ':') | bytesEqual(here, '\\')&(bytesEqual(next, 'u')|bytesEqual(next, '\\'))
		for ; places != 0; places &= places - 1 {
			if mayMeanSecretKey(text, at+bits.TrailingZeros64(places)/8) {
				return true
			}
		}
	}
	for ; at < len(text); at++ {
		if mayMeanSecretKey(text, at) {
			return true
		}
	}
	return false
}

// bytesEqual has the high bit of each byte of word that is c, and sometimes of one after such a byte.
func bytesEqual(word uint64, c byte) uint64 {
	const lowBits, highBits = 0x0101010101010101, 0x8080808080808080
	differences := word ^ lowBits*uint64(c)
	return (differences - lowBits) &^ differences & highBits
}

func mayMeanSecretKey(text []byte, at int) bool {
	if text[at] == ':' {
		return secrets.EndsInSecretKey(keyBefore(text[:at]))
	}
	if code, isEscape := bytes.CutPrefix(text[at:], []byte(`\u`)); isEscape {
		return maySpellSecretKey(code)
	}
	return bytes.HasPrefix(text[at:], []byte(`\\\"`)) // it starts a string that may lie too deep to be read
}

// maySpellSecretKey takes what follows a \u. It is false for the characters that encoders commonly escape, and that are
// no part of JSON's own syntax or of a secret's name.
func maySpellSecretKey(code []byte) bool {
	number, err := strconv.ParseUint(string(code[:min(len(code), 4)]), 16, 16)
	if err != nil {
		return true
	}
	character := rune(number)
	if character < utf8.RuneSelf {
		return !strings.ContainsRune("<>&'+", character)
	}
	return rawjson.Fold(string(character))[0] < utf8.RuneSelf
}

// keyBefore takes the text before a colon, and returns it up to the end of a key's name, or nil if no key ends there.
func keyBefore(text []byte) []byte {
	isQuoted := false
	for end := len(text); end > 1; end-- {
		switch c := text[end-1]; {
		case c == '"':
			isQuoted = true
		case c <= ' ' || c == '\\':
		case text[end-2] == '\\' && (c == 'n' || c == 'r' || c == 't'):
		case isQuoted:
			return text[:end]
		default:
			return nil
		}
	}
	return nil
}
