package rawjson

import (
	"bytes"
	"encoding/binary"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// Unquoter reads JSON strings into a buffer that it uses again.
type Unquoter struct{ buffer []byte }

// Text returns a string's text, which may share its bytes, and is valid until the next call.
// Bytes that are not UTF-8 become U+FFFD.
func (u *Unquoter) Text(token jsontext.Value) []byte {
	if len(token) >= 2 && utf8.Valid(token) {
		inner := token[1 : len(token)-1]
		if bytes.IndexByte(inner, '\\') < 0 {
			return inner
		}
		if len(u.buffer) < len(inner) {
			u.buffer = make([]byte, len(inner))
		}
		if length := unescape(u.buffer, inner); length != malformed {
			return u.buffer[:length]
		}
	}
	text, _ := jsontext.AppendUnquote(nil, token) // it replaces what it cannot read
	return text
}

// unescape returns the length of what it wrote, which is never more than it read. It gives up at half a surrogate pair.
func unescape(out, text []byte) (length int) {
	for at := 0; at < len(text); {
		for ; at < len(text)-8; at, length = at+8, length+8 {
			word := binary.LittleEndian.Uint64(text[at : at+8 : at+8])
			binary.LittleEndian.PutUint64(out[length:length+8:length+8], word)
			if found := specials(word); found != 0 {
				at, length = at+firstOf(found), length+firstOf(found)
				break
			}
		}
		switch {
		case text[at] != '\\':
			out[length] = text[at]
			at, length = at+1, length+1
		case unescaped[byteAt(text, at+1)] != 0:
			out[length] = unescaped[text[at+1]]
			at, length = at+2, length+1
		default:
			character, end := escapedRune(text, at)
			if end == malformed {
				return malformed
			}
			at, length = end, length+utf8.EncodeRune(out[length:], character)
		}
	}
	return length
}

func escapedRune(text []byte, at int) (character rune, end int) {
	const size = len(`\u0000`)
	first := codeUnit(text, at)
	if first != malformed && !utf16.IsSurrogate(first) {
		return first, at + size
	}
	if character = utf16.DecodeRune(first, codeUnit(text, at+size)); character != utf8.RuneError {
		return character, at + 2*size
	}
	return 0, malformed
}

// keyNames remembers the names of quoted keys, since the rows of a result repeat theirs.
type keyNames [64]string

func (k *keyNames) of(quoted []byte) string {
	inner := quoted[1 : len(quoted)-1]
	known := &k[(uint(len(quoted))*7+uint(quoted[1])+uint(quoted[len(quoted)-2])*3)%uint(len(k))]
	if *known == string(inner) {
		return *known
	}
	name := nameOf(quoted)
	if name == string(inner) { // so it has no escape
		*known = name
	}
	return name
}

func nameOf(quoted []byte) string { return string(new(Unquoter).Text(quoted)) }
