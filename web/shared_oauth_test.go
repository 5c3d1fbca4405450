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

const sharedOAuth = "identity: {mode: shared_oauth}"

func TestOneOAuthAccountServesEveryMember(t *testing.T) {
	t.Parallel()
	app, server, p := New(t), upstreamtest.NewHTTP(t, upstreamtest.Options{}), newProvider(t, providerScript{})
	app.Connect("up", "url: "+p.protect(server.URL)+"/mcp", sharedOAuth)
	admin, member := app.SignIn("admin"), app.SignIn("editor")
	Contains(t, admin.Get("/connections/up").Words(), "One shared OAuth account", "Not connected")
	Contains(t, member.Get("/accounts/up").Words(), "Only an admin")
	Equal(t, "a member who tries", member.Post("/accounts/up").Status, http.StatusForbidden)
	Equal(t, "someone without access", app.SignIn("approver").Get("/accounts/up").Status, http.StatusNotFound)

	_, words := p.signIn(admin, "up")
	Contains(t, words, "Every member's calls to up now use it")
	Contains(t, admin.Get("/connections/up").Words(), "Connected", "Signed in by admin@example.com", "up_echo")
	Lacks(t, member.Get("/accounts/up").Words(), "admin@example.com", "Disconnect")
	editor, viewer := app.Client("editor"), app.Client("viewer")
	Equal(t, "the admin, who has no access", app.Client("admin").Call("up_echo", `{}`).Code(), "no_connection_access")
	Equal(t, "the editor", editor.Call("up_write", `{}`).Code(), "ok")
	Contains(t, viewer.Call("up_env", `{}`).Text(), "Bearer [masked]")
	first, second := server.Calls()[0].Header, server.Calls()[1].Header
	Equal(t, "their tokens", first.Get("Authorization"), second.Get("Authorization"))
	Equal(t, "they share a session", first.Get("Mcp-Session-Id") == second.Get("Mcp-Session-Id"), false)

	p.end("access-")
	Equal(t, "after the token's end", viewer.Call("up_echo", `{}`).Code()+" "+editor.Call("up_write", `{"n":2}`).Code(), "ok ok")
	Equal(t, "refreshes", len(p.asked("refresh_token")), 1)
	Equal(t, "the editor's session", server.Calls()[3].Header.Get("Mcp-Session-Id"), first.Get("Mcp-Session-Id"))
	editor.Call("absent", fmt.Sprintf(`{"note":%q}`, p.tokens()[0]))
	Lacks(t, app.Dump()+app.Log.String(), p.tokens()...)

	Equal(t, "a member who disconnects", member.Post("/accounts/up/disconnect").Status, http.StatusForbidden)
	admin.PressAndConfirm("/accounts/up", "Disconnect")
	requests := len(server.Calls())
	refusal := editor.Call("up_echo", `{}`).Refusal()
	Equal(t, "afterwards", refusal.Text("error")+" "+refusal.Text("url"),
		"not_connected "+app.URL+"/accounts/up?in=demo")
	Equal(t, "calls since", len(server.Calls()), requests)
	Contains(t, admin.Get("/explain?user=editor@example.com&tool=up_echo").Words(), "Sign in to the shared account of up")
	Contains(t, strings.Join(app.Events(), "\n"), "account.share", "account.unshare")
	Lacks(t, app.Dump(), "personal_credentials ")
}

func TestASharedAccountIsLostReplacedAndErased(t *testing.T) {
	t.Parallel()
	app, server, p := New(t), upstreamtest.NewHTTP(t, upstreamtest.Options{}), newProvider(t, providerScript{})
	app.Connect("up", "url: "+p.protect(server.URL)+"/mcp", sharedOAuth)
	app.AddMember("second", "admin")
	admin, editor := app.SignIn("admin"), app.Client("editor")
	p.signIn(admin, "up")

	p.end("")
	for range 2 {
		Contains(t, editor.Call("up_write", `{}`).Text(), "not_connected", "no longer accepted", "/accounts/up")
	}
	Equal(t, "refreshes", len(p.asked("refresh_token")), 1)
	Equal(t, "calls that ran", len(server.Calls()), 0)
	Contains(t, admin.Get("/connections/up").Words(), "Rejected: reconnect it", "Sign in to it again")
	Contains(t, strings.Join(app.Events(), "\n"), "account.lose")

	p.signIn(app.SignIn("second"), "up")
	Equal(t, "accounts after another admin signs in", strings.Count(app.Dump(), "personal_credentials "), 1)
	Equal(t, "a call", editor.Call("up_write", `{}`).Code(), "ok")
	app.Remove("second")
	Equal(t, "once that admin has left", editor.Call("up_echo", `{}`).Code(), "not_connected")

	p.signIn(admin, "up")
	app.Connect("up", "url: "+p.protect(server.URL)+"/mcp")
	Lacks(t, app.Dump(), "personal_credentials ")
}

func TestDisconnectingASharedAccountEndsEveryMembersCallsAndCards(t *testing.T) {
	t.Parallel()
	app, server, p := New(t), upstreamtest.NewHTTP(t, upstreamtest.Options{}), newProvider(t, providerScript{})
	app.Connect("up", "url: "+p.protect(server.URL)+"/mcp", sharedOAuth)
	app.Apply(`rules: [{name: parks, when: 'has(args.park)', then: approve}]`)
	admin, editor := app.SignIn("admin"), app.Client("editor")
	p.signIn(admin, "up")
	card := &parked{App: app, client: editor}
	card.ref = card.parks("up_write", `{"park":1}`)
	running := app.Client("viewer").Start(t.Context(), "up_wait", forever)
	Eventually(t, "the call runs", func() bool { return len(server.Calls()) == 1 })

	admin.PressAndConfirm("/accounts/up", "Disconnect")
	Equal(t, "the running call", (<-running).Code(), "cancelled")
	Eventually(t, "the card is cancelled", func() bool {
		return strings.Contains(app.SignIn("editor").Get(card.path()).Words(), "Cancelled")
	})
	Equal(t, "calls that ran", len(server.Calls()), 1)
}

func TestOneOperationsRefusalDoesNotEndASharedAccount(t *testing.T) {
	t.Parallel()
	app, api, p := New(t), newShelves(t), newProvider(t, providerScript{resource: "/v1"})
	(&shelves{URL: p.protect(api.URL)}).connect(app, sharedOAuth)
	editor := app.Client("editor")
	Equal(t, "before anyone signs in", editor.Call("lib_getShelf", aShelf).Code(), "not_connected")
	p.signIn(app.SignIn("admin"), "lib")
	p.distrusted.Store(true)
	Contains(t, editor.Call("lib_getShelf", aShelf).Text(), "refused a token that its provider had just issued")
	p.distrusted.Store(false)
	Equal(t, "another call", editor.Call("lib_getShelf", aShelf).Code(), "ok")
}

func TestAConnectionGetsTokensAsAClient(t *testing.T) {
	t.Parallel()
	app, server, api := New(t), upstreamtest.NewHTTP(t, upstreamtest.Options{}), newShelves(t)
	p := newProvider(t, providerScript{})
	address := p.protect(server.URL) + "/mcp"
	app.Connect("up", "url: "+address, p.asClient(clientSecret))
	(&shelves{URL: p.protect(api.URL)}).connect(app, p.asClient(clientSecret))
	editor, viewer := app.Client("editor"), app.Client("viewer")
	Equal(t, "a call", viewer.Call("up_echo", `{}`).Code()+" "+viewer.Call("lib_getShelf", aShelf).Code(), "ok ok")
	asked := p.asked("client_credentials")
	Equal(t, "tokens, one for each connection", len(asked), 2)
	Equal(t, "asked for", asked[0].Get("scope")+" "+asked[0].Get("resource"), "read write "+address)

	p.end("access-")
	var calls sync.WaitGroup
	for i := range 3 {
		calls.Go(func() { Equal(t, "a write", editor.Call("up_write", fmt.Sprintf(`{"n":%d}`, i)).Code(), "ok") })
		calls.Go(func() {
			Equal(t, "a POST", editor.Call("lib_addBook", fmt.Sprintf(`{"body":{"id":%d}}`, i)).Code(), "ok")
		})
	}
	calls.Wait()
	Equal(t, "tokens", len(p.asked("client_credentials")), 4)
	Equal(t, "calls that ran", fmt.Sprint(len(server.Calls()), strings.Count(api.Seen.String(), "POST")), "4 3")

	p.end("access-")
	echoed := editor.Call("up_env", `{}`).Text() + editor.Call("lib_getShelf", aShelf).Text()
	echoed += editor.Call("up_echo", `{"note":"`+clientSecret+`"}`).Text()
	Equal(t, "masks", strings.Count(echoed, "[masked]"), 3)
	admin := app.SignIn("admin")
	shown := echoed + app.Dump() + app.Log.String() + admin.Get("/connections/up").Body + admin.Get("/connections/up/edit").Body
	Lacks(t, shown+exportChangesNothing(app, admin), append(p.tokens(), clientSecret)...)
	p.end("access-")
	Equal(t, "after its export is applied", editor.Call("up_echo", `{}`).Code(), "ok")
}

func TestADocumentThatNeedsATokenGetsANewOne(t *testing.T) {
	t.Parallel()
	app, p := New(t), newProvider(t, providerScript{guardsDocument: true})
	(&shelves{URL: p.protect(newShelves(t).URL)}).connect(app, p.asClient(clientSecret))
	p.end("access-")
	Must(t, app.Guard.Connections.Discover(t.Context(), app.Connection("lib"), Operator))
	Equal(t, "tokens", len(p.tokens()), 2)
}

func TestAClientThatGetsNoTokenSaysWhyAndSendsNothing(t *testing.T) {
	t.Parallel()
	app, server, p := New(t), upstreamtest.NewHTTP(t, upstreamtest.Options{}), newProvider(t, providerScript{})
	address := "url: " + p.protect(server.URL) + "/mcp"
	admin, editor := app.SignIn("admin"), app.Client("editor")
	app.Connect("up", address, p.asClient("a-mistyped-secret"))
	page := admin.Get("/connections/up").Words()
	Contains(t, page, "invalid_client", "check the connection's client_id and client_secret")
	Lacks(t, page+app.Dump()+app.Log.String(), "a-mistyped-secret")

	app.Connect("up", address, p.asClient(clientSecret))
	p.end("access-")
	p.down.Store(true)
	Contains(t, editor.Call("up_write", `{}`).Text(), "nothing ran", "try again later")
	p.down.Store(false)
	p.distrusted.Store(true)
	Contains(t, editor.Call("up_write", `{}`).Text(), "check the connection's scopes and resource")
	Contains(t, admin.Get("/connections").Words(), "Failing")
	Equal(t, "calls that ran", len(server.Calls()), 0)
	p.distrusted.Store(false)
	Equal(t, "once it is mended", editor.Call("up_write", `{}`).Code(), "ok")
	Lacks(t, admin.Get("/connections").Words(), "Failing")
}

func TestTheFormTakesAClientAndKeepsItsSecret(t *testing.T) {
	t.Parallel()
	app, server, p := New(t), upstreamtest.NewHTTP(t, upstreamtest.Options{}), newProvider(t, providerScript{})
	admin := app.SignIn("admin")
	added := admin.Press("/connections/_new", "Add", "name", "up", "environment", "staging", "url", p.protect(server.URL)+"/mcp",
		"mode", "client_credentials", "issuer", p.URL, "client_id", "ours", "client_secret", clientSecret, "resource", "none")
	Contains(t, admin.Follow(added).Words(), "OAuth client credentials", "up_echo")
	admin.Press("/connections/up/edit", "Save and test", "scopes", "read")
	asked := p.asked("client_credentials")
	Equal(t, "requests for a token", fmt.Sprint(asked),
		"[map[grant_type:[client_credentials] scope:[everything]] map[grant_type:[client_credentials] scope:[read]]]")
	Equal(t, "tokens issued", len(p.tokens()), 2)
}

func TestAClientsIdentityMustBeWhole(t *testing.T) {
	t.Parallel()
	app, server, p := New(t), upstreamtest.NewHTTP(t, upstreamtest.Options{}), newProvider(t, providerScript{})
	app.Connect("up", "url: "+p.protect(server.URL)+"/mcp", p.asClient(clientSecret))
	other := "token_url: " + p.URL + "/other, "
	for keys, want := range map[string]string{
		other + "client_secret: s":                               "needs a client_id",
		other + "client_id: ours":                                "needs a client_secret",
		other + "client_id: ours, client_secret: (unchanged)":    "none is stored for this address",
		other + "client_id: ours, authorize_url: " + p.URL:       "takes no authorize_url",
		"client_id: ours, client_secret: s":                      "needs a token_url or an issuer",
		"client_id: ours, client_secret: s, token_url: /a/token": "of the form https://",
	} {
		err := app.TryApply("connections: [{name: up, identity: {mode: client_credentials, "+keys+"}}]", false)
		Contains(t, fmt.Sprint(err), want)
	}
	Equal(t, "the connection is as it was", app.Client("editor").Call("up_echo", `{}`).Code(), "ok")
}
