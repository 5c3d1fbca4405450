package rawjson

import (
	"encoding/binary"
	"math/bits"
)

// This file finds where values end, several times faster than a decoder, which is what a large result costs.
// It accepts just what a Lenient decoder does, and leaves it to one to say what is wrong with the rest.

const (
	// malformed stands for the end of a value that has none.
	malformed = -1
	// maxNesting is jsontext's.
	maxNesting = 10000
)

// byteAt is 0, which JSON has nowhere, past the end.
func byteAt(text []byte, at int) byte {
	if uint(at) < uint(len(text)) {
		return text[at]
	}
	return 0
}

func skipSpace(text []byte, at int) int {
	for ; at < len(text); at++ {
		if c := text[at]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			break
		}
	}
	return at
}

// specials is 0 if none of a word's eight bytes is a quote, a backslash or a control. Its lowest bit is in the first.
func specials(word uint64) uint64 {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	// Flipping one bit puts the quote just above the controls, so that one subtraction finds both.
	return (((word ^ 2*ones) - 0x21*ones) | ((word ^ '\\'*ones) - ones)) &^ word & highs
}

func firstOf(specials uint64) int { return bits.TrailingZeros64(specials) >> 3 }

// unescaped is what the byte after a backslash stands for, or 0.
var unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// stringEnd takes the place of the opening quote.
func stringEnd(text []byte, at int) int {
	for at++; ; {
		for ; at < len(text)-8; at += 8 {
			if found := specials(binary.LittleEndian.Uint64(text[at : at+8 : at+8])); found != 0 {
				at += firstOf(found)
				break
			}
		}
		switch c := byteAt(text, at); {
		case c == '"':
			return at + 1
		case c < ' ':
			return malformed
		case c != '\\':
			at++
		case unescaped[byteAt(text, at+1)] != 0:
			at += 2
		case codeUnit(text, at) >= 0:
			at += len(`\u0000`)
		default:
			return malformed
		}
	}
}

// codeUnit reads an escape such as \u00e9.
func codeUnit(text []byte, at int) (unit rune) {
	if byteAt(text, at) != '\\' || byteAt(text, at+1) != 'u' {
		return malformed
	}
	for i := range 4 {
		switch c := byteAt(text, at+2+i); {
		case isDigit(c):
			unit = unit<<4 | rune(c-'0')
		case 'a' <= c|0x20 && c|0x20 <= 'f':
			unit = unit<<4 | rune(c|0x20-'a'+10)
		default:
			return malformed
		}
	}
	return unit
}

func isDigit(c byte) bool { return c-'0' < 10 }

// digitsEnd wants at least one digit.
func digitsEnd(text []byte, at int) int {
	if !isDigit(byteAt(text, at)) {
		return malformed
	}
	for isDigit(byteAt(text, at)) {
		at++
	}
	return at
}

func numberEnd(text []byte, at int) int {
	if byteAt(text, at) == '-' {
		at++
	}
	if byteAt(text, at) == '0' {
		at++
	} else {
		at = digitsEnd(text, at)
	}
	if byteAt(text, at) == '.' {
		at = digitsEnd(text, at+1)
	}
	if byteAt(text, at)|0x20 != 'e' {
		return at
	}
	if sign := byteAt(text, at+1); sign == '+' || sign == '-' {
		at++
	}
	return digitsEnd(text, at+1)
}

func wordEnd(text []byte, at int, word string) int {
	if end := at + len(word); end <= len(text) && string(text[at:end]) == word {
		return end
	}
	return malformed
}

// valueEnd takes the place of a value's first byte, and the number of objects and arrays around it.
func valueEnd(text []byte, at, depth int) int {
	switch byteAt(text, at) {
	case '"':
		return stringEnd(text, at)
	case '{', '[':
		return containerEnd(text, at, depth, nil, func(_ []byte, at int) int { return valueEnd(text, at, depth+1) })
	case 't':
		return wordEnd(text, at, "true")
	case 'f':
		return wordEnd(text, at, "false")
	case 'n':
		return wordEnd(text, at, "null")
	}
	return numberEnd(text, at)
}

// containerEnd walks an object or an array. childEnd gets each value's place and, in an object, its quoted key.
// onKey, which may be nil, hears of a key even if no value follows it.
func containerEnd(text []byte, at, depth int, onKey func(at, end int), childEnd func(key []byte, at int) int) int {
	if depth == maxNesting {
		return malformed
	}
	closing := text[at] + 2 // in ASCII, of both kinds of bracket
	at = skipSpace(text, at+1)
	if byteAt(text, at) == closing {
		return at + 1
	}
	for {
		var key []byte
		if closing == '}' {
			if byteAt(text, at) != '"' {
				return malformed
			}
			end := stringEnd(text, at)
			if end == malformed {
				return malformed
			}
			if onKey != nil {
				onKey(at, end)
			}
			key = text[at:end:end]
			at = skipSpace(text, end)
			if byteAt(text, at) != ':' {
				return malformed
			}
			at = skipSpace(text, at+1)
		}
		if at = childEnd(key, at); at == malformed {
			return malformed
		}
		at = skipSpace(text, at)
		if c := byteAt(text, at); c == closing {
			return at + 1
		} else if c != ',' {
			return malformed
		}
		at = skipSpace(text, at+1)
	}
}
