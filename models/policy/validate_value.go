package policy

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"
	"math/big"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// This file holds the keywords that judge a value as a whole.

// maxRegexArgument bounds a text of the format regex, which is checked by compiling it.
const maxRegexArgument = 16 << 10

// assertionsOf is the schema without patterns and subschemas. It is nil if that leaves nothing to check.
func (c *compiledSchema) assertionsOf(s *jsonschema.Schema) *jsonschema.Schema {
	if s.Types == nil && s.Const == nil && s.Enum == nil && s.Format == nil && s.MinLength == nil && s.MaxLength == nil &&
		s.Minimum == nil && s.Maximum == nil && s.ExclusiveMinimum == nil && s.ExclusiveMaximum == nil && s.MultipleOf == nil {
		return nil
	}
	own, known := c.assertions.Load(s)
	if !known {
		own, _ = c.assertions.LoadOrStore(s, &jsonschema.Schema{
			DraftVersion: s.DraftVersion, Location: s.Location, Types: s.Types, Const: s.Const, Enum: s.Enum, Format: s.Format,
			MinLength: s.MinLength, MaxLength: s.MaxLength, MultipleOf: s.MultipleOf,
			Minimum: s.Minimum, Maximum: s.Maximum, ExclusiveMinimum: s.ExclusiveMinimum, ExclusiveMaximum: s.ExclusiveMaximum,
		})
	}
	return own.(*jsonschema.Schema)
}

// assert has the library judge the value.
func (v *validation) assert(s *jsonschema.Schema, at visit) bool {
	own := v.schema.assertionsOf(s)
	if own == nil {
		return true
	}
	var value any
	switch shape := at.value.Kind(); {
	case shape != '{' && shape != '[':
		if s.Format != nil && s.Format.Name == "regex" && len(at.value) > maxRegexArgument {
			text := fmt.Sprintf("is over %s, too long to be checked as a regex", models.ByteSize(maxRegexArgument))
			return v.stop(faults{{v.location(), text}})
		}
		v.read(at.value)
		value = scalar(at.value)
	case s.Const != nil || s.Enum != nil:
		// What it has to equal is written in the schema, and has no more values than that has.
		if !v.read(at.value) || rawjson.CountValues(at.value) > v.schema.values {
			return v.refuse(at, "is none of the values that are allowed")
		}
		value, _ = jsonschema.UnmarshalJSON(bytes.NewReader(at.value)) // rawjson.Check has read it
	case shape == '{':
		value = map[string]any(nil) // only its type is asked
	default:
		value = []any(nil)
	}
	if s.Enum != nil {
		v.spend(time.Duration(len(s.Enum.Values)) * workOfByte)
	}
	invalid, failed := errors.AsType[*jsonschema.ValidationError](own.Validate(value))
	if failed && v.wantsFaults(at) {
		v.faults = v.faults.with(v.location(), invalid)
	}
	return !failed
}

// scalar is a value as the library takes it.
func scalar(value jsontext.Value) any {
	switch value.Kind() {
	case '"':
		return rawjson.Plain(value)
	case '0':
		return json.Number(value)
	case 'n':
		return nil
	}
	return value.Kind() == 't'
}

func (v *validation) text(s *jsonschema.Schema, at visit) bool {
	return s.Pattern == nil || v.matches(s.Pattern, rawjson.Plain(at.value)) || v.fault(at, &kind.Pattern{Want: s.Pattern.String()})
}

// matches stops the check if the pattern gives no answer, so that this is taken neither for a match nor for a mismatch.
func (v *validation) matches(pattern jsonschema.Regexp, text string) bool {
	if !v.spend(time.Duration(len(text)) * workOfByte) {
		return false
	}
	bounded, backtracks := pattern.(*boundedPattern)
	if !backtracks {
		return pattern.MatchString(text)
	}
	start := time.Now()
	matched, err := bounded.match(text)
	if err != nil {
		return v.stop(faults{{v.location(), err.Error()}})
	}
	// Only the clock can price this work. A match that ended took no longer than its timeout: the rest was waiting.
	v.spend(min(time.Since(start), matchTimeout))
	return matched
}

func (v *validation) unique(at visit) bool {
	if !v.spend(time.Duration(rawjson.CountValues(at.value)) * workOfSchema) {
		return false
	}
	seed := maphash.MakeSeed()
	seen := map[uint64]int{}
	for _, item := range rawjson.Children(at.value) {
		sum := v.fingerprint(seed, item)
		if first, repeated := seen[sum]; repeated {
			return v.fault(at, &kind.UniqueItems{Duplicates: [2]int{first, len(seen)}})
		}
		seen[sum] = len(seen)
	}
	return true
}

// fingerprint is the same for equal values, however their numbers are written and their keys ordered.
// Among the most items that a request can hold, two others share one about once in a hundred million calls.
func (v *validation) fingerprint(seed maphash.Seed, value jsontext.Value) uint64 {
	type entry struct {
		kind          jsontext.Kind
		text, divisor string
		inner         uint64
	}
	whole := entry{kind: value.Kind()}
	if !v.read(value) {
		return 0
	}
	switch whole.kind {
	case '"':
		whole.text = rawjson.Plain(value)
	case '0':
		number, _ := new(big.Rat).SetString(string(value)) // rawjson.Check has bounded its size
		whole.text = number.Num().Text(16)
		whole.divisor = number.Denom().Text(16)
	case '{':
		for key, member := range rawjson.Children(value) {
			whole.inner += maphash.Comparable(seed, entry{text: key, inner: v.fingerprint(seed, member)})
		}
	case '[':
		for _, item := range rawjson.Children(value) {
			whole.inner = maphash.Comparable(seed, [2]uint64{whole.inner, v.fingerprint(seed, item)})
		}
	}
	return maphash.Comparable(seed, whole)
}
