package web_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/accounts"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

var inviteLink = regexp.MustCompile(`/invite\?token=\w+`)

func invite(v *Visitor, emails string, roles ...string) string {
	form := v.Form(v.Get("/invites"), "Make invite links").With("emails", emails)
	form.Values["roles"] = roles
	made := form.Submit()
	if strings.Contains(made.Words(), "Invite again?") {
		made = v.Form(made, "Invite again").Submit()
	}
	return inviteLink.FindString(made.Body)
}

func TestPastedAddressesAreReadAsPeopleWriteThem(t *testing.T) {
	t.Parallel()
	app := New(t)
	admin := app.SignIn("admin")
	made := admin.Press("/invites", "Make invite links", "emails", " A@Example.com, b@example.com;\r\nc@example.com\td@example.com\n\"Team, Ops\" <E@example.com>; a@example.com;;Editor@example.com\n")
	Contains(t, made.Words(), "Made 5 invites.", "Already members, and left as they are: editor@example.com", "e@example.com")
	Lacks(t, app.Dump(), strings.TrimPrefix(inviteLink.FindString(made.Body), "/invite?token="))

	before := app.Domain()
	refused := admin.Press("/invites", "Make invite links", "emails", "f@example.com, oops")
	Contains(t, refused.Words(), `"oops" is not an email address`, "f@example.com, oops")
	Contains(t, refused.Body, `aria-invalid="true"`)
	Equal(t, "the data", app.Domain(), before)
}

func TestAnInviteNeverTakesOverAnAccount(t *testing.T) {
	t.Parallel()
	app := New(t)
	other := app.Another("other")
	other.Apply("members: [{email: no-password@example.com, roles: [viewer]}]")
	admin, stranger := app.SignIn("admin"), app.Stranger()
	for _, email := range []string{"other-admin@example.com", "no-password@example.com"} {
		link := invite(admin, email, "viewer")
		before := app.Domain()
		for _, v := range []*Visitor{stranger, admin} {
			Equal(t, email, v.Post("/invite", "token", strings.TrimPrefix(link, "/invite?token="), "password", "chosen by the inviter").Status, http.StatusConflict)
		}
		Equal(t, "the data", app.Domain(), before)
	}
	owner := app.SignIn("other-admin")
	link := invite(admin, "other-admin@example.com", "editor")
	Equal(t, "the owner accepts", owner.Press(link, "Accept").Status, http.StatusSeeOther)
	Equal(t, "their roles", models.RoleNames(app.Member("other-admin").Roles), "editor")
	Equal(t, "the link again", owner.Get(link).Status, http.StatusNotFound)
}

func TestAnInvitedAddressIsNotVerified(t *testing.T) {
	t.Parallel()
	app := New(t)
	other, admin := app.Another("other"), app.SignIn("admin")
	app.Stranger().Press(invite(admin, "new@example.com", "viewer"), "Accept", "password", Password)
	held := app.Client("new")
	Equal(t, "the new member calls", held.Call("whoami", `{}`).Code(), "ok")
	app.Remove("new")
	const join = "members: [{email: new@example.com, roles: [admin]}]"
	Contains(t, fmt.Sprint(other.TryApply(join, false)), "is not verified")

	app.Apply(join)
	Must(t, accounts.ResetPassword(t.Context(), app.DB, app.User("new"), "set for its real owner"))
	Equal(t, "the earlier holder's token", held.Call("whoami", `{}`).Code(), "invalid_token")
	other.Apply(join)
}

func TestNobodyHandsOutWhatTheyLack(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.Apply("roles: [{name: hr, permissions: [members.manage, roles.manage, pages.read]}]")
	app.AddMember("hr", "hr")
	hr, admin := app.SignIn("hr"), app.SignIn("admin")
	app.AddMember("banned-admin", "admin")
	app.Ban("banned-admin")
	open := invite(hr, "later@example.com", "viewer")
	role := regexp.MustCompile(`/roles/r_\w+`).FindString(hr.Get("/roles").Body)
	before := app.Domain()
	for what, refused := range map[string]Response{
		"an invite":        hr.Press("/invites", "Make invite links", "emails", "x@example.com", "roles", "admin"),
		"their own roles":  hr.Press("/members/"+app.User("hr").ID, "Review and save", "roles", "editor"),
		"an admin's roles": hr.Press("/members/"+app.User("admin").ID, "Review and save", "roles", "viewer"),
		"their own role":   hr.Press(role, "Review and save", "permissions", "audit.payloads"),
		"a copy":           hr.Press("/roles/_new", "Create role", "name", "more", "permissions", "bans.manage"),
	} {
		Equal(t, what, refused.Status, http.StatusForbidden)
	}
	for _, button := range []string{"Review and save", "Remove from"} {
		Contains(t, admin.Press("/members/"+app.User("admin").ID, button, "roles", "viewer").Words(), "The last admin must stay")
	}
	Equal(t, "the data", app.Domain(), before)

	invited := app.Stranger()
	join := invited.Form(invited.Get(open), "Accept").With("password", Password)
	app.Remove("hr")
	before = app.Domain()
	Contains(t, join.Submit().Words(), "may no longer give its roles")
	Equal(t, "the data", app.Domain(), before)
}

func TestAnAdminNarrowsAListButNeverWidensIt(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	admin, editor, client := app.SignIn("admin"), app.SignIn("editor"), app.Client("editor")
	theirs, source := "/delegation/members/"+app.User("editor").ID, "source."+app.Connection("up").ID
	admin.Save(admin.Press(theirs, "Review and save", "mode", "chosen", source, "reads", "expires", "2099-01-01T00:00"))
	admin.Press(theirs, "Lock")
	before := app.Domain()
	for _, wider := range [][]string{{"mode", "everything"}, {source, "all"}, {"source.builtin", "reads"}, {"expires", ""}} {
		Equal(t, "an admin widens", admin.Press(theirs, "Review and save", wider...).Status, http.StatusForbidden)
		Equal(t, "the locked member widens", editor.Press("/delegation", "Review and save", wider...).Status, http.StatusForbidden)
	}
	Equal(t, "the data", app.Domain(), before)
	Equal(t, "a write", client.Call("up_write", `{}`).Code(), "not_delegated")
	admin.Press(theirs, "Unlock")
	editor.Save(editor.Press("/delegation", "Review and save", "mode", "everything"))
	Equal(t, "once its member has widened it", client.Call("up_write", `{}`).Code(), "ok")
}

func TestAPauseCancelsRunningCalls(t *testing.T) {
	t.Parallel()
	app := New(t)
	up := app.ConnectHTTP("up", upstreamtest.Options{})
	admin, client := app.SignIn("admin"), app.Client("editor")
	for i, scope := range []string{"Whole workspace", "up"} {
		running := client.Start(t.Context(), "up_slow_write", `{"ms":600000}`)
		Eventually(t, "the call arrives", func() bool { return len(up.Calls()) == 2*i+1 })
		admin.Press("/clients", "Pause writes: "+scope)
		Equal(t, "the running write", (<-running).Code(), "cancelled")
		Equal(t, "a new write", client.Call("up_write", `{}`).Code(), "workspace_paused")
		Equal(t, "a read", client.Call("up_echo", `{}`).Code(), "ok")
		stale := admin.Form(admin.Get("/clients"), "Resume: "+scope)
		admin.Press("/clients", "Pause all: "+scope)
		Equal(t, "resuming a pause that one has not seen", stale.Submit().Status, http.StatusConflict)
		Equal(t, "a read in a whole pause", client.Call("up_echo", `{}`).Code(), "workspace_paused")
		admin.Press("/clients", "Resume: "+scope)
	}
	Equal(t, "calls that arrived", len(up.Calls()), 4)
}

func TestAnExportAppliesWithoutAChange(t *testing.T) {
	t.Parallel()
	app := New(t)
	up := app.ConnectHTTP("up", upstreamtest.Options{}, "headers: {Authorization: Bearer top-secret-value}", `tools: {"*": {risk: high}, wipe: {confirm: false, exempt: "costs $${5}"}, big: {surfaces: []}}`)
	app.Connect("keyed", "url: "+up.URL+"?key=secret-in-the-query", `prefix: ""`)
	app.Apply("roles: [{name: analyst, description: 'yes', permissions: []}]\nbuiltin_tools: {whoami: {surfaces: []}}")
	exported := app.SignIn("admin").Get("/settings/export").Body
	Lacks(t, exported, "top-secret-value", "secret-in-the-query")
	app.Apply("rules: [{name: two, when: 'true', then: approve, approvers: {role: analyst, count: 2}, expires: 90m, notify: [], allow_hour: true}]")
	app.Apply("rules: [{name: two, when: 'false', then: approve, approvers: {role: analyst, count: 2}, expires: 90m, notify: []}, {name: no, when: 'false', then: deny}]")
	exported = app.SignIn("admin").Get("/settings/export").Body
	before := app.Events()
	Must(t, app.TryApply(exported, true))
	Equal(t, "events", strings.Join(app.Events(), "\n"), strings.Join(before, "\n"))
	Contains(t, app.Client("editor").Call("up_env", `{}`).Text(), "Authorization: [masked]")
}
