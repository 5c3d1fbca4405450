package registry

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

func TestHintsOnlyProposeAnEffect(t *testing.T) {
	const read, write, worst = "read low none", "write high none", "destructive high preview"
	for hints, want := range map[string]string{
		`{"readOnlyHint":true}`:                          read,
		`{"readOnlyHint":true,"destructiveHint":false}`:  read,
		`{"destructiveHint":false}`:                      write,
		`{"readOnlyHint":false,"destructiveHint":false}`: write,
		`{"readOnlyHint":true,"destructiveHint":true}`:   worst,
		`{"readOnlyHint":false}`:                         worst,
		`{"readOnlyHint":"true"}`:                        worst,
		`{"destructiveHint":null}`:                       worst,
		`{}`:                                             worst,
		`"read only"`:                                    worst,
	} {
		tool := toolOf(define("t", `"annotations":`+hints), models.ToolSettings{})
		equal(t, hints, row(tool), want+" on mcp, assistant")
	}
}

func TestAListingKeepsWhatTheServerSent(t *testing.T) {
	const kept = `"outputSchema":{"type":"object"},"x-own":[9007199254740993],` + readHints
	const dropped = `"execution":{"taskSupport":"optional"},"behalf/operation":{},"behalf/tags":["a"]`
	listing := toolOf(define("get", dropped, kept), models.ToolSettings{}).Listing()
	equal(t, "listing", string(listing), define("files_get", kept))
}

func TestAListingWithConfirmationTakesTheFlag(t *testing.T) {
	const closed = `"properties":{"path":{"type":"string"}},"additionalProperties":false`
	const defs = `"$defs":{"in":{` + closed + `}}`
	for name, test := range map[string]struct{ schema, flag string }{
		"closed":             {closed, "confirm"},
		"closed in a part":   {`"allOf":[{` + closed + `}]`, "confirm"},
		"closed in a choice": {`"oneOf":[{` + closed + `},{"required":["id"]}]`, "confirm"},
		"closed behind $ref": {`"$ref":"#/$defs/in",` + defs, "confirm"},
		"$ref beside others": {`"$ref":"#/$defs/in","properties":{"path":{"minLength":1}},` + defs, "confirm"},
		"its own confirm":    {strings.Replace(closed, `{"path"`, `{"confirm":{},"path"`, 1), "behalf_confirm"},
	} {
		offered := `{"name":"wipe","description":"Wipes.","outputSchema":{"type":"object"},` +
			`"inputSchema":{"type":"object",` + test.schema + `}}`
		listing, err := rawjson.ParseObject(toolOf(offered, models.ToolSettings{}).Listing())
		must(t, err)
		equal(t, name+": outputSchema", string(listing.Get("outputSchema")), "")
		equal(t, name+": its own words", strings.HasPrefix(listing.Text("description"), "Wipes.\n"), true)
		equal(t, name+": names the flag", strings.Contains(listing.Text("description"), " "+test.flag+": true"), true)

		listed := policy.NewSchema(listing.Get("inputSchema"))
		for arguments, valid := range map[string]bool{
			`{"path":"a"}`:                             true,
			`{"path":"a","` + test.flag + `":true}`:    true,
			`{"path":"a","` + test.flag + `":"yes"}`:   false,
			`{"path":7,"` + test.flag + `":true}`:      false,
			`{"unknown":"a","` + test.flag + `":true}`: false,
		} {
			_, _, err := listed.Check(jsontext.Value(arguments), false)
			equal(t, name+": a client accepts "+arguments, err == nil, valid)
		}
	}
}

func TestAListingNeverCallsAToolMilderThanItsEffect(t *testing.T) {
	const write, destructive = `{"readOnlyHint":false,"destructiveHint":false}`, `{"readOnlyHint":false,"destructiveHint":true}`
	for _, c := range []struct {
		sent   string
		effect models.Effect
		want   string
	}{
		{`{"readOnlyHint":true}`, models.EffectWrite, write},
		{`{"readOnlyHint":true}`, models.EffectDestructive, destructive},
		{`{"readOnlyHint":true,"destructiveHint":true}`, "", destructive},
		{write, models.EffectDestructive, destructive},
		{`{"destructiveHint":false}`, "", `{"destructiveHint":false}`},
		{`{"readOnlyHint":true}`, "", `{"readOnlyHint":true}`},
		{`{}`, models.EffectRead, `{}`},
	} {
		listed := parseDefinition(string(toolOf(define("t", `"annotations":`+c.sent), models.ToolSettings{Effect: c.effect}).Listing()))
		equal(t, c.sent+" as "+string(c.effect), string(listed.Get("annotations")), c.want)
	}
}
