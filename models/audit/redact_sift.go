package audit

import (
	"bytes"

	"github.com/behalf-gateway/behalf/models/secrets"
)

// mayHoldSecretKey is false only for JSON in which no key names a secret, however deep inside strings. It looks at what
// stands before each colon, which spares the rows of a result the reading of every token.
func mayHoldSecretKey(text []byte) bool {
	// With the first, anything can be spelled otherwise. The second starts a string that may lie too deep to be read.
	if bytes.Contains(text, []byte(`\u`)) || bytes.Contains(text, []byte(`\\\"`)) {
		return true
	}
	for at := 0; ; at++ {
		skipped := bytes.IndexByte(text[at:], ':')
		if skipped < 0 {
			return false
		}
		at += skipped
		if secrets.EndsInSecretKey(keyBefore(text[:at])) {
			return true
		}
	}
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
