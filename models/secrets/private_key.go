package secrets

import (
	"bytes"
	"regexp"
)

const (
	// keyLineLength is from where a word is taken for a line of a key. Shorter ones stay readable, so that
	// nobody can hide a statement from an approver between a key's first and last lines.
	keyLineLength = 16
	// longestKeyPreamble has room for the headers of an encrypted key.
	longestKeyPreamble = 160
	// longestLineBreak has room for indentation, quotes and a line number.
	longestLineBreak = 32
)

var keyHeaders = regexp.MustCompile(`^(?:[^A-Za-z]|\\[nrt])*(?:(?:Proc-Type|DEK-Info|Version|Comment): [^\\\n]*(?:[^A-Za-z]|\\[nrt])*?(?:\n|\\n))+`)

func isBase64(c byte) bool { return isAlphanumeric(c) || c == '+' || c == '/' || c == '=' }

// findPrivateKey finds the lines after "-----BEGIN … PRIVATE KEY-----", also if they are escaped, numbered or cut off.
func findPrivateKey(text []byte, prefix span) span {
	if !bytes.Contains(text[max(0, prefix.start-24):prefix.start], []byte("BEGIN ")) {
		return span{}
	}
	rest := bytes.TrimPrefix(text[prefix.end:], []byte(" BLOCK"))
	if !bytes.HasPrefix(rest, []byte("----")) {
		return span{}
	}
	at := len(text) - len(rest)
	if preamble := rest[:min(len(rest), longestKeyPreamble)]; bytes.Contains(preamble, []byte(": ")) {
		at += len(keyHeaders.Find(preamble))
	}
	var key span
	for {
		line := nextKeyLine(text, at)
		if line.end-line.start < keyLineLength && !isLastKeyLine(text, line) {
			// A PGP key has its checksum after the last line.
			sum := nextKeyLine(text, line.end)
			if key.end > 0 && byteAt(text, sum.start) == '=' && isLastKeyLine(text, sum) {
				key.end = sum.end
			}
			return key
		}
		if key.end == 0 {
			key.start = line.start
		}
		key.end = line.end
		if isLastKeyLine(text, line) {
			return key
		}
		at = line.end
	}
}

// nextKeyLine is the next word of base64 that is neither a line's number nor a diff's mark, or an empty span.
func nextKeyLine(text []byte, from int) span {
	for at := from; at < min(len(text), from+longestLineBreak); at++ {
		if text[at] == '\\' && isLetter(byteAt(text, at+1)) {
			at++
			continue
		}
		end := base64End(text, at)
		if len(bytes.Trim(text[at:end], "+0123456789")) > 0 {
			return span{at, end}
		}
		at = max(at, end-1)
	}
	return span{}
}

// base64End also passes the escapes that JSON writers use for / and +.
func base64End(text []byte, at int) int {
	for {
		at = runEnd(text, at, isBase64)
		if next := byteAt(text, at+1); byteAt(text, at) != '\\' || next != '/' && next != 'u' {
			return at
		}
		at++
	}
}

func isLastKeyLine(text []byte, line span) bool {
	next := nextKeyLine(text, line.end)
	return line.end > 0 && string(text[next.start:next.end]) == "END" && byteAt(text, next.start-1) == '-'
}
