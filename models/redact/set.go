// Package redact hides credentials, card numbers, IBANs, email addresses and an admin's patterns in what agents get.
// It does no I/O. Redacting twice gives the same as redacting once, and what holds nothing keeps its very bytes.
package redact

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// Set is a compiled list of what to hide. It is safe for concurrent use. A nil Set hides nothing.
type Set struct {
	// finders is ordered by kind. Of two that find the same text, the first names the mask.
	finders []finder
}

// finder finds the values of its kind.
type finder struct {
	kind kind
	find func(text []byte) []secrets.Place
}

var findersOf = map[models.RedactKind][]finder{
	models.RedactCredentials: {{credential, secrets.KnownCredentials}, {credential, secrets.NamedCredentials}},
	models.RedactCards:       {{card, secrets.Cards}},
	models.RedactIBAN:        {{iban, findIBANs}},
	models.RedactEmail:       {{email, findEmails}},
}

// Compile returns the set that hides what any of the lists names, or nil if they are empty.
func Compile(entries ...models.Redaction) (*Set, error) {
	var set Set
	var seen models.Redaction
	for _, list := range entries {
		patterns := 0
		for _, entry := range list {
			if entry.Kind == "" {
				patterns++
			}
			if patterns > MaxPatterns {
				return nil, models.Invalid("redact", "redact may list up to %d patterns", MaxPatterns)
			}
			if slices.Contains(seen, entry) {
				continue
			}
			seen = append(seen, entry)
			finders, err := compileEntry(entry)
			if err != nil {
				return nil, err
			}
			set.finders = append(set.finders, finders...)
		}
	}
	if len(set.finders) == 0 {
		return nil, nil
	}
	slices.SortStableFunc(set.finders, func(a, b finder) int { return int(a.kind) - int(b.kind) })
	return &set, nil
}

// Everything returns the set that hides all text.
func Everything() *Set {
	whole := func(text []byte) []secrets.Place { return []secrets.Place{{End: len(text)}} }
	return &Set{[]finder{{pattern, whole}}}
}

func compileEntry(entry models.RedactEntry) ([]finder, error) {
	if entry.Kind == "" {
		expression, err := compilePattern(entry.Pattern)
		return []finder{{pattern, expression.find}}, err
	}
	finders, known := findersOf[entry.Kind]
	if !known || entry.Pattern != "" {
		return nil, models.Invalid("redact", "redact takes credentials, cards, iban, email or {pattern: RE}, not %q",
			models.Clip(string(entry.Kind), 40))
	}
	return finders, nil
}

// Text redacts plain text. Text that is JSON stays JSON. As in the other methods, found may be nil.
func (s *Set) Text(text string, found *Tally) string {
	if s == nil {
		return text
	}
	if redacted := (pass{Set: s, found: found}).text([]byte(text)); redacted != nil {
		return string(redacted)
	}
	return text
}

// JSON redacts the strings, keys and numbers of plain data. What cannot be read becomes one mask.
func (s *Set) JSON(value jsontext.Value, found *Tally) jsontext.Value {
	return s.document(value, nil, found, rawjson.String)
}

// Result redacts an MCP tool's result, and leaves the protocol's structure as it is.
func (s *Set) Result(result jsontext.Value, found *Tally) jsontext.Value {
	return s.document(result, resultShape, found, func(mask string) jsontext.Value {
		return jsontext.Value(`{"content":[{"type":"text","text":"` + mask + `"}]}`)
	})
}

// Resource redacts a listed resource or template, and leaves its structure.
func (s *Set) Resource(listed jsontext.Value, found *Tally) jsontext.Value {
	return s.document(listed, resource, found, func(mask string) jsontext.Value {
		return jsontext.Value(`{"name":"` + mask + `"}`)
	})
}

// Params redacts the params of a notification, an elicitation or a sampling request, and leaves their structure.
func (s *Set) Params(params jsontext.Value, found *Tally) jsontext.Value {
	return s.document(params, paramsShape, found, func(mask string) jsontext.Value {
		return jsontext.Value(`{"message":"` + mask + `"}`)
	})
}

func (s *Set) document(
	value jsontext.Value, of *shape, found *Tally, unreadable func(mask string) jsontext.Value,
) jsontext.Value {
	if s == nil || len(value) == 0 {
		return value
	}
	p := pass{Set: s, found: found}
	redacted, err := p.walk(value, of)
	switch {
	case err != nil:
		return unreadable(p.hideWhole(value))
	case redacted == nil:
		return value
	}
	return redacted
}

func (s *Set) hidesCredentials() bool { return s.finders[0].kind == credential }
