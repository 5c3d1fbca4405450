package web_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func withMail(t *testing.T, options ...func(*web.Config)) (*App, *MailServer) {
	mail := NewMailServer(t)
	return New(t, append(options, mail.Use)...), mail
}

// applyViewers adds NAME@example.com for each name, as apply does: with no password.
func applyViewers(app *App, names ...string) {
	file := "members:\n"
	for _, name := range names {
		file += "  - {email: " + web.DemoEmail(name) + ", roles: [viewer]}\n"
	}
	app.Apply(file)
}

func numbered(prefix string, count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprintf("%s%02d", prefix, i))
	}
	return names
}

func tokenOf(link string) string {
	_, token, _ := strings.Cut(link, "token=")
	return token
}

// awaitInvites returns the page's words once no invite waits to be sent.
func awaitInvites(admin *Visitor) (words string) {
	Eventually(admin.T, "no invite waits", func() bool {
		words = admin.Get("/invites").Words()
		return !strings.Contains(words, "waiting to be sent")
	})
	return words
}

func signsIn(app *App, name, password string) bool {
	return app.Stranger().Post("/login", "email", web.DemoEmail(name), "password", password).Status == http.StatusSeeOther
}

func TestAMailedInviteIsShownToNobodyAndVerifiesTheAddress(t *testing.T) {
	t.Parallel()
	app, mail := withMail(t)
	applyViewers(app, "applied")
	admin := app.SignIn("admin")
	sent := admin.Follow(admin.Press("/invites", "Send invites",
		"emails", "new@example.com, applied@example.com, editor@example.com", "roles", "editor"))
	Contains(t, sent.Words(), "Mailing 2 invites.", "left as they are: editor@example.com")

	for name, roles := range map[string]string{"new": "editor", "applied": "viewer"} {
		link := mail.Link(name, 1)
		Lacks(t, sent.Body+admin.Get("/invites").Body+app.Dump()+app.Log.String(), tokenOf(link))
		Equal(t, "a scanner opens it", app.Stranger().Get(link).Status, http.StatusOK)
		invited := app.Stranger()
		Contains(t, invited.Follow(invited.Press(link, "Accept", "password", "their own password")).Words(), name+"@example.com")
		Equal(t, name+" is verified", app.User(name).Verified, true)
		Equal(t, name+"'s roles", models.RoleNames(app.Member(name).Roles), roles)
		again := app.Stranger().Post("/invite", "token", tokenOf(link), "password", "another password")
		Equal(t, "the link again", again.Status, http.StatusNotFound)
		Equal(t, name+" signs in", signsIn(app, name, "their own password"), true)
	}
	Equal(t, "mails", len(mail.Mails()), 2)
	Contains(t, admin.Get("/invites").Words(), "No open invites")
}

func TestSixtyMembersAreInvitedAtOnce(t *testing.T) {
	t.Parallel()
	app, mail := withMail(t)
	applyViewers(app, append(numbered("p", 60), "banned")...)
	app.Ban("banned")
	admin := app.SignIn("admin")
	listed := admin.Get("/members?status=cannot-sign-in").Words()
	Contains(t, listed, "60 members cannot sign in yet", "p00@example.com viewer Cannot sign in yet", "of 60 members")
	Lacks(t, listed, "editor@example.com", "banned@example.com")

	mail.Refuse("p07@example.com", "p41@example.com")
	release := mail.Hold()
	all := admin.Form(admin.Get("/members"), "Invite all 60")
	Contains(t, admin.Follow(all.Submit()).Words(), "60 invites waiting to be sent, 0 sent")
	Contains(t, admin.Follow(admin.Post("/invites/members")).Words(), "nothing left to send")
	release()
	Contains(t, awaitInvites(admin), "2 invites could not be sent", "Sent (58)")
	failed := admin.Get("/invites?status=failed").Words()
	Contains(t, failed, "p07@example.com", "p41@example.com", "The mail server refused this address.")
	Lacks(t, failed, "p08@example.com", "127.0.0.1")
	Contains(t, admin.Get("/members").Words(), "58 invites made so far.", "Invite the other 2", "invite not sent")

	mail.Refuse()
	Contains(t, admin.Follow(admin.Press("/invites", "Try again")).Words(), "Mailing 2 invites.")
	Contains(t, awaitInvites(admin), "Sent (60)")
	Equal(t, "mails", len(mail.Mails()), 60)
	Equal(t, "a link that was sent late", app.Stranger().Get(mail.Link("p07", 1)).Status, http.StatusOK)
}

func TestAnInviteOutlivesTheServerThatWasToSendIt(t *testing.T) {
	t.Parallel()
	app, mail := withMail(t)
	release := mail.Hold()
	app.SignIn("admin").Press("/invites", "Send invites", "emails", "stopped@example.com died@example.com")
	app = app.Restart()
	release()
	Contains(t, app.SignIn("admin").Get("/invites").Words(), "2 invites could not be sent", "Mail is no longer set up")
	app.Exec("UPDATE invites SET delivery = 'sending', delivery_at = '2020-01-01 00:00:00+00:00' WHERE email LIKE 'died%'")

	app = app.Restart(mail.Use)
	Serve(t, app.Storage(), mail.Use)
	Contains(t, awaitInvites(app.SignIn("admin")), "Sent (2)")
	Equal(t, "mails from two replicas", len(mail.Mails()), 2)
}

func TestWithoutMailNoAdminSeesAMembersLink(t *testing.T) {
	t.Parallel()
	app := New(t)
	applyViewers(app, "applied")
	admin := app.SignIn("admin")
	before := app.Domain()
	answer := admin.Press("/invites", "Make invite links", "emails", "applied@example.com")
	Contains(t, answer.Words(), "No link for 1 member", "behalf user password-link applied@example.com")
	Lacks(t, answer.Body, "token=", "Already members")
	Contains(t, admin.Get("/members").Words(), "behalf user password-link --workspace demo --cannot-sign-in")
	Equal(t, "inviting them all", admin.Post("/invites/members").Status, http.StatusConflict)
	Equal(t, "the data", app.Domain(), before)

	// A link that was shown sets no password once apply has made the account, not even after mail is set up.
	shown := invite(admin, "later@example.com", "viewer")
	applyViewers(app, "later")
	app = app.Restart(NewMailServer(t).Use)
	before = app.Domain()
	taken := app.Stranger().Post("/invite", "token", tokenOf(shown), "password", "chosen by the inviter")
	Equal(t, "the shown link", taken.Status, http.StatusConflict)
	Equal(t, "the data", app.Domain(), before)
}

func TestAMailedInviteSetsNoPasswordForAnAccountWithAWayIn(t *testing.T) {
	t.Parallel()
	app, mail := withMail(t)
	other := app.Another("other")
	applyViewers(other, "signs-on")
	applyViewers(app, "late")
	issuer, admin := app.UseIssuer(), app.SignIn("admin")
	issuer.SignOn(app, Person("signs-on@example.com"))
	app.Remove("signs-on") // whom sign-on has let into this workspace too
	admin.Press("/invites", "Send invites", "emails", "other-admin@example.com signs-on@example.com late@example.com")
	awaitInvites(admin)
	issuer.SignOn(app, Person("late@example.com"))

	before := app.Domain()
	for name, want := range map[string]int{
		"other-admin": http.StatusConflict, "signs-on": http.StatusConflict, "late": http.StatusNotFound,
	} {
		refused := app.Stranger().Post("/invite", "token", tokenOf(mail.Link(name, 1)), "password", "another password")
		Equal(t, name, refused.Status, want)
	}
	Equal(t, "the data", app.Domain(), before)
	Lacks(t, admin.Get("/invites").Words(), "late@example.com")
}

func TestAMailedInviteTakesAnUnverifiedAccountFromWhoeverHeldIt(t *testing.T) {
	t.Parallel()
	app, mail := New(t), NewMailServer(t)
	app.Another("other")
	app.Stranger().Press(invite(app.SignIn("admin"), "new@example.com", "viewer"), "Accept", "password", Password)
	app = app.Restart(mail.Use)
	holder, held := app.SignIn("new"), app.Client("new")
	app.SignIn("other-admin").Press("/invites", "Send invites", "emails", "new@example.com")

	owner := app.Stranger()
	Contains(t, owner.Get(mail.Link("new", 1)).Words(), "never verified")
	Contains(t, owner.Follow(owner.Press(mail.Link("new", 1), "Accept", "password", "the owner's password")).Words(), "member of other")
	Equal(t, "verified", app.User("new").Verified, true)
	Equal(t, "the holder's session", holder.Get("/").Status, http.StatusSeeOther)
	Equal(t, "the holder's token", held.Call("whoami", `{}`).Code(), "invalid_token")
	Equal(t, "the holder's password", signsIn(app, "new", Password), false)
}

func TestInvitingAgainAndWithdrawingAskFirst(t *testing.T) {
	t.Parallel()
	app, mail := withMail(t)
	admin := app.SignIn("admin")
	admin.Press("/invites", "Send invites", "emails", "new@example.com", "roles", "editor")
	awaitInvites(admin)
	before := app.Domain()
	pasted := admin.Press("/invites", "Send invites", "emails", "other@example.com, New@example.com")
	Contains(t, pasted.Words(), "open invite for new@example.com.", "the earlier link stops working")
	again := admin.Press("/invites", "Send again to new@example.com")
	Contains(t, admin.Press("/invites", "Withdraw").Words(), "Withdraw this invite?")
	Equal(t, "the data, before any yes", app.Domain(), before)

	admin.Form(again, "Invite again").Submit()
	second := mail.Link("new", 2)
	Equal(t, "the first link", app.Stranger().Get(mail.Link("new", 1)).Status, http.StatusNotFound)
	Equal(t, "the second link", app.Stranger().Get(second).Status, http.StatusOK)
	Contains(t, awaitInvites(admin), "new@example.com As editor")
	admin.Form(admin.Press("/invites", "Withdraw"), "Withdraw the invite").Submit()
	Equal(t, "the withdrawn link", app.Stranger().Get(second).Status, http.StatusNotFound)
}

func TestADeadInviteIsListedAsDead(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.Apply("roles: [{name: temp, permissions: [pages.read]}]")
	links := map[string]string{}
	for _, name := range []string{"demoted", "removed"} {
		app.AddMember(name, "admin")
		links["by-"+name] = invite(app.SignIn(name), "by-"+name+"@example.com", "viewer")
	}
	admin := app.SignIn("admin")
	links["no-role"] = invite(admin, "no-role@example.com", "temp")
	invite(admin, "fine@example.com", "viewer")
	app.AddMember("demoted", "editor")
	app.Remove("removed")
	app.Change(func(ctx context.Context, c *models.Change) error {
		roles, err := models.ListRoles(ctx, c, app.WorkspaceID)
		Must(t, err)
		return c.DeleteRole(ctx, models.RoleNamed(roles, "temp").ID)
	})

	dead := admin.Get("/invites?status=dead").Words()
	Contains(t, dead, "No longer works (3)", "may no longer give its roles", "roles of this invite no longer exist")
	Lacks(t, dead, "fine@example.com", "New link for no-role")
	for name, link := range links {
		Contains(t, dead, name+"@example.com")
		Equal(t, name+"'s link", app.Stranger().Get(link).Status, http.StatusForbidden)
	}
	renewed := inviteLink.FindString(admin.Press("/invites", "New link for by-removed").Body)
	Equal(t, "a new link, with no question", app.Stranger().Get(renewed).Status, http.StatusOK)
}

func TestAnInviteFromBeforeMailStillWorksAndVerifiesNothing(t *testing.T) {
	t.Parallel()
	app, mail := withMail(t)
	app.Exec(fmt.Sprintf(`INSERT INTO invites (id, workspace_id, email, role_ids, token_hash, inviter_id, expires_at)
		VALUES ('i_old', '%s', '%s', '["%s"]', '%s', '%s', '2099-01-01 00:00:00+00:00')`,
		app.WorkspaceID, "old\u200b@example.com", app.Member("editor").Roles[0].ID, models.Digest("old"), app.User("admin").ID))
	app.Stranger().Press("/invite?token=old", "Accept", "password", Password)
	Equal(t, "their roles", models.RoleNames(app.Member("old").Roles), "editor")
	Equal(t, "verified", app.User("old").Verified, false)
	Equal(t, "mails", len(mail.Mails()), 0)
}

func TestInvisibleCharactersAreDroppedAtEveryDoor(t *testing.T) {
	t.Parallel()
	app, mail := withMail(t)
	app.Apply("members: [{email: \"app\u200blied@example.com\u2060\", roles: [viewer]}]")
	app.SignIn("admin").Press("/invites", "Send invites", "emails", "\ufeffnew\u200b@example.com")
	app.Stranger().Press("/forgot", "Send", "email", "applied\u200d@example.com")
	app.Stranger().Press(mail.Link("new", 1), "Accept", "password", Password)
	app.Stranger().Press(mail.Link("applied", 1), "Set the password", "password", Password)
	for _, name := range []string{"new", "applied", "\u200bnew", "app\u00adlied"} {
		Equal(t, fmt.Sprintf("%+q signs in", name), signsIn(app, name, Password), true)
	}

	disguised := app.Stranger()
	refused := disguised.Get(app.UseIssuer().Callback(disguised, Person("admin\u200b@example.com"), ""))
	Contains(t, refused.Words(), "no usable email address")
	Equal(t, "a provider's claim is not cleaned into another's address", disguised.Get("/").Status, http.StatusSeeOther)

	app.Exec("UPDATE users SET email = 'view\u200ber@example.com' WHERE email = 'viewer@example.com'")
	before := app.Domain()
	applyViewers(app, "view\u200ber")
	Equal(t, "applying an old account's address", app.Domain(), before)
}

func TestRolesChangeForManyAtOnce(t *testing.T) {
	t.Parallel()
	app := New(t)
	applyViewers(app, numbered("p", 55)...)
	admin := app.SignIn("admin")
	rolesOf := func(name string) string { return models.RoleNames(app.Member(name).Roles) }
	edit := func(path, edit, role string, picks ...string) Response {
		form := admin.Form(admin.Get(path), "Review and save").With("edit", edit, "roles", role)
		form.Values["pick"] = picks
		return form.Submit()
	}
	before := app.Domain()
	review := edit("/members?status=cannot-sign-in", "give", "editor", "*")
	Contains(t, review.Words(), "Save 55 changes")
	Contains(t, edit("/members", "give", "editor").Words(), "Select at least one member")
	Contains(t, edit("/members", "give", "", "*").Words(), "Choose a role.")
	Contains(t, edit("/members?q=p5", "take", "viewer", "*").Words(), "p50@example.com: a member needs at least one role")
	Contains(t, edit("/members", "only", "viewer", "*").Words(), "The last admin must stay")
	Equal(t, "going back keeps the selection", admin.Form(admin.Form(review, "Back").Submit(), "Review and save").Get("pick"), "*")
	Equal(t, "the data", app.Domain(), before)

	admin.Save(review)
	Equal(t, "on the second page", rolesOf("p54"), "editor, viewer")
	Equal(t, "outside the filter", rolesOf("viewer"), "viewer")
	admin.Save(edit("/members", "take", "viewer", app.User("p00").ID, app.User("support").ID))
	admin.Save(edit("/members", "only", "support", app.User("p01").ID))
	Equal(t, "the ticked, and one that is not", rolesOf("p00")+"; "+rolesOf("p01")+"; "+rolesOf("p02"), "editor; support; editor, viewer")

	app.Apply("roles: [{name: hr, permissions: [members.manage, bans.manage, pages.read]}]")
	app.AddMember("hr", "hr")
	hr := app.SignIn("hr")
	before = app.Domain()
	refused := hr.Post("/members", "edit", "only", "roles", "viewer", "pick", "*")
	Equal(t, "taking what one lacks", refused.Status, http.StatusForbidden)
	Equal(t, "the data", app.Domain(), before)
	Lacks(t, hr.Get("/members/"+app.User("admin").ID).Words(), "Remove from", "Ban…")
	Contains(t, hr.Get("/members/"+app.User("viewer").ID).Words(), "Remove from", "Ban…")
}
