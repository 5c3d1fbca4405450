package webtest

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

// The protocol revisions that tests speak.
const (
	Legacy = "2025-11-25"
	Modern = "2026-07-28"
)

// Client sends JSON-RPC to /mcp byte for byte, so that tests can send what no SDK would.
type Client struct {
	T       T
	URL     string
	Token   string
	Version string
	Header  http.Header
}

// Client returns a legacy client for NAME@example.com, under a new grant.
func (a *App) Client(name string) *Client {
	a.T.Helper()
	return a.clientWith(a.Token(name))
}

func (a *App) clientWith(token string) *Client {
	return &Client{T: a.T, URL: a.URL + "/mcp", Token: token, Version: Legacy, Header: http.Header{}}
}

// Answer is the endpoint's response.
type Answer struct {
	Response
	Message rawjson.Object
}

// PostContext sends a body as it is.
func (c *Client) PostContext(ctx context.Context, body string, header http.Header) (Answer, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.URL, strings.NewReader(body))
	if err != nil {
		return Answer{}, err
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "Mcp-Protocol-Version": {c.Version}}
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	for _, extra := range []http.Header{header, c.Header} {
		for name, values := range extra {
			request.Header[name] = values
		}
	}
	response, err := Send(&http.Client{Transport: transport}, request)
	text := response.Body
	if last := strings.LastIndex(text, "\ndata: "); last >= 0 { // a slow call's answer is its stream's last event
		text = text[last+len("\ndata: "):]
	}
	message, _ := rawjson.ParseObject(jsontext.Value(text)) // some answers have no body
	return Answer{response, message}, err
}

// Post is PostContext for a request that must get a response.
func (c *Client) Post(body string) Answer {
	c.T.Helper()
	answer, err := c.PostContext(context.Background(), body, nil)
	Must(c.T, err)
	return answer
}

// Request sends a request with id 7. Params are an object's members, without the braces.
func (c *Client) Request(ctx context.Context, method, name, params string) (Answer, error) {
	header := http.Header{}
	if c.Version == Modern {
		meta := fmt.Sprintf(`"_meta":{%q:%q,%q:{}}`, mcp.MetaKeyProtocolVersion, Modern, mcp.MetaKeyClientCapabilities)
		params = strings.TrimSuffix(meta+","+params, ",")
		header.Set("Mcp-Method", method)
		if name != "" {
			header.Set("Mcp-Name", name)
		}
	}
	return c.PostContext(ctx, fmt.Sprintf(`{"jsonrpc":"2.0","id":7,"method":%q,"params":{%s}}`, method, params), header)
}

// CallContext calls a tool.
func (c *Client) CallContext(ctx context.Context, tool, arguments string) (Answer, error) {
	return c.Request(ctx, "tools/call", tool, fmt.Sprintf(`"name":%s,"arguments":%s`, rawjson.String(tool), arguments))
}

// Call is CallContext for a call that must get a response.
func (c *Client) Call(tool, arguments string) Answer {
	c.T.Helper()
	answer, err := c.CallContext(context.Background(), tool, arguments)
	Must(c.T, err)
	return answer
}

// Start makes a call in the background. A call with no response yields the zero Answer.
func (c *Client) Start(ctx context.Context, tool, arguments string) <-chan Answer {
	answered := make(chan Answer, 1)
	go func() {
		answer, _ := c.CallContext(ctx, tool, arguments)
		answered <- answer
	}()
	return answered
}

// List asks for the tools.
func (c *Client) List() Answer {
	c.T.Helper()
	answer, err := c.Request(context.Background(), "tools/list", "", "")
	Must(c.T, err)
	return answer
}

// Tools returns a list's definitions by name.
func (a Answer) Tools() map[string]rawjson.Object {
	tools := map[string]rawjson.Object{}
	for _, raw := range rawjson.Elements(a.Result().Get("tools")) {
		tool, _ := rawjson.ParseObject(raw)
		tools[tool.Text("name")] = tool
	}
	return tools
}

// Result is the JSON-RPC result.
func (a Answer) Result() rawjson.Object { return a.Message.Object("result") }

// Text is the result's first text item.
func (a Answer) Text() string {
	for _, raw := range rawjson.Elements(a.Result().Get("content")) {
		item, _ := rawjson.ParseObject(raw)
		return item.Text("text")
	}
	return ""
}

// JSON is Text as an object.
func (a Answer) JSON() rawjson.Object {
	object, _ := rawjson.ParseObject(jsontext.Value(a.Text()))
	return object
}

// Refusal is the gateway's error, message, ref and url, however they were delivered.
func (a Answer) Refusal() rawjson.Object {
	switch {
	case a.Message.Get("error").Kind() == '"':
		return a.Message
	case a.Message.Get("error") != nil:
		return a.Message.Object("error").Object("data")
	case a.Result().IsTrue("isError"):
		return a.JSON()
	}
	return nil
}

// Code is the refusal's code, "preview" for a preview, or "ok" for any other result without an error.
func (a Answer) Code() string {
	switch succeeded := a.Status == http.StatusOK && a.Message.Get("result").Kind() == '{' && !a.Result().IsTrue("isError"); {
	case succeeded && a.JSON().IsTrue("preview"):
		return "preview"
	case succeeded:
		return "ok"
	case a.Refusal().Text("error") != "":
		return a.Refusal().Text("error")
	}
	return fmt.Sprintf("HTTP %d %.300s", a.Status, a.Body)
}

type bearer string

func (token bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+string(token))
	return transport.RoundTrip(request)
}

// WithBearer returns an HTTP client that sends the token.
func WithBearer(token string) *http.Client { return &http.Client{Transport: bearer(token)} }

// SDK connects the official Go client for NAME@example.com, at a protocol revision.
func (a *App) SDK(name, version string, options *mcp.ClientOptions) *mcp.ClientSession {
	a.T.Helper()
	transport := &mcp.StreamableClientTransport{Endpoint: a.URL + "/mcp", HTTPClient: WithBearer(a.Token(name))}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, options).
		Connect(a.T.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: version})
	Must(a.T, err)
	a.T.Cleanup(func() { _ = session.Close() })
	return session
}
