package web_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestAReviewCountsTheToolsThatReadOnlyTakesAndGives(t *testing.T) {
	t.Parallel()
	app := New(t)
	w := newWarehouse(t)
	w.connect(app, "db")
	admin, editor := app.SignIn("admin"), app.Client("editor")
	lists := func() bool { return editor.List().Tools()["db_execute"] != nil }
	before := app.Domain()
	Contains(t, dryRun(app, "connections: [{name: db, read_only: true}]").String(), "loses db_execute on mcp")
	review := admin.Press("/connections/db/edit", "Save and test", "read_only", "true")
	Contains(t, review.Words(), "1 member loses 1 tool", "db_execute")
	Equal(t, "the data", app.Domain(), before)
	admin.Save(review)
	Eventually(t, "the tool is gone", func() bool { return !lists() })

	review = admin.Press("/connections/db/edit", "Save and test", "read_only", "")
	Contains(t, review.Words(), "1 member gains 1 tool", "db_execute")
	admin.Save(review)
	Eventually(t, "the tool is back", lists)
}

func TestAReviewCountsNewToolsThatWouldWait(t *testing.T) {
	t.Parallel()
	app := New(t)
	newWarehouse(t).connect(app, "db", "read_only: true")
	Contains(t, dryRun(app, "connections: [{name: db, read_only: false}]").String(), "1 new tool is withheld until accepted")
}

func TestAReviewSaysWhenItCannotCountTools(t *testing.T) {
	t.Parallel()
	app := New(t)
	newShelves(t).connect(app)
	app.ConnectHTTP("up", upstreamtest.Options{})
	words := app.SignIn("admin").Press("/connections/lib/edit", "Save and test", "tags", "book").Words()
	Contains(t, words, "the tools of 1 connection are known only once it is saved", "loses those that it no longer offers")
	Lacks(t, words, "no call in the last 7 days")

	moved := fmt.Sprintf("connections: [{name: up, url: %q, accept_tools: true}]", upstreamtest.NewHTTP(t, upstreamtest.Options{}).URL)
	printed := dryRun(app, moved).String()
	Contains(t, printed, "Whatever it then offers is accepted unseen")
	Lacks(t, printed, "loses")
}

func TestAReviewSaysWhatAnEditedRuleLeavesBehind(t *testing.T) {
	t.Parallel()
	rule := strings.Replace(writesNeedAnApprover, "then:", "allow_hour: true, then:", 1)
	p := park(t, rule)
	approver := p.SignIn("approver")
	approver.Press(p.path(), "Approve", "hour", "yes")
	p.parks("up_slow_write", `{}`)
	Lacks(t, dryRun(p.App, strings.Replace(rule, "then:", "expires: 2h, then:", 1)).String(), "allowance", "open card")
	Lacks(t, approver.Get("/approvals").Words(), "No longer counts")

	narrowed := strings.Replace(rule, `tool.effect != "read"`, `tool.name == "up_write"`, 1)
	Contains(t, dryRun(p.App, narrowed).String(), "1 allowance for an hour ends early", "1 open card still waits for approval")
	p.Apply(narrowed)
	p.parks("up_write", `{"n":2}`)
	p.parks("up_slow_write", `{}`)
	p.Apply(rule)
	p.parks("up_write", `{"n":3}`) // the allowance does not come back with the rule
}

func TestAReviewSaysThatAnAllowanceRestsAndCountsAgain(t *testing.T) {
	t.Parallel()
	p := park(t, strings.Replace(writesNeedAnApprover, "then:", "allow_hour: true, then:", 1))
	p.SignIn("approver").Press(p.path(), "Approve", "hour", "yes")
	const demoted, restored = "members: [{email: approver@example.com, roles: [viewer]}]", "members: [{email: approver@example.com, roles: [approver]}]"
	Contains(t, dryRun(p.App, demoted).String(), "1 allowance for an hour stops counting")
	p.Apply(demoted)
	p.parks("up_write", `{"n":2}`)
	Contains(t, p.SignIn("admin").Get("/approvals").Words(), "No longer counts")
	Contains(t, dryRun(p.App, restored).String(), "1 allowance for an hour counts again")
	p.Apply(restored)
	Equal(t, "a call", p.client.Call("up_write", `{"n":3}`).Code(), "ok")
}

func TestAReviewNamesAnInviteWhoseRoleGainsAConnection(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	app.Apply("roles: [{name: unheld, permissions: [pages.read]}]")
	admin := app.SignIn("admin")
	give := func() string {
		return admin.Press("/connections/up", "Give access", "subject", "role:unheld", "level", "own").Words()
	}
	Contains(t, give(), "Nobody is affected")
	admin.Press("/invites", "Make invite links", "emails", "new@example.com", "roles", "unheld")
	Contains(t, give(), "1 invite then gives other rights on connections. new@example.com")
}

func TestAHeadlineDoesNotOverstate(t *testing.T) {
	t.Parallel()
	p := park(t, `{roles: [{name: signoff, permissions: [pages.read]}],
		rules: [{name: writes, when: 'tool.effect != "read"', then: approve, approvers: {role: signoff}}]}`)
	p.AddMember("ana", "signoff")
	renamed := p.SignIn("admin").Press(rolePath(p.App, "signoff"), "Review and save", "name", "other").Words()
	Contains(t, renamed, "None would have gone differently")

	both := "members: [{email: viewer@example.com, roles: [viewer, support]}, {email: admin@example.com, roles: [admin, support]}]"
	Contains(t, dryRun(p.App, both).Headline(), "2 members gain up to ")

	Contains(t, dryRun(p.App, "retention: {rows: 400d}").Headline(), "Nothing is old enough to be erased yet")

	p.Apply("connections: [{name: up, disabled: true}]")
	Lacks(t, dryRun(p.App, "connections: [{name: up, disabled: false}]").Headline(), "would have passed")
}
