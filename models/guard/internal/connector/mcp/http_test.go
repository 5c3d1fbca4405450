package mcp_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector/mcp"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
)

type posted struct {
	ID     jsontext.Value `json:"id"`
	Method string         `json:"method"`
	Params jsontext.Value `json:"params"`
	body   string
}

// intercept puts a handler in front of a legacy upstream. What it leaves unhandled goes through.
func intercept(t *testing.T, handle func(http.ResponseWriter, posted) (handled bool)) *client {
	t.Helper()
	behind := upstreamtest.ProxyTo(t, upstreamtest.NewHTTP(t, upstreamtest.Options{}).URL)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		p := posted{body: string(body)}
		if json.Unmarshal(body, &p) == nil && handle(w, p) {
			return
		}
		r.Body = io.NopCloser(strings.NewReader(p.body))
		behind.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	return newClient(t, mcp.Target{URL: front.URL}, mcp.Options{})
}

// answerFirstCall gives the first tools/call a fixed response, with its id in place of $id.
func answerFirstCall(t *testing.T, status int, body string) (*client, *atomic.Int32) {
	t.Helper()
	var calls atomic.Int32
	return intercept(t, func(w http.ResponseWriter, p posted) bool {
		if p.Method != "tools/call" || calls.Add(1) > 1 {
			return false
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, strings.ReplaceAll(body, "$id", string(p.ID)))
		return true
	}), &calls
}

func rpcError(id string, code int, message string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":%q}}`, id, code, message)
}

func TestWriteIsResentOnlyIfItWasTurnedAway(t *testing.T) {
	for name, test := range map[string]struct {
		status     int
		body       string
		want       string // empty if the resend should succeed
		mayHaveRun bool
	}{
		"unknown session":  {404, "not found", "", false},
		"no valid session": {400, rpcError("$id", -32000, "Bad Request: No valid session ID provided"), "", false},
		"not initialized":  {400, rpcError("null", -32000, "Bad Request: Server not initialized"), "", false},
		"tool's own error": {400, rpcError("$id", -32603, "no such session"), "no such session", false},
		"plain 400":        {400, "no", "status 400", false},
		"unauthorized":     {401, "", "status 401", false},
		"bad gateway":      {502, "", "status 502", true},
		"not JSON":         {200, "<html>", "not valid MCP", true},
		"another id":       {200, `{"jsonrpc":"2.0","id":999,"result":{}}`, "not valid MCP", true},
		"null result":      {200, `{"jsonrpc":"2.0","id":$id,"result":null}`, "not valid MCP", true},
		"input required":   {200, `{"jsonrpc":"2.0","id":$id,"result":{"resultType":"input_required"}}`, "asked for input", false},
	} {
		t.Run(name, func(t *testing.T) {
			c, calls := answerFirstCall(t, test.status, test.body)
			if test.want == "" {
				c.text("write", `{"mentions":"input_required"}`)
				equal(t, "calls", calls.Load(), 2)
				c.wantHealth("up")
				return
			}
			equal(t, "MayHaveRun", c.fails("write", "", test.want).MayHaveRun, test.mayHaveRun)
			equal(t, "calls", calls.Load(), 1)
		})
	}
}

func TestRestartGoesUnnoticed(t *testing.T) {
	for _, modern := range []bool{false, true} {
		server := upstreamtest.NewHTTP(t, upstreamtest.Options{Modern: modern})
		c := newClient(t, mcp.Target{URL: server.URL}, mcp.Options{})
		for range 50 {
			c.text("write", "")
			server.Down()
			server.Up()
		}
		equal(t, "calls", len(server.Calls()), 50)
		c.wantHealth("up")
	}
}

func TestUpstreamMayComeBackInTheOtherEra(t *testing.T) {
	eras := []http.Handler{
		upstreamtest.ProxyTo(t, upstreamtest.NewHTTP(t, upstreamtest.Options{}).URL),
		upstreamtest.ProxyTo(t, upstreamtest.NewHTTP(t, upstreamtest.Options{Modern: true}).URL),
	}
	var era atomic.Int32
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { eras[era.Load()%2].ServeHTTP(w, r) }))
	t.Cleanup(front.Close)
	c := newClient(t, mcp.Target{URL: front.URL}, mcp.Options{})
	for range 3 {
		c.text("write", "")
		era.Add(1)
	}
	c.wantHealth("up")
}

func TestDownUpstreamShowsNoAddress(t *testing.T) {
	server := upstreamtest.NewHTTP(t, upstreamtest.Options{})
	c := newClient(t, mcp.Target{URL: server.URL}, mcp.Options{})
	c.text("write", "")
	server.Down()
	for range 2 {
		err := c.fails("write", "", "")
		equal(t, "message", err.Message, "the upstream could not be reached")
		equal(t, "address in the detail", strings.Contains(err.Detail, "127.0.0.1"), true)
		equal(t, "MayHaveRun", err.MayHaveRun, false)
		equal(t, "active", len(c.active()), 0)
	}
	server.Up()
	c.text("write", "")
	c.wantHealth("up", "down", "up")
}

func TestConnectionsAreKeptAlive(t *testing.T) {
	for _, sse := range []bool{false, true} {
		var dials atomic.Int32
		front := httptest.NewUnstartedServer(upstreamtest.ProxyTo(t, upstreamtest.NewHTTP(t, upstreamtest.Options{SSE: sse}).URL))
		front.Config.ConnState = func(_ net.Conn, state http.ConnState) {
			if state == http.StateNew {
				dials.Add(1)
			}
		}
		front.Start()
		t.Cleanup(front.Close)
		c := newClient(t, mcp.Target{URL: front.URL}, mcp.Options{})
		for range 60 {
			c.text("echo", "")
		}
		if dials.Load() > 30 {
			t.Errorf("60 calls took %d connections (SSE: %t)", dials.Load(), sse)
		}
	}
}

func TestEmptyCursorIsFollowed(t *testing.T) {
	c := intercept(t, func(w http.ResponseWriter, p posted) bool {
		if p.Method != "tools/list" {
			return false
		}
		page := `{"tools":[{"name":"a"}],"nextCursor":""}`
		if string(p.Params) == `{"cursor":""}` {
			page = `{"tools":[{"name":"b"}],"nextCursor":null}`
		}
		_, _ = fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, p.ID, page)
		return true
	})
	tools, err := c.ListTools(t.Context(), c.target)
	equal(t, "error", err, nil)
	equal(t, "tools", len(tools), 2)
}

func TestHeaders(t *testing.T) {
	server := upstreamtest.NewHTTP(t, upstreamtest.Options{Modern: true})
	c := newClient(t, mcp.Target{URL: server.URL, Headers: map[string]string{"x-key": "k", "Mcp-Method": "other"}}, mcp.Options{})
	_, err := c.Call(t.Context(), c.target, mcp.Call{
		Tool:      "echo",
		Arguments: jsontext.Value(`{"s":"a\r\nb","n":1e3,"null":null,"free":1,"deep":{"b":true}}`),
		InputSchema: jsontext.Value(`{"properties":{"s":{"x-mcp-header":"S"},"n":{"x-mcp-header":"N"},"free":true,
			"null":{"x-mcp-header":"Null"},"deep":{"properties":{"b":{"x-mcp-header":"B"}}}}}`),
	})
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"X-Key": "[k]", "Mcp-Param-S": "[=?base64?YQ0KYg==?=]", "Mcp-Param-N": "[1000]", "Mcp-Param-B": "[true]", "Mcp-Param-Null": "[]",
	} {
		equal(t, name, fmt.Sprint(server.Calls()[0].Header.Values(name)), want)
	}
}

func TestAModernServerIsToldOfViewsBesideTheCallersCapabilities(t *testing.T) {
	t.Parallel()
	const views = `"io.modelcontextprotocol/ui":{"mimeTypes":["text/html;profile=mcp-app"]}`
	behind := newBehind(t, upstreamtest.Options{Modern: true})
	var last atomic.Value
	c := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		body := peek(r).body
		last.Store(body)
		equal(t, "views in "+body, strings.Contains(body, views), true)
		behind.pass(w, r)
	})
	_, err := c.ListTools(t.Context(), c.target)
	equal(t, "the listing's error", err, nil)
	relay := connector.Relay{Capabilities: jsontext.Value("{\"sampling\":{},\n\"extensions\":{\"other\":{}}}")}
	_, err = c.Call(t.Context(), c.target, mcp.Call{Tool: "echo", Relay: relay})
	equal(t, "the call's error", err, nil)
	contains(t, fmt.Sprint(last.Load()), `{"sampling":{},"extensions":{"other":{},`+views+`}}`)
}
