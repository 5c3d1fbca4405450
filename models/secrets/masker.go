package secrets

import (
	"bytes"
	"crypto/sha256"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

// Masked stands where a secret was.
const Masked = "[masked]"

// MinMaskedLength is the shortest value that is masked. Shorter ones, such as "1" or "true", would garble ordinary text.
const MinMaskedLength = 6

// Masker recognises secrets by fingerprint. It cannot reproduce them, so even a
// refused call, for which no credential is decrypted, is masked before it is stored.
type Masker []Fingerprint

// Fingerprint identifies one spelling of a secret.
type Fingerprint struct {
	Length int `json:"length"`
	// First and Last rule out nearly every position before a hash is needed.
	First byte              `json:"first"`
	Last  byte              `json:"last"`
	Sum   [sha256.Size]byte `json:"sum"`
}

// NewMasker fingerprints each value as it is, as JSON and URLs escape it, and without a scheme such as "Bearer".
func NewMasker(values ...string) Masker {
	var masker Masker
	for _, value := range values {
		secrets := []string{value}
		if words := strings.Fields(value); len(words) == 2 {
			secrets = append(secrets, words[1])
		}
		for _, secret := range secrets {
			if len(secret) < MinMaskedLength {
				continue
			}
			quoted := rawjson.String(secret)
			for _, spelling := range []string{secret, string(quoted[1 : len(quoted)-1]), url.QueryEscape(secret)} {
				fingerprint := Fingerprint{len(spelling), spelling[0], spelling[len(spelling)-1], sha256.Sum256([]byte(spelling))}
				if !slices.Contains(masker, fingerprint) {
					masker = append(masker, fingerprint)
				}
			}
		}
	}
	// Longest first, so that a secret inside another does not leave the rest readable.
	slices.SortStableFunc(masker, func(a, b Fingerprint) int { return b.Length - a.Length })
	return masker
}

// Text masks the secrets in text.
func (m Masker) Text(text string) string {
	masked, _ := m.mask([]byte(text))
	return string(masked)
}

func (m Masker) mask(text []byte) (masked []byte, changed bool) {
	for _, fingerprint := range m {
		var out []byte
		rest := text
		for at := fingerprint.index(rest); at >= 0; at = fingerprint.index(rest) {
			out = append(append(out, rest[:at]...), Masked...)
			rest = rest[at+fingerprint.Length:]
		}
		if out != nil {
			text, changed = append(out, rest...), true
		}
	}
	return text, changed
}

func (f Fingerprint) index(text []byte) int {
	for at := 0; at+f.Length <= len(text); at++ {
		skip := bytes.IndexByte(text[at:len(text)-f.Length+1], f.First)
		if skip < 0 {
			break
		}
		at += skip
		if candidate := text[at : at+f.Length]; candidate[f.Length-1] == f.Last && sha256.Sum256(candidate) == f.Sum {
			return at
		}
	}
	return -1
}

// JSON masks the secrets in a value's strings, keys and numbers, however they are
// escaped. Everything else keeps its bytes.
func (m Masker) JSON(value jsontext.Value) jsontext.Value {
	if len(m) == 0 {
		return value
	}
	return rawjson.Replace(value, func(_ string, token jsontext.Value) jsontext.Value {
		text := []byte(token)
		switch token.Kind() {
		case '"':
			text, _ = jsontext.AppendUnquote(nil, token) // bytes that are not UTF-8 become U+FFFD
		case '0':
		default:
			return nil
		}
		if masked, changed := m.mask(text); changed {
			return rawjson.String(string(masked))
		}
		return nil
	})
}
