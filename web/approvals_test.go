package web_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/views"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

const writesNeedAnApprover = `rules: [{name: writes, when: 'tool.effect != "read"', then: approve, approvers: {role: approver}}]`

// parked is an editor's call that waits on a card.
type parked struct {
	*App
	up     *upstreamtest.HTTPServer
	client *Client
	ref    string
}

func park(t *testing.T, rules string, options ...func(*web.Config)) *parked {
	t.Helper()
	app := New(t, options...)
	p := &parked{App: app, up: app.ConnectHTTP("up", upstreamtest.Options{}), client: app.Client("editor")}
	app.Apply(rules)
	p.ref = p.parks("up_write", `{"id":9007199254740993}`)
	return p
}

func (p *parked) parks(tool, arguments string) string {
	p.T.Helper()
	answer := p.client.Call(tool, arguments)
	Equal(p.T, "the answer", answer.Code(), "awaiting_user_approval")
	return answer.Refusal().Text("ref")
}

func (p *parked) path() string { return "/approvals/" + p.ref }

func (p *parked) card() *approval.Card {
	card, err := approval.Get(p.T.Context(), p.DB, p.WorkspaceID, p.ref)
	Must(p.T, err)
	return card
}

func (p *parked) check() Answer { return p.client.Call("check_approval", `{"ref":"`+p.ref+`"}`) }

// approve posts an approval whether or not the member's page offers one.
func (p *parked) approve(name string) Response {
	return p.SignIn(name).Post(p.path(), "decision", "approve", views.SeenField, p.card().PreviewStamp)
}

func (p *parked) statuses() (statuses string) {
	for _, action := range p.Actions() {
		if action.ApprovalRef == p.ref && action.ToolName != "check_approval" {
			statuses += string(action.Status) + " "
		}
	}
	return strings.TrimSpace(statuses)
}

func TestFiftyApprovesRunOnce(t *testing.T) {
	t.Parallel()
	Core(t)
	p := park(t, writesNeedAnApprover)
	Equal(t, "a repeat joins the card", p.parks("up_write", `{ "id": 9007199254740993 }`), p.ref)
	Equal(t, "the next number gets its own", p.parks("up_write", `{"id":9007199254740992}`) != p.ref, true)
	Equal(t, "calls before approval", len(p.up.Calls()), 0)
	waiting := p.client.Start(t.Context(), "check_approval", `{"ref":"`+p.ref+`"}`)
	var forms []*Form
	for i := range 5 {
		p.AddMember(fmt.Sprint("approver", i), "approver")
		v := p.SignIn(fmt.Sprint("approver", i))
		forms = append(forms, v.Form(v.Get(p.path()), "Approve"))
	}
	var group sync.WaitGroup
	for i := range 50 {
		group.Go(func() { Equal(t, "no failure", forms[i%5].Submit().Status < http.StatusInternalServerError, true) })
	}
	group.Wait()
	Equal(t, "the result", (<-waiting).Text(), `{"id":9007199254740993}`)
	Equal(t, "runs", len(p.up.Calls()), 1)
	Equal(t, "the trail", p.statuses(), "awaiting_user_approval awaiting_user_approval approved")
	Equal(t, "the stored arguments", len(p.card().SealedArguments), 0)
	Equal(t, "once collected, a repeat opens a new card", p.parks("up_write", `{"id":9007199254740993}`) != p.ref, true)
}

func TestAChangeBetweenParkingAndApproveRunsNothing(t *testing.T) {
	t.Parallel()
	Core(t)
	for name, change := range map[string]func(*parked){
		"a ban":           func(p *parked) { p.Ban("editor") },
		"removal":         func(p *parked) { p.Remove("editor") },
		"a lost role":     func(p *parked) { p.Apply("members: [{email: editor@example.com, roles: [viewer]}]") },
		"a revoked grant": func(p *parked) { p.Revoke("editor") },
		"less delegation": func(p *parked) { p.Delegate("editor", "up_echo") },
		"a pause":         func(p *parked) { p.SignIn("admin").Press("/clients", "Pause writes: up") },
		"disabling":       func(p *parked) { p.Apply("connections: [{name: up, disabled: true}]") },
		"a new target":    func(p *parked) { p.Apply("connections: [{name: up, headers: {X-Tenant: another-one}}]") },
		"a new rule":      func(p *parked) { p.Apply("rules: [{name: also, when: 'true', then: approve}]") },
		"a stricter rule": func(p *parked) { p.Apply(strings.Replace(writesNeedAnApprover, "approver}", "approver, count: 2}", 1)) },
		"a changed tool": func(p *parked) {
			p.up.SetTools([]string{`{"name":"write","inputSchema":{"type":"object","properties":{"force":{}}},"annotations":{"destructiveHint":false}}`})
			p.SignIn("admin").Post("/connections/up/test")
		},
	} {
		for _, pressed := range []bool{true, false} {
			t.Run(fmt.Sprint(name, "/pressed=", pressed), func(t *testing.T) {
				t.Parallel()
				p := park(t, writesNeedAnApprover)
				approver := p.SignIn("approver")
				form := approver.Form(approver.Get(p.path()), "Approve")
				if change(p); pressed {
					form.Submit()
					Equal(t, "the card, at once", p.card().State, approval.Cancelled)
				}
				Eventually(t, "the card is cancelled", func() bool { return p.card().State == approval.Cancelled })
				Equal(t, "runs", len(p.up.Calls()), 0)
				Equal(t, "the trail", p.statuses(), "awaiting_user_approval cancelled")
			})
		}
	}
}

func TestAnExpiredCardCannotBeApproved(t *testing.T) {
	t.Parallel()
	Core(t)
	p := park(t, writesNeedAnApprover)
	Equal(t, "its life", p.card().ExpiresAt.Sub(p.card().CreatedAt), time.Hour)
	_, err := p.DB.WriteOne(t.Context(), "UPDATE approvals SET expires_at = ?", models.Now())
	Must(t, err)
	Contains(t, p.approve("approver").Words(), "This card has expired")
	Equal(t, "the agent", p.check().Code(), "expired")
	Equal(t, "runs", len(p.up.Calls()), 0)
	Equal(t, "the trail", p.statuses(), "awaiting_user_approval expired")
}

func TestEveryRuleOfACardMustBeMet(t *testing.T) {
	t.Parallel()
	Core(t)
	p := park(t, `
members: [{email: editor@example.com, roles: [admin, editor, approver]}, {email: viewer@example.com, roles: [approver]}]
rules:
  - {name: two people, when: 'tool.effect != "read"', then: approve, approvers: {role: approver, count: 2}}
  - {name: support too, when: 'has(args.id)', then: approve, approvers: {role: support}, expires: 10m}`)
	Equal(t, "the shorter life", p.card().ExpiresAt.Sub(p.card().CreatedAt), 10*time.Minute)
	Equal(t, "the requester, an admin with the role", p.approve("editor").Status, http.StatusForbidden)
	Equal(t, "an admin without the role", p.approve("admin").Status, http.StatusForbidden)
	p.approve("approver")
	p.approve("approver")
	p.approve("support")
	Equal(t, "runs with one approver twice", len(p.up.Calls()), 0)
	p.Ban("support")
	p.approve("viewer")
	Equal(t, "runs once an approver no longer counts", len(p.up.Calls()), 0)
	p.Apply("members: [{email: admin@example.com, roles: [admin, support]}]")
	p.approve("admin")
	Equal(t, "the agent", p.check().Code(), "ok")
	Equal(t, "runs", len(p.up.Calls()), 1)
}

func TestAnOutcomeReachesOnlyItsOwnGrant(t *testing.T) {
	t.Parallel()
	Core(t)
	mail := NewMailServer(t)
	p := park(t, writesNeedAnApprover, mail.Use)
	p.AwaitNotices()
	p.App = p.Restart(mail.Use)
	p.client.URL = p.URL + "/mcp"
	Equal(t, "a stranger to the card", p.SignIn("viewer").Get(p.path()).Status, http.StatusNotFound)
	Lacks(t, p.SignIn("support").Get(p.path()).Body, "9007199254740993")
	p.SignIn("approver").Press(p.path(), "Reject", "reason", "Not during the freeze")
	Equal(t, "another grant of the same user", p.Client("editor").Call("check_approval", `{"ref":"`+p.ref+`"}`).Code(), "not_found")
	repeat := p.client.Call("up_write", `{"id":9007199254740993}`)
	Equal(t, "a repeat", repeat.Code(), "rejected")
	Contains(t, repeat.Text(), "approver@example.com rejected this call", "Not during the freeze")
	p.Delegate("editor")
	Equal(t, "a grant that may no longer use the tool", p.check().Code(), "rejected")
	Equal(t, "runs", len(p.up.Calls()), 0)

	p.AwaitNotices()
	Equal(t, "mails", len(mail.Mails()), 2)
	Contains(t, mail.To("approver")[0].Text, p.path())
	Contains(t, mail.To("editor")[0].Subject, "was rejected")
	Lacks(t, fmt.Sprint(mail.Mails()), "9007199254740993")
}

func TestARepeatNeverRunsBesideItsCard(t *testing.T) {
	t.Parallel()
	Core(t)
	p := park(t, writesNeedAnApprover)
	p.Apply(strings.Replace(writesNeedAnApprover, `tool.effect != "read"`, "false", 1))
	Equal(t, "with the rule gone", p.parks("up_write", `{"id":9007199254740993}`), p.ref)
	p.SignIn("editor").Press(p.path(), "Withdraw")
	Equal(t, "withdrawn", p.client.Call("up_write", `{"id":9007199254740993}`).Code(), "cancelled")
	Equal(t, "runs", len(p.up.Calls()), 0)
}

func TestAUserHasALimitedNumberOfOpenCards(t *testing.T) {
	t.Parallel()
	Core(t)
	p := park(t, writesNeedAnApprover, func(c *web.Config) { c.Limits.OpenCards = 3 })
	var answers []<-chan Answer
	for i := range 12 {
		answers = append(answers, p.client.Start(t.Context(), "up_write", fmt.Sprintf(`{"n":%d}`, i)))
	}
	codes := ""
	for _, answer := range answers {
		codes += (<-answer).Code() + " "
	}
	Equal(t, "refused", strings.Count(codes, "too_many_open_cards"), 10)
}

func TestAnHourIsAllowedForOneGrantAndTool(t *testing.T) {
	t.Parallel()
	Core(t)
	p := park(t, strings.Replace(writesNeedAnApprover, "then:", "allow_hour: true, then:", 1))
	approver := p.SignIn("approver")
	approver.Press(p.path(), "Approve", "hour", "yes")
	Equal(t, "a repeat collects", p.client.Call("up_write", `{"id":9007199254740993}`).Code(), "ok")
	Equal(t, "other arguments", p.client.Call("up_write", `{"n":2}`).Code(), "ok")
	Equal(t, "its row", string(p.LastAction().Status)+" "+p.LastAction().ApprovalRef, "approved "+p.ref)
	p.parks("up_slow_write", `{}`)
	Equal(t, "another grant", p.Client("editor").Call("up_write", `{}`).Code(), "awaiting_user_approval")
	approver.Press("/approvals", "Revoke")
	p.parks("up_write", `{"n":3}`)
	Equal(t, "runs", len(p.up.Calls()), 2)
	Equal(t, "events", countEvents(p.App, "allowance.create")+countEvents(p.App, "allowance.revoke"), 2)
}

func TestACardShowsTheEffectAndNoticesWhenItChanges(t *testing.T) {
	t.Parallel()
	Core(t)
	p := park(t, writesNeedAnApprover)
	p.ref = p.parks("set_campaign_audience", `{"campaignId":42,"personaIds":[9],"accountIds":[101]}`)
	approver := p.SignIn("approver")
	shown := approver.Get(p.path())
	Contains(t, shown.Words(), "replace the audience of “Spring launch”", "Validated by the app", "Personas Platform engineers Security leads")
	p.SignIn("admin").Press("/campaigns", "Save audience", "persona", "11")
	changed := approver.Form(shown, "Approve").Submit()
	Contains(t, changed.Words(), "nothing ran", "Personas Support managers Security leads")
	Equal(t, "the old form again", approver.Form(shown, "Approve").Submit().Status, http.StatusConflict)
	Equal(t, "the card", p.card().State, approval.Open)
	approver.Form(changed, "Approve").Submit()
	Contains(t, p.check().Text(), "Security leads")
	Equal(t, "a call that its route refuses gets no card", p.client.Call("update_page_draft", `{"pageId":"none","title":"x"}`).Code(), "not_found")
}

func TestACardShowsOthersDataOnlyToThoseWhoCouldReadIt(t *testing.T) {
	t.Parallel()
	Core(t)
	p := park(t, writesNeedAnApprover+`
members: [{email: viewer@example.com, roles: [viewer, approver]}]
connections: [{name: up, tools: {write: {headline: "Replace {path}", before: {tool: echo, args: {file: "{path}", source: old-content}}}}}]`)
	p.ref = p.parks("up_write", `{"path":"a\u202etxt.exe","token":"hidden-from-view"}`)
	Equal(t, "the read", p.up.Calls()[1].Tool+p.up.Calls()[1].Arguments, `echo{"file":"a\u202etxt.exe","source":"old-content"}`)
	outsider, reader := p.SignIn("approver"), p.SignIn("viewer")
	Contains(t, reader.Get(p.path()).Words(), "old-content")
	page := outsider.Get(p.path())
	Contains(t, page.Words(), "replace “a⟨U+202E⟩txt.exe”", "you could not read that yourself")
	Lacks(t, page.Body, "old-content", "hidden-from-view", "\u202e")
	Lacks(t, p.Dump(), "hidden-from-view")
	Contains(t, outsider.Follow(outsider.Form(page, "Reveal").Submit()).Words(), "hidden-from-view")
	Equal(t, "reveals on record", countEvents(p.App, "approval.reveal"), 1)
	outsider.Form(page, "Approve").Submit()
	Contains(t, p.check().Text(), "hidden-from-view")
	Contains(t, outsider.Get(p.path()).Words(), "Approved, ran once", "Shown only to the requester")
	Lacks(t, reader.Get(p.path()).Words(), "Shown only to the requester")
	Equal(t, "the trail", p.statuses(), "auto_run awaiting_user_approval auto_run approved")
}

func TestAnApprovedCardRunsOnceTheTrailIsBack(t *testing.T) {
	t.Parallel()
	p := park(t, writesNeedAnApprover)
	restore := p.FailWrites("INSERT", "ai_actions")
	Equal(t, "approving while the trail is down", p.approve("approver").Status, http.StatusInternalServerError)
	Equal(t, "runs meanwhile", len(p.up.Calls()), 0)
	restore()
	Equal(t, "the agent", p.check().Code(), "ok")
	Equal(t, "runs", len(p.up.Calls()), 1)
}

func TestUntrustedContentMarksAGrantHoweverItArrives(t *testing.T) {
	t.Parallel()
	Core(t)
	p := park(t, writesNeedAnApprover+"\nconnections: [{name: up, untrusted: true}]")
	p.approve("approver")
	p.Exec("UPDATE ai_actions SET untrusted = FALSE")
	p.check()
	Equal(t, "the row that collected the result", p.LastAction().Untrusted, true)

	p.Apply("rules: [{name: writes, when: 'grant.read_untrusted', then: approve}]")
	fresh := p.Client("editor")
	fresh.Call("up_wipe", `{}`)
	fresh.Call("up_wipe", `{"confirm":true}`)
	Contains(t, fresh.Call("up_wipe", `{"confirm":true}`).Body, "behalf/replay")
}

func TestAnApproverIsNotShownAReadThatTheyAreDenied(t *testing.T) {
	t.Parallel()
	Core(t)
	p := park(t, `members: [{email: viewer@example.com, roles: [viewer, approver]}]
rules: [{name: all, when: 'true', then: approve, approvers: {role: approver}}, {name: no, when: 'user.email == "viewer@example.com"', then: deny}]`)
	p.ref = p.parks("up_env", `{}`)
	p.approve("viewer")
	Contains(t, p.check().Text(), "User-Agent")
	Lacks(t, p.SignIn("viewer").Get(p.path()).Body, "User-Agent")
}
