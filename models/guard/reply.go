package guard

import (
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// Reply is the answer to a call.
type Reply struct {
	// Result is an MCP tool result: the tool's own, or the gateway's account of Failure.
	Result rawjson.Object
	// Failure is set when the gateway refused the call or could not complete it.
	Failure *Failure
	// Lacking is the client capabilities for want of which the upstream refused the call, or nil.
	Lacking jsontext.Value
	// Ref names the call's row.
	Ref string
}

// Failure is a refusal or a fault, in the form that agents get. It never holds an upstream's address or a secret.
type Failure struct {
	Code    policy.Code `json:"error"`
	Message string      `json:"message"`
	Ref     string      `json:"ref"`
	URL     string      `json:"url"`

	Gate       policy.Gate   `json:"-"` // the gate that refused, or 0
	RetryAfter time.Duration `json:"-"`
	// HeaderMismatch is set if a header disagreed with the argument that it mirrors.
	HeaderMismatch bool `json:"-"`
}

func (f *Failure) reply() Reply {
	return Reply{Failure: f, Result: textResult(rawjson.Must(f)).With("isError", jsontext.Value("true"))}
}

// textResult is a tool result whose one text item is this JSON.
func textResult(body jsontext.Value) rawjson.Object {
	return rawjson.Object{{Key: "content", Value: rawjson.Array([]jsontext.Value{textItem(string(body))})}}
}

func textItem(text string) jsontext.Value {
	return rawjson.Object{{Key: "type", Value: jsontext.Value(`"text"`)}, {Key: "text", Value: rawjson.String(text)}}.JSON()
}

// countRecords estimates how many things a result holds: the length of its one list, or else 1.
func countRecords(body jsontext.Value) int64 {
	lists := []jsontext.Value{body}
	if object, err := rawjson.ParseObject(body); err == nil {
		lists = nil
		for _, member := range object {
			if member.Value.Kind() == '[' {
				lists = append(lists, member.Value)
			}
		}
	}
	if len(lists) != 1 || lists[0].Kind() != '[' {
		return 1
	}
	return int64(len(rawjson.Elements(lists[0])))
}

// Text is the result's text items, one after another. Other content is named by its type.
func (r Reply) Text() string {
	var parts []string
	for _, raw := range rawjson.Elements(r.Result.Get("content")) {
		item, _ := rawjson.ParseObject(raw) // anything else has no type
		if item.Text("type") == "text" {
			parts = append(parts, item.Text("text"))
		} else {
			parts = append(parts, fmt.Sprintf("[%s, %d bytes, sha256 %.8s]", item.Text("type"), len(raw), rawjson.Digest(raw)))
		}
	}
	if len(parts) == 0 {
		return string(r.Result.Get("structuredContent"))
	}
	return strings.Join(parts, "\n")
}
