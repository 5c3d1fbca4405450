package web_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/migrations"
	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestNothingComesBackWithARemovedMember(t *testing.T) {
	t.Parallel()
	for name, readmit := range map[string]func(*App){
		"apply": func(app *App) { app.Apply("members: [{email: editor@example.com, roles: [editor]}]") },
		"an invite from someone who may not revoke": func(app *App) {
			app.Apply("roles: [{name: hr, permissions: [members.read, members.manage, pages.read]}]")
			app.AddMember("hr", "hr")
			returning := app.SignIn("editor")
			returning.Press(invite(app.SignIn("hr"), "editor@example.com", "viewer"), "Accept")
			Equal(app.T, "the browser that accepted", returning.Get("/pages").Status, http.StatusOK)
		},
		"an invite and sign-on": func(app *App) {
			returning := app.UseIssuer()
			link := invite(app.SignIn("admin"), "editor@example.com", "editor")
			browser := returning.SignOn(app, Person("editor@example.com"))
			browser.Press(link, "Accept")
			Equal(app.T, "the browser that accepted", browser.Get("/pages").Status, http.StatusOK)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newOAuthClient(New(t))
			other := c.Another("other")
			other.AddMember("editor", "editor")
			token, elsewhere, issued, code := c.Client("editor"), other.Client("editor"), c.connect(), c.code()
			c.Remove("editor")
			Equal(t, "the token while out", token.Call("whoami", `{}`).Status, http.StatusForbidden)
			Equal(t, "the browser while out", c.user.Get("/pages").Status, http.StatusForbidden)

			readmit(c.App)
			Equal(t, "the token", token.Call("whoami", `{}`).Code(), "invalid_token")
			Equal(t, "the access token", c.calls(issued, "whoami"), "invalid_token")
			Equal(t, "the refresh token", field(c.refresh(issued), "error"), "invalid_grant")
			Equal(t, "the code", field(c.post("/oauth/token", "code", code), "error"), "invalid_grant")
			Contains(t, c.user.Get("/pages").Header.Get("Location"), "/login")
			Equal(t, "revocations on record", countEvents(c.App, "grant.revoke"), 2)
			Equal(t, "a token of another workspace", elsewhere.Call("whoami", `{}`).Code(), "ok")
			Equal(t, "a new token", c.Client("editor").Call("whoami", `{}`).Code(), "ok")
		})
	}
}

// bounce removes a member and adds them again in one commit, so that no watcher sees them out.
func bounce(app *App, name string) {
	member := app.Member(name)
	app.Change(func(ctx context.Context, c *models.Change) error {
		Must(app.T, c.RemoveMember(ctx, member))
		return c.SetMember(ctx, member.User, models.NamesOf(member.Roles))
	})
}

func TestAReturningMembersCardsAndApprovalsStayEnded(t *testing.T) {
	t.Parallel()
	p := park(t, strings.Replace(writesNeedAnApprover, "then:", "allow_hour: true, then:", 1))
	p.SignIn("approver").Press(p.path(), "Approve", "hour", "yes")
	Equal(t, "under their allowance", p.client.Call("up_write", `{"n":1}`).Code(), "ok")
	bounce(p.App, "approver")
	p.ref = p.parks("up_write", `{"n":2}`)

	p.Apply(strings.Replace(writesNeedAnApprover, "approver}", "approver, count: 2}", 1))
	p.ref = p.parks("up_write", `{"n":3}`)
	p.approve("approver")
	Equal(t, "votes", len(p.card().Votes), 1)
	bounce(p.App, "approver")
	Equal(t, "votes after a return", len(p.card().Votes), 0)

	p.AddMember("second", "admin")
	link := invite(p.SignIn("second"), "friend@example.com", "admin")
	bounce(p.App, "second")
	Equal(t, "their invite", p.Stranger().Get(link).Status, http.StatusNotFound)

	p.SignIn("editor").Press("/assistant/run?tool=up_write", "Run")
	p.AwaitChats()
	Must(t, p.DB.NewRaw("SELECT card_ref FROM chats").Scan(t.Context(), &p.ref))
	bounce(p.App, "editor")
	Eventually(t, "the chat's card is cancelled", func() bool { return p.card().State == approval.Cancelled })
	Contains(t, p.card().Reason, "was removed")
	Equal(t, "runs", len(p.up.Calls()), 2)
}

func TestAnUpgradeRevokesTokensThatCameBackWithAMember(t *testing.T) {
	t.Parallel()
	app := New(t)
	old, kept := app.Client("editor"), app.Client("viewer")
	bounce(app, "editor")
	fresh := app.Client("editor")
	app.Exec("UPDATE grants SET revoked_at = NULL") // as an earlier release left them

	scripts, err := migrations.Scripts(migrations.SQLite)
	Must(t, err)
	_, upgrade, _ := strings.Cut(strings.Join(scripts, ""), "-- What a member held before a removal does not come back with them.\n")
	revoke, _, _ := strings.Cut(upgrade, ";")
	app.Exec(revoke)
	app.Exec("UPDATE workspaces SET version = version + 1")
	for client, want := range map[*Client]string{old: "invalid_token", kept: "ok", fresh: "ok"} {
		Equal(t, "a call", client.Call("whoami", `{}`).Code(), want)
	}
}

func TestNoDoorShortensABan(t *testing.T) {
	t.Parallel()
	app := New(t)
	admin, member := app.SignIn("admin"), app.Member("editor")
	ban := func(terms models.BanTerms) error {
		return app.DB.Change(t.Context(), app.WorkspaceID, Operator, func(c *models.Change) error { return c.Ban(t.Context(), member, terms) })
	}
	refusesEverywhere := func(length string) {
		before := countEvents(app, " ban.")
		Equal(t, "the page", admin.Press("/bans", "Ban member", "email", "editor@example.com", "for", length).Status, http.StatusConflict)
		Equal(t, "the API", admin.Do(http.MethodPost, "/api/bans", "application/json", `{"email":"editor@example.com","for":"`+length+`"}`).Status, http.StatusConflict)
		chat := admin.Press("/assistant/run?tool=ban_member", "Run", "arg.email", "editor@example.com", "arg.for", length)
		app.AwaitChats()
		Contains(t, admin.Get(chat.Header.Get("Location")).Words(), "already banned")
		Equal(t, "the operator", models.HasCode(ban(models.BanTerms{ExpiresAt: time.Now().Add(time.Hour)}), models.CodeConflict), true)
		Equal(t, "changes to bans", countEvents(app, " ban."), before)
	}
	Must(t, ban(models.BanTerms{ExpiresAt: time.Now().Add(24 * time.Hour)}))
	refusesEverywhere("1h")
	Equal(t, "a longer ban", admin.Press("/bans", "Ban member", "email", "editor@example.com", "for", "").Status, http.StatusSeeOther)
	refusesEverywhere("30d")
	Must(t, ban(models.BanTerms{ExpiresAt: time.Now().Add(time.Hour), WholeServer: true}))
	refusesEverywhere("30d")
}
