package web_test

import (
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/views"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func (c *oauthClient) registerWith(redirect string) {
	c.id = field(register(c.App, fmt.Sprintf(`{"redirect_uris":[%q]}`, redirect)), "client_id")
}

func TestAnErrorSendsNobodyToAStrangersAddress(t *testing.T) {
	t.Parallel()
	c := newOAuthClient(New(t))
	for redirect, shown := range map[string]string{
		"HTTPS://elsewhere.example/cb": "to elsewhere.example As", "https.app://client.example/cb": "to https.app://client.example", "vscode://some.extension/run?x=1": "to vscode://some.extension",
		"https://xn--team-.hosting.example/cb": "to xn--team-.hosting.example As",
	} {
		c.registerWith(redirect)
		Equal(t, redirect, c.Stranger().Get(c.authorize("redirect_uri", redirect, "response_type", "token")).Header.Get("Location"), "")
		Contains(t, c.user.Get(c.authorize("redirect_uri", redirect)).Words(), shown)
	}
}

// anyDocument answers for every client id, and dials nothing.
type anyDocument struct{}

func (anyDocument) RoundTrip(r *http.Request) (*http.Response, error) {
	document := fmt.Sprintf(`{"client_id":"https://%s%s","redirect_uris":["http://localhost/callback"]}`, r.URL.Host, r.URL.Path)
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(document))}, nil
}

func TestALookAlikePublisherShowsAsOne(t *testing.T) {
	t.Parallel()
	c := newOAuthClient(New(t, func(c *web.Config) { c.Documents = anyDocument{} }))
	Contains(t, c.user.Get(c.authorize("client_id", "https://\u0441lient.example/id")).Words(), "Published by xn--")
}

func TestAClientsLinkCannotTickTheConsentForm(t *testing.T) {
	t.Parallel()
	c := newOAuthClient(New(t))
	c.ConnectHTTP("up", upstreamtest.Options{})
	c.Delegate("editor", "list_pages") // so that the page does not offer the connection
	link := c.authorize("source."+c.Connection("up").ID, "all")
	code := c.answerIn(c.user.Press(link, "Allow", "mode", "chosen", "source.builtin", "reads")).Get("code")
	issued := c.post("/oauth/token", "code", code)
	c.Delegate("editor", "*")
	Equal(t, "chosen, and never shown", c.calls(issued, "list_pages")+" "+c.calls(issued, "up_write"), "ok not_delegated")
}

func TestAGuessableVerifierOrAnOldCodeIsRefused(t *testing.T) {
	t.Parallel()
	c := newOAuthClient(New(t))
	code := c.code()
	_, err := c.DB.WriteOne(t.Context(), "UPDATE oauth_codes SET created_at = ?", time.Now().Add(-3*time.Minute))
	Must(t, err)
	Contains(t, c.post("/oauth/token", "code", code).Body, "has expired")
	c.verifier = ""
	Equal(t, "an empty verifier", field(c.connect(), "error"), "invalid_grant")
	Equal(t, "grants", countEvents(c.App, "grant.create"), 0)
}

func TestARefusedMemberGetsARef(t *testing.T) {
	t.Parallel()
	c := newOAuthClient(New(t))
	c.Ban("editor")
	refused := c.user.Get(c.authorize())
	ref := regexp.MustCompile(`by the ref (\w+)`).FindStringSubmatch(refused.Words())
	if refused.Status != http.StatusForbidden || ref == nil {
		t.Fatalf("HTTP %d with no ref: %s", refused.Status, refused.Words())
	}
	Contains(t, c.SignIn("support").Get("/audit/"+ref[1]).Words(), "banned", "editor@example.com")
	Equal(t, "to another member", c.SignIn("viewer").Get("/audit/"+ref[1]).Status, http.StatusNotFound)
}

func TestABadFormLiftsNoBlock(t *testing.T) {
	t.Parallel()
	c := newOAuthClient(New(t))
	issued, admin := c.connect(), c.SignIn("admin")
	admin.Press("/clients/apps", "Block it", "client", "a <b>CLIENT</b>")
	for _, listing := range []string{"blok", "allow"} {
		admin.Post("/clients/apps/list", "client", "a <b>CLIENT</b>", "listing", listing)
		Equal(t, listing, c.calls(issued, "whoami"), "invalid_token")
	}
	admin.Press("/clients/apps", "Unlist a <b>")
	admin.PressAndConfirm("/clients/apps", "Admit only")
	admin.Post("/clients/apps/mode")
	Equal(t, "no mode", c.calls(issued, "whoami"), "invalid_token")
}

func TestOneIPv6NetworkIsOneRegistrant(t *testing.T) {
	t.Parallel()
	v := New(t, func(c *web.Config) { c.TrustedProxies = []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")} }).Stranger()
	from := func(address string) int {
		v.Header.Set("X-Forwarded-For", address)
		return v.Do(http.MethodPost, "/oauth/register", "application/json", `{"redirect_uris":["http://localhost/cb"]}`).Status
	}
	for i := range 30 {
		from(fmt.Sprintf("2001:db8::%d", i+1))
	}
	Equal(t, "the same network, and another", fmt.Sprint(from("2001:db8::99"), from("2001:db8:1::1")), "429 201")
}

func TestTheSweepKeepsOnlyClientsInUse(t *testing.T) {
	t.Parallel()
	used := newOAuthClient(New(t))
	issued, unused := used.connect(), newOAuthClient(used.App)
	_, err := used.DB.WriteOne(t.Context(), "UPDATE oauth_clients SET created_at = ?", time.Now().Add(-25*time.Hour))
	Must(t, err)
	Must(t, used.OAuth.Sweep(t.Context()))
	Contains(t, unused.user.Get(unused.authorize()).Words(), "has been swept")
	Equal(t, "the used one", used.calls(used.refresh(issued), "whoami"), "ok")

	_, err = used.DB.WriteOne(t.Context(), "UPDATE grants SET created_at = ?", time.Now().Add(-models.DefaultLimits().GrantAge-time.Hour))
	Must(t, err)
	Contains(t, used.refresh(issued).Body, "invalid_grant", "has expired")
}

func TestTheLiveMarkFades(t *testing.T) {
	t.Parallel()
	c := newOAuthClient(New(t))
	c.calls(c.connect(), "whoami")
	grants, err := models.LiveGrants(t.Context(), c.DB, c.WorkspaceID, models.GrantFilter{})
	Must(t, err)
	page := views.ConnectPage{Grants: grants}
	Equal(t, "a page left open is redrawn", page.Stamp(time.Now()) != page.Stamp(time.Now().Add(2*time.Minute)), true)
}
