package web_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestBadRequestsAreRefusedOnTheRecord(t *testing.T) {
	t.Parallel()
	app := New(t)
	upstream := app.ConnectHTTP("up", upstreamtest.Options{Tools: []string{strictTool}})
	client := app.Client("editor")
	message := func(params string) string {
		return `{"jsonrpc":"2.0","id":"mine","method":"tools/call","params":` + params + `}`
	}
	call := func(arguments string) string { return message(`{"name":"up_put","arguments":` + arguments + `}`) }
	nested := func(depth int) string { return `{"a":` + strings.Repeat("[", depth) + strings.Repeat("]", depth) + `}` }

	cases := []struct {
		name, body  string
		status      int
		code, cause string
	}{
		{"malformed", call(`{"path":}`), 400, "invalid_request", "malformed JSON"},
		{"trailing text", call(`{}`) + `{}`, 400, "invalid_request", "more text follows"},
		{"batch", "[" + call(`{}`) + "]", 400, "invalid_request", "batches are not supported"},
		{"twin names", message(`{"name":"nothing","Name":"up_put"}`), 400, "invalid_request", "differ only in case"},
		{"twin arguments", message(`{"name":"up_put","arguments":{},"argumentſ":{}}`), 400, "invalid_request", "differ only in case"},
		{"two methods", `{"jsonrpc":"2.0","id":"mine","method":"ping","method":"tools/call","params":{"name":"up_put"}}`, 400, "invalid_request", "duplicate key"},
		{"arguments in another case", message(`{"name":"up_put","Arguments":{}}`), 400, "invalid_request", "differs only in case"},
		{"no name", message(`{}`), 400, "invalid_request", "the tool's name"},
		{"too deep", call(nested(70)), 400, "invalid_request", "depth limit of 64"},
		{"far too deep", call(nested(200_000)), 400, "invalid_request", "depth limit of 64"},
		{"too large", call(`{"path":"` + strings.Repeat("x", 4<<20) + `"}`), 413, "invalid_request", "limit of 4 MiB"},
		{"lone surrogate in the name", message(`{"name":"up_put\ud800"}`), 400, "invalid_request", "surrogate"},
		{"NUL in the name", message(`{"name":"up_put\u0000"}`), 200, "unknown_tool", "unknown tool"},
		{"repeated key", call(`{"a":1,"a":2}`), 200, "invalid_arguments", "duplicate key"},
		{"nested twin keys", call(`{"a":[{"k":1,"K":2}]}`), 200, "invalid_arguments", "differ only in case"},
		{"twin of a declared key", call(`{"Path":5}`), 200, "invalid_arguments", "differs only in case"},
		{"lone surrogate", call(`{"path":"\ud800"}`), 200, "invalid_arguments", "surrogate"},
		{"invalid UTF-8", call("{\"path\":\"\xff\"}"), 200, "invalid_arguments", "UTF-8"},
		{"enormous exponent", call(`{"n":1e999999999}`), 200, "invalid_arguments", "exponent"},
		{"not an object", call(`[1]`), 200, "invalid_arguments", "not a JSON object"},
		{"wrong type", call(`{"path":5}`), 200, "invalid_arguments", "path: got number, want string"},
	}
	before := app.Domain()
	for i, c := range cases {
		answer := client.Post(c.body)
		Equal(t, c.name, fmt.Sprint(answer.Status, answer.Code(), string(answer.Message.Get("id"))), fmt.Sprint(c.status, c.code, `"mine"`))
		Contains(t, answer.Refusal().Text("message"), c.cause)
		rows := app.Actions()
		Equal(t, c.name+": rows", len(rows), i+1)
		Equal(t, c.name+": row", rows[len(rows)-1].Ref+rows[len(rows)-1].UserEmail, answer.Refusal().Text("ref")+"editor@example.com")
	}
	Equal(t, "calls upstream", len(upstream.Calls()), 0)
	Equal(t, "stored data", app.Domain(), before)
}

func TestHeadersThatContradictTheBodyRunNothing(t *testing.T) {
	t.Parallel()
	app := New(t)
	upstream := app.ConnectHTTP("up", upstreamtest.Options{})
	client := app.Client("editor")
	client.Version = Modern
	client.Header.Set("Mcp-Name", "up_echo")
	answer := client.Call("up_write", `{}`)
	Equal(t, "status", answer.Status, http.StatusBadRequest)
	Contains(t, answer.Body, "-32020")
	Eventually(t, "the refusal is recorded", func() bool { return len(app.Actions()) == 1 })
	Equal(t, "row", app.LastAction().ToolName+" "+app.LastAction().Error, "up_write invalid_request")
	Equal(t, "calls upstream", len(upstream.Calls()), 0)
}

func TestHostileTextDoesNotHarmOtherCallsInTheCommit(t *testing.T) {
	t.Parallel()
	app := New(t)
	upstream := app.ConnectHTTP("up", upstreamtest.Options{})
	client := app.Client("editor")
	calls := []struct{ tool, arguments, code string }{
		{"up_echo", `{"text":"plain"}`, "ok"},
		{"up_echo", `{"text":"a\u0000b ' ? $1 --"}`, "ok"},
		{"up_echo", `{"text":"\udc00"}`, "invalid_arguments"},
		{"up\x00echo", `{}`, "unknown_tool"},
	}
	const rounds = 10
	var group sync.WaitGroup
	for range rounds {
		for _, c := range calls {
			group.Go(func() { Equal(t, c.arguments, (<-client.Start(t.Context(), c.tool, c.arguments)).Code(), c.code) })
		}
	}
	group.Wait()
	Equal(t, "rows", len(app.Actions()), rounds*len(calls))
	Equal(t, "calls upstream", len(upstream.Calls()), rounds*2)
}

func TestEveryRejectionIsJSONRPC(t *testing.T) {
	t.Parallel()
	client := New(t).Client("editor")
	Contains(t, client.Post(`{"jsonrpc":"2.0","id":3,"method":"no/such"}`).Body, `"id":3`, `"code":-32601`)
	Contains(t, client.Post(`{"jsonrpc":"2.0","id":1.5,"method":"ping"}`).Body, `"id":1.5`, `"code":-32600`)
	Contains(t, client.Post(`{"jsonrpc":"2.0","id":4}`).Body, `"id":4`, "no method")
	client.Header.Set("Accept", "application/json")
	Equal(t, "a client that accepts only JSON", client.Call("whoami", `{}`).Code(), "ok")
	client.Header.Set("Content-Type", "text/plain")
	answer := client.Call("whoami", `{}`)
	Equal(t, "the wrong content type", fmt.Sprint(answer.Status, answer.Code(), answer.Message.Get("id")), "415invalid_request7")
}
