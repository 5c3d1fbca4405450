package web_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

const acceptsBoth = "application/json, text/event-stream"

func quickKeepAlives(config *web.Config) { config.Limits.KeepAlive = 5 * time.Millisecond }

// slowAnswer is a response that is still being written.
type slowAnswer struct {
	t           *testing.T
	contentType string
	buffering   string
	body        *bufio.Reader
}

// begin sends a request, or with no method opens the GET stream. Params are an object's members, without the braces.
func begin(t *testing.T, client *Client, accept, method, name, params string) slowAnswer {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	t.Cleanup(cancel)
	if client.Version == Modern {
		params += fmt.Sprintf(`,"_meta":{%q:%q,%q:{}}`, mcp.MetaKeyProtocolVersion, Modern, mcp.MetaKeyClientCapabilities)
	}
	verb, body := http.MethodPost, fmt.Sprintf(`{"jsonrpc":"2.0","id":7,"method":%q,"params":{%s}}`, method, params)
	if method == "" {
		verb, body = http.MethodGet, ""
	}
	request, err := http.NewRequestWithContext(ctx, verb, client.URL, strings.NewReader(body))
	Must(t, err)
	request.Header = http.Header{
		"Content-Type": {"application/json"}, "Accept": {accept},
		"Mcp-Protocol-Version": {client.Version}, "Mcp-Method": {method}, "Mcp-Name": {name},
	}
	response, err := WithBearer(client.Token).Do(request) //nolint:bodyclose // When the test ends.
	Must(t, err)
	t.Cleanup(func() { _ = response.Body.Close() })
	Equal(t, "status", response.StatusCode, http.StatusOK)
	header := response.Header
	return slowAnswer{t, header.Get("Content-Type"), header.Get("X-Accel-Buffering"), bufio.NewReader(response.Body)}
}

func beginCall(t *testing.T, client *Client, accept, tool, arguments string) slowAnswer {
	t.Helper()
	return begin(t, client, accept, "tools/call", tool, fmt.Sprintf(`"name":%q,"arguments":%s`, tool, arguments))
}

// awaitKeepAlives reads until three have come.
func (a slowAnswer) awaitKeepAlives() {
	a.t.Helper()
	Equal(a.t, "buffering by a proxy", a.buffering, "no")
	for seen := 0; seen < 3; {
		line, err := a.body.ReadString('\n')
		Must(a.t, err)
		if strings.HasPrefix(line, ":") || line == "\n" && a.contentType == "application/json" {
			seen++
		}
	}
}

// end is the last message, read as the response's type says.
func (a slowAnswer) end() Answer {
	a.t.Helper()
	rest, err := io.ReadAll(a.body)
	Must(a.t, err)
	text := string(rest)
	if a.contentType == "text/event-stream" {
		_, text, _ = strings.Cut(text, "event: message\ndata: ")
	}
	message, err := rawjson.ParseObject([]byte(text))
	Must(a.t, err)
	return Answer{Response: Response{Status: http.StatusOK, Body: text}, Message: message}
}

func TestASlowCallIsKeptAlive(t *testing.T) {
	t.Parallel()
	app := New(t, quickKeepAlives)
	types := map[string]string{
		acceptsBoth: "text/event-stream", "application/json": "application/json", "*/*": "application/json",
	}
	for _, era := range []string{Legacy, Modern} {
		for accept, want := range types {
			name, held := "h"+models.NewRef(), NewHeld(t)
			app.Connect(name, "url: "+held.URL)
			client := app.Client("editor")
			client.Version = era
			answer := beginCall(t, client, accept, name+"_write", `{"held":1}`)
			Equal(t, era+" "+accept, answer.contentType, want)
			held.Await(t, 1)
			answer.awaitKeepAlives()
			held.Release()
			Equal(t, era+" "+accept, answer.end().Code(), "ok")
		}
	}
}

func TestAQuickCallStaysOneJSONBody(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	answer := app.Client("editor").Call("up_echo", `{}`)
	Equal(t, "its type and first byte", answer.Header.Get("Content-Type")+answer.Body[:1], "application/json{")
	Equal(t, "the default is within 15 s", models.DefaultLimits().KeepAlive < 15*time.Second, true)
}

func TestARefusalAfterTheStatusIsAFailedResult(t *testing.T) {
	t.Parallel()
	for _, accept := range []string{acceptsBoth, "application/json"} {
		app := New(t, quickKeepAlives)
		up, client := app.ConnectHTTP("up", upstreamtest.Options{}), app.Client("editor")
		var answer slowAnswer
		// The call waits to be recorded behind this change, and is then refused at gate 1.
		app.Change(func(ctx context.Context, c *models.Change) error {
			_, err := c.RevokeGrants(ctx, models.GrantFilter{})
			if models.IsPostgres(c.Tx) && err == nil {
				_, err = c.ExecContext(ctx, "LOCK TABLE ai_actions")
			}
			answer = beginCall(t, client, accept, "up_write", `{}`)
			answer.awaitKeepAlives()
			return err
		})
		Equal(t, accept, answer.end().Code(), "invalid_token")
		Equal(t, "calls that ran", len(up.Calls()), 0)
	}
}

func TestAWaitForApprovalIsKeptAlive(t *testing.T) {
	t.Parallel()
	app := New(t, quickKeepAlives)
	app.ConnectHTTP("up", upstreamtest.Options{})
	app.Apply(writesNeedAnApprover)
	client := app.Client("editor")
	ref := beginCall(t, client, "application/json", "up_write", `{}`).end().Refusal().Text("ref")
	answer := beginCall(t, client, acceptsBoth, "check_approval", fmt.Sprintf(`{"ref":%q}`, ref))
	answer.awaitKeepAlives()
	app.SignIn("approver").Press("/approvals/"+ref, "Approve")
	Equal(t, "once approved", answer.end().Code(), "ok")
}

func TestAQuietStreamIsKeptAlive(t *testing.T) {
	t.Parallel()
	client := New(t, quickKeepAlives).Client("editor")
	begin(t, client, acceptsBoth, "", "", "").awaitKeepAlives()
	client.Version = Modern
	const wanted = `"notifications":{"toolsListChanged":true}`
	begin(t, client, acceptsBoth, "subscriptions/listen", "", wanted).awaitKeepAlives()
}

func TestASlowSubscriptionIsKeptAliveAndCanStillFail(t *testing.T) {
	t.Parallel()
	app := New(t, quickKeepAlives)
	client := app.Client("editor")
	client.Version = Modern
	var answer slowAnswer
	app.Change(func(ctx context.Context, c *models.Change) (err error) { // behind which its refusal waits to be recorded
		if models.IsPostgres(c.Tx) {
			_, err = c.ExecContext(ctx, "LOCK TABLE ai_actions")
		}
		const wanted = `"notifications":{"resourceSubscriptions":["file:///missing"]}`
		answer = begin(t, client, acceptsBoth, "subscriptions/listen", "", wanted)
		answer.awaitKeepAlives()
		return err
	})
	Equal(t, "the error", answer.end().Code(), "unknown_tool")
}
