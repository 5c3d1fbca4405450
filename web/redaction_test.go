package web_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/rawjson"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

const (
	aCard = "4111 1111 1111 1111"
	// Its spacing, escapes and number would not outlive decoding.
	aCustomer       = `{"card": "` + aCard + `","mail":"jo@example.org","n":1.50,"note":"caf\u00e9"}`
	aCustomerMasked = `{"card": "[redacted:card]","mail":"jo@example.org","n":1.50,"note":"caf\u00e9"}`
)

func servesACustomer() upstreamtest.Options {
	const result = `{"content":[{"type":"text","text":%s}],"structuredContent":%s}`
	return upstreamtest.Options{Result: fmt.Sprintf(result, rawjson.String(aCustomer), aCustomer)}
}

func TestRedactionHidesWhatWasAskedAndTheTrailCountsIt(t *testing.T) {
	t.Parallel()
	Core(t)
	app := New(t)
	app.ConnectHTTP("plain", servesACustomer())
	app.ConnectHTTP("crm", servesACustomer(), "redact: [cards]", "tools: {big: {redact: [email]}}")
	client := app.Client("editor")
	for tool, want := range map[string]struct{ data, trace string }{
		"plain_echo": {aCustomer, "Recorded before it ran"},
		"crm_echo":   {aCustomerMasked, "Recorded before it ran. Redacted 1 card number"}, // the same value twice
		"crm_big": {
			strings.Replace(aCustomerMasked, "jo@example.org", "[redacted:email]", 1),
			"Recorded before it ran. Redacted 1 card number and 1 email address",
		},
	} {
		answer := client.Call(tool, `{}`)
		Equal(t, tool+"'s text", answer.Text(), want.data)
		Contains(t, answer.Body, `"structuredContent":`+want.data)
		Contains(t, app.LastAction().Trace, want.trace+`"]`)
		Contains(t, app.SignIn("support").Get("/audit/"+app.LastAction().Ref).Words(), want.trace)
	}
}

func TestQuestionsProgressAndLogsAreRedacted(t *testing.T) {
	t.Parallel()
	app, up := New(t), talking()
	server := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return up }, nil))
	t.Cleanup(func() {
		app.Stop() // it holds streams open
		server.Close()
	})
	app.Connect("up", "url: "+server.URL, "redact: [{pattern: editor}]")
	client, next := talk(t, app, "editor")
	question := next()
	Equal(t, "the question", question.Object("params").Text("message"), "question for [redacted:pattern]")
	client.Post(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":{"action":"accept","content":{"name":"editor"}}}`, question.Get("id")))
	all, _ := rest(next)
	Contains(t, all, "progress for [redacted:pattern]", "log for [redacted:pattern]", "heard [redacted:pattern]")
	Lacks(t, all, "editor")
	Contains(t, app.LastAction().Trace, "Redacted 1 match of a pattern")
}

func TestErrorsAreRedacted(t *testing.T) {
	t.Parallel()
	app := New(t)
	forward := upstreamtest.ProxyTo(t, upstreamtest.NewHTTP(t, upstreamtest.Options{Modern: true}).URL)
	declining := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.Header.Get("Mcp-Method") {
		case "":
			http.Error(w, "declined "+aCard, http.StatusPaymentRequired)
		case "tools/call":
			body, _ := io.ReadAll(r.Body)
			request, _ := rawjson.ParseObject(body)
			w.Header().Set("Content-Type", "application/json")
			_, _ = fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"error":{"code":-32000,"message":"declined %s"}}`, request.Get("id"), aCard)
		default:
			forward.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(declining.Close)
	failing := upstreamtest.Options{Result: `{"content":[{"type":"text","text":"declined ` + aCard + `"}],"isError":true}`}
	app.ConnectHTTP("tool", failing, "redact: [cards]")
	app.Connect("rpc", "url: "+declining.URL, "redact: [cards]")
	app.Connect("lib", "kind: openapi", "url: "+declining.URL, "spec: "+newShelves(t).URL+"/spec.yaml", "redact: [cards]")
	for _, tool := range []string{"tool_echo", "rpc_echo", "lib_getShelf"} {
		answer := app.Client("editor").Call(tool, aShelf)
		Contains(t, answer.Body, "declined [redacted:card]")
		Contains(t, app.LastAction().Trace, "Redacted 1 card number")
		Lacks(t, answer.Body+app.Dump()+app.Log.String(), aCard)
	}
}

func TestAKeptResultIsRedactedAsItsToolNowIs(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", servesACustomer())
	p := &parked{App: app, client: app.Client("editor")}
	app.Apply(`rules: [{name: writes, when: 'tool.name == "up_write"', then: approve, approvers: {role: approver}}]`)
	p.ref = p.parks("up_write", `{}`)
	p.approve("approver")
	Contains(t, p.check().Body, aCard)
	p.client.Call("up_wipe", `{}`)
	Contains(t, p.client.Call("up_wipe", `{"confirm":true}`).Body, aCard)

	app.Apply("connections: [{name: up, redact: [cards]}]")
	for _, answer := range []Answer{p.check(), p.client.Call("up_wipe", `{"confirm":true}`)} {
		Contains(t, answer.Body, "[redacted:card]", "Nothing ran again")
		Lacks(t, answer.Body, aCard)
	}
}

func TestAWriteCannotPutAMaskOverRealData(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("crm", servesACustomer(), "redact: [cards]")
	other, client := app.ConnectHTTP("up", upstreamtest.Options{}), app.Client("editor")
	read := client.Call("crm_echo", `{}`).Text()
	for _, arguments := range []string{
		read, `{"card":` + string(rawjson.String(read)) + `}`, `{"card":["\u005bredacted:card]"]}`,
	} {
		refusal := client.Call("up_write", arguments).Refusal()
		Equal(t, arguments, refusal.Text("error"), "invalid_arguments")
		Contains(t, refusal.Text("message"), `"card" holds [redacted:card]`, "would replace the real value")
		Equal(t, "its gate", app.LastAction().Gate, 16)
	}
	Equal(t, "calls upstream", len(other.Calls()), 0)
	Equal(t, "a read may hold one", client.Call("up_echo", read).Code(), "ok")
	Equal(t, "a write of the rest", client.Call("up_write", `{"note":"[redacted] is only a word"}`).Code(), "ok")
}
