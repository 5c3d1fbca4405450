package web_test

import (
	"encoding/base64"
	"net/http"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/views"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

var writesNeedASignature = strings.Replace(writesNeedAnApprover, "then:", "passkey: true, allow_hour: true, then:", 1)

func (p *parked) count(table string) (rows int) {
	Must(p.T, p.DB.NewRaw("SELECT COUNT(*) FROM "+table).Scan(p.T.Context(), &rows))
	return rows
}

func (p *parked) verifySignatures() (guard.SignatureReport, error) {
	return p.Guard.Cards.VerifySignatures(p.T.Context(), p.WorkspaceID)
}

func TestOnlyTheRightSignatureApproves(t *testing.T) {
	t.Parallel()
	Core(t)
	p := park(t, writesNeedASignature, OnLocalhost)
	other := p.parks("up_write", `{"id":2}`)
	p.AddMember("ana", "approver")
	approver, ana := p.SignIn("approver"), p.SignIn("ana")
	Contains(t, approver.Get(p.path()).Words(), "You have none yet", "ana@example.com (no passkey yet)")
	const tooFew = "only 0 of the role's 2 have one"
	Contains(t, p.SignIn("admin").Get("/rules").Words(), tooFew)
	key, anasKey := approver.Enrol("Phone"), ana.Enrol("Laptop")
	Lacks(t, p.SignIn("admin").Get("/rules").Words(), "They can add one")
	form := func() *Form { return approver.Form(approver.Get(p.path()), "Approve") }
	answerOf := func(signed *Form) string { return signed.Get(views.PasskeyField) }
	ticked := p.ref + " " + p.card().PreviewStamp
	refused := func(what, words string, answer Response) {
		t.Helper()
		Equal(t, what+" is refused", answer.Status >= http.StatusBadRequest, true)
		Contains(t, answer.Words(), words)
		Equal(t, what+": approvals, allowances and signatures", p.count("approval_votes")+p.count("allowances")+countEvents(p.App, models.SignEvent), 0)
		Equal(t, what+": runs", len(p.up.Calls()), 0)
	}

	const unsigned, mismatched = "signed with a passkey, so nothing was approved", "signed for other cards, arguments or effects"
	refused("a session alone", unsigned, form().Submit())
	refused("a session alone, for the hour", unsigned, form().With("hour", "yes").Submit())
	refused("a session alone, in the group", unsigned, approver.Press(p.path()+"/group", "Approve", "card", ticked))

	forOther := approver.Form(approver.Get("/approvals/"+other), "Approve").SignedBy(key)
	refused("an assertion for another card", mismatched, form().With(views.PasskeyField, answerOf(forOther)).Submit())
	refused("an hour that was not signed for", mismatched, form().SignedBy(key).With("hour", "yes").Submit())

	anas := ana.Form(ana.Get(p.path()), "Approve").SignedBy(anasKey)
	refused("another member's assertion", "not known for this account", form().With(views.PasskeyField, answerOf(anas)).Submit())
	refused("another member's key", "not known for this account", form().SignedBy(anasKey).Submit())

	stepUp := approver.Form(approver.Get("/account/passkeys/new"), "Confirm with a passkey").With("name", "Second").SignedBy(key)
	refused("an assertion for another purpose", mismatched, form().With(views.PasskeyField, answerOf(stepUp)).Submit())

	key.SkipsVerification = true
	refused("an assertion without user verification", "did not check that it is you", form().SignedBy(key).Submit())
	key.SkipsVerification = false

	p.Jobs.Stop() // or the watcher might see the changed arguments, and rightly cancel the card
	signed, stored := form().SignedBy(key), p.card().SealedArguments
	storeArguments := func(sealed []byte) {
		_, err := p.DB.WriteOne(t.Context(), "UPDATE approvals SET sealed_arguments = ? WHERE ref = ?", sealed, p.ref)
		Must(t, err)
	}
	storeArguments(p.Key.Seal([]byte(`{"id":666}`), "arguments of card "+p.ref))
	refused("an assertion for other arguments", mismatched, signed.Submit())
	storeArguments(stored)

	form().With("hour", "yes").SignedBy(key).Submit()
	Equal(t, "the signed call", p.check().Text(), `{"id":9007199254740993}`)
	Equal(t, "the signed hour", p.client.Call("up_write", `{"id":3}`).Code(), "ok")
	Contains(t, approver.Get(p.path()).Words(), "Signed by approver@example.com")
	ana.Press("/approvals/"+other, "Reject")
	Equal(t, "a session alone rejects", p.client.Call("up_write", `{"id":2}`).Code(), "rejected")
}

func TestAnAssertionCannotBeReplayed(t *testing.T) {
	t.Parallel()
	p := park(t, strings.Replace(writesNeedASignature, "approver}", "approver, count: 2}", 1), OnLocalhost)
	approver := p.SignIn("approver")
	key := approver.Enrol("Phone")
	key.IsSynced = true // so that no counter gives the replay away
	signed := approver.Form(approver.Get(p.path()), "Approve").SignedBy(key)
	signed.Submit()
	Equal(t, "approvals", len(p.card().Votes), 1)
	p.Exec("DELETE FROM approval_votes") // as when a changed preview drops them
	replay := signed.With(views.OnceField, strings.Repeat("x", 26)).Submit()
	Contains(t, replay.Words(), "was answered already")
	Equal(t, "approvals after the replay", len(p.card().Votes), 0)
	Equal(t, "signatures on record", countEvents(p.App, models.SignEvent), 1)
}

func TestWhatWasGivenUnsignedDoesNotOutlastARuleThatAsksForAPasskey(t *testing.T) {
	t.Parallel()
	p := park(t, strings.Replace(writesNeedASignature, "passkey: true, ", "", 1))
	first := p.ref
	p.ref = p.parks("up_slow_write", `{}`)
	p.SignIn("approver").Press("/approvals/"+first, "Approve", "hour", "yes")
	Equal(t, "on the allowance", p.client.Call("up_write", `{"n":1}`).Code(), "ok")
	p.Apply(writesNeedASignature)
	p.approve("approver")
	Equal(t, "the card that parked without it", p.card().State, approval.Cancelled)
	p.ref = p.parks("up_write", `{"n":2}`)
	Contains(t, p.SignIn("approver").Get(p.path()).Words(), "need a host name", "You can reject without one")
	Contains(t, p.SignIn("admin").Get("/rules").Words(), "Nobody can approve its cards, because passkeys need a host name")

	// A card outlasts its rule, and an unsigned row is no approval.
	p.Apply(writesNeedAnApprover)
	Equal(t, "approving once the rule no longer asks", p.approve("approver").Status, http.StatusForbidden)
	p.Exec("INSERT INTO approval_votes (ref, user_id, email, comment, allow_hour, created_at) SELECT ref, '" +
		p.User("approver").ID + "', 'approver@example.com', '', FALSE, created_at FROM approvals WHERE ref = '" + p.ref + "'")
	p.approve("approver")
	Equal(t, "the card with an unsigned row", p.card().State, approval.Open)
	Equal(t, "runs", len(p.up.Calls()), 2)
}

func TestSignaturesVerifyWithoutTheirKey(t *testing.T) {
	t.Parallel()
	Core(t)
	p := park(t, strings.Replace(writesNeedASignature, "approver}", "approver, count: 2}", 1), OnLocalhost)
	p.parks("up_write", `{"id":2}`)
	p.parks("up_write", `{"id":3,"password":"kept-out-of-the-trail"}`)
	p.AddMember("ana", "approver")
	var key *Authenticator
	for _, name := range []string{"ana", "approver"} {
		approver := p.SignIn(name)
		key = approver.Enrol("Phone")
		group := approver.Get(p.path() + "/group")
		approver.Form(group, "Approve").With(ticksOn(group)...).SignedBy(key).Submit()
	}
	Eventually(t, "the calls have run", func() bool { return p.count("approvals WHERE state = 'done'") == 3 })
	p.Exec("DELETE FROM passkeys")

	report, err := p.verifySignatures()
	Must(t, err)
	Equal(t, "the report", report, guard.SignatureReport{Signatures: 2, Approvals: 6, Compared: 2})
	log := p.SignIn("admin").Get("/audit?log=admin").Words()
	Contains(t, log, "signed the approval of 3 cards with the passkey Phone")
	Lacks(t, log, "authenticatorData")

	var event models.AdminEvent
	Must(t, p.DB.NewSelect().Model(&event).Where("action = ?", models.SignEvent).Scan(t.Context()))
	Lacks(t, event.After.JSON(), "9007199254740993", p.card().Digest)
	stranger := base64.StdEncoding.EncodeToString(p.NewAuthenticator().PublicKey)
	replace := func(table, column, old, forged string) [2]string {
		statement := "UPDATE " + table + " SET " + column + " = REPLACE(" + column + ", '"
		return [2]string{statement + old + "', '" + forged + "')", statement + forged + "', '" + old + "')"}
	}
	for fault, edit := range map[string][2]string{
		"is of another statement":         replace("admin_events", "after_json", p.ref, "anotherref"),
		"the signature does not hold":     replace("admin_events", "after_json", base64.StdEncoding.EncodeToString(key.PublicKey), stranger),
		"is not over an approval by that": replace("admin_events", "actor", "approver@", "someone@"),
		"is not the one that was signed":  replace("ai_actions", "inputs_json", "9007199254740993", "666"),
		"has no such signature":           replace("approval_votes", "email", "approver@", "someone@"),
	} {
		p.Exec(edit[0])
		_, err := p.verifySignatures()
		Equal(t, fault+": a conflict", models.HasCode(err, models.CodeConflict), true)
		Contains(t, err.Error(), fault)
		p.Exec(edit[1])
	}
}
