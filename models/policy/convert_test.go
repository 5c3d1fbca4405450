package policy

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

func TestJSONTextIsReadOnlyWhereNothingIsLost(t *testing.T) {
	const refused = ""
	const object, integer = `{"type":"object"}`, `{"type":"integer"}`
	const counted = `{"type":"object","properties":{"n":` + integer + `}}`
	const either = `{"anyOf":[{"properties":{"a":` + integer + `}},{"properties":{"b":` + integer + `}}]}`
	for _, c := range [][3]string{
		{object, `" {\"a\": 1.10}\n"`, `{"a": 1.10}`},
		{`{"type":"array","items":` + integer + `}`, `"[1,\"2\"]"`, `[1,2]`},
		{integer, `"9007199254740993"`, `9007199254740993`},
		{`{"type":"boolean"}`, `"false"`, `false`},
		{`{"type":"integer","nullable":true}`, `"null"`, `null`},
		{counted, `{"n":"1","text":"2"}`, `{"n":1,"text":"2"}`},
		{`{"anyOf":[` + counted + `,{"type":"null"}]}`, `"{\"n\":\"1\"}"`, `{"n":1}`},
		{`{"allOf":[` + counted + `]}`, `{"n":"1"}`, `{"n":1}`},

		// What fits as it is given stays.
		{`{"type":["string","object"]}`, `"{}"`, `"{}"`},
		{`{}`, `"5"`, `"5"`},

		{integer, `"007"`, refused},
		{integer, `" 7"`, refused},
		{integer, `"7.5"`, refused},
		{integer, `"\"7\""`, refused},
		{integer, `""`, refused},
		{`{"type":"integer","maximum":5}`, `"7"`, refused},
		{`{"type":"boolean"}`, `"True"`, refused},
		{`{"type":"string"}`, `1.10`, refused},
		{`{"type":"array"}`, `"a"`, refused},
		{object, `"{} {}"`, refused},
		{object, `"{\"a\":1,\"a\":2}"`, refused},
		{object, `"{\"a\":1,\"A\":2}"`, refused},
		{`{"type":"array"}`, `"` + strings.Repeat("[", 500) + strings.Repeat("]", 500) + `"`, refused},
		{either, `{"a":"1","b":"2"}`, refused},
	} {
		read, err := NewSchema(jsontext.Value(of(c[0]))).read(jsontext.Value(`{"v":`+c[1]+`}`), false)
		arguments, _ := rawjson.ParseObject(read.arguments)
		if got := string(arguments.Get("v")); got != c[2] || (err != nil) != (c[2] == refused) {
			t.Errorf("%.80s under %s: got %s, %v", c[1], c[0], got, err)
		}
		if isConverted := c[2] != refused && c[2] != c[1]; (read.converted != nil) != isConverted {
			t.Errorf("%.80s under %s: converted %q", c[1], c[0], read.converted)
		}
	}
}

func TestWhatIsReadFitsAndIsWhatWasSpelled(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		schema := NewSchema(jsontext.Value(
			`{"properties":{"v":` + drawSchema(t, 2, false) + `},"definitions":{"d":` + drawSchema(t, 0, false) + `}}`))
		for range 10 {
			value := drawValue(t, 2)
			sent := `{"v":` + string(rawjson.String(value)) + `}`
			read, err := schema.read(jsontext.Value(sent), false)
			if err != nil {
				continue
			}
			want := `{"v":` + value + `}`
			if _, _, err := schema.Check(jsontext.Value(sent), false); err == nil {
				want = sent
			}
			if _, _, err := schema.Check(read.arguments, false); err != nil || string(read.arguments) != want {
				t.Fatalf("%s was read as %s: %v", sent, read.arguments, err)
			}
		}
	})
}

func TestJavaScriptsUnicodePatternsAreEnforced(t *testing.T) {
	for _, c := range [][3]string{
		{`^(\p{Extended_Pictographic}|\p{Emoji_Component})+$`, "👍🏽", "a"},
		{`^[a\p{Emoji_Presentation}]+$`, "a😀", "b"},
		{`^\P{Emoji}+$`, "é", "😀"},
		{`^(?!x)\p{Extended_Pictographic}$`, "😀", "x"},
		{`^\p{Script=Greek}\p{gc=Lu}$`, "αA", "aA"},
		{`^\u{1F600}\uD83D\uDE00\u002E$`, "😀😀.", "😀😀x"},
		{`^\\p{Emoji}$`, `\p{Emoji}`, "😀"},
	} {
		schema := of(`{"pattern":` + string(rawjson.String(c[0])) + `}`)
		if got := check(schema, `{"v":`+string(rawjson.String(c[1]))+`}`); got != "" {
			t.Errorf("%s refuses %s: %s", c[0], c[1], got)
		}
		if got := check(schema, `{"v":`+string(rawjson.String(c[2]))+`}`); got == "" || len(got) > 200 {
			t.Errorf("%s says of %s: %q", c[0], c[2], got)
		}
	}
}
