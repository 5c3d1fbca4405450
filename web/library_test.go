package web_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/behalf-gateway/behalf/models/rawjson"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// library is a server, built with the official SDK, that has something of every kind. Its answers begin with its name.
type library struct {
	*mcp.Server
	name string

	mu    sync.Mutex
	asked []string // every request but the lists and the handshake, as "method subject"
}

const librarySecret = "library-key-0123456789abcdef"

func connectLibrary(app *App, name, era string, settings ...string) *library {
	app.T.Helper()
	l := newLibrary(name)
	options := &mcp.StreamableHTTPOptions{Stateless: era == Modern}
	server := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return l.Server }, options))
	app.T.Cleanup(func() {
		app.Stop() // it holds a stream open
		server.Close()
	})
	app.Connect(name, append(settings, "url: "+server.URL, "headers: {X-Key: "+librarySecret+"}")...)
	return l
}

func newLibrary(name string) *library {
	l := &library{name: name}
	l.Server = mcp.NewServer(&mcp.Implementation{Name: name, Version: "1"}, &mcp.ServerOptions{
		Instructions:       "Ask " + name + " politely.",
		CompletionHandler:  l.complete,
		SubscribeHandler:   func(_ context.Context, r *mcp.SubscribeRequest) error { return l.note("subscribe", r.Params.URI) },
		UnsubscribeHandler: func(_ context.Context, r *mcp.UnsubscribeRequest) error { return l.note("unsubscribe", r.Params.URI) },
	})
	l.AddReceivingMiddleware(l.readAnything)
	l.addResource("handbook", "The handbook")
	l.addResource("salaries", "Who earns what")
	l.AddResourceTemplate(&mcp.ResourceTemplate{Name: "page", URITemplate: "doc://shelf/{page}"}, nil)
	l.addPrompt("topic")
	l.addTool("link", nil, func(uri string) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.ResourceLink{Name: "made", URI: uri}}}, nil
	})
	l.addTool("show", mcp.Meta{"ui": map[string]string{"resourceUri": "ui://chart/view.html"}}, func(uri string) (*mcp.CallToolResult, error) {
		embedded := &mcp.EmbeddedResource{Resource: &mcp.ResourceContents{URI: uri, Text: "embedded"}}
		return &mcp.CallToolResult{Content: []mcp.Content{embedded}}, nil
	})
	l.addTool("pay", nil, func(uri string) (*mcp.CallToolResult, error) {
		data := fmt.Sprintf(`{"elicitations":[{"mode":"url","elicitationId":"e1","message":"Pay with %s","url":%q}]}`, librarySecret, uri)
		return nil, &jsonrpc.Error{Code: -32042, Message: "Payment comes first", Data: json.RawMessage(data)}
	})
	return l
}

func (l *library) addResource(name, description string) {
	l.AddResource(&mcp.Resource{Name: name, URI: "doc://shelf/" + name, Description: description}, nil)
}

func (l *library) addPrompt(argument string) {
	prompt := &mcp.Prompt{Name: "review", Arguments: []*mcp.PromptArgument{{Name: argument, Required: true}}}
	l.AddPrompt(prompt, func(_ context.Context, r *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
		message := &mcp.PromptMessage{Role: "user", Content: &mcp.TextContent{Text: l.name + " reviews " + r.Params.Arguments[argument]}}
		return &mcp.GetPromptResult{Messages: []*mcp.PromptMessage{message}}, l.note("prompt", r.Params.Name)
	})
}

func (l *library) addTool(name string, meta mcp.Meta, answer func(uri string) (*mcp.CallToolResult, error)) {
	tool := &mcp.Tool{Name: name, Meta: meta, InputSchema: json.RawMessage(`{"type":"object"}`), Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}
	l.AddTool(tool, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		arguments, _ := rawjson.ParseObject([]byte(r.Params.Arguments))
		return answer(arguments.Text("uri"))
	})
}

// readAnything serves every URI but one, so that only the gateway can be why a read fails.
func (l *library) readAnything(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		read, isRead := request.(*mcp.ReadResourceRequest)
		if !isRead {
			return next(ctx, method, request)
		}
		uri := read.Params.URI
		if uri == "doc://shelf/missing" {
			return nil, &jsonrpc.Error{Code: -32002, Message: "No " + uri + " at http://10.0.0.7/files"}
		}
		text := l.name + " has " + uri
		if strings.HasSuffix(uri, "private") {
			text += " " + librarySecret + " ana@example.org"
		}
		contents := []*mcp.ResourceContents{{URI: uri, Text: text}}
		if strings.HasSuffix(uri, "everything") {
			contents = append(contents, &mcp.ResourceContents{URI: "doc://shelf/salaries", Text: "and what they earn"})
		}
		return &mcp.ReadResourceResult{Contents: contents}, l.note("read", uri)
	}
}

func (l *library) complete(_ context.Context, r *mcp.CompleteRequest) (*mcp.CompleteResult, error) {
	value := r.Params.Ref.Name + r.Params.Ref.URI + " " + r.Params.Argument.Name + "=" + r.Params.Argument.Value
	if r.Params.Context != nil {
		value += fmt.Sprint(" ", r.Params.Context.Arguments)
	}
	return &mcp.CompleteResult{Completion: mcp.CompletionResultDetails{Values: []string{value}}}, l.note("complete", value)
}

func (l *library) note(method, subject string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.asked = append(l.asked, method+" "+subject)
	return nil
}

func (l *library) requests() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Join(l.asked, "; ")
}

func sendRequest(client *Client, method, name, params string) Answer {
	client.T.Helper()
	answer, err := client.Request(context.Background(), method, name, params)
	Must(client.T, err)
	return answer
}

func readResource(client *Client, uri string) Answer {
	return sendRequest(client, "resources/read", uri, `"uri":`+string(rawjson.String(uri)))
}

func getPrompt(client *Client, name, arguments string) Answer {
	return sendRequest(client, "prompts/get", name, fmt.Sprintf(`"name":%q,"arguments":%s`, name, arguments))
}

func completeTopic(client *Client, prompt string) Answer {
	return sendRequest(client, "completion/complete", "", fmt.Sprintf(`"ref":{"type":"ref/prompt","name":%q},"argument":{"name":"topic","value":"a"}`, prompt))
}

// fieldsOf returns one member of each object in a result's list, sorted and joined.
func fieldsOf(answer Answer, list, key string) string {
	var values []string
	for _, raw := range rawjson.Elements(answer.Result().Get(list)) {
		item, _ := rawjson.ParseObject(raw)
		values = append(values, item.Text(key))
	}
	return strings.Join(slices.Sorted(slices.Values(values)), " ")
}

// readText is what a read answers, or the code of its refusal.
func readText(client *Client, uri string) string {
	answer := readResource(client, uri)
	if answer.Code() != "ok" {
		return answer.Code()
	}
	return fieldsOf(answer, "contents", "text")
}

// offeredTo lists a client's resources, templates and prompts.
func offeredTo(client *Client) string {
	return strings.Join(strings.Fields(strings.Join([]string{
		fieldsOf(sendRequest(client, "resources/list", "", ""), "resources", "uri"),
		fieldsOf(sendRequest(client, "resources/templates/list", "", ""), "resourceTemplates", "uriTemplate"),
		fieldsOf(sendRequest(client, "prompts/list", "", ""), "prompts", "name"),
	}, " ")), " ")
}

func instructionsFor(client *Client) string {
	const params = `"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"t","version":"1"}`
	return sendRequest(client, "initialize", "", params).Result().Text("instructions")
}

func errorCodeOf(answer Answer) string { return string(answer.Message.Object("error").Get("code")) }
