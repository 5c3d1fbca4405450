package web_test

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/sso"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

const signOnTab = "/settings/sign-on"

var shownRef = regexp.MustCompile(`\(ref (\w+)\)`)

var eventRow = regexp.MustCompile(`(?m)^admin_events .*\n`)

// refusedSignOn follows a callback that must change nothing but the trail, and returns the ref that it shows.
func refusedSignOn(app *App, v *Visitor, callback, message string) string {
	app.T.Helper()
	state := func() string { return eventRow.ReplaceAllString(app.Domain(), "") }
	before, response := state(), v.Get(callback)
	Equal(app.T, message, response.Status, http.StatusForbidden)
	Contains(app.T, response.Words(), message, "(ref ")
	Equal(app.T, "the data", state(), before)
	Equal(app.T, "signed out", v.Get("/").Header.Get("Location"), "/login")
	return shownRef.FindStringSubmatch(response.Words())[1]
}

func editorInvite(app *App, admin *Visitor, name string) string {
	app.T.Helper()
	return regexp.MustCompile(`/invite\?token=\w+`).FindString(admin.Press("/invites", "Make invite links", "emails", web.DemoEmail(name), "roles", "editor").Body)
}

func TestSignOnMakesAMemberAndKeepsNext(t *testing.T) {
	t.Parallel()
	app := New(t)
	Equal(t, "before it is set up", app.Stranger().Get("/login/sso").Status, http.StatusNotFound)
	issuer, v := app.UseIssuer(), app.Stranger()
	next := "/oauth/authorize?a=b%20c&state=" + strings.Repeat("x", 8000)
	Contains(t, v.Get("/login?next="+url.QueryEscape(next)).Body, `href="/login/sso?next=`+url.QueryEscape(next))
	callback := issuer.Callback(v, Person("New@example.com"), next)
	Equal(t, "where it leads", v.Get(callback).Header.Get("Location"), next)
	Contains(t, v.Get("/account").Words(), "new@example.com", "viewer", "no password to change")
	Equal(t, "a replay", v.Get(callback).Status, http.StatusForbidden)
	Equal(t, "another site", v.Get(issuer.Callback(v, Person("New@example.com"), "//example.org")).Header.Get("Location"), "/")
	Lacks(t, app.Dump()+app.Log.String(), IssuerSecret, "provider-refresh-")

	renamed := issuer.SignOn(app, Person("New@example.com").With("email", "admin@example.com"))
	Contains(t, renamed.Get("/account").Words(), "new@example.com")
	thin := issuer.SignOn(app, Claims{"sub": "id-thin@example.com"})
	Contains(t, thin.Get("/account").Words(), "thin@example.com")
}

func TestSignOnRefuses(t *testing.T) {
	t.Parallel()
	app := New(t)
	issuer, admin := app.UseIssuer(), app.SignIn("admin")
	issuer.SignOn(app, Person("editor@example.com"))
	app.Remove("viewer")
	const unproven = "could not be verified"
	fresh := Person("new@example.com")
	for _, c := range []struct {
		who     Claims
		message string
	}{
		{Person("admin@example.com").With("email_verified", false), "has not verified"},
		{fresh.With("email_verified", "false"), "has not verified"},
		{Person("\u212Aim@example.com"), "no usable email"},
		{Person("new@example.org"), "no workspace admits"},
		{Person("new@sub.example.com"), "no workspace admits"},
		{Person("viewer@example.com"), "was removed"},
		{Person("editor@example.com").With("sub", "successor"), "linked to someone else"},
		{fresh.With("nonce", "other"), unproven},
		{fresh.With("aud", "other"), unproven},
		{fresh.With("iss", issuer.URL+"/other"), unproven},
		{fresh.With("exp", 1), unproven},
		{fresh.With("sub", ""), unproven},
		{fresh.With("email_verified", nil), unproven}, // the user info is of someone else
	} {
		v := app.Stranger()
		ref := refusedSignOn(app, v, issuer.Callback(v, c.who, ""), c.message)
		Contains(t, app.Log.String(), ref)
		Equal(t, c.message+" is an event", strings.Contains(app.Dump(), "ref="+ref), c.message != unproven)
	}
	v := app.Stranger()
	refusedSignOn(app, v, issuer.Callback(v, fresh, "")+"x", "did not start in this browser")
	refusedSignOn(app, app.Stranger(), issuer.Callback(v, fresh, ""), "did not start in this browser")
	refusedSignOn(app, app.Stranger(), sso.CallbackPath, "did not start in this browser")
	refusedSignOn(app, v, issuer.Callback(v, fresh, "")+"&error=access_denied", "did not sign you on")

	link := editorInvite(app, admin, "viewer")
	issuer.SignOn(app, Person("viewer@example.com")).Press(link, "Accept the invite")
	Equal(t, "an invite brings them back", models.RoleNames(app.Member("viewer").Roles), "editor")
	Must(t, app.SSO.Unlink(t.Context(), Operator, app.User("editor")))
	Contains(t, issuer.SignOn(app, Person("editor@example.com").With("sub", "successor")).Get("/account").Words(), "editor@example.com")
}

func TestSignOnTakesAnUnverifiedAccountFromWhoeverHeldIt(t *testing.T) {
	t.Parallel()
	app := New(t)
	issuer, holder := app.UseIssuer(), app.Stranger()
	holder.Press(editorInvite(app, app.SignIn("admin"), "new"), "Accept the invite", "password", Password)
	for name, keeps := range map[string]bool{"new": false, "editor": true} {
		v := app.SignIn(name)
		app.Token(name)
		issuer.SignOn(app, Person(web.DemoEmail(name)))
		user := app.User(name)
		live, err := models.LiveGrants(t.Context(), app.DB, app.WorkspaceID, models.GrantFilter{UserID: user.ID})
		Must(t, err)
		Equal(t, name+" is verified", user.Verified, true)
		Equal(t, name+"'s password, grants and session", [3]bool{user.PasswordHash != "", len(live) > 0, v.Get("/").Status == http.StatusOK}, [3]bool{keeps, keeps, keeps})
	}
}

func TestGroupsDecideTheRolesOfMembersThatSignOnMade(t *testing.T) {
	t.Parallel()
	app := New(t)
	issuer, admin, other := app.UseIssuer(), app.SignIn("admin"), app.Another("other")
	rolesAfter := func(name string, groups ...string) string {
		issuer.SignOn(app, Person(web.DemoEmail(name)).With("teams", groups))
		return models.RoleNames(app.Member(name).Roles)
	}
	rolesAfter("new")
	app.AddMember("new", "support")
	Equal(t, "with no mapping", rolesAfter("new"), "support")
	admin.Press(signOnTab, "Save who joins", "groups_claim", "teams", "groups", "cn=writers = editor\r\n\r\nleads=admin")
	Equal(t, "in a group", rolesAfter("new", "cn=writers", "unknown"), "editor")
	Equal(t, "in none", rolesAfter("new"), "viewer")
	Equal(t, "a member added by hand", rolesAfter("viewer", "leads"), "viewer")
	Equal(t, "a lead", rolesAfter("new", "leads"), "admin")
	app.Remove("admin")
	Contains(t, rolesAfter("new"), "admin")
	Lacks(t, strings.Join(other.Events(), "\n"), "new@example.com")
}

func TestOnlyTheOperatorConfiguresSignOnAndBadInputChangesNothing(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.AddMember("second", "admin")
	issuer, admin, second := app.UseIssuer(), app.SignIn("admin"), app.SignIn("second")
	before := app.Domain()
	for _, path := range []string{"", "/admission", "/passwords"} {
		Equal(t, "another admin", second.Post(signOnTab+path, "off", "yes", "default_role", "admin", "passwords", "on").Status, http.StatusForbidden)
	}
	for _, c := range [][4]string{
		{"Save provider", "issuer", "ftp://127.0.0.1", "must be of the form"},
		{"Save provider", "issuer", issuer.URL + "/nothing", "could not be read"},
		{"Save provider", "issuer", NewIssuer(t).URL, "needs its client secret"},
		{"Save who joins", "domains", "*.example.com", "is not a domain"},
		{"Save who joins", "groups", "editor", "not of the form"},
		{"Save who joins", "groups", "a = nobody", "not of the form"},
		{"Turn passwords off", "passwords", "off", "through the provider once"},
	} {
		page := admin.Press(signOnTab, c[0], c[1], c[2])
		Contains(t, page.Words(), c[3])
		Contains(t, page.Body, c[2])
		Lacks(t, page.Body, IssuerSecret)
	}
	Equal(t, "the data", app.Domain(), before)
	admin.Press(signOnTab, "Save provider", "label", "Example")
	issuer.SignOn(app, Person("new@example.com"))
	Contains(t, strings.Join(app.Events(), "\n"), "admin@example.com browser sso.provider server (label: Example)")
}

func TestPasswordsOff(t *testing.T) {
	t.Parallel()
	app := New(t)
	issuer, editor := app.UseIssuer(), app.SignIn("editor")
	admin := issuer.SignOn(app, Person("admin@example.com"))
	link := editorInvite(app, admin, "new")
	v := app.Stranger()
	join := v.Form(v.Get(link), "Accept the invite").With("password", Password)
	admin.Press(signOnTab, "Turn passwords off")

	before := app.Domain()
	Equal(t, "a password's session", editor.Get("/").Status, http.StatusSeeOther)
	for _, refused := range []Response{
		v.Post("/login", "email", "editor@example.com", "password", Password), join.Submit(),
		admin.Post("/account/password", "current", Password, "password", "another password"),
	} {
		Contains(t, refused.Words(), "Passwords are turned off")
	}
	Contains(t, admin.Press(signOnTab, "Save provider", "client_id", "other", "client_secret", "other").Words(), "Turn passwords on before")
	Equal(t, "the data", app.Domain(), before)

	Equal(t, "back to the invite", v.Get(issuer.Callback(v, Person("new@example.com"), link)).Header.Get("Location"), link)
	v.Press(link, "Accept the invite")
	Contains(t, v.Get("/account").Words(), "Roles here editor")

	admin.PressAndConfirm(signOnTab, "Turn sign-on off")
	Equal(t, "the ended session stays ended", editor.Get("/").Status, http.StatusSeeOther)
	Equal(t, "a new one", app.SignIn("editor").Get("/").Status, http.StatusOK)
}

func TestStillEmployedAsksTheProvider(t *testing.T) {
	t.Parallel()
	app := New(t)
	issuer := app.UseIssuer()
	v := issuer.SignOn(app, Person("new@example.com"))
	check := func(what, name, want string, refreshes int32) {
		t.Helper()
		id := app.User(name).ID
		var callers sync.WaitGroup
		for range 8 {
			callers.Go(func() {
				employed, err := app.SSO.StillEmployed(t.Context(), id)
				Equal(t, what, fmt.Sprint(employed, err != nil), want)
			})
		}
		callers.Wait()
		Equal(t, what+": refreshes so far", issuer.Refreshes.Load(), refreshes)
	}
	const yes, no, unknown = "true false", "false false", "false true"
	check("not linked", "editor", yes, 0)
	check("just signed on", "new", yes, 0)
	app.AgeSignOns()
	check("later", "new", yes, 1)
	app.AgeSignOns()
	issuer.Down.Store(true)
	check("the provider is down", "new", unknown, 2)
	app.AgeSignOns()
	issuer.Down.Store(false)
	check("with the rotated token", "new", yes, 3)
	Equal(t, "their session", v.Get("/").Status, http.StatusOK)

	app.AgeSignOns()
	issuer.RevokeAll()
	check("they left", "new", no, 4)
	app.AgeSignOns()
	check("and stay gone", "new", no, 4)
	Equal(t, "their session", v.Get("/").Status, http.StatusSeeOther)
	Contains(t, strings.Join(app.Events(), "\n"), "user.sign_on_ended new@example.com")
	issuer.SignOn(app, Person("new@example.com"))
	check("signed on again", "new", yes, 4)
}

func TestAClientsRefreshSuspendsALeaver(t *testing.T) {
	t.Parallel()
	c := newOAuthClient(New(t))
	issuer := c.UseIssuer()
	c.user = issuer.SignOn(c.App, Person("new@example.com"))
	c.AgeSignOns()
	issued := c.refresh(c.connect())
	Equal(t, "while employed", c.calls(issued, "whoami"), "ok")

	c.AgeSignOns()
	issuer.Down.Store(true)
	Equal(t, "a token while the provider is down", field(c.refresh(issued), "access_token"), "")
	Equal(t, "the token they hold", c.calls(issued, "whoami"), "ok")

	c.AgeSignOns()
	issuer.Down.Store(false)
	issuer.RevokeAll()
	later := c.refresh(issued)
	Equal(t, "the old token and the new", c.calls(issued, "whoami")+" "+c.calls(later, "whoami"), "user_suspended user_suspended")

	issuer.SignOn(c.App, Person("new@example.com"))
	Equal(t, "after their next sign-on", c.calls(later, "whoami")+" "+c.calls(c.refresh(later), "whoami"), "ok ok")
}

func TestALeaversPasswordAndTokensStop(t *testing.T) {
	t.Parallel()
	app := New(t)
	issuer, clients := app.UseIssuer(), map[string]*Client{}
	for _, name := range []string{"editor", "viewer"} {
		issuer.SignOn(app, Person(web.DemoEmail(name)))
		clients[name] = &Client{T: t, URL: app.URL + "/mcp", Token: app.Token(name), Version: Legacy}
	}
	calls := func(name string) string { return clients[name].Call("whoami", `{}`).Code() }
	Must(t, app.SSO.FindLeavers(t.Context()))
	Equal(t, "questions about those who just signed on", issuer.Refreshes.Load(), 0)

	app.AgeSignOns()
	issuer.Down.Store(true)
	Must(t, app.SSO.FindLeavers(t.Context()))
	Equal(t, "a password while the provider is down", app.SignIn("editor").Get("/").Status, http.StatusOK)
	Equal(t, "a token while the provider is down", calls("viewer"), "ok")

	app.AgeSignOns()
	issuer.Down.Store(false)
	issuer.RevokeAll()
	v := app.Stranger()
	Contains(t, v.Press("/login", "Sign in", "email", "editor@example.com", "password", Password).Words(), "no longer vouches")
	Equal(t, "signed out", v.Get("/").Header.Get("Location"), "/login")
	Equal(t, "noticed at sign-in", calls("editor")+" "+calls("viewer"), "user_suspended ok")
	Must(t, app.SSO.FindLeavers(t.Context()))
	Equal(t, "noticed by the job", calls("viewer"), "user_suspended")

	issuer.SignOn(app, Person("editor@example.com"))
	Must(t, app.SSO.Unlink(t.Context(), Operator, app.User("viewer")))
	Equal(t, "signed on again, and unlinked", calls("editor")+" "+calls("viewer"), "ok invalid_token")
	for name := range clients {
		Equal(t, name+"'s password is back", app.SignIn(name).Get("/").Status, http.StatusOK)
	}
}

func TestANewClientAtTheProviderMakesNobodyALeaver(t *testing.T) {
	t.Parallel()
	app := New(t)
	issuer := app.UseIssuer()
	issuer.SignOn(app, Person("editor@example.com"))
	refreshesAs := func(clientID string) int32 {
		Must(t, app.SSO.SetProvider(t.Context(), Operator, sso.Spec{Issuer: issuer.URL, ClientID: clientID, Secret: IssuerSecret}))
		app.AgeSignOns()
		employed, err := app.SSO.StillEmployed(t.Context(), app.User("editor").ID)
		Must(t, err)
		Equal(t, "employed", employed, true)
		return issuer.Refreshes.Load()
	}
	Equal(t, "a new secret keeps the token", refreshesAs(IssuerClient), 1)
	Equal(t, "a new client does not try it", refreshesAs("another"), 1)
}

func TestAProviderWithoutEmailVerified(t *testing.T) {
	t.Parallel()
	app := New(t)
	issuer, v := app.UseIssuer(), app.Stranger()
	issuer.NoUserInfo.Store(true)
	silent := Person("editor@example.com").With("email_verified", nil)
	refusedSignOn(app, v, issuer.Callback(v, silent, ""), "behalf sso link")
	refusedSignOn(app, v, issuer.Callback(v, silent.With("xms_edov", false), ""), "has not verified")
	refusedSignOn(app, v, issuer.Callback(v, silent.With("xms_edov", true).With("email_verified", false), ""), "has not verified")
	Contains(t, issuer.SignOn(app, silent.With("xms_edov", true)).Get("/account").Words(), "editor@example.com")

	app.Stranger().Press(editorInvite(app, app.SignIn("admin"), "new"), "Accept the invite", "password", Password)
	before := app.Domain()
	for _, c := range [][3]string{
		{"editor", "second", "linked already"}, {"viewer", "id-editor@example.com", "linked already"}, {"viewer", "", "a subject is"}, {"new", "new", "someone else may hold"},
	} {
		Contains(t, fmt.Sprint(app.SSO.Link(t.Context(), Operator, app.User(c[0]), c[1])), c[2])
	}
	Equal(t, "the data", app.Domain(), before)
	Must(t, app.SSO.Link(t.Context(), Operator, app.User("viewer"), "v"))
	Contains(t, issuer.SignOn(app, silent.With("sub", "v")).Get("/account").Words(), "viewer@example.com")
}

func TestSignOnBeginsWhereItWillEnd(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.UseIssuer()
	v := app.Stranger()
	v.URL = strings.Replace(app.URL, "127.0.0.1", "localhost", 1)
	Equal(t, "under another name", v.Get("/login/sso?next=%2Fconnect").Header.Get("Location"), app.URL+"/login/sso?next=%2Fconnect")
	Contains(t, app.Stranger().Get("/login/sso").Header.Get("Location"), "/authorize?")
}
