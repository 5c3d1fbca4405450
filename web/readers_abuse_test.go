package web_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/alexedwards/scs/v2"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func behindProxy(c *web.Config) {
	c.TrustedProxies = []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}
}

func TestAnotherSpellingOfADomainIsAnotherDomain(t *testing.T) {
	t.Parallel()
	s := newLimitedSite(t)
	s.Apply("site: {domains: [example.com, team.hosting.example, bücher.example]}")
	visitor := s.Stranger()
	for _, domain := range []string{"xn--example-.com", "xn--team-.hosting.example"} {
		Equal(t, domain, visitor.Post(demoSite+"/sign-in", "email", "a@"+domain).Status, http.StatusForbidden)
		Contains(t, readerLog(s.App), "a@"+domain+" "+domain)
	}
	Equal(t, "the mail", len(s.mail.Mails()), 0)
	s.askForLink(visitor, demoSite, "a@xn--bcher-kva.example")
}

func cookieOf(v *Visitor, name string) (value string) {
	site, err := url.Parse(v.URL + demoSite)
	Must(v.T, err)
	for _, cookie := range v.HTTP.Jar.Cookies(site) {
		if cookie.Name == name {
			value = cookie.Value
		}
	}
	return value
}

func TestASiteCannotRenewAMembersSession(t *testing.T) {
	t.Parallel()
	s := newLimitedSite(t)
	member, thief, renewed := s.SignIn("admin"), s.Stranger(), s.Stranger()
	link := s.askForLink(s.Stranger(), demoSite, "thief@example.com")
	thief.Header.Set("Cookie", "behalf_reader="+cookieOf(member, "behalf_session"))
	thief.Press(link, "Sign in")
	Equal(t, "a new cookie", cookieOf(thief, "behalf_reader") != "", true)
	renewed.Header.Set("Cookie", "behalf_session="+cookieOf(thief, "behalf_reader"))
	Equal(t, "the new cookie, and the member's own", fmt.Sprint(renewed.Get("/members").Status, member.Get("/members").Status), "303 200")
}

func TestAReadersProofLastsSevenDaysInAnySession(t *testing.T) {
	t.Parallel()
	s := newLimitedSite(t)
	reader := s.reader("known@example.com")
	var stored []byte
	Must(t, s.DB.NewRaw("SELECT data FROM browser_sessions").Scan(t.Context(), &stored))
	deadline, values, err := scs.GobCodec{}.Decode(stored)
	Must(t, err)
	// A sign-in on another site gives the session a new deadline, and leaves this site's proof in it.
	for days, want := range map[int]int{6: http.StatusOK, 8: http.StatusForbidden} {
		for key := range values {
			if strings.HasSuffix(key, "/proven") {
				values[key] = time.Now().AddDate(0, 0, -days).UnixMicro()
			}
		}
		stored, err = scs.GobCodec{}.Encode(deadline, values)
		Must(t, err)
		_, err = s.DB.WriteOne(t.Context(), "UPDATE browser_sessions SET data = ?", stored)
		Must(t, err)
		Equal(t, fmt.Sprint(days, " days on"), reader.Get(demoSite).Status, want)
	}
}

func TestStrangersSignInsStoreLittle(t *testing.T) {
	t.Parallel()
	mail := NewMailServer(t)
	app := New(t, mail.Use, behindProxy)
	app.Apply("site: {access: limited, domains: [example.com]}")
	visitor := app.Stranger()
	Equal(t, "a long way back", visitor.Post(demoSite+"/sign-in?next="+demoSite+"/"+strings.Repeat("x", 30_000), "email", "a@example.com").Status, http.StatusOK)
	var size int
	Must(t, app.DB.NewRaw("SELECT MAX(LENGTH(data)) FROM browser_sessions").Scan(t.Context(), &size))
	Equal(t, "it is not kept", size < 1000, true)

	for i := range 205 {
		visitor.Header.Set("X-Forwarded-For", fmt.Sprint("192.0.2.", i))
		Equal(t, "an unlisted domain", visitor.Post(demoSite+"/sign-in", "email", "a@rival.example").Status, http.StatusForbidden)
	}
	Equal(t, "rows from many machines", strings.Count(readerLog(app), "domain_not_listed"), 200)
	Equal(t, "a listed domain", visitor.Post(demoSite+"/sign-in", "email", "b@example.com").Status, http.StatusOK)
}

func TestAStoppedSiteKeepsOneRowAMinute(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.Apply("plan: none")
	client := docsClient(app, "")
	for range 5 {
		Equal(t, "the refusal", client.Call("list_docs", `{}`).Code(), "mcp_ineligible_tier")
	}
	Equal(t, "the log", readerLog(app), "docs_mcp list_docs errored mcp_ineligible_tier 0")
	app.Apply("plan: standard")
	Equal(t, "with a plan again", client.Call("list_docs", `{}`).Code(), "ok")
}

func TestAReadersGrantsAreBoundedAndToldApart(t *testing.T) {
	t.Parallel()
	s := newLimitedSite(t)
	c, issued := s.connect("admin@example.com")
	var source models.Surface
	Must(t, s.DB.NewRaw("SELECT source FROM admin_events WHERE action = 'grant.create' ORDER BY id DESC LIMIT 1").Scan(t.Context(), &source))
	Equal(t, "where the grant came from", source, models.SurfaceReader)
	Contains(t, c.user.Get(c.authorize("scope", "offline_access site:demo")).Header.Get("Location"), demoSite+"/authorize?")

	for range 30 {
		issued = c.refresh(issued)
		Equal(t, "a refresh", issued.Status, http.StatusOK)
	}
	consent := strings.Replace(c.authorize("scope", "site:demo"), "/oauth", demoSite, 1)
	for range 9 {
		Equal(t, "a consent", c.user.Post(consent, "decision", "allow").Status, http.StatusSeeOther)
	}
	before := s.Domain()
	Equal(t, "one more consent", c.user.Post(consent, "decision", "allow").Status, http.StatusTooManyRequests)
	Equal(t, "one more refresh", field(c.refresh(issued), "error"), "temporarily_unavailable")
	Equal(t, "what they changed", s.Domain(), before)
	Equal(t, "the grant", docsClient(s.App, field(issued, "access_token")).Call("list_docs", `{}`).Code(), "ok")
}

func TestAProvidersErrorPutsNoQuestionInTheLog(t *testing.T) {
	t.Parallel()
	app, model := New(t), NewModel(t)
	app.Apply(model.Settings() + "\nsite: {agent: true}")
	model.Then(Fails(http.StatusBadRequest, "flagged: is my diagnosis"))
	Contains(t, app.Stranger().Post(demoSite+"/ask", "question", "is my diagnosis covered?").Words(), "could not be answered")
	Contains(t, app.Log.String(), "the site agent could not answer", "400")
	Lacks(t, app.Log.String(), "diagnosis")
}
