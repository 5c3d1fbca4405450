package registry

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
)

func TestMendedSaysWhatAListingChanges(t *testing.T) {
	const odd = `{"name":"t","description":null,"inputSchema":{},"outputSchema":{"$ref":"#/gone"},` + readHints + `}`
	equal(t, "listed", string(toolOf(odd, models.ToolSettings{}).Listing()),
		`{"name":"files_t","inputSchema":{"type":"object","properties":{}},`+readHints+`}`)
	equal(t, "notes", strings.Join(Mended(odd), "\n"), `The field "description" holds what clients refuse, and is left out.
In the input schema, nothing was described, so the tool takes any arguments.
The output schema is left out: a $ref leads nowhere.`)
	for _, stored := range []string{define("t", readHints), `{"name":"t","behalf/problem":"x"}`, ""} {
		equal(t, stored, len(Mended(stored)), 0)
	}
}

func TestALegacyListHasOnlyOutputSchemasOfObjects(t *testing.T) {
	const object = `{"name":"a","outputSchema":{"type":"object"}}`
	list := LegacyList(jsontext.Value(`[` + object + `,{"name":"b","outputSchema":{"type":"array"}}]`))
	equal(t, "list", string(list), `[`+object+`,{"name":"b"}]`)
}

func TestWhatAnOperationsArgumentIsCalledIsWording(t *testing.T) {
	operation := func(argument, name, kind string) string {
		return `{"name":"t","inputSchema":{"type":"object","properties":{"` + argument + `":{"type":"` + kind + `"}},` +
			`"required":["` + argument + `"]},"behalf/operation":{"method":"GET","path":"/",` +
			`"parameters":[{"argument":"` + argument + `","name":"` + name + `","in":"query"}]}}`
	}
	accepted := operation("$top", "$top", "integer")
	for offered, want := range map[string]models.ToolState{
		operation("top", "$top", "integer"): models.ToolAccepted,
		operation("top", "$top", "string"):  models.ToolChanged,
		operation("top", "top", "integer"):  models.ToolChanged,
		operation("$top", "top", "integer"): models.ToolChanged,
	} {
		tool := &models.Tool{State: models.ToolAccepted, Accepted: accepted, Offered: accepted}
		review(tool, VetOffer([]jsontext.Value{jsontext.Value(offered)})[0], false)
		equal(t, offered, tool.State, want)
		equal(t, "awaits review", AwaitsReview(tool), true)
		equal(t, "what is served", tool.Accepted, accepted)
	}
}
