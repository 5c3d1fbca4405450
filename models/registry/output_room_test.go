package registry

import (
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

func listedOutput(t *testing.T, schema string) rawjson.Object {
	t.Helper()
	offered := define("get", `"outputSchema":`+schema, readHints)
	listing, err := rawjson.ParseObject(toolOf(offered, models.ToolSettings{}).Listing())
	must(t, err)
	return listing.Object("outputSchema")
}

func TestAListedOutputSchemaTakesTheGatewaysAnswersAndKeepsItsMeaning(t *testing.T) {
	const number = `"properties":{"n":{"type":"number"}}`
	const closed = number + `,"additionalProperties":false`
	const refusal = `{"error":"forbidden","message":"No.","ref":"r","url":"http://b/r","elicitations":[]}`
	for name, test := range map[string]struct{ schema, good, bad string }{
		"required":     {number + `,"required":["n"]`, `{"n":1}`, `{}`},
		"closed":       {closed, `{"n":1}`, `{"n":1,"more":1}`},
		"a wrong type": {closed, `{"n":1}`, `{"n":"one"}`},
		"a map":        {`"additionalProperties":{"type":"number"}`, `{"n":1}`, `{"n":"one"}`},
		"unevaluated": {
			number + `,"allOf":[{"properties":{"m":{}}}],"unevaluatedProperties":false`,
			`{"n":1,"m":1}`, `{"o":1}`,
		},
		"names":         {`"propertyNames":{"maxLength":1},"maxProperties":1`, `{"n":1}`, `{"nn":1}`},
		"patterns":      {`"patternProperties":{"":{"type":"number"}}`, `{"n":1}`, `{"n":"one"}`},
		"a choice":      {`"oneOf":[{"required":["n"]},{"required":["m"]}]`, `{"n":1}`, `{"n":1,"m":1}`},
		"a condition":   {`"if":{"required":["n"]},"else":false`, `{"n":1}`, `{}`},
		"behind $ref":   {`"$ref":"#/$defs/out","$defs":{"out":{` + closed + `}}`, `{"n":1}`, `{"m":1}`},
		"its own error": {`"properties":{"error":{"type":"object"}}`, `{"error":{}}`, `{"error":"text"}`},
		"its own url":   {`"properties":{"url":{"type":"string","maxLength":2}}`, `{"url":"ab"}`, `{"url":"abc"}`},
		"a $ref to a part": {
			`"anyOf":[{` + number + `}],"properties":{"m":{"$ref":"#/anyOf/0/properties/n"}}`,
			`{"m":1}`, `{"m":"one"}`,
		},
		"a $ref to its ref": {
			`"properties":{"ref":{"type":"number"},"m":{"$ref":"#/properties/ref"}}`,
			`{"m":1}`, `{"m":"one"}`,
		},
		"a $ref that stays": {
			`"properties":{"refs":{"type":"number"},"ref":{},"m":{"$ref":"#/properties/refs"}}`,
			`{"m":1}`, `{"m":"one"}`,
		},
		"one that recurs": {
			`"properties":{"next":{"$ref":"#"}},"additionalProperties":false`,
			`{"next":{}}`, `{"next":{"m":1}}`,
		},
		"closed, in draft 7": {`"$schema":"http://json-schema.org/draft-07/schema#",` + closed, `{"n":1}`, `{"m":1}`},
	} {
		output := listedOutput(t, `{"type":"object",`+test.schema+`}`)
		equal(t, name+": its type", output.Text("type"), "object")
		answers := map[string]bool{test.good: true, test.bad: false, refusal: true}
		answers[`{"behalf/approval":{"approved":true},`+test.good[1:]] = true
		answers[`{"behalf/reset":"It was reset.",`+test.good[1:]] = true
		for answer, fits := range answers {
			_, _, err := policy.NewSchema(output.JSON()).Check(jsontext.Value(answer), false)
			equal(t, name+" takes "+answer, err == nil, fits)
		}
	}
}

func TestAListedOutputSchemaChangesNoMoreThanItMust(t *testing.T) {
	const properties = `"properties":{"n":{"type":"number"},"url":{"type":"string","title":"URL"}}`
	const open = `{"type":"object",` + properties + `,"additionalProperties":true}`
	equal(t, "one with room", string(listedOutput(t, open).JSON()), open)

	const own = `{"type":"object","required":["error","message","ref","url"]},` +
		`{"type":"object","required":["behalf/approval"]},{"type":"object","required":["behalf/reset"]}`
	equal(t, "one without", string(listedOutput(t, `{"type":"object",`+properties+`,"required":["n"],"x-own":1}`).JSON()),
		`{"type":"object",`+properties+`,"x-own":1,"anyOf":[{"required":["n"]},`+own+`]}`)
	equal(t, "one of arrays", string(listedOutput(t, `{"type":"array","items":{}}`).JSON()),
		`{"items":{},"anyOf":[{"type":"array"},`+own+`]}`)
}
