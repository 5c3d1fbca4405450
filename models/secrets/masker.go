package secrets

import (
	"bytes"
	"encoding/base64"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// Masked stands where a secret was.
const Masked = models.Masked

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

// NewMasker fingerprints each value as it is, as JSON and URLs escape it, and without a scheme such as "Bearer".
func NewMasker(values ...string) Masker { return newMasker(values, allSpellings, tailLength) }

// LiteralMasker is NewMasker for values that a caller chose. It keeps them whole, so that no text can make it hash.
// Each spelling then costs a pass of its own, so it knows only the plainest.
func LiteralMasker(values ...string) Masker { return newMasker(values, plainSpellings, math.MaxInt) }

func newMasker(values []string, spell func(string) []string, keep int) Masker {
	var masker Masker
	add := func(secret string) {
		if len(secret) < MinMaskedLength || slices.Contains(protocolWords, secret) {
			return
		}
		for _, spelling := range spell(secret) {
			f := newFingerprint([]byte(spelling), keep)
			f.OfShort = len(secret) < unguessableLength
			masker = append(masker, f)
		}
	}
	for _, value := range values {
		add(value)
		if _, token, found := strings.Cut(strings.TrimSpace(value), " "); found && !strings.Contains(strings.TrimSpace(token), " ") {
			add(strings.TrimSpace(token))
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

// Same reports whether both recognise the same secrets, although one may be an earlier release's.
func (m Masker) Same(other Masker) bool {
	return slices.EqualFunc(m, other, func(a, b Fingerprint) bool { return a.Sum == b.Sum })
}

// Unguessable keeps only long secrets. Masking tells whoever sees it that their
// guess was right, so only these may be masked for people with no access to them.
func (m Masker) Unguessable() Masker {
	return slices.DeleteFunc(slices.Clone(m), func(f Fingerprint) bool { return f.OfShort || f.Length < unguessableLength })
}

// Text masks the secrets in text.
func (m Masker) Text(text string) string {
	if masked := newSieve(m, len(text)).mask([]byte(text)); masked != nil {
		return string(masked)
	}
	return text
}

// JSON masks the secrets in a value's strings and keys, however they are escaped, in the files that
// it carries as base64, and a number that is a secret. Everything else keeps its bytes.
func (m Masker) JSON(value jsontext.Value) jsontext.Value {
	if len(m) == 0 {
		return value
	}
	s := newSieve(m, len(value))
	var unquoter rawjson.Unquoter
	return rawjson.Replace(value, func(key string, token jsontext.Value) jsontext.Value {
		if masked := maskToken(token, &unquoter, s.mask); masked != nil {
			return masked
		}
		return maskFile(key, token, func(data []byte) []byte {
			if isText(data) {
				return s.mask(data)
			}
			return s.overwrite(data)
		})
	})
}

func isText(data []byte) bool { return utf8.Valid(data) && bytes.IndexByte(data, 0) < 0 }

// maskToken masks a string, or a number as a whole. Like mask, it returns nil if nothing changes.
func maskToken(token jsontext.Value, unquoter *rawjson.Unquoter, mask func([]byte) []byte) jsontext.Value {
	switch token.Kind() {
	case '"':
		if masked := mask(unquoter.Text(token)); masked != nil {
			return Quote(masked)
		}
	case '0':
		if string(mask(token)) == Masked {
			return rawjson.String(Masked)
		}
	}
	return nil
}

// maskFile masks the bytes of an MCP resource, image or sound.
func maskFile(key string, token jsontext.Value, mask func([]byte) []byte) jsontext.Value {
	if key != "blob" && key != "data" || token.Kind() != '"' {
		return nil
	}
	data, err := base64.StdEncoding.AppendDecode(nil, Unquote(token))
	if err != nil {
		return nil
	}
	if masked := mask(data); masked != nil {
		return rawjson.Must(masked)
	}
	return nil
}

// Unquote is a JSON string's text, which may share its bytes.
func Unquote(token jsontext.Value) []byte { return new(rawjson.Unquoter).Text(token) }

// Quote writes text as a JSON string, and for a long text allocates only once.
func Quote(text []byte) jsontext.Value {
	escapes := bytes.Count(text, []byte(`"`)) + bytes.Count(text, []byte(`\`)) + bytes.Count(text, []byte("\n"))
	return rawjson.AppendQuote(make([]byte, 0, len(text)+escapes+2), text)
}
