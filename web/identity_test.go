package web_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

const aShelf = `{"name":"a"}`

func TestEachMembersOwnSecretIsUsedForTheirCallsAlone(t *testing.T) {
	t.Parallel()
	app, api := New(t), newShelves(t)
	api.connect(app, "identity: {mode: user_secret}")
	editor, viewer := app.Client("editor"), app.Client("viewer")
	refusal := editor.Call("lib_getShelf", aShelf).Refusal()
	Equal(t, "before connecting", refusal.Text("error")+" "+refusal.Text("url"),
		"not_connected "+app.URL+"/accounts/lib?in=demo")
	Equal(t, "someone with no access", app.SignIn("approver").Post("/accounts/lib", "secret", "approvers-secret").Status, http.StatusNotFound)

	app.SignIn("editor").Press("/accounts/lib", "Connect", "secret", " editors-secret\n")
	Equal(t, "another member", viewer.Call("lib_getShelf", aShelf).Code(), "not_connected")
	Equal(t, "sent so far", api.Seen.String(), "")
	app.SignIn("viewer").Press("/accounts/lib", "Connect", "secret", "viewers-secret")
	Contains(t, editor.Call("lib_getShelf", `{"name":"editors-secret"}`).Text(), "[masked]")
	viewer.Call("lib_getShelf", aShelf)
	Contains(t, api.Seen.String(), "auth=Bearer editors-secret \nGET /v1/shelves/a user= auth=Bearer viewers-secret")
	Lacks(t, app.Dump()+app.Log.String()+app.SignIn("editor").Get("/accounts/lib").Body, "editors-secret", "viewers-secret")

	app.SignIn("editor").Press("/accounts/lib", "Connect", "secret", "revoked-secret")
	Contains(t, editor.Call("lib_getShelf", aShelf).Text(), "not_connected", "does not accept", "/accounts/lib")
	app.SignIn("editor").PressAndConfirm("/accounts/lib", "Disconnect")
	Equal(t, "credentials after one disconnects", strings.Count(app.Dump(), "personal_credentials "), 1)
	app.Remove("viewer")
	app.AddMember("viewer", "viewer")
	viewer = app.Client("viewer")
	Equal(t, "a member who was removed and came back", viewer.Call("lib_getShelf", aShelf).Code(), "not_connected")

	app.SignIn("viewer").Press("/accounts/lib", "Connect", "secret", "viewers-secret")
	newShelves(t).connect(app)
	Lacks(t, app.Dump(), "personal_credentials ")
}

func TestProcessesArePooledByMemberUnderACap(t *testing.T) {
	t.Parallel()
	app := New(t, func(c *web.Config) { c.Limits.PersonalProcesses = 2 })
	process := app.ConnectStdio("up", upstreamtest.Options{}, "identity: {mode: user_secret, env: KEY}")
	alive := func() int {
		return len(slices.DeleteFunc(process.PIDs(), func(pid int) bool { return !upstreamtest.Alive(pid) }))
	}
	app.AddMember("third", "viewer")
	for _, name := range []string{"editor", "viewer", "third"} {
		// Values under six characters are not masked, so the test can see whose the process got.
		app.SignIn(name).Press("/accounts/up", "Connect", "secret", name[:3])
		client := app.Client(name)
		Contains(t, client.Call("up_env", `{}`).Text(), "KEY="+name[:3])
		started := len(process.PIDs())
		client.Call("up_env", `{}`)
		Equal(t, "processes started by a second call", len(process.PIDs()), started)
	}
	Eventually(t, "the cap holds", func() bool { return alive() == 2 })
	Contains(t, app.SignIn("admin").Get("/connections/up").Words(), "One for each member", "3 members connected")
	app.Remove("third")
	Eventually(t, "the leaver's process ends", func() bool { return alive() == 1 })
}

func TestAConnectionTakesOnlySoManyCallsAtOnce(t *testing.T) {
	t.Parallel()
	app := New(t)
	server, other := app.ConnectHTTP("up", upstreamtest.Options{}, "max_calls: 1"), app.ConnectHTTP("other", upstreamtest.Options{})
	editor := app.Client("editor")
	editor.Version = Modern
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	editor.Start(ctx, "up_wait", forever)
	Eventually(t, "the first call runs", func() bool { return len(server.Calls()) == 1 })
	second := editor.Start(t.Context(), "up_echo", `{}`)
	Eventually(t, "the second waits", func() bool { return len(app.Actions()) == 2 })
	editor.Call("other_echo", `{}`)
	Equal(t, "calls that arrived", fmt.Sprint(len(server.Calls()), len(other.Calls())), "1 1")
	hangUp()
	Equal(t, "the second, in its turn", (<-second).Code(), "ok")
}

// toProvider presses Connect, and returns where the member is sent.
func toProvider(v *Visitor, connection string) *url.URL {
	response := v.Press("/accounts/"+connection, "Connect")
	address, err := url.Parse(response.Header.Get("Location"))
	if err != nil || address.Host == "" {
		v.T.Fatalf("no redirect to a provider: %s", response.Words())
	}
	return address
}

func TestAnOAuthAccountIsFoundByDiscoveryAndRegistration(t *testing.T) {
	t.Parallel()
	app, system := New(t), New(t) // a second Behalf is an MCP server with an OAuth provider of its own
	app.Connect("far", "url: "+system.URL+"/mcp", "identity: {mode: oauth, list_as: editor@example.com}")
	for here, there := range map[string]string{"editor": "admin", "viewer": "support"} {
		v := app.SignIn(here)
		back := strings.TrimPrefix(system.SignIn(there).Press(toProvider(v, "far").RequestURI(), "Allow").Header.Get("Location"), app.URL)
		Equal(t, "the answer in another's browser", app.SignIn(here).Get(back).Status, http.StatusConflict)
		Equal(t, "in their own", v.Get(back).Status, http.StatusSeeOther)
	}
	editor := app.Client("editor")
	Contains(t, editor.Call("far_whoami", `{}`).Text(), "admin@example.com")
	Contains(t, app.Client("viewer").Call("far_whoami", `{}`).Text(), "support@example.com")
	Contains(t, fmt.Sprint(namesFrom(editor.List(), "far_")), "far_list_pages") // which support cannot list
	system.Revoke("admin")
	Equal(t, "revoked there", editor.Call("far_whoami", `{}`).Code(), "not_connected")
}

func TestAnOAuthAccountIsRefreshedOnceForAllItsCalls(t *testing.T) {
	t.Parallel()
	var issued atomic.Int32
	var ended atomic.Bool
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, secret, _ := r.BasicAuth()
		if token := r.FormValue("refresh_token"); ended.Load() || secret != "client-secret" || token != "" && token != fmt.Sprint("refresh-", issued.Load()) {
			w.WriteHeader(http.StatusBadRequest)
			_, _ = io.WriteString(w, `{"error":"invalid_grant"}`)
			return
		}
		lifetime := map[bool]int{true: -1, false: 3600}[r.FormValue("code") != ""] // the first has run out already
		_, _ = fmt.Fprintf(w, `{"access_token":"access-%[1]d","refresh_token":"refresh-%[1]d","token_type":"bearer","expires_in":%d}`, issued.Add(1), lifetime)
	}))
	defer provider.Close()
	app, api := New(t), newShelves(t)
	api.connect(app, fmt.Sprintf("identity: {mode: oauth, authorize_url: %[1]s/authorize, token_url: %[1]s/token, client_id: ours, client_secret: client-secret, scopes: [repo]}", provider.URL))
	v, editor := app.SignIn("editor"), app.Client("editor")
	connect := func() {
		asked := toProvider(v, "lib").Query()
		Equal(t, "asked", asked.Get("client_id")+" "+asked.Get("scope")+" "+asked.Get("code_challenge_method"), "ours repo S256")
		v.Get(strings.TrimPrefix(asked.Get("redirect_uri"), app.URL) + "?code=c&state=" + asked.Get("state"))
	}
	connect()
	var calls sync.WaitGroup
	for range 8 {
		calls.Go(func() { Equal(t, "a call", editor.Call("lib_getShelf", aShelf).Code(), "ok") })
	}
	calls.Wait()
	Equal(t, "tokens issued, and calls with the second", fmt.Sprint(issued.Load(), strings.Count(api.Seen.String(), "auth=Bearer access-2")), "2 8")
	Lacks(t, app.Dump(), "access-2", "refresh-2", "client-secret")

	connect()
	ended.Store(true)
	Equal(t, "once the provider has ended it", editor.Call("lib_getShelf", aShelf).Code(), "not_connected")
	Lacks(t, app.Dump(), "personal_credentials ")
}
