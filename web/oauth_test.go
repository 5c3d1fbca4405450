package web_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/oauth2"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/grants"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/netguard"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/views"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

const loopbackRedirect = "http://localhost:49567/callback"

// oauthClient goes through the flow by hand, so that tests can stray from it.
type oauthClient struct {
	*App
	id, verifier string
	user         *Visitor
}

func register(app *App, metadata string) Response {
	return app.Stranger().Do(http.MethodPost, "/oauth/register", "application/json", metadata)
}

func field(response Response, name string) string {
	body, _ := rawjson.ParseObject([]byte(response.Body))
	return body.Text(name)
}

func newOAuthClient(app *App) *oauthClient {
	id := field(register(app, `{"client_name":"A <b>client</b>","redirect_uris":["http://localhost/callback","https://client.example/cb"]}`), "client_id")
	return &oauthClient{app, id, oauth2.GenerateVerifier(), app.SignIn("editor")}
}

func withPairs(values url.Values, pairs []string) url.Values {
	return (&Form{Values: values}).With(pairs...).Values
}

func (c *oauthClient) authorize(pairs ...string) string {
	return "/oauth/authorize?" + withPairs(url.Values{
		"response_type": {"code"}, "client_id": {c.id}, "redirect_uri": {loopbackRedirect}, "state": {"a b&c"},
		"code_challenge": {oauth2.S256ChallengeFromVerifier(c.verifier)}, "code_challenge_method": {"S256"},
	}, pairs).Encode()
}

func (c *oauthClient) answerIn(response Response) url.Values {
	address, err := url.Parse(response.Header.Get("Location"))
	Must(c.T, err)
	return address.Query()
}

func (c *oauthClient) code(consent ...string) string {
	return c.answerIn(c.user.Press(c.authorize(), "Allow", consent...)).Get("code")
}

func (c *oauthClient) post(path string, pairs ...string) Response {
	form := withPairs(url.Values{"client_id": {c.id}, "grant_type": {"authorization_code"}, "code_verifier": {c.verifier}, "redirect_uri": {loopbackRedirect}}, pairs)
	return c.user.Do(http.MethodPost, path, "application/x-www-form-urlencoded", form.Encode())
}

func (c *oauthClient) connect(consent ...string) Response {
	return c.post("/oauth/token", "code", c.code(consent...))
}

func (c *oauthClient) refresh(issued Response, pairs ...string) Response {
	return c.post("/oauth/token", append(pairs, "grant_type", "refresh_token", "refresh_token", field(issued, "refresh_token"))...)
}

func (c *oauthClient) calls(issued Response, tool string) string {
	return (&Client{T: c.T, URL: c.URL + "/mcp", Token: field(issued, "access_token"), Version: Legacy}).Call(tool, `{}`).Code()
}

func TestRedirectsAreVetted(t *testing.T) {
	t.Parallel()
	c := newOAuthClient(New(t))
	for redirect, want := range map[string]int{
		"cursor://anysphere.cursor-mcp/oauth/callback": 201, "com.example.app:/done": 201, "http://[::1]/cb": 201,
		"javascript:alert(1)": 400, "data:text/html,x": 400, "http://client.example/cb": 400, "http://localhost.example/cb": 400, "https://client.example/#x": 400,
	} {
		Equal(t, redirect, register(c.App, fmt.Sprintf(`{"redirect_uris":[%q]}`, redirect)).Status, want)
	}
	for _, redirect := range []string{"https://client.example:8443/cb", "http://localhost:1/other", "http://localhost:1@elsewhere.example/callback"} {
		refused := c.user.Get(c.authorize("redirect_uri", redirect))
		Equal(t, redirect, fmt.Sprint(refused.Status, refused.Header.Get("Location")), "400")
		ref := regexp.MustCompile(`ref (\w+)`).FindStringSubmatch(refused.Words())[1]
		support := c.SignIn("support")
		Contains(t, support.Get(support.Get("/audit?q="+ref).Header.Get("Location")).Words(), redirect, "A <b>client</b>")
	}
	plain := c.answerIn(c.user.Get(c.authorize("code_challenge_method", "plain")))
	Equal(t, "plain PKCE", plain.Get("error")+" "+plain.Get("iss")+" "+plain.Get("state"), "invalid_request "+c.URL+" a b&c")
	Equal(t, "an error for a stranger's site", c.user.Get(c.authorize("redirect_uri", "https://client.example/cb", "response_type", "token")).Status, http.StatusBadRequest)
	Equal(t, "Deny", c.answerIn(c.user.Press(c.authorize(), "Deny")).Get("error"), "access_denied")
	Lacks(t, c.Dump(), "oauth_codes")
	for range 30 {
		register(c.App, `{"redirect_uris":["http://localhost/cb"]}`)
	}
	Equal(t, "a flood of registrations", register(c.App, `{"redirect_uris":["http://localhost/cb"]}`).Status, http.StatusTooManyRequests)
}

func TestACodeWorksOnceAndOnlyAsItWasIssued(t *testing.T) {
	t.Parallel()
	c := newOAuthClient(New(t))
	code := c.code()
	for want, strays := range map[string][][]string{
		"invalid_grant":  {{"code_verifier", oauth2.GenerateVerifier()}, {"code_verifier", ""}, {"redirect_uri", "http://localhost:1/callback"}, {"client_id", newOAuthClient(c.App).id}},
		"invalid_target": {{"resource", "https://elsewhere.example/mcp"}, {"resource", c.URL + "/mcp", "resource", c.URL + "/api"}},
	} {
		for _, stray := range strays {
			Equal(t, fmt.Sprint(stray), field(c.post("/oauth/token", append(stray, "code", code)...), "error"), want)
		}
	}
	Equal(t, "grants", countEvents(c.App, "grant.create"), 0)
	issued := c.post("/oauth/token", "code", code, "resource", c.URL+"/mcp/", "resource", c.URL+"/mcp")
	Equal(t, "a call", c.calls(issued, "whoami"), "ok")
	Lacks(t, c.Dump(), code, field(issued, "refresh_token"))
	Equal(t, "the code again", field(c.post("/oauth/token", "code", code), "error"), "invalid_grant")
	Equal(t, "the first token after a replay", c.calls(issued, "whoami"), "invalid_token")
}

func TestRefreshTokensRotate(t *testing.T) {
	t.Parallel()
	c := newOAuthClient(New(t))
	first := c.connect()
	var twins [2]Response
	var group sync.WaitGroup
	for i := range twins {
		group.Go(func() { twins[i] = c.refresh(first) })
	}
	group.Wait()
	Equal(t, "two at once", c.calls(twins[0], "whoami")+c.calls(twins[1], "whoami"), "okok")
	rows := c.Actions()
	Equal(t, "one grant, two sessions", rows[0].GrantID == rows[1].GrantID && rows[0].SessionID != rows[1].SessionID, true)
	c.ageRefreshTokens(2 * time.Hour)
	reused := c.refresh(first)
	Contains(t, c.SignIn("support").Get("/audit/"+field(reused, "ref")).Words(), "used again", "editor@example.com")
	Equal(t, "its successors", c.calls(twins[0], "whoami")+" "+field(c.refresh(twins[1]), "error"), "invalid_token invalid_grant")

	second := c.connect()
	Must(t, c.Tokens.Rotate(t.Context(), false))
	Equal(t, "a token of the earlier key", c.calls(second, "whoami"), "ok")
	Must(t, c.Tokens.Rotate(t.Context(), true))
	Equal(t, "a token of a retired key", c.calls(second, "whoami"), "invalid_token")
	second = c.refresh(second)
	c.Remove("editor")
	Equal(t, "a stale org_id", c.calls(c.refresh(second), "whoami"), "no_cms_membership")
	c.post("/oauth/revoke", "token", field(second, "access_token"))
	Equal(t, "revoked by its client", c.calls(second, "whoami"), "invalid_token")
}

func TestConsentNarrowsAGrant(t *testing.T) {
	t.Parallel()
	c := newOAuthClient(New(t))
	c.ConnectHTTP("up", upstreamtest.Options{})
	page := c.user.Get(c.authorize())
	Contains(t, page.Words(), "Let A <b>client</b> act as you?", "Name not verified", "localhost:49567")
	Lacks(t, page.Body+page.Header.Get("Content-Security-Policy"), "<b>client", "form-action")
	reads := c.connect("mode", "reads", "lifetime", "9999d")
	Equal(t, "reads only", c.calls(reads, "up_echo")+" "+c.calls(reads, "up_write"), "ok not_delegated")
	grant, err := models.GetGrant(t.Context(), c.DB, c.WorkspaceID, c.LastAction().GrantID)
	Must(t, err)
	Equal(t, "its age", grant.ExpiresAt.Sub(grant.CreatedAt), models.DefaultLimits().GrantAge)
	Equal(t, "widening it", c.user.Press("/grants/"+grant.ID, "Narrow", "mode", "everything").Status, http.StatusForbidden)
	before, later := c.Domain(), grant.ExpiresAt.UTC().Add(time.Hour).Format(views.LocalTimeLayout)
	extended := c.user.Press("/grants/"+grant.ID, "Narrow", "expires", later)
	Contains(t, extended.Body, `id="f-expires-help" role="alert">The grant ends sooner than that`)
	Equal(t, "the data after a later end", c.Domain(), before)
	c.user.Press("/grants/"+grant.ID, "Narrow", "mode", "chosen", "source.builtin", "reads")
	Equal(t, "narrowed later", c.calls(reads, "whoami")+" "+c.calls(reads, "up_echo"), "ok not_delegated")

	other := c.Another("other")
	Equal(t, "a workspace that is not theirs", c.user.Press(c.authorize(), "Allow", views.WorkspaceField, other.WorkspaceID).Status, http.StatusForbidden)
	other.Apply("members: [{email: editor@example.com, roles: [viewer]}]")
	c.calls(c.post("/oauth/token", "code", c.answerIn(c.user.Press(c.authorize("workspace", "other"), "Allow")).Get("code")), "whoami")
	Equal(t, "calls in the chosen workspace", len(other.Actions()), 1)
}

func TestAdminsBlockAndListClients(t *testing.T) {
	t.Parallel()
	c := newOAuthClient(New(t))
	issued, admin := c.connect(), c.SignIn("admin")
	admin.Press("/clients/apps", "Block A <b>")
	Equal(t, "blocked", c.calls(issued, "whoami")+" "+field(c.refresh(issued), "error"), "invalid_token invalid_grant")
	Contains(t, c.user.Get(c.authorize()).Words(), "An admin has blocked this client", "by the ref")
	admin.Press("/clients/apps", "Unlist A <b>")
	Equal(t, "unlisted", c.calls(issued, "whoami"), "ok")
	admin.PressAndConfirm("/clients/apps", "Admit only")
	admin.Press("/clients/apps", "Allow it", "client", "A <b>client</b>")
	Equal(t, "allowed by a name alone", c.calls(issued, "whoami"), "invalid_token")
	Equal(t, "a token in its place", c.user.Press("/connect", "Create token", "client", "mine").Status, http.StatusForbidden)

	made := regexp.MustCompile(`(client_\w+) Copy (\w{52})`).FindStringSubmatch(admin.Press("/clients/apps", "Register", "name", "Ours", "redirect_uris", loopbackRedirect, "secret", "yes").Words())
	c.id = made[1]
	code := c.code()
	Equal(t, "without its secret", c.post("/oauth/token", "code", code).Status, http.StatusUnauthorized)
	Equal(t, "with it", c.calls(c.post("/oauth/token", "code", code, "client_secret", made[2]), "whoami"), "ok")
}

func TestAClientComesByItsMetadataDocument(t *testing.T) {
	t.Parallel()
	var fetches atomic.Int32
	documents := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fetches.Add(1)
		padding := map[string]string{"/large": strings.Repeat(" ", 40_000)}[r.URL.Path]
		_, _ = fmt.Fprintf(w, `{%s"client_id":"https://%s%s","client_name":"Published","redirect_uris":["http://localhost/callback"],`+
			`"token_endpoint_auth_method":"private_key_jwt","token_endpoint_auth_methods_supported":["private_key_jwt","none"]}`, padding, r.Host, strings.Replace(r.URL.Path, "liar", "client", 1))
	}))
	defer documents.Close()
	guarded := newOAuthClient(New(t, func(c *web.Config) { c.Documents = netguard.Policy{}.Transport() }))
	Contains(t, guarded.user.Get(guarded.authorize("client_id", documents.URL+"/client")).Words(), "it is not at a public address")
	Equal(t, "fetches from loopback", fetches.Load(), 0)

	c := newOAuthClient(New(t, func(c *web.Config) { c.Documents = documents.Client().Transport }))
	Contains(t, c.user.Get(c.authorize("client_id", documents.URL+"/liar")).Words(), "is not its own address")
	Contains(t, c.user.Get(c.authorize("client_id", documents.URL+"/large")).Words(), "at most 32 KiB")
	c.id = documents.URL + "/client"
	Contains(t, c.user.Get(c.authorize()).Words(), "Published by 127.0.0.1")
	Equal(t, "a call", c.calls(c.connect(), "whoami"), "ok")
}

func TestAProxysMismatchNamesTheSetting(t *testing.T) {
	t.Parallel()
	app := New(t)
	for _, header := range []http.Header{{"X-Forwarded-Proto": {"https"}}, {"X-Forwarded-Host": {"behalf.example"}}} {
		v := app.Stranger()
		v.Header = header
		Contains(t, v.Get("/.well-known/oauth-authorization-server").Body, "--public-url")
	}
	alias := app.Stranger()
	alias.URL = strings.Replace(app.URL, "127.0.0.1", "localhost", 1)
	Equal(t, "the resource under another loopback name", field(alias.Get("/.well-known/oauth-protected-resource/mcp"), "resource"), alias.URL+"/mcp")
	Equal(t, "another probe", alias.Get("/.well-known/openid-configuration").Status, http.StatusNotFound)
}

func TestARefreshIsForThisResourceOnly(t *testing.T) {
	t.Parallel()
	c := newOAuthClient(New(t))
	issued := c.connect()
	refused := c.refresh(issued, "resource", "https://other.example/mcp")
	Equal(t, "a foreign resource", field(refused, "error")+field(refused, "access_token"), "invalid_target")
	Equal(t, "its own, with a slash", c.calls(c.refresh(issued, "resource", c.URL+"/mcp/"), "whoami"), "ok")
}

func TestRulesKnowWhoseNameIsVerified(t *testing.T) {
	t.Parallel()
	app := New(t)
	dynamic, registered := newOAuthClient(app), newOAuthClient(app)
	app.Change(func(ctx context.Context, c *models.Change) error {
		metadata := grants.Metadata{Name: "Vetted", RedirectURIs: []string{"http://localhost/callback"}}
		client, _, err := grants.RegisterByAdmin(ctx, c, metadata, false)
		registered.id = client.ID
		return err
	})
	dynamicToken, registeredToken, bot := dynamic.connect(), registered.connect(), addBot(app, "ci", "editor", "list_pages").run()
	call := func() string {
		return fmt.Sprintln(registered.calls(registeredToken, "list_pages"), dynamic.calls(dynamicToken, "list_pages"),
			app.Client("editor").Call("list_pages", `{}`).Code(), bot.Call("list_pages", `{}`).Code())
	}
	Equal(t, "without the rule", call(), "ok ok ok ok\n")
	const rule = "rules: [{name: vetted only, when: '!client.verified', then: deny}]"
	Equal(t, "calls that the review finds", dryRun(app, rule).Different(), 3)
	app.Apply(rule)
	Equal(t, "with it", call(), "ok denied_by_rule denied_by_rule denied_by_rule\n")
}
