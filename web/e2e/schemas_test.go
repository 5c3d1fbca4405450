package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/rawjson"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

var (
	definitionsSeed  = flag.Uint64("definitions-seed", 1, "the seed of the generated tool definitions")
	definitionsCount = flag.Int("definitions", 400, "how many tool definitions to generate")
)

// In these members, SCHEMA stands for a schema and ANY for a value of any type.
var (
	plainKeywords = strings.Fields(`
		"type":"string" "type":"array" "type":"object" "type":["integer","null"] "type":"Float" "type":"file" "type":ANY
		"description":ANY "title":ANY "default":ANY "examples":ANY "deprecated":ANY "readOnly":ANY "const":ANY
		"enum":ANY "enum":[1,1.0,"a"] "enum":[{"a":1,"b":2},{"b":2,"a":1}] "required":ANY "required":true "required":["a","\u0061"]
		"nullable":true "nullable":false "nullable":ANY "minimum":1 "minimum":ANY "maximum":1e999 "multipleOf":ANY
		"exclusiveMinimum":true "exclusiveMaximum":ANY "minLength":ANY "maxItems":ANY "minContains":ANY "uniqueItems":ANY
		"format":"date" "format":"int32" "format":"mine" "format":ANY "formatMinimum":"2020-01-01" "contentEncoding":ANY
		"pattern":"^\\p{Extended_Pictographic}+$" "pattern":"^[\\w-.]+\\_$" "pattern":"(?i)a" "pattern":"(" "pattern":"^(?!a)" "pattern":ANY
		"$ref":"#" "$ref":"#/$defs/a" "$ref":"#/definitions/a" "$ref":"#/properties/a" "$ref":"#/components/a" "$ref":"#/$defs/gone"
		"$ref":"#/required" "$ref":"#here" "$ref":"#/%zz" "$ref":ANY "$anchor":"here" "$anchor":ANY "$dynamicRef":"#here" "$dynamicAnchor":"here"
		"$recursiveRef":"#" "$recursiveAnchor":ANY "$id":"urn:example:one" "$id":"#here" "$id":ANY "id":ANY "$async":true "$comment":ANY "$vocabulary":ANY
		"$schema":"http://json-schema.org/draft-04/schema#" "$schema":"http://json-schema.org/draft-07/schema#"
		"$schema":"https://json-schema.org/draft/2019-09/schema" "$schema":"https://json-schema.org/draft/2020-12/schema" "$schema":ANY
		"dependentRequired":{"a":ANY} "dependencies":ANY "properties":ANY "items":ANY "anyOf":ANY "$defs":ANY
		"discriminator":ANY "x-mcp-header":"Name" "x-mcp-header":ANY`)
	nestingKeywords = strings.Fields(`
		"properties":{"a":SCHEMA,"b":SCHEMA} "properties":{"id":SCHEMA,"$ref":SCHEMA} "patternProperties":{"^a":SCHEMA,"\\_":SCHEMA}
		"items":SCHEMA "items":[SCHEMA] "prefixItems":[SCHEMA] "additionalItems":SCHEMA "contains":SCHEMA "additionalProperties":SCHEMA
		"propertyNames":SCHEMA "unevaluatedProperties":SCHEMA "unevaluatedItems":SCHEMA "allOf":[SCHEMA] "anyOf":[SCHEMA,SCHEMA]
		"oneOf":[SCHEMA,SCHEMA] "not":SCHEMA "if":SCHEMA "then":SCHEMA "dependentSchemas":{"a":SCHEMA} "dependencies":{"a":SCHEMA}
		"$defs":{"a":SCHEMA} "definitions":{"a":SCHEMA} "components":{"a":SCHEMA}`)
	toolFields = strings.Fields(`
		"description":ANY "title":ANY "_meta":ANY "execution":ANY "execution":{"taskSupport":ANY} "annotations":ANY
		"annotations":{"title":ANY,"readOnlyHint":ANY,"destructiveHint":ANY,"idempotentHint":ANY,"openWorldHint":ANY}
		"icons":ANY "icons":[{"src":"a","mimeType":ANY,"sizes":ANY,"theme":ANY},ANY]`)
	anyValues = strings.Fields(`null true false 0 -1 2 1.5 "" "#a" [] ["a"] [null] {} {"a":1}`)
	standIn   = regexp.MustCompile(`SCHEMA|ANY`)
)

// definitions writes tools with the faults that servers have, in any combination.
type definitions struct{ *rand.Rand }

func (d definitions) pick(choices []string) string { return choices[d.IntN(len(choices))] }

func (d definitions) with(object rawjson.Object, member string, depth int) rawjson.Object {
	written := standIn.ReplaceAllStringFunc(member, func(word string) string {
		if word == "ANY" || d.IntN(12) == 0 {
			return d.pick(anyValues)
		}
		return string(d.schema(nil, depth-1).JSON())
	})
	key, value, _ := strings.Cut(written, ":")
	return object.With(strings.Trim(key, `"`), jsontext.Value(value))
}

func (d definitions) schema(schema rawjson.Object, depth int) rawjson.Object {
	for range d.IntN(3) {
		schema = d.with(schema, d.pick(plainKeywords), depth)
	}
	for range d.IntN(depth + 1) {
		schema = d.with(schema, d.pick(nestingKeywords), depth)
	}
	return schema
}

func (d definitions) tool(number int) string {
	// Most tools are reads, since one that needs confirming is listed without its output schema.
	tool := rawjson.Object{{Key: "name", Value: rawjson.String(fmt.Sprint("t", number))}}
	for range d.IntN(3) {
		tool = d.with(tool, d.pick(toolFields), 0)
	}
	if number%4 > 0 {
		tool = tool.With("annotations", jsontext.Value(`{"readOnlyHint":true}`))
	}
	root := d.with(nil, `"type":"object"`, 0)
	input := d.schema(root, 3).Without("type")
	if d.IntN(4) > 0 {
		input = input.With("type", root.Get("type"))
	}
	return string(tool.With("inputSchema", input.JSON()).With("outputSchema", d.schema(root, 2).JSON()).JSON())
}

// listedByTypeScript returns what testdata/lists.cjs prints.
func listedByTypeScript(t *testing.T, url, token string) string {
	t.Helper()
	modules := filepath.Dir(filepath.Dir(nodeFile(t, "@modelcontextprotocol/sdk")))
	output, err := exec.CommandContext(t.Context(), "node", "testdata/lists.cjs", modules, url, token).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return string(output)
}

func assertTypeScriptTakesTheList(t *testing.T, client *Client) {
	t.Helper()
	want := fmt.Sprintf("v1 lists %[1]d\nv2-legacy lists %[1]d\nv2-modern lists %[1]d\n", len(client.List().Tools()))
	if got := listedByTypeScript(t, client.URL, client.Token); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestTheTypeScriptClientsTakeWhateverAServerOffers(t *testing.T) {
	t.Parallel()
	nodeFile(t, "@modelcontextprotocol/sdk")
	generated := definitions{rand.New(rand.NewPCG(*definitionsSeed, 0))}
	tools := make([]string, *definitionsCount)
	for i := range tools {
		tools[i] = generated.tool(i)
	}
	app := New(t)
	upstream := app.ConnectHTTP("up", upstreamtest.Options{Tools: tools})
	Contains(t, listedByTypeScript(t, upstream.URL, "none"), "v1 refuses the list", "v2-legacy refuses the list")

	client := app.Client("editor")
	assertTypeScriptTakesTheList(t, client)
	listed := client.List().Tools()
	outputs := 0
	for i, tool := range tools {
		definition := listed[fmt.Sprint("up_t", i)]
		// Within a part that has an $id of its own, a reference that leads nowhere is not mended.
		if definition == nil && !strings.Contains(tool, `"$id":"urn:`) {
			t.Errorf("withheld: %s", tool)
		}
		if definition.Get("outputSchema") != nil {
			outputs++
		}
	}
	t.Logf("%d tools are listed, %d with an output schema", len(listed), outputs)
	Equal(t, "many output schemas were put to the test", outputs > len(tools)/8, true)
}
