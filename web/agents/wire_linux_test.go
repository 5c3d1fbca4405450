package agents

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

// wire is the format in which an agent talks to its model.
type wire struct {
	// path is part of the path of a request for a turn.
	path string
	// tools returns the definitions in a request.
	tools func(request rawjson.Object) []definition
	// result returns the JSON in which a request answers the call with this id.
	result func(request rawjson.Object, id string) jsontext.Value
	// call and done return the events of an answer that calls a tool, and of one that ends the turn.
	call func(id string, tool definition, arguments string) []string
	done func() []string
}

// definition is a tool as the model is told of it.
type definition struct {
	namespace, name string
	schema          rawjson.Object
	bytes           int
}

func define(tool rawjson.Object, schemaKey string) definition {
	return definition{name: tool.Text("name"), schema: tool.Object(schemaKey), bytes: len(tool.JSON())}
}

// objects returns the objects of an array.
func objects(array jsontext.Value) (found []rawjson.Object) {
	for _, element := range rawjson.Elements(array) {
		if object, err := rawjson.ParseObject(element); err == nil {
			found = append(found, object)
		}
	}
	return found
}

// textIn joins the strings in a tool's result, however the format nests them.
func textIn(value jsontext.Value) string {
	if value.Kind() == '"' {
		return rawjson.Plain(value)
	}
	var parts []string
	if value.Kind() == '{' || value.Kind() == '[' {
		for key, child := range rawjson.Children(value) {
			if key != "type" && key != "cache_control" {
				parts = append(parts, textIn(child))
			}
		}
	}
	return strings.Join(parts, "\n")
}

func anthropicMessage(block, delta, stopReason string) []string {
	return []string{
		`{"type":"message_start","message":{"id":"msg_` + newID() + `","type":"message","role":"assistant",` +
			`"model":"scripted","content":[],"usage":{"input_tokens":1,"output_tokens":1}}}`,
		`{"type":"content_block_start","index":0,"content_block":` + block + `}`,
		`{"type":"content_block_delta","index":0,"delta":` + delta + `}`,
		`{"type":"content_block_stop","index":0}`,
		`{"type":"message_delta","delta":{"stop_reason":"` + stopReason + `"},"usage":{"output_tokens":1}}`,
		`{"type":"message_stop"}`,
	}
}

var anthropicMessages = wire{
	path: "/v1/messages",
	tools: func(request rawjson.Object) (tools []definition) {
		for _, tool := range objects(request.Get("tools")) {
			tools = append(tools, define(tool, "input_schema"))
		}
		return tools
	},
	result: func(request rawjson.Object, id string) jsontext.Value {
		for _, message := range objects(request.Get("messages")) {
			for _, block := range objects(message.Get("content")) {
				if block.Text("tool_use_id") == id {
					return block.Get("content")
				}
			}
		}
		return nil
	},
	call: func(id string, tool definition, arguments string) []string {
		block := fmt.Sprintf(`{"type":"tool_use","id":%q,"name":%q,"input":{}}`, id, tool.name)
		delta := fmt.Sprintf(`{"type":"input_json_delta","partial_json":%s}`, rawjson.String(arguments))
		return anthropicMessage(block, delta, "tool_use")
	},
	done: func() []string {
		return anthropicMessage(`{"type":"text","text":""}`, `{"type":"text_delta","text":"Done."}`, "end_turn")
	},
}

func openAIResponse(item string) []string {
	return []string{
		`{"type":"response.created","response":{"id":"resp"}}`,
		`{"type":"response.output_item.done","output_index":0,"item":` + item + `}`,
		`{"type":"response.completed","response":{"id":"resp"}}`,
	}
}

var openAIResponses = wire{
	path: "/v1/responses",
	tools: func(request rawjson.Object) (tools []definition) {
		for _, namespace := range objects(request.Get("tools")) {
			for _, tool := range objects(namespace.Get("tools")) {
				defined := define(tool, "parameters")
				defined.namespace = namespace.Text("name")
				tools = append(tools, defined)
			}
		}
		return tools
	},
	result: func(request rawjson.Object, id string) jsontext.Value {
		for _, item := range objects(request.Get("input")) {
			if item.Text("type") == "function_call_output" && item.Text("call_id") == id {
				return item.Get("output")
			}
		}
		return nil
	},
	call: func(id string, tool definition, arguments string) []string {
		return openAIResponse(fmt.Sprintf(`{"type":"function_call","call_id":%q,"namespace":%q,"name":%q,"arguments":%s}`,
			id, tool.namespace, tool.name, rawjson.String(arguments)))
	},
	done: func() []string {
		return openAIResponse(`{"type":"message","role":"assistant","content":[{"type":"output_text","text":"Done."}]}`)
	},
}

func geminiContent(part string) []string {
	return []string{`{"candidates":[{"content":{"role":"model","parts":[` + part + `]},"finishReason":"STOP"}]}`}
}

var geminiContents = wire{
	path: ":streamGenerateContent",
	tools: func(request rawjson.Object) (tools []definition) {
		for _, group := range objects(request.Get("tools")) {
			for _, tool := range objects(group.Get("functionDeclarations")) {
				tools = append(tools, define(tool, "parametersJsonSchema"))
			}
		}
		return tools
	},
	result: func(request rawjson.Object, id string) jsontext.Value {
		for _, content := range objects(request.Get("contents")) {
			for _, part := range objects(content.Get("parts")) {
				if response := part.Object("functionResponse"); strings.HasSuffix(response.Text("id"), id) {
					return response.Get("response")
				}
			}
		}
		return nil
	},
	call: func(id string, tool definition, arguments string) []string {
		return geminiContent(fmt.Sprintf(`{"functionCall":{"id":%q,"name":%q,"args":%s}}`, id, tool.name, arguments))
	},
	done: func() []string { return geminiContent(`{"text":"Done."}`) },
}

func chatCompletion(delta, finishReason string) []string {
	return []string{
		`{"choices":[{"index":0,"delta":` + delta + `}]}`,
		`{"choices":[{"index":0,"delta":{},"finish_reason":"` + finishReason + `"}]}`,
		`[DONE]`,
	}
}

var chatCompletions = wire{
	path: "/v1/chat/completions",
	tools: func(request rawjson.Object) (tools []definition) {
		for _, tool := range objects(request.Get("tools")) {
			tools = append(tools, define(tool.Object("function"), "parameters"))
		}
		return tools
	},
	result: func(request rawjson.Object, id string) jsontext.Value {
		for _, message := range objects(request.Get("messages")) {
			if message.Text("tool_call_id") == id {
				return message.Get("content")
			}
		}
		return nil
	},
	call: func(id string, tool definition, arguments string) []string {
		function := fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool.name, rawjson.String(arguments))
		delta := fmt.Sprintf(`{"tool_calls":[{"index":0,"id":%q,"type":"function","function":%s}]}`, id, function)
		return chatCompletion(delta, "tool_calls")
	},
	done: func() []string { return chatCompletion(`{"content":"Done."}`, "stop") },
}
