package rawjson

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

func seed(f *testing.F) {
	for _, text := range []string{
		`{"id":9007199254740993,"list":[1,{"a":null,"b":[]}],"text":"caf\u00e9 \ud83d\ude00"}`, ` { "b" : 1.0 , "a" : -0e+01 } `, `{"a":1,"\u0061":2}`,
		`[{"K":1,"\u212a":2}]`, `{"s":{"ſ":1,"S":2}}`, `{"":{"":""}}`, `"\ud800"`, "{\"\xff\":1}", `1e1000`, `[[[[[[1]]]]]]`, `{"a":1,}`, `{} {}`, "{}\v", `{"a"`, ``,
	} {
		f.Add([]byte(text))
	}
}

// decoded is the standard library's reading, which stands in for an upstream's.
func decoded(t *testing.T, text []byte) (value any) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil || !json.Valid(text) {
		t.Fatalf("%q is not JSON: %v", text, err)
	}
	return value
}

// hasTwins looks for keys that the standard library would put into one field.
func hasTwins(value jsontext.Value) bool {
	object, _ := ParseObject(value)
	for i, member := range object {
		if hasTwins(member.Value) || slices.ContainsFunc(object[:i], func(m Member) bool { return strings.EqualFold(m.Key, member.Key) }) {
			return true
		}
	}
	return slices.ContainsFunc(Elements(value), hasTwins)
}

func FuzzWhatPassesTheChecksReadsOneWay(f *testing.F) {
	seed(f)
	f.Fuzz(func(t *testing.T, text []byte) {
		if err := CheckSyntax(text, 10_000); (err == nil) != json.Valid(text) {
			t.Fatalf("%q: the standard library disagrees with %v", text, err)
		} else if err != nil || Check(text) != nil {
			return
		}
		if hasTwins(text) {
			t.Fatalf("%q passed with keys that are twins", text)
		}
		sorted, err := json.MarshalIndent(decoded(t, text), "", " ")
		if err != nil || Digest(sorted) != Digest(text) {
			t.Fatalf("%q and %q have different digests (%v)", text, sorted, err)
		}
	})
}

func FuzzEditsKeepTheRest(f *testing.F) {
	seed(f)
	f.Fuzz(func(t *testing.T, text []byte) {
		object, err := ParseObject(text)
		if !json.Valid(text) {
			return
		}
		want := decoded(t, text)
		if same := Replace(text, func(_ string, token jsontext.Value) jsontext.Value {
			if token.Kind() == '{' || token.Kind() == '[' {
				return nil
			}
			return token
		}); !bytes.Equal(same, text) {
			t.Fatalf("%q became %q when each token replaced itself", text, same)
		}
		if elements := Elements(text); elements != nil && !reflect.DeepEqual(decoded(t, Array(elements)), want) {
			t.Fatalf("%q was split and joined as %q", text, Array(elements))
		}
		members, isObject := want.(map[string]any)
		if isObject != (err == nil) {
			t.Fatalf("%q: ParseObject says %v", text, err)
		} else if !isObject || Check(text) != nil {
			return
		}
		delete(members, "a")
		members["id"] = true
		if edited := object.Without("a").With("id", jsontext.Value("true")).JSON(); !reflect.DeepEqual(decoded(t, edited), want) {
			t.Fatalf("%q was edited into %q", text, edited)
		}
	})
}
