package web_test

import (
	"context"
	"html"
	"net/http"
	"regexp"
	"testing"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/accounts"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/views"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

var (
	currentStep = regexp.MustCompile(`(?s)<li[^>]* aria-current="step">.*?</li>`)
	stepButton  = regexp.MustCompile(`class="btn primary" href="([^"]*)"`)
	shownStamp  = regexp.MustCompile(views.ShownHeader + `&#34;:&#34;(\w+)`)
)

// expectStep checks the words of the step that stands out, and that its one button leads to a page that opens.
func expectStep(t *testing.T, v *Visitor, path string, words ...string) {
	t.Helper()
	step := currentStep.FindAllString(v.Get("/").Body, -1)
	Equal(t, "steps that stand out", len(step), 1)
	Contains(t, Response{Body: step[0]}.Words(), words...)
	buttons := stepButton.FindAllStringSubmatch(step[0], -1)
	Equal(t, "its buttons", len(buttons), 1)
	target := html.UnescapeString(buttons[0][1])
	Contains(t, target, path)
	Equal(t, target, v.Get(target).Status, http.StatusOK)
}

func TestTheChecklistFollowsWhatIsReallyThere(t *testing.T) {
	t.Parallel()
	app := New(t).Another("acme")
	admin := app.SignIn("acme-admin")
	Contains(t, admin.Get("/").Words(), "Get started 0 of 5 done")
	Lacks(t, admin.Get("/").Words(), "Last 24 hours", "No calls yet", "No connections yet", "Import", "behalf import")
	expectStep(t, admin, "/connections/_new", "Add a server")

	up := upstreamtest.NewHTTP(t, upstreamtest.Options{})
	app.Apply("connections: [{name: gone, environment: staging, url: '" + app.URL + "/nothing'}]")
	expectStep(t, admin, "/connections/gone", "gone is saved, but it is failing")
	app.Apply("connections: [{name: up, environment: staging, url: '" + up.URL + "'}]")
	expectStep(t, admin, "/connections/up", "Its tools wait for review")
	app.Apply("connections: [{name: up, accept_tools: true, access: {'role:editor': edit}}]")
	expectStep(t, admin, "/connections/up#access", "Give access") // nobody is an editor

	app.Apply(`connections: [{name: up, access: {'role:admin': view}}]
rules: [{name: closed, when: 'connection.name == "up"', then: deny}]`)
	expectStep(t, admin, "/explain", "their agents cannot use any of its tools")
	app.Apply(`rules: [{name: closed, when: 'connection.name == "gone"', then: deny}]`)
	expectStep(t, admin, "/connect", "Remove the same servers")
	Lacks(t, admin.Get("/").Words(), "cannot use")

	client := app.Client("acme-admin")
	expectStep(t, admin, "/connect", "A client is connected, with no call yet")
	poller := app.SignIn("acme-admin")
	poller.Header.Set("HX-Request", "true")
	poller.Header.Set(views.ShownHeader, shownStamp.FindStringSubmatch(admin.Get("/").Body)[1])
	Equal(t, "a poll before the call", poller.Get("/").Status, http.StatusNoContent)
	client.Call("up_echo", `{}`)
	Contains(t, poller.Get("/").Words(), "3 of 5 done", "Last 24 hours", "up_echo")
	Lacks(t, admin.Get("/").Body, `hx-get="/"`)

	app.Exec("DELETE FROM ai_actions") // as a purge does
	expectStep(t, admin, "/invites", "Invite people")
	admin.Press("/invites", "Make invite links", "emails", "ana@example.com")
	expectStep(t, admin, "/invites", "1 invite pending")
	app.AddMember("bo", "viewer")
	expectStep(t, admin, "/rules/", "people approve their own agents' calls")

	const rule = `rules: [{name: writes, when: 'tool.effect != "read"', then: approve, approvers: {role: approver, count: `
	app.Apply(rule + "1}}]")
	expectStep(t, admin, "/members", "needs 1 member of the approver role")
	app.Apply(rule + "2}}]\nmembers: [{email: bo@example.com, roles: [approver]}, " +
		"{email: acme-admin@example.com, roles: [admin, approver]}]")
	expectStep(t, admin, "/members", "needs 2 members of the approver role besides the requester")
	app.Apply(rule + "1}}]")
	Lacks(t, admin.Get("/").Words(), "Get started")

	app.Remove("bo")
	Lacks(t, admin.Get("/").Words(), "Get started", "Your next step")
}

func TestTheChecklistCountsOnlyCallsOfToolsAndActiveMembers(t *testing.T) {
	t.Parallel()
	app := New(t).Another("acme")
	app.ConnectHTTP("up", upstreamtest.Options{})
	app.Apply("connections: [{name: up, access: {'role:admin': edit, 'role:viewer': view}}]")
	admin, revoked := app.SignIn("acme-admin"), app.Client("acme-admin")
	app.Revoke("acme-admin")
	revoked.List()
	revoked.Call("up_echo", `{}`)
	Contains(t, admin.Get("/").Words(), "(connecting)", "2 of 5 done", "Working alone? You can put")

	app.AddMember("ana", "viewer")
	Contains(t, admin.Get("/").Words(), "Invite people (done)", "You can put this list away")
	Lacks(t, admin.Get("/").Words(), "Working alone?")
	client := app.Client("ana")
	app.Ban("ana")
	client.List()
	Contains(t, admin.Get("/").Words(), "2 of 5 done", "Every other member is banned")
	app.Exec("DELETE FROM bans")
	app.Apply("paused_members: {acme-admin@example.com: all, ana@example.com: all}")
	Contains(t, admin.Get("/").Words(), "3 of 5 done", "Give access (done)")
	expectStep(t, app.SignIn("ana"), "/connect", "with no call yet")

	client.Call("up_echo", `{}`) // refused, but a call
	Contains(t, admin.Get("/").Words(), "see its first call (done)")
}

func TestAPlainMemberIsLedToTheirOwnNextStep(t *testing.T) {
	t.Parallel()
	app := New(t).Another("acme")
	app.AddMember("ana", "viewer")
	ana := app.SignIn("ana")
	Lacks(t, ana.Get("/").Words(), "Get started", "Invite people", "Put it away", "Last 24 hours")
	expectStep(t, ana, views.RequestPath, "Get access to a connection")
	Contains(t, ana.Get("/connect").Words(), "Your agents can use no connection yet")

	app.ConnectHTTP("up", upstreamtest.Options{})
	expectStep(t, ana, "/connect", "Connect a client")
	Lacks(t, ana.Get("/connect").Words(), "no connection yet")
	client := app.Client("ana")
	app.Client("acme-admin").Call("whoami", `{}`)
	expectStep(t, ana, "/connect", "with no call yet")
	client.Call("up_echo", `{}`)
	Lacks(t, ana.Get("/").Words(), "Your next step")

	app.Apply("retention: {rows: 30d}")
	_, err := app.DB.WriteOne(t.Context(), "UPDATE grants SET created_at = ?", models.Now().AddDate(0, 0, -40))
	Must(t, err)
	app.Exec("DELETE FROM ai_actions") // as a purge does
	Lacks(t, ana.Get("/").Words(), "Your next step")
}

func TestTheChecklistIsPutAwayByAnAdminAndOnRecord(t *testing.T) {
	t.Parallel()
	app := New(t).Another("acme")
	app.AddMember("ana", "support")
	admin, ana := app.SignIn("acme-admin"), app.SignIn("ana")
	Equal(t, "by another member", ana.Post("/first-run/dismiss").Status, http.StatusForbidden)
	Contains(t, admin.Get("/").Words(), "Get started")

	Lacks(t, admin.Follow(admin.Press("/", "Put it away")).Words(), "Get started", "Last 24 hours")
	Lacks(t, ana.Get("/").Words(), "Your next step")
	Contains(t, ana.Get("/audit?log=admin").Words(), "acme-admin@example.com put the checklist of the first run away")
	app.Change(func(ctx context.Context, c *models.Change) error {
		return c.AdvanceFirstRun(ctx, models.FirstRunCalled)
	})
	app.Apply("settings: {pages: true}")
	Lacks(t, admin.Get("/").Words(), "Get started")
}

func TestTheFirstAdminLandsInTheWorkspaceThatWasFilledBefore(t *testing.T) {
	t.Parallel()
	app := Serve(t, NewStorage(t))
	Must(t, app.DB.CreateWorkspace(t.Context(), "filled", Operator, func(*models.Change) error { return nil }))
	token, err := accounts.OpenSetup(t.Context(), app.DB)
	Must(t, err)
	v := app.Stranger()
	form := func() *Form {
		return v.Form(v.Get("/setup?token="+token), "Create the admin").With("email", "ana@example.com", "password", Password)
	}
	before := app.Domain()
	Contains(t, form().With("name", "acme").Submit().Words(), "has already made the workspace filled")
	Equal(t, "the data", app.Domain(), before)

	Contains(t, v.Follow(form().Submit()).Words(), "Your admin account is made", "0 of 5 done")
	expectStep(t, v, views.ImportPath, "behalf import ~/.cursor/mcp.json --access ana@example.com=edit --workspace filled")
}
