package web_test

import (
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// ageRefreshTokens makes it seem that the tokens that were used were used this long ago.
func (c *oauthClient) ageRefreshTokens(age time.Duration) {
	const statement = "UPDATE refresh_tokens SET used_at = ? WHERE used_at IS NOT NULL"
	_, err := c.DB.WriteOne(c.T.Context(), statement, models.Now().Add(-age))
	Must(c.T, err)
}

func TestALateReuseRevokesAndSaysWhy(t *testing.T) {
	t.Parallel()
	mail, why := NewMailServer(t), models.RefreshReused.Reason()
	c := newOAuthClient(New(t, mail.Use))
	first, bystander := c.connect(), c.connect()
	own := c.refresh(first)
	c.ageRefreshTokens(8 * time.Minute)
	late := c.refresh(first)
	c.ageRefreshTokens(14 * time.Hour)
	own = c.refresh(own)
	c.ageRefreshTokens(14 * time.Hour)
	Equal(t, "after a night each", c.calls(own, "whoami")+" "+c.calls(c.refresh(late), "whoami"), "ok ok")
	Lacks(t, c.user.Get("/connect").Words(), "was disconnected")

	Contains(t, c.refresh(first).Body, "invalid_grant", why)
	Contains(t, c.refresh(own).Body, "invalid_grant", why)
	other := &Client{T: t, URL: c.URL + "/mcp", Token: field(own, "access_token"), Version: Legacy}
	Contains(t, other.Call("whoami", `{}`).Body, "invalid_token", why)
	Contains(t, other.List().Body, "invalid_token", why)
	Equal(t, "another grant", c.calls(c.refresh(bystander), "whoami"), "ok")

	c.connect()
	Contains(t, c.user.Get("/connect").Words(), "A <b>client</b> was disconnected because "+why)
	Lacks(t, c.SignIn("viewer").Get("/connect").Words(), "was disconnected")
	Contains(t, c.SignIn("admin").Get("/audit?log=admin").Words(), "revoked the grant", "because "+why)
	Eventually(t, "the mail", func() bool { return len(mail.To("editor")) > 0 })
	Contains(t, mail.To("editor")[0].Subject, "A <b>client</b>", why)
	Contains(t, mail.To("editor")[0].Text, c.URL+"/connect")
	notices, err := c.DB.NewSelect().Table("notifications").Count(t.Context())
	Must(t, err)
	Equal(t, "notices", notices, 1)
}

func TestAReaderIsToldOfAReuseToo(t *testing.T) {
	t.Parallel()
	s, why := newLimitedSite(t), models.RefreshReused.Reason()
	c, first := s.connect("reader@example.com")
	next := c.refresh(first)
	c.ageRefreshTokens(2 * time.Hour)
	Contains(t, c.refresh(first).Body, why)
	Contains(t, docsClient(s.App, field(next, "access_token")).Call("list_docs", `{}`).Body, "invalid_token", why)
	Eventually(t, "a mail after their sign-in link", func() bool { return len(s.mail.To("reader")) == 2 })
	notice := s.mail.To("reader")[1]
	Contains(t, notice.Subject+notice.Text, why, s.URL+demoSite)
}

func TestACodeThatIsUsedTwiceSaysWhy(t *testing.T) {
	t.Parallel()
	c := newOAuthClient(New(t))
	code, why := c.code(), models.CodeReused.Reason()
	issued := c.post("/oauth/token", "code", code)
	Contains(t, c.post("/oauth/token", "code", code).Body, why)
	Contains(t, c.refresh(issued).Body, why)
	Contains(t, c.user.Get("/connect").Words(), why)
}

func TestALeaverIsNoticedBeforeTheirTokenExpires(t *testing.T) {
	t.Parallel()
	c := newOAuthClient(New(t))
	issuer := c.UseIssuer()
	c.user = issuer.SignOn(c.App, Person("editor@example.com"))
	issuer.SignOn(c.App, Person("viewer@example.com")) // who has no client
	issued := c.connect()
	issuer.RevokeAll()
	findLeaversAfter(c.App, 9*time.Minute)
	Equal(t, "questions after 9 minutes", issuer.Refreshes.Load(), 0)
	findLeaversAfter(c.App, 11*time.Minute)
	Equal(t, "questions after 11", issuer.Refreshes.Load(), 1)
	Equal(t, "their call", c.calls(issued, "whoami"), "user_suspended")
}

// findLeaversAfter runs the job as if this long had passed since the provider's last answers, which hold 5 minutes.
func findLeaversAfter(app *App, passed time.Duration) {
	until := models.Now().Add(5*time.Minute - passed)
	_, err := app.DB.WriteOne(app.T.Context(), "UPDATE sso_identities SET standing_until = ?", until)
	Must(app.T, err)
	Must(app.T, app.SSO.FindLeavers(app.T.Context()))
}
