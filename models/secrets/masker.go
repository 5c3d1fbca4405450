package secrets

import (
	"bytes"
	"crypto/sha256"
	"math"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

// Masked stands where a secret was.
const Masked = "[masked]"

const (
	// MinMaskedLength leaves out values such as "1" or "true", which would garble ordinary text.
	MinMaskedLength = 6
	// unguessableLength is from where a secret is taken to be beyond guessing.
	unguessableLength = 16
	tailLength        = 3
)

// protocolWords are the structure of a result. No secret is one, and masking one would break every reply.
var protocolWords = []string{"content", "structuredContent", "isError", "resource", "mimeType"}

// Masker recognises secrets by fingerprint, without holding them. So even a refused
// call, for which no credential is decrypted, is masked before it is stored.
type Masker []Fingerprint

// Fingerprint identifies one spelling of a secret.
type Fingerprint struct {
	Length int `json:"length"`
	// Tail is its last bytes, which rule out nearly every position before a hash is needed.
	Tail []byte            `json:"tail"`
	Sum  [sha256.Size]byte `json:"sum"`
}

// NewMasker fingerprints each value as it is, as JSON and URLs escape it, and without a scheme such as "Bearer".
func NewMasker(values ...string) Masker { return newMasker(values, tailLength) }

// LiteralMasker is NewMasker for values that a caller chose. It keeps them whole, so that no text can make it hash.
func LiteralMasker(values ...string) Masker { return newMasker(values, math.MaxInt) }

func newMasker(values []string, keep int) Masker {
	var masker Masker
	for _, value := range values {
		secrets := []string{value}
		if words := strings.Fields(value); len(words) == 2 {
			secrets = append(secrets, words[1])
		}
		for _, secret := range secrets {
			if len(secret) < MinMaskedLength || slices.Contains(protocolWords, secret) {
				continue
			}
			quoted := rawjson.String(secret)
			for _, spelling := range slices.Compact([]string{string(quoted[1 : len(quoted)-1]), secret, url.QueryEscape(secret)}) {
				masker = append(masker, Fingerprint{len(spelling), []byte(spelling[max(0, len(spelling)-keep):]), sha256.Sum256([]byte(spelling))})
			}
		}
	}
	return masker.With(nil)
}

// With returns a masker for the secrets of both.
func (m Masker) With(other Masker) Masker {
	both := slices.Concat(m, other)
	// Longest first, so that a secret inside another does not leave the rest readable.
	slices.SortStableFunc(both, func(a, b Fingerprint) int { return b.Length - a.Length })
	return both
}

// Unguessable keeps only long secrets. Masking tells whoever sees it that their
// guess was right, so only these may be masked for people with no access to them.
func (m Masker) Unguessable() Masker {
	return slices.DeleteFunc(slices.Clone(m), func(f Fingerprint) bool { return f.Length < unguessableLength })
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
			text, changed = slices.Concat(out, rest), true
		}
	}
	return text, changed
}

func (f Fingerprint) index(text []byte) int {
	head := f.Length - len(f.Tail)
	for at := 0; at+f.Length <= len(text); at++ {
		skip := bytes.Index(text[at+head:], f.Tail)
		if skip < 0 {
			break
		}
		if at += skip; head == 0 || sha256.Sum256(text[at:at+f.Length]) == f.Sum {
			return at
		}
	}
	return -1
}

// JSON masks the secrets in a value's strings and keys, however they are escaped,
// and a number that is a secret. Everything else keeps its bytes.
func (m Masker) JSON(value jsontext.Value) jsontext.Value {
	if len(m) == 0 {
		return value
	}
	return rawjson.Replace(value, func(_ string, token jsontext.Value) jsontext.Value {
		switch token.Kind() {
		case '"':
			text, _ := jsontext.AppendUnquote(nil, token) // bytes that are not UTF-8 become U+FFFD
			if masked, changed := m.mask(text); changed {
				return rawjson.String(string(masked))
			}
		case '0':
			if masked, _ := m.mask(token); string(masked) == Masked {
				return rawjson.String(Masked)
			}
		}
		return nil
	})
}
