package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"
)

func check(schema, arguments string) string {
	_, _, err := NewSchema(jsontext.Value(schema)).Check(jsontext.Value(arguments), false)
	if err == nil {
		return ""
	}
	return err.Error()
}

func of(schema string) string { return `{"properties":{"v":` + schema + `}}` }

func TestWhatACheckSays(t *testing.T) {
	const exponential = `{"properties":{"v":{"$ref":"#/$defs/n"}},"$defs":{"n":{"anyOf":[
		{"items":{"$ref":"#/$defs/n"},"not":true},{"items":{"$ref":"#/$defs/n"}}]}}}`
	const dynamic = `{"$dynamicAnchor":"n","properties":{"v":{"items":{"$dynamicRef":"#n"}},"a":{"type":"string"}}}`
	for name, test := range map[string]struct{ schema, value, want string }{
		"five faults of many": {of(`{"items":{"type":"string"}}`), `[` + strings.Repeat("0,", 1000) + `0]`,
			"v.0: got number, want string; v.1: got number, want string; v.2: got number, want string; " +
				"v.3: got number, want string; v.4: got number, want string"},
		"the last of many": {of(`{"items":{"type":"string"}}`), `[` + strings.Repeat(`"",`, 20_000) + `0]`, "v.20000: got number, want string"},
		"many that fit":    {of(`{"items":{"type":"integer"}}`), `[` + strings.Repeat("0,", 20_000) + `0]`, ""},
		"each alternative": {of(`{"anyOf":[{"type":"string"},{"type":"null"}]}`), `1`, "v: got number, want string; v: got number, want null"},
		"missing and unknown": {of(`{"required":["a"],"additionalProperties":false}`), `{"b":1}`,
			"v: missing property 'a'; v: additional properties 'b' not allowed"},
		"equal items":     {of(`{"uniqueItems":true}`), `[{"a":1,"b":2},0,{"b":2.0,"a":1}]`, "v: items at 0 and 2 are equal"},
		"endless work":    {exponential, strings.Repeat("[", 60) + strings.Repeat("]", 60), errTooMuchWork.Error()},
		"dynamic":         {dynamic, `[{"a":1}]`, "v.0.a: got number, want string"},
		"dynamic, large":  {dynamic, `[` + strings.Repeat("0,", maxWholeValues) + `0]`, "they hold more than the 10000 values that can be checked against this tool's schema"},
		"too long a text": {of(`{"not":{"pattern":"(?=a)"}}`), `"` + strings.Repeat("a", maxBacktracked+1) + `"`, "v: is over 256 KiB, too long to be checked against its pattern"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := check(test.schema, `{"v":`+test.value+`}`); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestAQuickRefusalAllocatesLittle(t *testing.T) {
	schema := NewSchema(jsontext.Value(of(`{"items":{"type":"string"}}`)))
	compiled, err := schema.compiled()
	if err != nil {
		t.Fatal(err)
	}
	arguments := jsontext.Value(`{"v":[` + strings.Repeat("0,", 100_000) + `0]}`)
	if allocations := testing.AllocsPerRun(1, func() { _ = compiled.validate(arguments) }); allocations > 1000 {
		t.Errorf("five faults took %.0f allocations", allocations)
	}
}

func TestATimeoutIsNoAnswer(t *testing.T) {
	const email = `^(?!\\.)(?!.*\\.\\.)([A-Za-z0-9_'+\\-\\.]*)[A-Za-z0-9_+-]@([A-Za-z0-9][A-Za-z0-9\\-]*\\.)+[A-Za-z]{2,}$`
	const pattern = `{"$ref":"#/$defs/email"}`
	for name, test := range map[string]struct {
		keywords, address string
		timeouts          int
		want              string
	}{
		"a valid address, after timeouts": {`"allOf":[` + pattern + `]`, "ana@example.com", matchAttempts - 1, ""},
		"an invalid address":              {`"allOf":[` + pattern + `]`, "a..b@example.com", 1, "does not match"},
		"never in time":                   {`"allOf":[` + pattern + `]`, "ana@example.com", matchAttempts, "could not be checked in time"},
		"under not":                       {`"not":` + pattern, "ana@example.com", matchAttempts, "could not be checked in time"},
		"under if":                        {`"if":` + pattern + `,"then":false`, "ana@example.com", matchAttempts, "could not be checked in time"},
		"in the library":                  {`"$dynamicRef":"#/$defs/email"`, "ana@example.com", matchAttempts, "could not be checked in time"},
	} {
		t.Run(name, func(t *testing.T) {
			compiled, err := compile(jsontext.Value(`{"properties":{"v":{` + test.keywords + `},"w":` + pattern + `},"$defs":{"email":{"pattern":"` + email + `"}}}`))
			if err != nil {
				t.Fatal(err)
			}
			bounded := compiled.validator.Properties["w"].Ref.Pattern.(*boundedPattern)
			attempt := bounded.attempt
			bounded.attempt = func(text string) (bool, error) {
				if test.timeouts--; test.timeouts >= 0 {
					return false, errors.New("match timeout")
				}
				return attempt(text)
			}
			err = compiled.validate(jsontext.Value(`{"v":"` + test.address + `"}`))
			if (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, want %q", err, test.want)
			}
		})
	}
}

func drawValue(t *rapid.T, depth int) string {
	shape := rapid.IntRange(0, min(depth, 1)*2).Draw(t, "shape")
	if shape == 0 {
		return rapid.SampledFrom([]string{"0", "1", "1.0", "2.5", `"a"`, `"\u0061"`, `"bb"`, "null", "true"}).Draw(t, "scalar")
	}
	var parts []string
	for _, key := range rapid.SliceOfDistinct(rapid.SampledFrom([]string{"a", "b", "cc"}), rapid.ID).Draw(t, "keys") {
		part := drawValue(t, depth-1)
		if shape == 2 {
			part = fmt.Sprintf("%q:%s", key, part)
		}
		parts = append(parts, part)
	}
	if shape == 2 {
		return "{" + strings.Join(parts, ",") + "}"
	}
	return "[" + strings.Join(parts, ",") + "]"
}

// In a keyword, S stands for a schema and V for a value.
var (
	plainKeywords = []string{
		`"type":"integer"`, `"type":["object","array"]`, `"type":"string"`, `"const":V`, `"enum":[V,"c"]`, `"minimum":1`, `"maxLength":1`,
		`"pattern":"^(?!b)"`, `"required":["a"]`, `"minProperties":2`, `"maxProperties":1`, `"minItems":2`, `"maxItems":1`, `"uniqueItems":true`,
		`"dependentRequired":{"a":["b"]}`, `"minContains":2`, `"maxContains":1`, `"$ref":"#/definitions/d"`,
	}
	nestingKeywords = []string{
		`"properties":{"a":S,"b":S}`, `"patternProperties":{"^[bc]":S}`, `"additionalProperties":S`, `"propertyNames":S`,
		`"dependentSchemas":{"b":S}`, `"dependencies":{"a":S,"b":["cc"]}`, `"items":S`, `"prefixItems":[S]`, `"contains":S`, `"allOf":[S,S]`,
		`"anyOf":[S,S]`, `"oneOf":[S,S]`, `"not":S`, `"if":S,"then":S,"else":S`, `"unevaluatedProperties":S`, `"unevaluatedItems":S`,
		`"items":[S],"additionalItems":S`,
	}
)

func drawSchema(t *rapid.T, depth int, tuples bool) string {
	if rapid.IntRange(0, 5).Draw(t, "boolean") == 5 {
		return fmt.Sprint(rapid.Bool().Draw(t, "value"))
	}
	keywords := plainKeywords
	if depth > 0 {
		keywords = slices.Concat(nestingKeywords, plainKeywords)
	}
	name := func(keyword string) string { return strings.Split(keyword, ":")[0] }
	var text strings.Builder
	for _, keyword := range rapid.SliceOfNDistinct(rapid.SampledFrom(keywords), 0, 3, name).Draw(t, "keywords") {
		if !tuples && strings.HasPrefix(keyword, `"items":[`) {
			continue
		}
		for i, letter := range keyword {
			switch stands := i > 0 && strings.ContainsRune(":[,", rune(keyword[i-1])); {
			case stands && letter == 'S':
				text.WriteString(drawSchema(t, depth-1, tuples))
			case stands && letter == 'V':
				text.WriteString(drawValue(t, 1))
			default:
				text.WriteRune(letter)
			}
		}
		text.WriteByte(',')
	}
	return "{" + strings.TrimSuffix(text.String(), ",") + "}"
}

func TestTheWalkAgreesWithTheLibrary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		draft := rapid.SampledFrom([]string{"draft/2020-12", "draft/2019-09", "draft-07"}).Draw(t, "draft")
		tuples := draft != "draft/2020-12"
		schema := fmt.Sprintf(`{"$schema":"https://json-schema.org/%s/schema","allOf":[%s],"definitions":{"d":%s}}`,
			draft, drawSchema(t, 3, tuples), drawSchema(t, 1, tuples))
		compiled, err := compile(jsontext.Value(schema))
		if err != nil {
			t.Fatal(err)
		}
		for range 30 {
			value := jsontext.Value(drawValue(t, 2))
			if got, want := compiled.validate(value), compiled.validateWhole(value); (got == nil) != (want == nil) {
				t.Fatalf("%s against %s: the walk says %v, and the library %v", value, schema, got, want)
			}
		}
	})
}
