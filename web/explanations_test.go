package web_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// explainPage is what an admin reads about the editor's call.
func explainPage(app *App, tool, arguments string) string {
	query := url.Values{"user": {"editor@example.com"}, "tool": {tool}, "args": {arguments}}
	return app.SignIn("admin").Get("/explain?" + query.Encode()).Words()
}

// pageOf is what support reads about a refusal.
func pageOf(app *App, refused Answer) string {
	return app.SignIn("support").Get("/audit/" + refused.Refusal().Text("ref")).Words()
}

func TestExplainAnswersForEachRealClient(t *testing.T) {
	t.Parallel()
	Core(t)
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	Contains(t, explainPage(app, "up_write", ""), "through a new client would run", "has connected no client")

	app.NamedClient("editor", "laptop")
	app.Revoke("editor")
	page := explainPage(app, "up_write", "")
	Contains(t, page, "through laptop would be refused at gate 1", "The grant was revoked", "Connect the client again")
	Lacks(t, page, "would run")

	narrow, grantID := app.NamedClient("editor", "phone")
	app.NarrowGrant(grantID, models.Scope{Reads: true})
	page = explainPage(app, "up_write", "")
	Contains(t, page, "through phone would be refused at gate 6", "Refused at gate 1", "A grant cannot be widened")
	Lacks(t, page, "would run", "Delegate up_write")
	Contains(t, explainPage(app, "up_echo", ""), "through phone would run", "Refused at gate 1")

	page = pageOf(app, narrow.Call("up_write", `{}`))
	Contains(t, page, "this client's grant is for reads only", "with a grant that includes up_write", "No, refused at gate 6")
	Lacks(t, page, "Delegate up_write")
}

func TestARefusalsPageNamesItsRealCause(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		cause       func(*App)
		says, lacks string
	}{
		"an expired delegation": {func(app *App) {
			app.Delegate("editor", "up_echo")
			app.ExpireIn(-time.Second, "delegations", "editor")
		}, "Change Give the delegation a later expiry", "Delegate up_echo"},
		"a blocked client": {func(app *App) {
			app.Change(func(ctx context.Context, c *models.Change) error { return c.SetListing(ctx, "test-client", new(false)) })
		}, "Unblock the client: allow it, under Clients Who can admin@example.com", "Connect the client again"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			app := New(t)
			up, client := app.ConnectHTTP("up", upstreamtest.Options{}), app.Client("editor")
			c.cause(app)
			page := pageOf(app, client.Call("up_echo", `{}`))
			Contains(t, page, c.says, "No, refused at gate")
			Lacks(t, page, c.lacks)
			Equal(t, "calls upstream", len(up.Calls()), 0)
		})
	}
}

func TestACallWithAMaskedArgumentIsNeverSaidToPass(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{}, "tools: {echo: {mask: [page_token]}}")
	app.Apply(`rules: [{name: big ids, when: 'args.id > 900000', then: deny}]`)
	client := app.Client("editor")
	masked, plain := client.Call("up_echo", `{"id":900001,"page_token":"abcdefgh"}`), client.Call("up_echo", `{"id":900001}`)
	Contains(t, pageOf(app, masked), "Would it pass now? Cannot tell", "Its arguments were masked", `The rule "big ids" reads the arguments`)
	Contains(t, pageOf(app, plain), "Would it pass now? No, refused at gate 9")

	app.Apply(`rules: [{name: big ids, when: 'args.id > 999999', then: deny}]`)
	Contains(t, pageOf(app, masked), "Would it pass now? Cannot tell")
	Contains(t, pageOf(app, plain), "Would it pass now? Yes")
}

func TestAnAccountIsConnectedOnlyWhileItsSystemAcceptsIt(t *testing.T) {
	t.Parallel()
	app, api := New(t), newShelves(t)
	api.connect(app, "identity: {mode: user_secret}")
	editor, client := app.SignIn("editor"), app.Client("editor")
	editor.Press("/accounts/lib", "Connect", "secret", "revoked-secret")
	Contains(t, editor.Get("/accounts").Words(), "Saved, not yet seen to work")
	Contains(t, explainPage(app, "lib_getShelf", aShelf), "might be refused", "Cannot tell")

	first, second := client.Call("lib_getShelf", aShelf), client.Call("lib_getShelf", aShelf)
	Equal(t, "the calls", first.Code()+" "+second.Code(), "not_connected not_connected")
	Equal(t, "requests with the rejected secret", strings.Count(api.Seen.String(), "revoked"), 1)
	for _, page := range []string{pageOf(app, first), pageOf(app, second), explainPage(app, "lib_getShelf", aShelf)} {
		Contains(t, page, "refused at gate 7", "Reconnect their own account to lib")
	}
	Contains(t, editor.Get("/accounts").Words(), "Rejected: reconnect it")
	Contains(t, app.SignIn("admin").Get("/connections/lib").Words(), "0 members connected")

	editor.Press("/accounts/lib", "Connect again", "secret", "a-good-secret")
	Equal(t, "after reconnecting", client.Call("lib_getShelf", aShelf).Code(), "ok")
	Contains(t, editor.Get("/accounts").Words(), "lib staging Connected")
	Contains(t, pageOf(app, first), "Would it pass now? Yes")
}

func TestAnMCPServersFirst401IsTheMembersToMend(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]upstreamtest.Options{"legacy": {}, "modern": {Modern: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			app, up := New(t), upstreamtest.NewHTTP(t, options)
			var down atomic.Bool
			forward := upstreamtest.ProxyTo(t, up.URL)
			front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				switch {
				case down.Load():
					w.WriteHeader(http.StatusServiceUnavailable)
				case r.Header.Get("Authorization") != "Bearer a-good-secret":
					w.WriteHeader(http.StatusUnauthorized)
				default:
					forward.ServeHTTP(w, r)
				}
			}))
			t.Cleanup(front.Close)
			app.Connect("up", "url: "+front.URL, "identity: {mode: user_secret}")
			editor := app.SignIn("editor")
			editor.Press("/accounts/up", "Connect", "secret", "a-wrong-secret")
			Contains(t, editor.Get("/accounts").Words(), "Rejected: reconnect it")
			Contains(t, explainPage(app, "up_echo", ""), "No tools of up have been listed", "Reconnect their own account to up")
			app.SignIn("viewer").Press("/accounts/up", "Connect", "secret", "a-good-secret")

			down.Store(true) // so that the call is the first contact
			editor.Press("/accounts/up", "Connect again", "secret", "another-wrong-one")
			down.Store(false)
			Contains(t, editor.Get("/accounts").Words(), "Saved, not yet seen to work")
			refusal := app.Client("editor").Call("up_echo", `{}`).Refusal()
			Equal(t, "the call", refusal.Text("error")+" "+refusal.Text("url"),
				"not_connected "+app.URL+"/accounts/up?in=demo")
			Equal(t, "calls that reached a tool", len(up.Calls()), 0)
			Equal(t, "another member's", app.Client("viewer").Call("up_echo", `{}`).Code(), "ok")
		})
	}
}

func TestACardsRefSaysHowItEnded(t *testing.T) {
	t.Parallel()
	p := park(t, writesNeedAnApprover)
	Contains(t, p.SignIn("support").Get("/audit/"+p.ref).Words(), "Parked")
	p.SignIn("approver").Press(p.path(), "Reject", "reason", "Not during the freeze")
	rejected := p.check()
	Equal(t, "the answer", rejected.Code(), "rejected")
	own := p.SignIn("editor").Get("/audit/" + rejected.Refusal().Text("ref")).Words()
	Contains(t, own, "Action "+p.ref+" Rejected", "Rejected by approver@example.com", "Reason Not during the freeze")
	Contains(t, pageOf(p.App, rejected), "Rejected by approver@example.com")

	p.ref = p.parks("up_write", `{"id":2}`)
	p.SignIn("approver").Press(p.path(), "Approve", "reason", "The freeze is over")
	Equal(t, "the approved call", p.check().Code(), "ok")
	ran := p.SignIn("support").Get("/audit/" + p.ref).Words()
	Contains(t, ran, "Action "+p.ref+" Approved", "Approved by approver@example.com", "Its run "+p.card().RunRef)
	Lacks(t, ran, "The freeze is over") // it may quote the arguments
	Contains(t, p.SignIn("editor").Get("/audit/"+p.ref).Words(), "Reason The freeze is over")
}

func TestExplainSeesEveryRefusalThatACallMeets(t *testing.T) {
	t.Parallel()
	p := park(t, writesNeedAnApprover, func(c *web.Config) { c.Limits.OpenCards = 1 })
	full := p.client.Call("up_write", `{"id":2}`)
	Equal(t, "a second card", full.Code(), "too_many_open_cards")
	Contains(t, pageOf(p.App, full), "No, refused at gate 12", "Decide or withdraw")
	Contains(t, explainPage(p.App, "up_write", `{"id":2}`), "would be refused at gate 12")

	const parkedArguments = `{"id":9007199254740993}`
	p.Apply(`rules: [{name: writes, when: 'false', then: approve, approvers: {role: approver}}]`)
	Contains(t, explainPage(p.App, "up_write", `{"id":2}`), "would run")
	Contains(t, explainPage(p.App, "up_write", parkedArguments), "would wait for approval")
	Equal(t, "a repeat joins its card", p.parks("up_write", parkedArguments), p.ref)
	Equal(t, "calls upstream", len(p.up.Calls()), 0)

	api, body := newShelves(t), `{"body":{"id":1,"sudo":"root"}}`
	api.connect(p.App, "operations: {block: [sudo]}")
	Contains(t, pageOf(p.App, p.client.Call("lib_addBook", body)), "No, refused at gate 15", `"sudo" is blocked`)
	Contains(t, explainPage(p.App, "lib_addBook", body), "would be refused at gate 15")
	Contains(t, pageOf(p.App, p.client.Call("lib_getShelf", `{"name":"a","sudo":"root"}`)), "No, refused at gate 15")
	Equal(t, "sent", api.Seen.String(), "")
}

func TestAHeaderThatDiffersFromItsArgumentIsAGate(t *testing.T) {
	t.Parallel()
	app := New(t)
	tool := readTool("get", `{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}`)
	up, client := app.ConnectHTTP("up", upstreamtest.Options{Tools: []string{tool}}), app.Client("editor")
	client.Version = Modern
	client.Header.Set("Mcp-Param-Region", "us")
	page := pageOf(app, client.Call("up_get", `{"region":"eu"}`))
	Contains(t, page, "Refused at gate 14", "Mcp-Param-Region does not match", "Would it pass now? Cannot tell")
	Equal(t, "calls upstream", len(up.Calls()), 0)
}

func TestARuleOrTheClockEndsWhatIsUnderWay(t *testing.T) {
	t.Parallel()
	const soon = 700 * time.Millisecond // after the change itself has been looked at
	for name, end := range map[string]func(*App){
		"a rule on args": func(app *App) { app.Apply(`rules: [{name: no sevens, when: 'args.id == 7', then: deny}]`) },
		"the grant":      func(app *App) { app.ExpireIn(soon, "grants", "editor") },
		"the delegation": func(app *App) { app.ExpireIn(soon, "delegations", "editor") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, held := park(t, writesNeedAnApprover), NewHeld(t)
			p.Connect("slow", "url: "+held.URL)
			p.Delegate("editor", "up_write", "slow_echo")
			p.ref = p.parks("up_write", `{"id":7}`)
			ended := p.client.Start(t.Context(), "slow_echo", `{"id":7,"held":true}`)
			spared := p.Client("viewer").Start(t.Context(), "slow_echo", `{"id":8,"held":true}`)
			held.Await(t, 2)

			end(p.App)
			Equal(t, "the running call", (<-ended).Code(), "cancelled")
			Eventually(t, "the card is cancelled", func() bool { return p.card().State == approval.Cancelled })
			held.Release()
			Equal(t, "another member's call", (<-spared).Code(), "ok")
			Equal(t, "runs of the card", len(p.up.Calls()), 0)
		})
	}
}

func TestSupportReadsTheCauseOfAFailureWithoutItsValues(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{Tools: []string{strictTool}})
	client := app.Client("editor")
	page := pageOf(app, client.Call("up_put", `{"path":5551234}`))
	Contains(t, page, "Refused at gate 8", "path: got number, want string")
	Lacks(t, page, "5551234")

	forward := upstreamtest.ProxyTo(t, upstreamtest.NewHTTP(t, upstreamtest.Options{Modern: true}).URL)
	broken := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Mcp-Method") == "tools/list" || r.Header.Get("Mcp-Method") == "server/discover" {
			forward.ServeHTTP(w, r)
		} else {
			http.Error(w, "no customer 5551234", http.StatusInternalServerError)
		}
	}))
	t.Cleanup(broken.Close)
	app.Connect("srv", "url: "+broken.URL)
	app.Connect("lib", "kind: openapi", "url: "+broken.URL, "spec: "+newShelves(t).URL+"/spec.yaml")
	for tool, cause := range map[string]string{"srv_echo": "HTTP status 500", "lib_getShelf": "HTTP 500"} {
		client.Call(tool, `{"name":"5551234"}`)
		page = app.SignIn("support").Get("/audit/" + app.LastAction().Ref).Words()
		Contains(t, page, cause, "Would it pass now? Cannot tell")
		Lacks(t, page, "5551234")
	}
}
