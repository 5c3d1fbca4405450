package redact

import (
	"bytes"
	"encoding/base64"

	"github.com/behalf-gateway/behalf/models/secrets"
)

// This file reads base64 in plain data, where many APIs put a file's text.

// minEncoded is the length of the shortest string that is read as base64.
const minEncoded = 12

// encodedText redacts a string that is a text in base64, in either alphabet. It returns nil if the string stays.
func (p pass) encodedText(encoded []byte) []byte {
	if len(encoded) < minEncoded || bytes.ContainsAny(encoded[:minEncoded], " .,:{") { // spares most strings the copy
		return nil
	}
	reading, writing := base64.RawStdEncoding, base64.StdEncoding
	if bytes.ContainsAny(encoded, "-_") {
		reading, writing = base64.RawURLEncoding, base64.URLEncoding
	}
	text, err := reading.AppendDecode(nil, bytes.TrimRight(encoded, "=\r\n"))
	if err != nil || isBinary(text) {
		return nil
	}
	if redacted := p.text(text); redacted != nil {
		return writing.AppendEncode(nil, redacted)
	}
	return nil
}

func isBinary(data []byte) bool { return bytes.IndexByte(data, 0) >= 0 }

// encodedMask is the characters that a mask puts into base64, whatever stands around it.
type encodedMask struct {
	mask     string
	spelling []byte
}

var encodedMasks = encodeMasks()

// encodeMasks spells each mask at the three places that it can have in a group of bytes.
func encodeMasks() (encoded []encodedMask) {
	masks := []string{secrets.Masked}
	for _, kind := range kinds {
		masks = append(masks, kind.mask)
	}
	for _, mask := range masks {
		for lead := range 3 {
			whole := base64.RawStdEncoding.AppendEncode(nil, append(make([]byte, lead), mask...))
			first, end := (lead*8+5)/6, (lead+len(mask))*8/6
			encoded = append(encoded, encodedMask{mask, whole[first:end]})
		}
	}
	return encoded
}

func firstEncodedMask(text []byte) string {
	for _, encoded := range encodedMasks {
		if bytes.Contains(text, encoded.spelling) {
			return encoded.mask
		}
	}
	return ""
}
