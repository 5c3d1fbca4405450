package web_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/accounts"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

const newPassword = "a new password"

func forgot(v *Visitor, name string) Response {
	return v.Post("/forgot", "email", web.DemoEmail(name))
}

func reset(app *App, link, password string) Response {
	return app.Stranger().Post("/reset", "token", tokenOf(link), "password", password)
}

// awaitAnswers returns once every earlier request for a link has been answered, with or without a mail.
func awaitAnswers(app *App, mail *MailServer) {
	for range 2 { // the second is answered only after all that were sent beside the first
		name := "last-" + models.NewRef()
		applyViewers(app, name)
		forgot(app.Stranger(), name)
		mail.Link(name, 1)
	}
}

func TestAForgottenPasswordIsResetByALinkThatWorksOnce(t *testing.T) {
	t.Parallel()
	app, mail := withMail(t)
	elsewhere, client, visitor := app.SignIn("editor"), app.Client("editor"), app.Stranger()
	Contains(t, visitor.Get("/login").Body, `href="/forgot"`)
	Contains(t, visitor.Follow(visitor.Press("/forgot", "Send", "email", "Editor@example.com")).Words(), "Check your mail")
	forgot(app.Stranger(), "editor")
	first, second := mail.Link("editor", 1), mail.Link("editor", 2)
	Lacks(t, app.Dump()+app.Log.String(), tokenOf(first))

	before := app.Domain()
	Contains(t, app.Stranger().Get(first).Words(), "For editor@example.com")
	Contains(t, reset(app, first, "short").Words(), "A password needs 8")
	Contains(t, reset(app, "token=guessed", newPassword).Words(), "was used, or has expired")
	Equal(t, "the data, after a scanner and two refusals", app.Domain(), before)
	Equal(t, "asking ends no session", elsewhere.Get("/").Status, http.StatusOK)

	Contains(t, visitor.Follow(visitor.Press(first, "Set the password", "password", newPassword)).Words(), "Your password is set")
	Equal(t, "the other browser", elsewhere.Get("/").Status, http.StatusSeeOther)
	Equal(t, "their client", client.Call("whoami", `{}`).Code(), "ok")
	for _, link := range []string{first, second} {
		Equal(t, "a link after the reset", reset(app, link, "yet another password").Status, http.StatusNotFound)
	}
	Equal(t, "the old and the new password", [2]bool{signsIn(app, "editor", Password), signsIn(app, "editor", newPassword)}, [2]bool{false, true})
	Contains(t, strings.Join(app.Events(), "\n"), "user.password_link editor@example.com", "editor@example.com browser user.password ")

	forgot(visitor, "viewer")
	late := mail.Link("viewer", 1)
	app.Exec("UPDATE password_links SET expires_at = '2020-01-01 00:00:00+00:00'")
	Equal(t, "an expired link", reset(app, late, newPassword).Status, http.StatusNotFound)
	Equal(t, "the password stays", signsIn(app, "viewer", Password), true)
}

func TestOfTwoUsesOfALinkAtOnceOneCounts(t *testing.T) {
	t.Parallel()
	app := New(t)
	links, err := app.Resets.Print(t.Context(), Operator, []string{"editor@example.com"}, time.Hour)
	Must(t, err)
	var uses sync.WaitGroup
	for i := range 4 {
		uses.Go(func() { reset(app, links[0].URL, fmt.Sprint(newPassword, i)) })
	}
	uses.Wait()
	Equal(t, "passwords set", strings.Count(strings.Join(app.Events(), "\n"), " user.password "), 1)
}

func TestForgotDoesNotTellWhoHasAnAccount(t *testing.T) {
	t.Parallel()
	app, mail := withMail(t)
	applyViewers(app, "applied")
	app.Remove("support")
	release := mail.Hold() // an answer that waited for the mail would never come
	answers := func(name string) (all string) {
		visitor := app.Stranger()
		for range 6 {
			answer := forgot(visitor, name)
			all += fmt.Sprintln(answer.Status, answer.Header.Get("Location"), answer.Words())
		}
		return all
	}
	unknown := answers("nobody")
	Contains(t, unknown, "303 /forgot/asked", "429")
	for _, name := range []string{"editor", "applied", "support"} {
		Equal(t, name, answers(name), unknown)
	}
	release()
	awaitAnswers(app, mail)
	for name, want := range map[string]int{"editor": 3, "applied": 3, "support": 0, "nobody": 0} {
		Equal(t, "mails to "+name, len(mail.To(name)), want)
	}
}

func TestAskingForLinksLocksNobodyOut(t *testing.T) {
	t.Parallel()
	app, mail := withMail(t, func(c *web.Config) { c.TrustedProxies = []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")} })
	from := func(app *App, address string) *Visitor {
		visitor := app.Stranger()
		visitor.Header.Set("X-Forwarded-For", address)
		return visitor
	}
	mail.Refuse("editor@example.com")
	for range 3 {
		forgot(from(app, "198.51.100.1"), "editor")
	}
	awaitAnswers(app, mail)
	mail.Refuse()
	forgot(from(app, "198.51.100.1"), "editor")
	own := mail.Link("editor", 1) // those that failed did not count

	replica := Serve(t, app.Storage(), mail.Use)
	replica.WorkspaceID = app.WorkspaceID
	stranger := from(app, "203.0.113.9")
	for i := range 100 {
		Equal(t, "a request", forgot(stranger, fmt.Sprint("nobody", i)).Status, http.StatusSeeOther)
	}
	Equal(t, "one too many from a machine", forgot(stranger, "viewer").Status, http.StatusTooManyRequests)
	for i := range 4 {
		Equal(t, "another machine", forgot(from(app, fmt.Sprint("192.0.2.", i)), "editor").Status, http.StatusSeeOther)
		forgot(replica.Stranger(), "editor")
	}
	awaitAnswers(app, mail)
	awaitAnswers(replica, mail)
	Equal(t, "mails", [2]int{len(mail.To("editor")), len(mail.To("viewer"))}, [2]int{3, 0})
	Equal(t, "the password still works", signsIn(app, "editor", Password), true)
	Equal(t, "so does the owner's link", reset(app, own, newPassword).Status, http.StatusSeeOther)
}

func TestAResetEndsALockOutOnEveryReplica(t *testing.T) {
	t.Parallel()
	app, mail := withMail(t)
	replica := Serve(t, app.Storage())
	for name, resetPassword := range map[string]func(){
		"editor": func() {
			forgot(app.Stranger(), "editor")
			reset(app, mail.Link("editor", 1), newPassword)
		},
		"viewer": func() { Must(t, accounts.ResetPassword(t.Context(), app.DB, app.User("viewer"), newPassword)) },
	} {
		for i := range 8 {
			signsIn(replica, name+strings.Repeat("\u200b", i), "wrong") // no spelling has an allowance of its own
		}
		Equal(t, name+" is locked out", signsIn(replica, name, Password), false)
		resetPassword()
		Equal(t, name+" after a reset", signsIn(replica, name, newPassword), true)
	}
}

func TestAResetRespectsSignOn(t *testing.T) {
	t.Parallel()
	app, mail := withMail(t)
	applyViewers(app, "signs-on")
	issuer := app.UseIssuer()
	for _, name := range []string{"signs-on", "editor", "viewer"} {
		forgot(app.Stranger(), name)
		mail.Link(name, 1)
	}
	issuer.SignOn(app, Person("signs-on@example.com"))
	issuer.SignOn(app, Person("viewer@example.com"))
	app.Exec("UPDATE sso_identities SET standing = 'gone' WHERE user_id = '" + app.User("viewer").ID + "'")
	forgot(app.Stranger(), "signs-on")
	Equal(t, "the mail to someone who only signs on", mail.Link("signs-on", 2), "/login")

	before := app.Domain()
	Contains(t, reset(app, mail.Link("signs-on", 1), newPassword).Words(), "has no password to reset")
	Contains(t, reset(app, mail.Link("viewer", 1), newPassword).Words(), "you are suspended")
	_, err := app.Resets.Print(t.Context(), Operator, []string{"editor@example.com", "signs-on@example.com"}, time.Hour)
	Contains(t, fmt.Sprint(err), "has no password to reset")
	Equal(t, "the data", app.Domain(), before)

	visitor, admin := app.Stranger(), issuer.SignOn(app, Person("admin@example.com"))
	Must(t, app.SSO.SetPasswords(t.Context(), Operator, false))
	before = app.Domain()
	Contains(t, visitor.Get("/forgot").Words(), "you need no password")
	Contains(t, visitor.Get(mail.Link("editor", 1)).Words(), "Passwords are turned off")
	Equal(t, "asking", forgot(admin, "editor").Status, http.StatusForbidden)
	Equal(t, "resetting", admin.Post("/reset", "token", tokenOf(mail.Link("editor", 1)), "password", newPassword).Status, http.StatusForbidden)
	Equal(t, "the data", app.Domain(), before)
	Contains(t, admin.Get("/members?status=cannot-sign-in").Words(), "editor@example.com editor Not signed on yet")
}

func TestWithoutMailOnlyTheOperatorGetsAPasswordLink(t *testing.T) {
	t.Parallel()
	app := New(t)
	visitor := app.Stranger()
	Contains(t, visitor.Get("/forgot").Words(), "Ask its operator", "behalf user password-link")
	before := app.Domain()
	Equal(t, "asking", forgot(visitor, "editor").Status, http.StatusConflict)
	inBrowser, err := models.LoadActor(t.Context(), app.DB, app.WorkspaceID, app.User("admin").ID, models.SurfaceBrowser)
	Must(t, err)
	_, err = app.Resets.Print(t.Context(), inBrowser, []string{"editor@example.com"}, time.Hour)
	Equal(t, "an admin is refused, even the operator's own account", models.HasCode(err, models.CodeForbidden), true)
	Equal(t, "the data", app.Domain(), before)
}
