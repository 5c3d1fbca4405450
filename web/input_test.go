package web_test

import (
	"bufio"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/rawjson"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

const relaySecret = "the-upstream-key-0123456789"

// asking is an official server whose tools greet (a read) and wipe (confirmed) ask for a name before they finish.
type asking struct {
	*mcp.Server
	calls, finished atomic.Int32
}

// connectAsking serves it as "up". The SDK turns the same tools into input_required results or into legacy requests.
func connectAsking(app *App, era string) *asking {
	up := &asking{Server: mcp.NewServer(&mcp.Implementation{Name: "asking", Version: "1"}, nil)}
	up.add("greet", true)
	up.add("wipe", false)
	server := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return up.Server }, &mcp.StreamableHTTPOptions{Stateless: era == Modern}))
	app.T.Cleanup(func() {
		app.Stop() // it holds a stream open
		server.Close()
	})
	app.Connect("up", "url: "+server.URL, "headers: {X-Key: "+relaySecret+"}")
	return up
}

func (up *asking) add(name string, reads bool) {
	tool := &mcp.Tool{Name: name, InputSchema: jsontext.Value(`{"type":"object"}`), Annotations: &mcp.ToolAnnotations{ReadOnlyHint: reads}}
	up.AddTool(tool, func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		up.calls.Add(1)
		answer, answered := r.Params.InputResponses["who"].(*mcp.ElicitResult)
		if !answered || r.Params.RequestState != "state of "+relaySecret {
			return &mcp.CallToolResult{RequestState: "state of " + relaySecret, InputRequests: mcp.InputRequestMap{"who": &mcp.ElicitParams{
				Message: string(r.Params.Arguments) + " " + relaySecret, RequestedSchema: jsontext.Value(`{"type":"object","properties":{"name":{"type":"string"}}}`),
			}}}, nil
		}
		up.finished.Add(1)
		for _, level := range []mcp.LoggingLevel{"debug", "error"} { //nolint:staticcheck // Servers still log.
			_ = r.Session.Log(ctx, &mcp.LoggingMessageParams{Level: level, Data: relaySecret}) //nolint:staticcheck // As above.
		}
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprint("hello ", answer.Content["name"])}}}, nil
	})
}

func modernClient(app *App, name string) *Client {
	client := app.Client(name)
	client.Version = Modern
	return client
}

// retry answers an input_required result.
func retry(client *Client, tool, arguments, state string) Answer {
	answer, err := client.Request(context.Background(), "tools/call", tool, fmt.Sprintf(
		`"name":%q,"arguments":%s,"requestState":%q,"inputResponses":{"who":{"action":"accept","content":{"name":"typed-name","password":"typed-password"}}}`, tool, arguments, state))
	Must(client.T, err)
	return answer
}

func stateOf(t *testing.T, answer Answer) string {
	t.Helper()
	Equal(t, "result type", answer.Result().Text("resultType"), "input_required")
	return answer.Result().Text("requestState")
}

func TestEachCallerIsAskedItsOwnQuestions(t *testing.T) {
	t.Parallel()
	for _, eras := range [][2]string{{Modern, Modern}, {Legacy, Legacy}, {Legacy, Modern}} {
		t.Run("caller "+eras[0]+" upstream "+eras[1], func(t *testing.T) {
			t.Parallel()
			app := New(t)
			connectAsking(app, eras[1])
			var calling, asked sync.WaitGroup
			asked.Add(2)
			for _, name := range []string{"editor", "viewer"} {
				session := app.SDK(name, eras[0], &mcp.ClientOptions{ElicitationHandler: func(_ context.Context, r *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
					Contains(t, r.Params.Message, name)
					Lacks(t, r.Params.Message, relaySecret)
					asked.Done()
					asked.Wait() // both questions are open at once
					return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"name": name}}, nil
				}})
				calling.Go(func() {
					result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "up_greet", Arguments: map[string]string{"for": name}})
					Equal(t, "error", err, nil)
					Contains(t, string(rawjson.Must(result)), "hello "+name)
				})
			}
			calling.Wait()
			Contains(t, app.Dump(), "behalf/answers")
			Lacks(t, app.Dump(), relaySecret)
		})
	}
}

func TestWhoCannotBeAskedDeclines(t *testing.T) {
	t.Parallel()
	for _, era := range []string{Legacy, Modern} {
		app := New(t)
		up := connectAsking(app, era)
		Equal(t, "a legacy caller without the capability", app.Client("editor").Call("up_greet", `{}`).Code(), "upstream_error")
		chat := guard.Caller{WorkspaceID: app.WorkspaceID, UserID: app.User("editor").ID, Surface: models.SurfaceAssistant, SessionID: "chat"}
		Contains(t, app.Guard.Call(t.Context(), guard.Request{Caller: chat, Tool: "up_greet"}).Text(), "upstream_error")
		if era == Legacy {
			Equal(t, "a modern caller of a legacy upstream", modernClient(app, "editor").Call("up_greet", `{}`).Code(), "upstream_error")
		}
		Equal(t, "finished", up.finished.Load(), 0)
	}
}

func TestARoundContinuesOnlyItsOwnCall(t *testing.T) {
	t.Parallel()
	app := New(t)
	up, client := connectAsking(app, Modern), modernClient(app, "editor")
	first := client.Call("up_greet", `{"a":1}`)
	state := stateOf(t, first)
	Lacks(t, first.Body, relaySecret, "state of")
	for what, answer := range map[string]Answer{
		"another user":    retry(modernClient(app, "viewer"), "up_greet", `{"a":1}`, state),
		"another grant":   retry(modernClient(app, "editor"), "up_greet", `{"a":1}`, state),
		"another tool":    retry(client, "up_wipe", `{"a":1}`, state),
		"other arguments": retry(client, "up_greet", `{"a":2}`, state),
		"the upstream's":  retry(client, "up_greet", `{"a":1}`, "state of "+relaySecret),
		"edited":          retry(client, "up_greet", `{"a":1}`, "AAAA"+state),
	} {
		Equal(t, what, answer.Code(), "invalid_request")
	}
	app.Delegate("editor")
	Equal(t, "no longer delegated", retry(client, "up_greet", `{"a":1}`, state).Code(), "not_delegated")
	app.Delegate("editor", "*")
	app.Apply("rules: [{name: all, when: 'args.a == 1', then: approve}]")
	Equal(t, "now marked", retry(client, "up_greet", `{"a":1}`, state).Code(), "invalid_request")
	app.Apply("rules: [{name: all, when: 'false', then: approve}]")
	Equal(t, "calls upstream", up.calls.Load(), 1)

	Equal(t, "text", retry(client, "up_greet", `{"a":1}`, state).Text(), "hello typed-name")
	rows := app.Actions()
	Equal(t, "rows", len(rows), 10)
	Contains(t, app.LastAction().Trace, "the round after "+rows[0].Ref)
	Contains(t, app.LastAction().ResultJSON, `"name":"typed-name"`)
	Lacks(t, app.Dump(), "typed-password", relaySecret, state)
}

func TestAConfirmedCallContinuesOnce(t *testing.T) {
	t.Parallel()
	app := New(t)
	up, client := connectAsking(app, Modern), modernClient(app, "editor")
	const confirmed = `{"confirm":true}`
	Equal(t, "first", client.Call("up_wipe", `{}`).Code(), "preview")
	state := stateOf(t, client.Call("up_wipe", confirmed))
	repeated := stateOf(t, client.Call("up_wipe", confirmed))
	Equal(t, "without the confirmation", retry(client, "up_wipe", `{}`, state).Code(), "invalid_request")
	Equal(t, "calls upstream", up.calls.Load(), 1)

	var retries sync.WaitGroup
	for _, held := range []string{state, repeated, state, state, state, state} {
		retries.Go(func() { Equal(t, "text", retry(client, "up_wipe", confirmed, held).Text(), "hello typed-name") })
	}
	retries.Wait()
	Contains(t, client.Call("up_wipe", confirmed).Body, "hello typed-name", "behalf/replay")
	Equal(t, "a new preview", client.Call("up_wipe", `{}`).Code(), "preview")
	Equal(t, "the old state on the new preview", retry(client, "up_wipe", confirmed, state).Code(), "invalid_request")
	Equal(t, "calls and runs", fmt.Sprint(up.calls.Load(), up.finished.Load()), "2 1")
}

// openStream sends a request as the client, and returns its status and a reader of its messages, which yields nil at the end.
func openStream(t *testing.T, client *Client, method, body string) (status int, next func() rawjson.Object) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, client.URL, strings.NewReader(body))
	Must(t, err)
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "Mcp-Protocol-Version": {client.Version}}
	maps.Copy(request.Header, client.Header)
	response, err := WithBearer(client.Token).Do(request) //nolint:bodyclose // When the test ends.
	Must(t, err)
	t.Cleanup(func() { _ = response.Body.Close() })
	lines := bufio.NewScanner(response.Body)
	return response.StatusCode, func() rawjson.Object {
		for lines.Scan() {
			if data, isData := strings.CutPrefix(lines.Text(), "data: "); isData {
				message, err := rawjson.ParseObject([]byte(data))
				Must(t, err)
				return message
			}
		}
		return nil
	}
}

func initialized(client *Client) *Client {
	opened := client.Post(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{"elicitation":{}},"clientInfo":{"name":"t","version":"1"}}}`)
	session := *client
	session.Header = http.Header{"Mcp-Session-Id": opened.Header.Values("Mcp-Session-Id")}
	return &session
}

const greet = `{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"up_greet"}}`

func TestALegacyAnswerComesOnlyFromWhoWasAsked(t *testing.T) {
	t.Parallel()
	for _, era := range []string{Legacy, Modern} {
		app := New(t)
		up, client := connectAsking(app, era), initialized(app.Client("editor"))
		Contains(t, client.Post(`{"jsonrpc":"2.0","id":1,"method":"logging/setLevel","params":{"level":"loud"}}`).Body, "-32602")
		Contains(t, client.Post(`{"jsonrpc":"2.0","id":1,"method":"logging/setLevel","params":{"level":"info"}}`).Body, `"result":{}`)
		_, next := openStream(t, client, http.MethodPost, greet)
		question := next()
		Equal(t, "method", question.Text("method"), "elicitation/create")
		answer := func(from *Client, name string) int {
			return from.Post(fmt.Sprintf("{\"jsonrpc\":\"2.0\",\"id\":%s,\"result\":{\n\"action\":\"accept\",\"content\":{\"name\":%q}}}", question.Get("id"), name)).Status
		}
		otherGrant := app.Client("editor")
		otherGrant.Header = client.Header
		Equal(t, "another grant", answer(otherGrant, "stranger"), http.StatusBadRequest)
		Equal(t, "another session", answer(initialized(client), "stranger"), http.StatusBadRequest)
		Equal(t, "finished", up.finished.Load(), 0)
		Equal(t, "its own", answer(client, "owner"), http.StatusAccepted)
		Equal(t, "again", answer(client, "twice"), http.StatusBadRequest)
		log := string(next().JSON())
		Contains(t, log, "notifications/message", `"error"`)
		Lacks(t, log, relaySecret)
		Contains(t, string(next().JSON()), "hello owner")

		_, next = openStream(t, client, http.MethodPost, greet)
		question = next()
		app.Delegate("editor")
		Equal(t, "after access changed", next().Text("method"), "notifications/cancelled")
		Contains(t, string(next().JSON()), "access changed")
		Equal(t, "a late answer", answer(client, "late"), http.StatusBadRequest)
		Equal(t, "finished", up.finished.Load(), 1)
	}
}

func TestEveryContentTypeAndUnknownFieldPasses(t *testing.T) {
	t.Parallel()
	const result = `{"content":[{"type":"image","data":"AA==","mimeType":"image/png"},{"type":"audio","data":"AA==","mimeType":"audio/wav"},` +
		`{"type":"resource_link","uri":"a://b","name":"b"},{"type":"resource","resource":{"uri":"a://c","blob":"AA=="}},` +
		`{"type":"hologram","depth":9007199254740993,"annotations":{"x":1}}],"x-vendor":[1.10],"_meta":{"vendor/trace":"t"}}`
	const tool = `{"name":"rich","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true},"x-vendor":{"a":1},"_meta":{"vendor/ui":"u"}}`
	app := New(t)
	app.ConnectHTTP("web", upstreamtest.Options{Modern: true, Tools: []string{tool}, Result: result})
	app.ConnectStdio("pipe", upstreamtest.Options{Tools: []string{tool}, Result: result})
	for _, name := range []string{"web_rich", "pipe_rich"} {
		Equal(t, name, string(app.Client("editor").Call(name, `{}`).Result().JSON()), result)
		Contains(t, modernClient(app, "editor").Call(name, `{}`).Body, result[1:strings.Index(result, `,"_meta"`)], `"vendor/trace":"t"`)
		Contains(t, string(app.Client("editor").List().Tools()[name].JSON()), `"x-vendor":{"a":1}`, `"vendor/ui":"u"`)
	}
}

func TestAMirroredHeaderMustMatchItsArgument(t *testing.T) {
	t.Parallel()
	app := New(t)
	up := app.ConnectHTTP("up", upstreamtest.Options{Modern: true, Result: `{"content":[]}`, Tools: []string{
		`{"name":"find","inputSchema":{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}},"annotations":{"readOnlyHint":true}}`,
	}})
	client := modernClient(app, "editor")
	call := func(arguments string, header ...string) Answer {
		client.Header["Mcp-Param-Region"] = header
		return client.Call("up_find", arguments)
	}
	const eu = `{"region":"eu"}`
	for what, answer := range map[string]Answer{
		"missing": call(eu), "different": call(eu, "us"), "twice": call(eu, "eu", "us"), "unpadded": call(eu, "=?base64?ZXU?="), "without an argument": call(`{}`, "eu"),
	} {
		Equal(t, what, answer.Status, http.StatusBadRequest)
		Contains(t, answer.Body, "-32020", "Mcp-Param-Region")
	}
	Equal(t, "rows and calls upstream", fmt.Sprint(len(app.Actions()), len(up.Calls())), "5 0")
	call(eu, "eu")
	call(eu, "=?base64?ZXU=?=")
	call(`{}`)
	app.Client("editor").Call("up_find", eu) // a legacy client sends none
	Equal(t, "calls upstream", len(up.Calls()), 4)
	app.Delegate("editor")
	Equal(t, "the gates come first", call(eu, "us").Code(), "not_delegated")
}
