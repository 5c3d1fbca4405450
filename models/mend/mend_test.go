package mend_test

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/mend"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

func of(property string) string { return `{"type":"object","properties":{"v":` + property + `}}` }

func input(schema string) mend.Schema { return mend.Input(jsontext.Value(schema), policy.CanMatch) }

func output(schema string) mend.Schema { return mend.Output(jsontext.Value(schema), policy.CanMatch) }

func expect(t *testing.T, given string, got mend.Schema, want, note string) {
	t.Helper()
	notes := strings.Join(got.Notes, "\n")
	if string(got.JSON) != want || !strings.Contains(notes, note) || (notes == "") != (note == "") {
		t.Errorf("%s\n got %s\nwant %s\n and %q in %q", given, got.JSON, want, note, notes)
	}
}

var sound = []string{
	`{ "type": "object" }`,
	of(`{"type":"integer", "maximum":9007199254740993, "x-own":{"nullable":true}}`),
	of(`{"type":"object","properties":{"id":{},"nullable":{},"$ref":{},"required":{}},"default":{"id":null}}`),
	of(`{"type":"string","nullable":false,"pattern":"^(?!a)\\p{Extended_Pictographic}+$"}`),
	`{"type":"object","properties":{"v":{"$ref":"#/$defs/a~1b"},"w":{"$ref":"#"}},"$defs":{"a/b":{"type":"string"}}}`,
	`{"$schema":"http://json-schema.org/draft-07/schema#","type":"object","properties":{"v":{"items":[{}]}}}`,
}

func TestASoundSchemaKeepsItsBytes(t *testing.T) {
	for _, schema := range sound {
		expect(t, schema, input(schema), schema, "")
		expect(t, schema, output(schema), schema, "")
	}
}

const leftToServer = "left to the server"

// faults has a property as it is written, as it is listed, and words of the note.
var faults = [][3]string{
	{`{"type":"array"}`, `{"type":"array","items":{}}`, `without "items" now says that it takes any (at v).`},
	{`{"minimum":0,"exclusiveMinimum":true}`, `{"exclusiveMinimum":0}`, "written as a number"},
	{`{"maximum":9,"exclusiveMaximum":false}`, `{"maximum":9}`, "written as a number"},
	{`{"type":"string","nullable":true}`, `{"type":["string","null"]}`, "nullable"},
	{`{"enum":["a"],"nullable":true}`, `{"enum":["a",null]}`, "nullable"},
	{`{"const":1,"nullable":true}`, `{"anyOf":[{"const":1},{"type":"null"}]}`, "nullable"},
	{`{"description":null,"enum":null}`, `{}`, `an empty "description"`},
	{`{"properties":[],"title":7}`, `{}`, `"title" holds what clients refuse`},
	{`{"type":["Int","int","str"]}`, `{"type":["integer","string"]}`, "its name in JSON Schema"},
	{`"string"`, `{"type":"string"}`, "stood for a schema"},
	{`true`, `{}`, "only true or false"},
	{`false`, `{"not":{}}`, "only true or false"},
	{`{"enum":[1,1,2]}`, `{"enum":[1,2]}`, "repeats"},
	{`{"enum":[1,1.0,"a","\u0061",{"a":1,"b":2},{"b":2,"a":1}]}`, `{"enum":[1,"a",{"a":1,"b":2}]}`, "repeats"},
	{`{"$anchor":"a","not":{"$anchor":"a"}}`, `{"$anchor":"a","not":{}}`, "another part also has"},
	{`{"$recursiveAnchor":true}`, `{}`, "holds what clients refuse"},
	{`{"required":"a"}`, `{"required":["a"]}`, "distinct names"},
	{`{"properties":{"a":{"required":true}}}`, `{"properties":{"a":{}},"required":["a"]}`, "(at v.a)"},
	{`{"items":[{}],"additionalItems":false}`, `{"prefixItems":[{}],"items":false}`, "prefixItems"},
	{`{"type":"number","x-mcp-header":"N"}`, `{"type":"number"}`, "x-mcp-header"},

	{`{"$ref":"#/$defs/gone","minLength":1}`, `{"minLength":1}`, "leads nowhere"},
	{`{"$ref":"#/properties/v"}`, `{}`, "leads nowhere"},
	{`{"$dynamicRef":"#gone"}`, `{}`, "leads nowhere"},
	{`{"type":"date"}`, `{}`, leftToServer},
	{`{"minLength":-1,"maximum":1e999,"maxLength":3}`, `{"maxLength":3}`, leftToServer},
	{`{"pattern":"("}`, `{}`, leftToServer},
	{`7`, `{}`, leftToServer},

	// What is lost must not make the schema refuse what the server takes.
	{`{"not":{"pattern":"("}}`, `{}`, "a condition rests"},
	{`{"if":{"type":"date"},"then":false}`, `{}`, "a condition rests"},
	{`{"oneOf":[{"pattern":"("},{"type":"string"}]}`, `{"anyOf":[{},{"type":"string"}]}`, "told apart"},
	{`{"patternProperties":{"(":{}},"additionalProperties":false}`, `{"patternProperties":{}}`, leftToServer},
	{`{"$ref":"#/gone","unevaluatedProperties":false}`, `{}`, leftToServer},
}

func TestAPropertyIsMended(t *testing.T) {
	for _, c := range faults {
		expect(t, c[0], input(of(c[0])), of(c[1]), c[2])
	}
}

func TestTheRootOfAnInputSchemaIsAnObject(t *testing.T) {
	const anything = `{"type":"object","properties":{}}`
	for _, c := range [][3]string{
		{``, anything, "any arguments"},
		{`{}`, anything, "any arguments"},
		{`[]`, anything, "any arguments"},
		{`null`, anything, "any arguments"},
		{`{"required":["a"]}`, `{"required":["a"],"type":"object"}`, `the type "object"`},
		{`{"type":["object","null"]}`, `{"type":"object"}`, `the type "object"`},
		{`{"type":"object","nullable":true}`, `{"type":"object"}`, "nullable"},
		{`{"type":"object","$schema":"mine"}`, `{"type":"object"}`, "unknown $schema"},
		{
			`{"type":"object","$schema":"http://json-schema.org/draft-04/schema#"}`,
			`{"type":"object","$schema":"http://json-schema.org/draft-07/schema#"}`, "draft 7",
		},
		// These are left for the registry to withhold.
		{`{"type":"array"}`, `{"type":"array"}`, ""},
		{`{"type":"object","$ref":"other.json"}`, `{"type":"object","$ref":"other.json"}`, ""},
	} {
		expect(t, c[0], input(c[0]), c[1], c[2])
	}
}

func TestAnOutputSchemaIsKeptOnlyWithItsMeaning(t *testing.T) {
	for _, c := range [][3]string{
		{of(`{"type":"array"}`), of(`{"type":"array"}`), ""},
		{of(`{"type":"string","nullable":true}`), of(`{"type":["string","null"]}`), "nullable"},
		{`{"$id":"result","type":"object"}`, `{"type":"object"}`, "$id"},
		{`null`, "", "not an object"},
		{of(`{"$ref":"#/$defs/gone"}`), "", "left out: a $ref leads nowhere."},
		{of(`{"$ref":"other.json"}`), "", "another schema"},
		{of(`{"$anchor":"a"}`), "", "names its parts"},
	} {
		expect(t, c[0], output(c[0]), c[1], c[2])
	}
}

func TestAnOutputSchemaHasOnlyPatternsThatJavaScriptCompiles(t *testing.T) {
	for pattern, compiles := range map[string]bool{
		`^[\w.-]+@(?:[a-z\d-]+\.)+\p{L}{2,}$`: true, `(?<year>\d{4})(?=x)\/`: true, `\p{Script=Greek}\u{1F600}`: true,
		`\_`: false, `[\w-.]`: false, `a{`: false, `(?i)a`: false, `\p{Greek}`: false, `(?P<n>a)`: false, `^*`: false, `\Aa\z`: false,
	} {
		if kept := output(of(`{"pattern":`+string(rawjson.String(pattern))+`}`)).JSON != nil; kept != compiles {
			t.Errorf("%s: kept is %v", pattern, kept)
		}
	}
}

func TestFieldsOfTheWrongTypeAreLeftOut(t *testing.T) {
	for given, want := range map[string]string{
		`{"title":"T","x-own":null}`:                                `{"title":"T","x-own":null}`,
		`{"description":null,"title":1,"_meta":[],"icons":{}}`:      `{}`,
		`{"annotations":{"readOnlyHint":"true","title":"T","x":1}}`: `{"annotations":{"title":"T","x":1}}`,
		`{"icons":[7,{"src":"a","sizes":"48x48","theme":"blue"}]}`:  `{"icons":[{"src":"a"}]}`,
	} {
		definition, _ := rawjson.ParseObject(jsontext.Value(given))
		if got, notes := mend.Fields(definition); string(got.JSON()) != want || (notes == nil) != (given == want) {
			t.Errorf("%s became %s, with %q", given, got.JSON(), notes)
		}
	}
}

func TestNotesStayShort(t *testing.T) {
	schema := `{"type":"object","properties":{"a":true,"b":true,"c":true,"d":true,"e":true}}`
	expect(t, schema, input(schema), strings.ReplaceAll(schema, "true", "{}"), "(at a, b, c and 2 more).")
}

func FuzzMendingSettlesAndIsTold(f *testing.F) {
	for _, schema := range sound {
		f.Add(schema)
	}
	for _, c := range faults {
		f.Add(of(c[0]))
	}
	f.Fuzz(func(t *testing.T, schema string) {
		if !jsontext.Value(schema).IsValid() || schema != strings.TrimSpace(schema) {
			return
		}
		for _, mended := range []func(string) mend.Schema{input, output} {
			once := mended(schema)
			if (string(once.JSON) == schema) != (once.Notes == nil) {
				t.Fatalf("%s became %s, with the notes %q", schema, once.JSON, once.Notes)
			}
			if once.JSON == nil {
				continue
			}
			if twice := mended(string(once.JSON)); !once.JSON.IsValid() || twice.Notes != nil {
				t.Fatalf("%s became %s, and then %s", schema, once.JSON, twice.JSON)
			}
		}
	})
}
