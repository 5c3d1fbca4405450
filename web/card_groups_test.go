package web_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/compare"
	"github.com/behalf-gateway/behalf/views"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

var tickBox = regexp.MustCompile(`name="card" value="([^"]+)"( checked)?`)

// ticksOn returns the fields that tick every row of a group's page.
func ticksOn(page Response) (pairs []string) {
	for _, box := range tickBox.FindAllStringSubmatch(page.Body, -1) {
		pairs = append(pairs, views.CardField, box[1])
	}
	return pairs
}

// parkOrders parks calls that differ in a number, and returns their refs.
func (p *parked) parkOrders(count int) (refs []string) {
	for i := range count {
		refs = append(refs, p.parks("up_write", fmt.Sprintf(`{"db":"shop","sql":"update orders set paid = true where id = %d"}`, 100+i)))
	}
	return refs
}

// parkNothing is park with no card open.
func parkNothing(t *testing.T, rules string) *parked {
	p := park(t, rules)
	p.SignIn("editor").Press(p.path(), "Withdraw")
	return p
}

func TestAGroupShowsWhatDiffersAndApprovesOnlyItsTickedRows(t *testing.T) {
	t.Parallel()
	Core(t)
	p := parkNothing(t, writesNeedAnApprover)
	refs := p.parkOrders(6)
	odd := p.parks("up_write", `{"db":"shop","sql":"delete from <b>customers</b>"}`)
	other, _ := p.NamedClient("editor", "Another client")
	other.Call("up_write", `{"table":"invoices"}`)
	approver := p.SignIn("approver")

	inbox := approver.Get("/approvals").Words()
	Contains(t, inbox, "Waiting for you · 8", "They differ in sql", "1 odd one sql delete from <b>customers</b>", "7 cards",
		"table invoices editor@example.com through Another client staging", "The same in every row db shop")
	Lacks(t, p.SignIn("support").Get("/approvals?show=waiting").Words(), "customers", "invoices")
	page := approver.Get("/approvals/" + refs[0] + "/group?tick=alike")
	Contains(t, page.Body, "where id = <strong>103</strong>")
	Equal(t, "the first row", strings.HasPrefix(ticksOn(page)[1], odd), true)
	form := approver.Form(page, "Approve")
	Equal(t, "ticked as alike", len(form.Values[views.CardField]), 6)

	// After the page was shown, one card arrives and one is withdrawn.
	late := p.parks("up_write", `{"db":"shop","sql":"update orders set paid = true where id = 999"}`)
	p.SignIn("editor").Press("/approvals/"+refs[2], "Withdraw")
	next := approver.Follow(form.Submit())
	Contains(t, next.Words(), "Approved 5 cards: ", "1 other had ended or changed meanwhile", "Group of 2 cards", odd, late)
	Contains(t, next.Words(), "Unlike others that have since been approved", "Tick the 1 alike")
	Contains(t, approver.Get("/approvals/"+odd).Words(), "the odd one of its group")
	Eventually(t, "the calls have run", func() bool { return p.count("approvals WHERE state = 'done'") == 5 })
	var ran []string
	for _, call := range p.up.Calls() {
		ran = append(ran, call.Arguments[len(call.Arguments)-5:len(call.Arguments)-2])
	}
	Equal(t, "what ran, in order", strings.Join(ran, " "), "100 101 103 104 105")
	again := form.With(views.OnceField, strings.Repeat("x", 26)).Submit()
	Contains(t, again.Words(), "These 6 cards have all been decided")
	Contains(t, approver.Form(next, "Approve").Submit().Words(), "Tick at least one card")
	Equal(t, "a member who may not decide", p.SignIn("support").Post("/approvals/"+odd+"/group",
		append(ticksOn(next), "decision", "approve")...).Status, http.StatusForbidden)
	Equal(t, "runs", len(p.up.Calls()), 5)
	Contains(t, approver.Get("/approvals?show=decided").Words(), "where id = 104")
	Equal(t, "the calls before the last that are shown as run", strings.Count(approver.Get("/approvals/"+late).Words(), "up_write Approved, ran"), 3)
}

func TestACardTooLargeForTheTableCannotBeTickedInIt(t *testing.T) {
	t.Parallel()
	p := park(t, writesNeedAnApprover)
	p.parks("up_write", `{"id":2,"text":"`+strings.Repeat("x", compare.MaxBytes)+`"}`)
	p.parks("up_write", `{"id":3,"text":"`+strings.Repeat("x", 300<<10)+`"}`)
	page := p.SignIn("approver").Get(p.path() + "/group")
	Equal(t, "ticks", strings.Join(ticksOn(page), " "), "card "+p.ref+" "+p.card().PreviewStamp)
	Equal(t, "rows that say why", strings.Count(page.Words(), "Too large to show whole here"), 2)
}

func TestAGroupDoesNotCallMaskedValuesTheSame(t *testing.T) {
	t.Parallel()
	p := parkNothing(t, writesNeedAnApprover)
	p.parks("up_write", `{"user":"ana","password":"first-value"}`)
	p.parks("up_write", `{"user":"ana","password":"second-value"}`)
	page := p.SignIn("approver").Get("/approvals")
	Contains(t, page.Words(), "What is masked may differ from card to card")
	Lacks(t, page.Body, "first-value", "second-value")
}

func TestRejectingAGroupCanPauseItsClient(t *testing.T) {
	t.Parallel()
	Core(t)
	p := park(t, writesNeedAnApprover)
	p.parkOrders(2)
	approver := p.SignIn("approver")
	form := approver.Form(approver.Get("/approvals"), "Reject all 3").With("reason", "Wrong database", "pause", "yes")
	p.parks("up_write", `{"id":"late"}`)
	bystander := p.Client("editor")
	Contains(t, approver.Follow(form.Submit()).Words(), "Rejected 4 cards. Nothing ran.", "of editor@example.com is paused", "Paused clients")
	Contains(t, p.check().Text(), "approver@example.com rejected this call", "Wrong database")
	paused := p.client.Call("up_echo", `{}`)
	Equal(t, "its next call", paused.Code(), "workspace_paused")
	Contains(t, paused.Body, "approver@example.com paused this client")
	Equal(t, "runs", len(p.up.Calls()), 0)
	Equal(t, "the user's other client", bystander.Call("up_echo", `{}`).Code(), "ok")

	editor := p.SignIn("editor")
	Contains(t, editor.Get("/approvals").Words(), "Paused clients")
	Contains(t, editor.Get("/connect").Words(), "Paused by approver@example.com")
	Equal(t, "its own user resumes it", editor.Post("/grants/"+p.card().GrantID+"/resume").Status, http.StatusForbidden)
	Equal(t, "after that", p.client.Call("up_echo", `{}`).Code(), "workspace_paused")
	approver.Press("/approvals", "Resume")
	Equal(t, "once resumed", p.client.Call("up_echo", `{}`).Code(), "ok")
	Equal(t, "events", countEvents(p.App, "grant.pause")+countEvents(p.App, "grant.resume"), 2)
}

func TestTheNextCardOpensAfterADecision(t *testing.T) {
	t.Parallel()
	p := park(t, writesNeedAnApprover)
	second, third := p.parks("up_slow_write", `{"ms":0}`), p.parks("up_wipe", `{}`)
	approver := p.SignIn("approver")
	rejected := approver.Press("/approvals/"+second, "Reject")
	Equal(t, "after the second", rejected.Header.Get("Location"), "/approvals/"+third)
	Contains(t, approver.Follow(rejected).Words(), "Rejected the card "+second)
	Equal(t, "after the last", approver.Press("/approvals/"+third, "Reject").Header.Get("Location"), p.path())
	Equal(t, "with none left", approver.Press(p.path(), "Approve").Header.Get("Location"), p.path())

	p.ref = p.parks("up_write", `{"id":2}`)
	p.parks("up_wipe", `{"again":true}`)
	p.up.Down()
	Equal(t, "after a run that failed", approver.Press(p.path(), "Approve").Header.Get("Location"), p.path())
}

func TestAllowingTheHourOffersTheWaitingCardsThatItCovers(t *testing.T) {
	t.Parallel()
	p := parkNothing(t, `rules:
  - {name: writes, when: 'tool.effect != "read"', then: approve, approvers: {role: approver}, allow_hour: true}
  - {name: this order, when: 'has(args.sql) && args.sql.endsWith("102")', then: approve, approvers: {role: approver}}`)
	refs := p.parkOrders(4)
	approver := p.SignIn("approver")
	Contains(t, approver.Get("/approvals/"+refs[0]).Words(), "does not decide the 3 cards like this one")
	offer := approver.Follow(approver.Press("/approvals/"+refs[0], "Approve", "hour", "yes"))
	Contains(t, offer.Words(), "It covers 2 waiting cards")
	Equal(t, "runs before the offer is taken", len(p.up.Calls()), 1)
	approver.Form(offer, "Approve").Submit()
	Eventually(t, "the covered calls run", func() bool { return len(p.up.Calls()) == 3 })
	p.ref = refs[2]
	Equal(t, "the card that another rule holds", p.card().State, approval.Open)
}

func TestARejectedCallDoesNotRunOnTheHour(t *testing.T) {
	t.Parallel()
	Core(t)
	p := park(t, strings.Replace(writesNeedAnApprover, "then:", "allow_hour: true, then:", 1))
	const before, during = `{"sql":"truncate orders"}`, `{"sql":"delete from customers"}`
	rejectedBefore, rejectedDuring := p.parks("up_write", before), p.parks("up_write", during)
	approver := p.SignIn("approver")
	approver.Press("/approvals/"+rejectedBefore, "Reject")
	approver.Press(p.path(), "Approve", "hour", "yes")
	Equal(t, "a call on the hour", p.client.Call("up_write", `{"n":1}`).Code(), "ok")
	Equal(t, "the call that was rejected before it", p.client.Call("up_write", before).Code(), "rejected")
	repeat := p.parks("up_write", before)
	Contains(t, approver.Get("/approvals/"+repeat).Words(), "Exactly this call was rejected within the day before")
	offered := approver.Form(approver.Get(p.path()+"/group?tick=covered"), "Approve").Values[views.CardField]
	Lacks(t, strings.Join(offered, " "), repeat)

	Contains(t, approver.Get("/approvals/"+rejectedDuring).Words(), "Rejecting a card that the hour covers ends it")
	Contains(t, approver.Follow(approver.Press("/approvals/"+rejectedDuring, "Reject")).Words(), "The hour that was allowed has ended")
	p.parks("up_write", `{"sql":"delete from customers where true"}`)
	Equal(t, "runs", len(p.up.Calls()), 2)
}

func TestMovingOnFromACardOpensTheNextGroupWhole(t *testing.T) {
	t.Parallel()
	p := parkNothing(t, writesNeedAnApprover)
	single := p.parks("up_wipe", `{}`)
	refs := p.parkOrders(2)
	approver := p.SignIn("approver")
	Contains(t, approver.Get("/approvals/"+single).Body, `href="/approvals/`+refs[0]+`/group" title="Next"`)
	Contains(t, approver.Get("/approvals/"+refs[0]).Body, `href="/approvals/`+refs[1]+`" title="Next"`)
}

func TestAGroupShowsANewTextAsItsChanges(t *testing.T) {
	t.Parallel()
	p := parkNothing(t, writesNeedAnApprover+`
members: [{email: viewer@example.com, roles: [viewer, approver]}]
connections: [{name: up, tools: {write: {before: {tool: echo, args: {was: old-text}, after: content}}}}]`)
	emptied := p.parks("up_write", `{"path":"a","content":""}`)
	p.parks("up_write", `{"path":"b","content":"first line\nsecond line"}`)
	approver := p.SignIn("viewer")
	Equal(t, "times that the table has the new text", strings.Count(afterInbox(approver.Get("/approvals")), "second line"), 1)
	Contains(t, afterInbox(approver.Get("/approvals/"+emptied)), "<del>")
}

func afterInbox(page Response) string {
	_, pane, _ := strings.Cut(page.Body, "<article")
	return pane
}
