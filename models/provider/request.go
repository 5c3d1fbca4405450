package provider

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// request is what a model is asked.
type request struct {
	settings *Settings
	history  []Message // a copy, which adaptations change
	tools    []*policy.Tool
	// openObjectsAsText is for a provider that takes no object without properties.
	openObjectsAsText bool
	adapted           []int // the adaptations that were tried
}

// newRequest leaves out the reasoning of other models, which this one would refuse or could not decrypt.
// Their calls get ids of nine letters and digits, the only form that every provider takes.
func newRequest(settings *Settings, history []Message, tools []*policy.Tool) *request {
	r := &request{settings: settings, history: slices.Clone(history), tools: tools}
	author, renamed := settings.author(), 0
	var awaited []Call // the renamed calls that have no result yet. Results come in their order.
	for i := range r.history {
		message := &r.history[i]
		message.Calls = slices.Clone(message.Calls)
		switch {
		case message.Role == Tool && len(awaited) > 0:
			message.CallID, awaited = awaited[0].ID, awaited[1:]
		case message.Role == Assistant && message.Author != author:
			message.Reasoning = ""
			for j := range message.Calls {
				renamed++
				message.Calls[j].ID, message.Calls[j].Reasoning = fmt.Sprintf("call%05d", renamed), ""
			}
			awaited = message.Calls
		}
	}
	return r
}

func (r *request) body() []byte {
	var messages, tools []jsontext.Value
	for _, message := range r.history {
		messages = append(messages, messageJSON(message))
	}
	for _, tool := range r.tools {
		tools = append(tools, toolJSON(tool, r.openObjectsAsText))
	}
	body := r.settings.Extra.fields().
		With("model", rawjson.String(r.settings.Model)).
		With("stream", rawjson.Must(true)).
		With("messages", rawjson.Array(messages))
	if len(tools) > 0 {
		body = body.With("tools", rawjson.Array(tools))
	}
	return body.JSON()
}

func messageJSON(message Message) jsontext.Value {
	sent := rawjson.Object{}.With("role", rawjson.String(string(message.Role)))
	if message.Text != "" || len(message.Calls) == 0 {
		sent = sent.With("content", rawjson.String(message.Text))
	}
	if message.CallID != "" {
		sent = sent.With("tool_call_id", rawjson.String(message.CallID))
	}
	var calls []jsontext.Value
	for _, call := range message.Calls {
		calls = append(calls, callJSON(call))
	}
	if len(calls) > 0 {
		sent = sent.With("tool_calls", rawjson.Array(calls))
	}
	return append(sent, message.Reasoning.fields()...).JSON()
}

var wellFormedName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

func callJSON(call Call) jsontext.Value {
	// Some providers refuse a history that holds their model's own broken call, which would end the chat for good.
	name := sentName(call.Tool)
	if !wellFormedName.MatchString(name) {
		name = "unknown_tool"
	}
	if !isObject(call.Arguments) {
		call.Arguments = "{}"
	}
	function := rawjson.Object{}.With("name", rawjson.String(name)).With("arguments", rawjson.String(call.Arguments))
	sent := rawjson.Object{}.
		With("id", rawjson.String(call.ID)).
		With("type", rawjson.String("function")).
		With("function", function.JSON())
	return append(sent, call.Reasoning.fields()...).JSON()
}
