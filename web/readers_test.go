package web_test

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/readers"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

type limitedSite struct {
	*App
	mail *MailServer
}

func newLimitedSite(t *testing.T) limitedSite {
	mail := NewMailServer(t)
	s := limitedSite{New(t, mail.Use), mail}
	s.Apply("site: {access: limited, domains: ['@Example.COM, partner.example']}")
	return s
}

var mailedLink = regexp.MustCompile(`/site/\S+`)

// askForLink signs in from the page at path, and returns the link that the mail brought.
func (s limitedSite) askForLink(visitor *Visitor, path, email string) string {
	Contains(s.T, visitor.Press(path, "Mail me a link", "email", email).Words(), "Check your mail")
	mails := s.mail.Mails()
	Equal(s.T, "the recipient", mails[len(mails)-1].To, strings.ToLower(email))
	return mailedLink.FindString(mails[len(mails)-1].Text)
}

func (s limitedSite) reader(email string) *Visitor {
	visitor := s.Stranger()
	visitor.Press(s.askForLink(visitor, demoSite, email), "Sign in")
	return visitor
}

// connect takes a client through OAuth as a reader, from the site's 401 on.
func (s limitedSite) connect(email string) (*oauthClient, Response) {
	c := newOAuthClient(s.App)
	challenge := docsClient(s.App, "").List().Header.Get("WWW-Authenticate")
	metadata := c.user.Get(regexp.MustCompile(`/\.well-known[^"]+`).FindString(challenge))
	Equal(s.T, "the resource", field(metadata, "resource"), s.URL+demoSite+"/mcp")
	c.user = s.Stranger()
	consent := c.user.Get(c.authorize("resource", field(metadata, "resource"))).Header.Get("Location")
	back := c.user.Press(s.askForLink(c.user, consent, email), "Sign in").Header.Get("Location")
	return c, c.post("/oauth/token", "code", c.answerIn(c.user.Press(back, "Allow")).Get("code"), "resource", field(metadata, "resource"))
}

func TestAReaderProvesTheirAddressByMail(t *testing.T) {
	t.Parallel()
	s := newLimitedSite(t)
	visitor, page := s.Stranger(), demoSite+"/pages/welcome"
	for _, path := range []string{demoSite, page, demoSite + "/pages/absent", demoSite + "?q=live"} {
		for _, outsider := range []*Visitor{visitor, s.SignIn("admin")} {
			refused := outsider.Get(path)
			Equal(t, path, refused.Status, http.StatusForbidden)
			Lacks(t, refused.Words(), "Welcome")
		}
	}
	Equal(t, "a stranger's call", fmt.Sprint(docsClient(s.App, "").Call("list_docs", `{}`).Status, readerLog(s.App)), "401")

	link := s.askForLink(visitor, page, "Reader@Partner.example")
	Lacks(t, s.Dump(), link[strings.Index(link, "=")+1:])
	Contains(t, s.Stranger().Get(link).Words(), "reader@partner.example") // a mail scanner does not use it up
	press := visitor.Form(visitor.Get(link), "Sign in")
	Equal(t, "where they were going", press.Submit().Header.Get("Location"), page)
	Contains(t, visitor.Get(page).Words(), "This page is live", "Signed in as reader@partner.example")
	second := s.Stranger()
	Contains(t, second.Post(demoSite+"/link", "token", press.Values.Get("token")).Words(), "has been used")
	Equal(t, "a second use", second.Get(page).Status, http.StatusForbidden)
	visitor.Get(demoSite + "?q=live")
	Equal(t, "the log", readerLog(s.App), "reader_search search_docs reader@partner.example auto_run 1")

	link = s.askForLink(second, demoSite, "late@example.com")
	_, err := s.DB.WriteOne(t.Context(), "UPDATE reader_links SET created_at = ?", models.Now().Add(-readers.LinkLifetime))
	Must(t, err)
	Contains(t, second.Get(link).Words(), "has expired")
	second.Post(demoSite+"/sign-in", "email", "away@example.com", "next", demoSite+"/../../members")
	Equal(t, "a way off the site", second.Press(mailedLink.FindString(s.mail.To("away")[0].Text), "Sign in").Header.Get("Location"), demoSite)
	second.Press(demoSite, "Sign out")
	Equal(t, "after signing out", second.Get(page).Status, http.StatusForbidden)

	s.Apply("site: {domains: [example.com]}")
	Equal(t, "once their domain is off the list", visitor.Get(page).Status, http.StatusForbidden)
}

func TestARefusedSignInIsLoggedWithItsDomain(t *testing.T) {
	t.Parallel()
	s := newLimitedSite(t)
	visitor := s.Stranger()
	var refused Response
	for _, email := range []string{"a@sub.example.com", "b@example.com.rival.example", "=c@rival.example", "D@Rival.example"} {
		refused = visitor.Press(demoSite, "Mail me a link", "email", email)
		Equal(t, email, refused.Status, http.StatusForbidden)
	}
	for _, email := range []string{"a%rival.example@example.com", "a@example.com\r\nBcc: b@rival.example", "a@rival.example, b@example.com", `"a@rival.example"@example.com`} {
		Contains(t, visitor.Press(demoSite, "Mail me a link", "email", email).Words(), "is not an email address")
	}
	Equal(t, "the mail", len(s.mail.Mails()), 0)
	Contains(t, readerLog(s.App), "reader_search errored domain_not_listed 0 d@rival.example rival.example")
	reader := s.reader("known@example.com")
	for _, query := range []string{"Single+Sign-On", "single++sign-on", "live"} {
		reader.Get(demoSite + "?q=" + query)
	}

	support := s.SignIn("support")
	Contains(t, support.Get("/audit?log=readers").Words(), "rival.example 2 times", "sub.example.com 1 time", "single sign-on 2 times", "known@example.com", "Found nothing")
	Lacks(t, support.Get("/audit?log=readers&q=user:known*").Words(), "sign-on")
	Contains(t, support.Get("/audit?log=readers&q=user:known*+sign-on").Words(), "Nothing matches")
	ref := regexp.MustCompile(`ref (\w+)`).FindStringSubmatch(refused.Words())[1]
	Contains(t, support.Get(support.Get("/audit?q="+ref).Header.Get("Location")).Words(), "d@rival.example", "Turned away")
	exported := support.Post("/audit/export?log=readers", "format", "csv").Body
	Contains(t, exported, "source,toolName,visitor", "true,'=c@rival.example,rival.example")
	Lacks(t, exported, "Sign-On")
	Contains(t, s.SignIn("admin").Post("/audit/export?log=readers&q=records:0+denied:false").Body, "Single Sign-On")
	editor := s.SignIn("editor")
	Equal(t, "without audit.read", fmt.Sprint(editor.Get("/audit?log=readers").Status, editor.Post("/audit/export?log=readers").Status), "403 403")
}

func TestSignInCannotFloodAMailbox(t *testing.T) {
	t.Parallel()
	s := newLimitedSite(t)
	s.Another("other").Apply("settings: {pages: true}\nsite: {domains: [example.com]}")
	visitor := s.Stranger()
	for i := range 20 {
		visitor.Post([]string{demoSite, "/site/other"}[i%2]+"/sign-in", "email", fmt.Sprintf("%s+%d@example.com", []string{"victim", "Vic.tim"}[i/2%2], i))
	}
	Equal(t, "mail to one mailbox", len(s.mail.Mails()), 3)
	for i := range 20 {
		visitor.Post(demoSite+"/sign-in", "email", fmt.Sprintf("other%d@example.com", i))
	}
	Equal(t, "mail from one machine", len(s.mail.Mails()), 13)
	Equal(t, "its refusals", fmt.Sprint(visitor.Post(demoSite+"/sign-in", "email", "a@rival.example").Status, readerLog(s.App)), "429")
}

func TestTokensAndCookiesDoNotCrossAudiences(t *testing.T) {
	t.Parallel()
	s := newLimitedSite(t)
	s.Another("other").Apply("settings: {pages: true}\nsite: {domains: [example.com]}")
	c, issued := s.connect("admin@example.com") // who is also a member, and gains nothing by it
	token := field(issued, "access_token")
	Contains(t, docsClient(s.App, token).Call("get_doc", `{"pageId":"welcome"}`).Text(), "This page is **live**")
	logged := readerLog(s.App)
	Equal(t, "the log", logged, "docs_mcp get_doc admin@example.com auto_run 1")

	elsewhere := docsClient(s.App, token)
	elsewhere.URL = s.URL + "/site/other/mcp"
	Equal(t, "a reader's token on /mcp", c.calls(issued, "whoami"), "invalid_token")
	Equal(t, "on another site", elsewhere.Call("list_docs", `{}`).Status, http.StatusUnauthorized)
	Equal(t, "a member's token on the site", docsClient(s.App, s.Token("admin")).Call("list_docs", `{}`).Status, http.StatusUnauthorized)
	Equal(t, "a refresh for /mcp", field(c.refresh(issued, "resource", s.URL+"/mcp"), "error"), "invalid_target")
	member := newOAuthClient(s.App)
	Equal(t, "a member's code for the site", field(member.post("/oauth/token", "code", member.code(), "resource", s.URL+demoSite+"/mcp"), "error"), "invalid_target")
	Equal(t, "both at once", member.answerIn(member.user.Get(member.authorize("resource", s.URL+"/mcp", "resource", s.URL+demoSite+"/mcp"))).Get("error"), "invalid_target")
	Contains(t, member.user.Get(member.authorize("scope", "site:demo")).Header.Get("Location"), demoSite+"/authorize?")

	Equal(t, "a reader's cookie on another site", c.user.Get("/site/other").Status, http.StatusForbidden)
	Equal(t, "on the Docs MCP", c.user.Do(http.MethodPost, demoSite+"/mcp", "application/json", `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`).Status, http.StatusUnauthorized)
	site, err := url.Parse(s.URL + demoSite)
	Must(t, err)
	thief := s.Stranger()
	thief.Header.Set("Authorization", "Bearer "+token)
	thief.Header.Set("Cookie", "behalf_session="+c.user.HTTP.Jar.Cookies(site)[0].Value)
	Equal(t, "the cookie taken", c.user.HTTP.Jar.Cookies(site)[0].Name, "behalf_reader")
	Equal(t, "under the dashboard's name", fmt.Sprint(thief.Get("/api/docs").Status, thief.Get("/pages").Status, thief.Get(demoSite).Status), "401 303 403")
	Equal(t, "calls that got through", fmt.Sprint(len(s.Actions()), readerLog(s.App) == logged), "0 true")

	issued = c.refresh(issued)
	Equal(t, "after a refresh", docsClient(s.App, field(issued, "access_token")).Call("list_docs", `{}`).Code(), "ok")
	s.SignIn("admin").PressAndConfirm("/settings/site", "Sign every reader out")
	Equal(t, "once readers are signed out", fmt.Sprint(docsClient(s.App, token).Call("list_docs", `{}`).Status, c.user.Get(demoSite).Status, field(c.refresh(issued), "error")), "401 403invalid_grant")
	c, issued = s.connect("second@example.com")
	c.post("/oauth/revoke", "token", field(issued, "access_token"))
	Equal(t, "a revoked grant", docsClient(s.App, field(issued, "access_token")).Call("list_docs", `{}`).Status, http.StatusUnauthorized)
}

func TestTheReadersLogIsSealedAndPurged(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.Stranger().Get(demoSite + "?q=forgettable")
	Contains(t, app.Dump(), "forgettable")
	Must(t, app.Chain.Purge(t.Context(), time.Now().AddDate(0, 0, 31)))
	Lacks(t, app.Dump(), "forgettable")
	Equal(t, "the row", readerLog(app), "reader_search search_docs auto_run 0")
	Equal(t, "after the purge", verdict(app, nil), "intact")
	app.Exec("UPDATE mcp_request_events SET visitor = 'framed@example.com'")
	Contains(t, verdict(app, nil), "of the readers log was edited")
}
