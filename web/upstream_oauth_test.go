package web_test

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

const ownOAuth = "identity: {mode: oauth}"

func TestARefusedTokenIsRefreshedOnceAndItsWriteRunsOnce(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]upstreamtest.Options{
		"sessions": {}, "stateless": {Modern: true}, "HTTP+SSE": {OnlySSE: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			app, server := New(t), upstreamtest.NewHTTP(t, options)
			p := newProvider(t, providerScript{scope: "files:read files:write"})
			address := p.protect(server.URL) + "/mcp"
			app.Connect("up", "url: "+address, ownOAuth)
			asked, words := p.signIn(app.SignIn("editor"), "up")
			Contains(t, words, "Your account is connected")
			Equal(t, "the challenge's scope", asked.Get("scope"), "files:read files:write")
			editor := app.Client("editor")
			Equal(t, "a call", editor.Call("up_echo", `{}`).Code(), "ok")

			p.end("access-")
			var calls sync.WaitGroup
			for i := range 4 {
				calls.Go(func() { Equal(t, "a write", editor.Call("up_write", fmt.Sprintf(`{"n":%d}`, i)).Code(), "ok") })
			}
			calls.Wait()
			Equal(t, "refreshes", len(p.asked("refresh_token")), 1)
			Equal(t, "calls that ran", len(server.Calls()), 5)

			p.end("access-")
			echoed := editor.Call("up_env", `{}`).Text()
			Contains(t, echoed, "Bearer [masked]")
			Lacks(t, echoed+app.Dump()+app.Log.String(), p.tokens()...)
			for _, form := range append(p.asked("refresh_token"), p.asked("authorization_code")[0], asked) {
				Equal(t, "the resource", form.Get("resource"), address)
			}
		})
	}
}

func TestWhatBecomesOfAnAccountWhoseTokenIsRefused(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		script      providerScript
		spoil       func(*provider)
		code, words string
		refreshes   int
	}{
		"the new token is refused too": {spoil: func(p *provider) { p.distrusted.Store(true) }, code: "not_connected", refreshes: 1},
		"the refresh token has ended":  {spoil: func(p *provider) { p.end("refresh-") }, code: "not_connected", refreshes: 1},
		"there is no refresh token":    {script: providerScript{noRefresh: true}, spoil: func(*provider) {}, code: "not_connected"},
		"the provider is down":         {spoil: func(p *provider) { p.down.Store(true) }, code: "upstream_error", words: "503: try again later"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			app, server, p := New(t), upstreamtest.NewHTTP(t, upstreamtest.Options{}), newProvider(t, c.script)
			app.Connect("up", "url: "+p.protect(server.URL)+"/mcp", ownOAuth)
			p.signIn(app.SignIn("editor"), "up")
			editor := app.Client("editor")
			p.end("access-")
			c.spoil(p)
			for range 2 {
				answer := editor.Call("up_write", `{}`)
				Equal(t, "the answer", answer.Code(), c.code)
				Contains(t, answer.Text(), c.words)
				Lacks(t, answer.Text(), "html", p.URL)
			}
			Equal(t, "refreshes", len(p.asked("refresh_token")), c.refreshes)
			Equal(t, "calls that ran", len(server.Calls()), 0)
			if p.down.Swap(false) {
				Equal(t, "once it is back", editor.Call("up_write", `{}`).Code(), "ok")
			}
		})
	}
}

func TestAWriteThatBeganBeforeItsTokenEndedIsNotSentAgain(t *testing.T) {
	t.Parallel()
	app, server, p := New(t), upstreamtest.NewHTTP(t, upstreamtest.Options{}), newProvider(t, providerScript{})
	proxy := proxyTo(t, server.URL)
	var writes atomic.Int32
	origin := p.protectHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if !bytes.Contains(body, []byte("tools/call")) {
			r.Body = io.NopCloser(bytes.NewReader(body))
			proxy.ServeHTTP(w, r)
			return
		}
		writes.Add(1)
		p.end("access-") // so the request to resume this stream gets 401
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, "id: 1\nretry: 1\ndata:\n\n")
	}))
	app.Connect("up", "url: "+origin+"/mcp", ownOAuth)
	p.signIn(app.SignIn("editor"), "up")

	app.Client("editor").Call("up_write", `{}`)
	Equal(t, "its outcome", string(app.LastAction().Status), "unknown")
	Equal(t, "times that it was sent", writes.Load(), 1)
	Contains(t, app.SignIn("editor").Get("/accounts").Words(), "Connected")
}

func TestAnAPIsRefusedTokenIsRefreshed(t *testing.T) {
	t.Parallel()
	app, api, p := New(t), newShelves(t), newProvider(t, providerScript{resource: "/v1"})
	(&shelves{URL: p.protect(api.URL)}).connect(app, ownOAuth)
	p.signIn(app.SignIn("editor"), "lib")
	p.end("access-")
	Contains(t, app.Client("editor").Call("lib_addBook", `{"body":{"id":1}}`).Text(), "9007199254740993")
	Equal(t, "writes", strings.Count(api.Seen.String(), "POST"), 1)
	Equal(t, "refreshes", len(p.asked("refresh_token")), 1)
}

func TestAProviderIsFoundThoughItsMetadataIsOdd(t *testing.T) {
	t.Parallel()
	silent := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(silent.Close)
	alias := silent.URL + "/tenant"
	for name, c := range map[string]struct {
		script providerScript
		// PROVIDER stands for its URL.
		path, issuer string
	}{
		"a resource with a trailing slash":   {script: providerScript{resource: "/mcp/"}, path: "/mcp"},
		"a resource that is the origin":      {script: providerScript{resource: "/"}, path: "/mcp"},
		"a resource with a query":            {script: providerScript{resource: "/mcp?team=a"}, path: "/mcp"},
		"a URL with a query":                 {path: "/mcp?team=a"},
		"another issuer, named by its place": {script: providerScript{issuer: alias}, path: "/mcp", issuer: "PROVIDER"},
		"another issuer, named by its name":  {script: providerScript{issuer: alias}, path: "/mcp", issuer: alias},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			app, server, p := New(t), upstreamtest.NewHTTP(t, upstreamtest.Options{}), newProvider(t, c.script)
			origin := p.protect(server.URL)
			issuer := strings.ReplaceAll(c.issuer, "PROVIDER", p.URL)
			app.Connect("up", "url: "+origin+c.path, fmt.Sprintf("identity: {mode: oauth, issuer: %q}", issuer))
			asked, _ := p.signIn(app.SignIn("editor"), "up")
			Equal(t, "the resource", asked.Get("resource"), origin+cmp.Or(c.script.resource, "/mcp"))
			Equal(t, "the scope, without one in the challenge", asked.Get("scope"), "everything")
			Equal(t, "a call", app.Client("editor").Call("up_echo", `{}`).Code(), "ok")
		})
	}
}

func TestAProviderThatIsNotFoundIsExplained(t *testing.T) {
	t.Parallel()
	app, server := New(t), upstreamtest.NewHTTP(t, upstreamtest.Options{})
	app.AddMember("keeper", "admin", "editor")
	keeper, editor := app.SignIn("keeper"), app.SignIn("editor")
	for _, c := range []struct {
		script        providerScript
		cause, detail string
	}{
		{providerScript{issuer: "https://other.example"}, "names another issuer", "https://other.example"},
		{providerScript{resource: "/elsewhere"}, "for a resource at another address", "/elsewhere"},
		{providerScript{authorizeURL: "javascript:alert(1)"}, "an address that is not HTTPS", "javascript:"},
	} {
		p := newProvider(t, c.script)
		app.Connect("up", "url: "+p.protect(server.URL)+"/mcp", ownOAuth)
		Contains(t, keeper.Press("/accounts/up", "Connect").Words(), c.cause, c.detail)
		words := editor.Press("/accounts/up", "Connect").Words()
		Contains(t, words, c.cause, "Tell an admin")
		Lacks(t, words, c.detail)
	}
	Lacks(t, app.Dump(), "personal_credentials ")
}

// Behalf itself never contacts the page to which it sends a browser.
func TestGoogleIsAskedForARefreshToken(t *testing.T) {
	t.Parallel()
	app, server := New(t), upstreamtest.NewHTTP(t, upstreamtest.Options{})
	for page, want := range map[string]string{
		"https://accounts.google.com/o/oauth2/v2/auth":                       "[offline] [consent]",
		"https://accounts.google.com/o/oauth2/v2/auth?prompt=select_account": "[offline] [select_account]",
		"https://login.example.com/authorize":                                "[] []",
	} {
		p := newProvider(t, providerScript{authorizeURL: page})
		app.Connect("up", "url: "+p.protect(server.URL)+"/mcp", ownOAuth)
		asked := toProvider(app.SignIn("editor"), "up").Query()
		Equal(t, page, fmt.Sprint(asked["access_type"], asked["prompt"]), want)
	}
}
