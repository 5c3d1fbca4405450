package web_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/notify"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

const twoApprovers = `members: [{email: viewer@example.com, roles: [viewer, approver]}]
rules: [{name: writes, when: 'tool.effect != "read"', then: approve, approvers: {role: approver, count: 2}}]`

func (p *parked) expireNow() {
	_, err := p.DB.WriteOne(p.T.Context(), "UPDATE approvals SET expires_at = ? WHERE ref = ?", models.Now().Add(-time.Second), p.ref)
	Must(p.T, err)
}

func (p *parked) awaitState(state approval.State) {
	p.T.Helper()
	Eventually(p.T, "the card is "+string(state), func() bool { return p.card().State == state })
}

// notice is what a webhook would be told of the card now.
func (p *parked) notice(event string) string {
	p.T.Helper()
	topic := notify.Topic{WorkspaceID: p.WorkspaceID, Event: event, Refs: []string{p.ref}}
	message, err := approval.Announcer{DB: p.DB, State: p.Guard.State}.Describe(p.T.Context(), topic)
	Must(p.T, err)
	return message.Subject + "\n" + strings.Join(message.Details, "\n")
}

// noticesTo counts the card's notices of one kind to a member.
func (p *parked) noticesTo(name, event string) int {
	return p.count(fmt.Sprintf("notifications WHERE card_ref = '%s' AND event = '%s' AND target = '%s@example.com'", p.ref, event, name))
}

func TestAnEndedCardKeepsItsEffectOrSaysWhyNot(t *testing.T) {
	t.Parallel()
	const withBefore = `
connections: [{name: up, tools: {write: {headline: "Replace {path}", before: {tool: echo, args: {source: old-content}}}}}]`
	p := park(t, writesNeedAnApprover+withBefore)
	refs := []string{p.parks("up_write", `{"path":"a.txt"}`), p.parks("up_write", `{"path":"b.txt"}`), p.parks("up_write", `{"path":"c.txt"}`)}
	words := func() string { return p.SignIn("editor").Get(p.path()).Words() }

	p.ref = refs[0]
	p.Jobs.Stop()
	p.expireNow()
	p.App = p.Restart()
	p.awaitState(approval.Expired)
	Contains(t, words(), "replace “a.txt”", "old-content", "Nobody approved it in time")

	p.ref = refs[1]
	p.Apply("connections: [{name: up, record: arguments}]")
	p.SignIn("editor").Press(p.path(), "Withdraw")
	Contains(t, words(), "because its connection does not record them")
	Lacks(t, words(), "old-content", "retention")

	p.ref = refs[2]
	p.Apply("connections: [{name: up, record: everything}]")
	p.SignIn("admin").PressAndConfirm("/connections/up/edit", "Delete")
	p.awaitState(approval.Cancelled)
	Contains(t, words(), "replace “c.txt”", "old-content")
}

// notes is an API whose read answers with this status.
type notes struct{ status, writes atomic.Int32 }

func (n *notes) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.URL.Path == "/spec.json":
		_, _ = io.WriteString(w, `{"openapi":"3.0.3","info":{"title":"Notes","version":"1"},"paths":{"/note":{
			"get":{"operationId":"read","responses":{"200":{"description":"It"}}},
			"put":{"operationId":"clear","responses":{"204":{"description":"Done"}}}}}}`)
	case r.Method == http.MethodPut:
		n.writes.Add(1)
	default:
		w.WriteHeader(int(n.status.Load()))
		_, _ = io.WriteString(w, "the old note")
	}
}

func TestAReadThatFailsAtApproveIsNoChange(t *testing.T) {
	t.Parallel()
	Core(t)
	api := new(notes)
	api.status.Store(http.StatusOK)
	server := httptest.NewServer(api)
	t.Cleanup(server.Close)
	p := park(t, twoApprovers, NewMailServer(t).Use)
	p.Connect("notes", "kind: openapi", "url: "+server.URL, "spec: "+server.URL+"/spec.json")
	p.Apply("connections: [{name: notes, tools: {clear: {before: {tool: read}}}}]")
	p.ref = p.parks("notes_clear", `{}`)

	p.approve("approver")
	api.status.Store(http.StatusServiceUnavailable)
	Contains(t, p.approve("viewer").Words(), "Could not check", "The approvals are kept")
	page := p.SignIn("viewer").Get(p.path()).Words()
	Contains(t, page, "Approved, could not check", "The last check answered: HTTP 503", "the old note", "2 of 2")
	Lacks(t, page, "This changed")
	Contains(t, p.client.Call("notes_clear", `{}`).Text(), "is approved, but what it would change could not be checked")
	p.approve("viewer")
	Contains(t, p.notice(notify.EventCardUnchecked), "is approved, but could not be checked and has not run")
	for _, name := range []string{"editor", "approver", "viewer"} {
		Equal(t, "notices to "+name+" after two tries", p.noticesTo(name, notify.EventCardUnchecked), 1)
	}
	Contains(t, p.SignIn("admin").Get("/audit/"+p.ref).Words(), "Would it pass now? Cannot tell Its card has its approvals")
	Equal(t, "writes while it cannot be checked", api.writes.Load(), 0)
	api.status.Store(http.StatusOK)
	p.SignIn("viewer").Press(p.path(), "Check again")
	Equal(t, "the agent", p.check().Code(), "ok")
	Equal(t, "writes", api.writes.Load(), 1)
	Equal(t, "approvals dropped", countEvents(p.App, "approval.refresh"), 0)

	// That something is gone is a change.
	p.ref = p.parks("notes_clear", `{}`)
	p.approve("approver")
	api.status.Store(http.StatusNotFound)
	Contains(t, p.approve("viewer").Words(), "no longer as the card showed it")
	Equal(t, "approvals after a change", len(p.card().Votes), 0)
	const dropped = "so earlier approvals were dropped"
	Equal(t, "times that an approver was asked", p.noticesTo("approver", notify.EventCardOpened), 2)
	Contains(t, p.notice(notify.EventCardOpened), "Still needed: 2 members of the approver role", dropped)
	Contains(t, p.client.Call("notes_clear", `{}`).Text(), dropped)
	Equal(t, "writes after a change", api.writes.Load(), 1)
}

func TestACardCountsPeopleAndNamesWhoIsMissing(t *testing.T) {
	t.Parallel()
	p := park(t, `members: [{email: viewer@example.com, roles: [viewer, approver]}]
rules:
  - {name: one, when: 'true', then: approve, approvers: {role: approver, count: 2}}
  - {name: two, when: 'true', then: approve, approvers: {role: approver, count: 2}}
  - {name: three, when: 'true', then: approve, approvers: {role: support}}`)
	words := func() string { return p.SignIn("editor").Get(p.path()).Words() }
	Contains(t, words(), "0 of 3", "Needs 2 members of the approver role", "Needs 1 member of the support role")
	p.approve("support")
	p.approve("approver")
	Contains(t, words(), "2 of 3", "Needs 1 member of the approver role Could approve: viewer@example.com.")
	Lacks(t, words(), "Needs 1 member of the support role")
	const still = "2 of 3 approvals, and still needed 1 member of the approver role"
	p.expireNow()
	p.awaitState(approval.Expired)
	Contains(t, words(), still)
	Contains(t, p.check().Text(), still)
}

func TestACancelledCardSaysWhatHappened(t *testing.T) {
	t.Parallel()
	for words, change := range map[string]func(*parked){
		"admin@example.com banned editor@example.com until ": func(p *parked) {
			p.SignIn("admin").Press("/bans", "Ban", "email", "editor@example.com", "reason", "Lost laptop")
		},
		"The operator removed editor@example.com":  func(p *parked) { p.Remove("editor") },
		"The operator revoked the client's grant.": func(p *parked) { p.Revoke("editor") },
		"admin@example.com paused them.":           func(p *parked) { p.SignIn("admin").Press("/clients", "Pause writes: up") },
	} {
		t.Run(words, func(t *testing.T) {
			t.Parallel()
			p := park(t, writesNeedAnApprover)
			change(p)
			p.awaitState(approval.Cancelled)
			Contains(t, p.SignIn("approver").Get(p.path()).Words(), words)
			Contains(t, p.notice(notify.EventCardEnded), words)
		})
	}
}

func TestAnAgentLearnsWhatBecameOfACardWhoseToolIsWithheld(t *testing.T) {
	t.Parallel()
	p := park(t, writesNeedAnApprover)
	ran := p.ref
	p.approve("approver")
	p.awaitState(approval.Done)
	p.ref = p.parks("up_write", `{"id":2}`)
	p.up.SetTools([]string{`{"name":"write","inputSchema":{"type":"object","properties":{"force":{}}}}`})
	p.SignIn("admin").Post("/connections/up/test")
	cancelled := p.check()
	Equal(t, "the open card", cancelled.Code(), "cancelled")
	Contains(t, cancelled.Text(), "nothing ran", "The tool changed upstream and waits for an admin's review")
	Contains(t, p.client.Call("up_write", `{"id":2}`).Body, "unknown tool: up_write", "on the card "+p.ref+", has not run")
	Contains(t, p.client.Call("up_write", `{"id":9007199254740993}`).Body, "on the card "+ran+", was approved and ran once")
	Lacks(t, p.client.Call("up_write", `{"id":3}`).Body, "card")
	Lacks(t, p.Client("editor").Call("up_write", `{"id":2}`).Body, "card")
	p.ref = ran
	done := p.check()
	Equal(t, "the card that ran", done.Code(), "forbidden")
	Contains(t, done.Text(), "was approved and ran once", "not given the result")
	Lacks(t, done.Body, "9007199254740993")
}

func TestAnApprovedCallWithNoAnswerIsNotSaidToHaveRun(t *testing.T) {
	t.Parallel()
	p := parkNothing(t, writesNeedAnApprover)
	p.ref = p.parks("up_slow_write", `{"ms":600000}`)
	approver := p.SignIn("approver")
	form, pressed := approver.Form(approver.Get(p.path()), "Approve"), make(chan Response)
	go func() { pressed <- form.Submit() }()
	Eventually(t, "the call arrives", func() bool { return len(p.up.Calls()) == 1 })
	p.up.Down()
	<-pressed
	told := p.check().Body
	Contains(t, told, "was approved and sent once, but it is not known whether it took effect")
	Equal(t, "claims that it ran", strings.Contains(told, "ran once"), false)
	Contains(t, approver.Get(p.path()).Words(), "Approved, outcome unknown", "It is not sent again")
}
