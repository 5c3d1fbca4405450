package policy

import (
	"fmt"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

func TestAWrapperIsOpenedOnceAndLosesNothing(t *testing.T) {
	search := Search{Read: &Tool{Name: "read_tool"}, Call: &Tool{Name: "call_tool"}}
	for sent, want := range map[string]string{
		`{"name":"t","arguments":{"n":9007199254740993}}`: `t {"n":9007199254740993} <nil>`,
		`{"arguments":" {\"n\": 1.0} ","name":"t"}`:       `t {"n": 1.0} <nil>`,
		`{"name":"t"}`:                                    `t {} <nil>`,
		`{"name":"t","arguments":null}`:                   `t {} <nil>`,
		`{"name":"t","arguments":""}`:                     `t {} <nil>`,
		`{"name":"call_tool","arguments":{"name":"t"}}`:   `call_tool {"name":"t"} <nil>`,
		`{"name":"t","arguments":"{\"a\":\"\ud800\"}"}`:   `t {} ` + errNotAnObject.Error(),
		`{"name":"t","arguments":[1]}`:                    `t {} ` + errNotAnObject.Error(),
		`{"name":"t","arguments":"{} {}"}`:                `t {} ` + errNotAnObject.Error(),
		`{"name":"t","arguments":{},"arguments":{"a":1}}`: `t {} ` + errRepeatedKey.Error(),
		`{"name":"t","confirm":true}`:                     `t {} "confirm" belongs inside "arguments"`,
		`{"name":7}`:                                      `call_tool {} ` + errNoName.Error(),
		`"t"`:                                             `call_tool {} ` + errNoName.Error(),
	} {
		inner := search.Unwrap(Call{Tool: "call_tool", Arguments: jsontext.Value(sent)})
		if got := fmt.Sprint(inner.Tool, " ", string(inner.Arguments), " ", inner.Wrapping.Fault); got != want {
			t.Errorf("%s gives %s, want %s", sent, got, want)
		}
	}
	if other := search.Unwrap(Call{Tool: "other", Arguments: jsontext.Value(`{"name":"t"}`)}); other.Tool != "other" {
		t.Errorf("another tool's call became one of %s", other.Tool)
	}
}
