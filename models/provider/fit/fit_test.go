package fit_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/provider/fit"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

const anything = `{"anyOf":[{"type":"string"},{"type":"number"},{"type":"boolean"},` + openObject +
	`,{"type":"array","items":{"anyOf":[{"type":"string"},{"type":"number"},{"type":"boolean"},` + openObject + `]}}]}`

const openObject = `{"type":"object","description":"Takes any keys."}`

var roots = []struct{ name, schema, want, note string }{
	{"no properties", `{"type":"object"}`, `{"type":"object","properties":{}}`, ""},
	{
		"already fit", `{"type":"object","properties":{"a":{"type":"string","description":"A."}},"required":["a"]}`,
		`{"type":"object","properties":{"a":{"type":"string","description":"A."}},"required":["a"]}`, "",
	},
	{
		"oneOf", `{"type":"object","oneOf":[
			{"properties":{"kind":{"const":"card"},"number":{"type":"string"}},"required":["kind","number"]},
			{"properties":{"kind":{"const":"bank"},"iban":{"type":"string"}},"required":["kind"]}]}`,
		`{"type":"object","properties":{"kind":{"type":"string","enum":["card","bank"]},"number":{"type":"string"},` +
			`"iban":{"type":"string"}},"required":["kind"]}`,
		`Give the keys of one set (? is optional): {kind="card", number} or {kind="bank", iban?}`,
	},
	{
		"anyOf of required keys",
		`{"properties":{"a":{"type":"string"},"b":{"type":"string"}},"anyOf":[{"required":["a"]},{"required":["b"]}]}`,
		`{"type":"object","properties":{"a":{"type":"string"},"b":{"type":"string"}}}`,
		`Give the keys of one set (? is optional): {a} or {b}`,
	},
	{
		"allOf, $ref and not", `{"$ref":"#/$defs/a","allOf":[{"properties":{"n":{"minimum":1}},"required":["n"]}],
			"not":{"required":["x"]},"$defs":{"a":{"properties":{"n":{"type":"integer"}}}}}`,
		`{"type":"object","properties":{"n":{"type":"integer","description":"(minimum: 1)"}},"required":["n"]}`, "",
	},
	{"enum", `{"type":"object","enum":[{"a":1}]}`, `{"type":"object","properties":{}}`, `One of: [{"a":1}].`},
	{
		"a condition", `{"if":{"required":["a"]},"then":{"properties":{"b":{"type":"string"}},"required":["b"]}}`,
		`{"type":"object","properties":{"b":{"type":"string"}}}`, "",
	},
	{
		"a required key with no property", `{"required":["a"],"properties":{"never":false}}`,
		`{"type":"object","properties":{"a":` + anything + `},"required":["a"]}`, "",
	},
	{
		"a name that Anthropic refuses", `{"properties":{"$top":{"type":"integer"}},"required":["$top"]}`,
		`{"type":"object","properties":{}}`, `It also requires the argument "$top": {"type":"integer"}`,
	},
	{
		"a tree", `{"type":"object","properties":{"kids":{"type":"array","items":{"$ref":"#"}}}}`,
		`{"type":"object","properties":{"kids":{"type":"array","items":{"type":"object",` +
			`"description":"It has the form of a value around it. Its keys are not listed here."}}}}`, "",
	},
	{
		"a parent that lists its children", `{"$ref":"#/$defs/pet","$defs":{
			"pet":{"properties":{"name":{"type":"string"}},"oneOf":[{"$ref":"#/$defs/cat"}]},
			"cat":{"allOf":[{"$ref":"#/$defs/pet"},{"properties":{"lives":{"type":"integer"}}}]}}}`,
		`{"type":"object","properties":{"name":{"type":"string"},"lives":{"type":"integer"}}}`, "",
	},
}

func TestTheTopOfASchemaIsOnePlainObject(t *testing.T) {
	for _, c := range roots {
		got := fit.Schema(jsontext.Value(c.schema), fit.Options{})
		if string(got.JSON) != c.want || got.Note != c.note {
			t.Errorf("%s:\n got %s %s\nwant %s %s", c.name, got.JSON, got.Note, c.want, c.note)
		}
	}
}

func argumentOf(schema string, options fit.Options) string {
	const definitions = `{"a/b":{"type":"boolean"},"named":{"$anchor":"here","type":"integer"},
		"own":{"$id":"urn:own","$ref":"#/$defs/x","$defs":{"x":{"type":"number"}}},"loop":{"$ref":"#/$defs/loop"}}`
	root := fmt.Sprintf(`{"type":"object","properties":{"x":%s},"$defs":%s}`, schema, definitions)
	copied, _ := rawjson.ParseObject(fit.Schema(jsontext.Value(root), options).JSON)
	return string(copied.Object("properties").Get("x"))
}

func TestAnArgumentKeepsItsMeaning(t *testing.T) {
	for schema, want := range map[string]string{
		`true`:              anything,
		`{"type":"array"}`:  `{"type":"array","items":` + anything + `}`,
		`{"type":"object"}`: openObject,

		`{"$ref":"#/$defs/a~1b","description":"Own."}`: `{"type":"boolean","description":"Own."}`,
		`{"$ref":"#here"}`:        `{"type":"integer"}`,
		`{"$ref":"urn:own"}`:      `{"type":"number"}`,
		`{"$ref":"#/$defs/loop"}`: anything,
		`{"$ref":"#/nowhere"}`:    anything,

		`{"type":["string","null"]}`:                                                     `{"type":"string","description":"May be null."}`,
		`{"anyOf":[{"enum":["a"]},{"type":"null"}],"default":null}`:                      `{"type":"string","description":"May be null.","enum":["a"]}`,
		`{"anyOf":[{"enum":["a"]},{"type":"string"}]}`:                                   `{"type":"string"}`,
		`{"oneOf":[{"const":"a","description":"A."},{"const":"b","description":"B."}]}`:  `{"type":"string","description":"A. Or: B.","enum":["a","b"]}`,
		`{"anyOf":[{"type":"string","format":"date"},{"type":"string","format":"uri"}]}`: `{"type":"string"}`,
		`{"description":"D.","oneOf":[{"type":"integer"},{"enum":["all"]}]}`:             `{"anyOf":[{"type":"integer","description":"D."},{"type":"string","enum":["all"]}]}`,

		`{"type":"integer","enum":[1,9007199254740993]}`: `{"type":"integer","description":"One of: [1,9007199254740993]."}`,
		`{"enum":["","a"]}`: `{"type":"string","description":"One of: [\"\",\"a\"]."}`,
		`{"type":"string","format":"uri","default":"x","x-own":1}`: `{"type":"string","description":"(format: \"uri\") (default: \"x\")"}`,

		`{"prefixItems":[{"type":"integer"},{"type":"number"}],"items":false}`: `{"type":"array","items":{"type":"number"}}`,
		`{"items":[{"type":"string"}]}`:                                        `{"type":"array","items":{"type":"string"}}`,
		`{"additionalProperties":{"type":"string"}}`:                           `{"type":"object","description":"Takes any keys. Values of unlisted keys: {\"type\":\"string\"}"}`,
	} {
		if got := argumentOf(schema, fit.Options{}); got != want {
			t.Errorf("%s:\n got %s\nwant %s", schema, got, want)
		}
	}
}

func TestOpenObjectsCanBeAskedForAsText(t *testing.T) {
	asText := fit.Options{OpenObjectsAsText: true}
	if got := argumentOf(`{"type":"object"}`, asText); got != `{"type":"string","description":"A JSON object."}` {
		t.Errorf("an argument: %s", got)
	}
	if got := fit.Schema(jsontext.Value(`{"type":"object"}`), asText).JSON; got != nil {
		t.Errorf("the top: %s", got)
	}
}

func TestReferencesThatMultiplyAreBounded(t *testing.T) {
	for _, level := range []string{
		`{"properties":{"a":%[1]s,"b":%[1]s,"c":%[1]s,"d":%[1]s}}`, `{"allOf":[%[1]s,%[1]s]}`, `{"anyOf":[%[1]s,%[1]s]}`,
		`{"prefixItems":[%[1]s,%[1]s]}`, `{"additionalProperties":%[1]s,"patternProperties":{"a":%[1]s}}`,
	} {
		definitions := []string{`"d60":{"type":"string"}`}
		for i := range 60 {
			definitions = append(definitions, fmt.Sprintf(`"d%d":`, i)+fmt.Sprintf(level, fmt.Sprintf(`{"$ref":"#/$defs/d%d"}`, i+1)))
		}
		schema := `{"properties":{"x":{"$ref":"#/$defs/d0"},"last":{"type":"integer"}},"$defs":{` + strings.Join(definitions, ",") + `}}`
		got := fit.Schema(jsontext.Value(schema), fit.Options{}).JSON
		if len(got) > 16<<10 || !strings.Contains(string(got), `"last":{"type":"integer"}`) {
			t.Errorf("%s: %d bytes, ending %s", level, len(got), got[max(0, len(got)-80):])
		}
	}
}

func FuzzSchema(f *testing.F) {
	for _, c := range roots {
		f.Add(c.schema)
	}
	f.Fuzz(func(t *testing.T, schema string) {
		if !jsontext.Value(schema).IsValid() {
			t.Skip()
		}
		copied := fit.Schema(jsontext.Value(schema), fit.Options{}).JSON
		if !copied.IsValid() || !strings.HasPrefix(string(copied), `{"type":"object","properties":{`) {
			t.Fatalf("the copy is %s", copied)
		}
		checkSubset(t, copied)
	})
}

func checkSubset(t *testing.T, schema jsontext.Value) {
	object, _ := rawjson.ParseObject(schema)
	isUnion := len(object) == 1 && object.Get("anyOf") != nil
	rest := object.Without("type", "description", "enum", "properties", "required", "items")
	if !isUnion && (len(rest) > 0 || object.Text("type") == "" || (object.Text("type") == "array") != (object.Get("items") != nil)) {
		t.Fatalf("not every provider takes %s", schema)
	}
	for _, name := range rawjson.Elements(object.Get("required")) {
		if object.Object("properties").Get(rawjson.Plain(name)) == nil {
			t.Fatalf("%s is required and not declared in %s", name, schema)
		}
	}
	parts := rawjson.Elements(object.Get("anyOf"))
	for _, property := range slices.Concat(object.Object("properties"), rawjson.Object{{Value: object.Get("items")}}) {
		parts = append(parts, property.Value)
	}
	for _, part := range parts {
		if part != nil {
			checkSubset(t, part)
		}
	}
}
