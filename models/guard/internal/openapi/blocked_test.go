package openapi

import (
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

func TestABlockedParameterCannotComeInAJSONBody(t *testing.T) {
	target := serve(t, nil).target()
	target.Blocked = []string{"sudo"}
	tool := toolFor(t, v3, "post /r", "requestBody: {content: {application/json: {}}}")
	for body, want := range map[string]string{`{"Sudo":"root"}`: "Nothing was sent", `{"notes":{"sudo":1}}`: "!Nothing was sent"} {
		result, err := Call(t.Context(), target, tool, jsontext.Value(`{"body":`+body+`}`))
		must(t, err)
		holds(t, string(result), want)
	}
}
