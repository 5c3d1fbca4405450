package web_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

const (
	ownedAccess = `"role:viewer": view, owner@example.com: own, approver@example.com: edit`
	requestForm = "/requests/new?connection=up&level=edit"
)

// requester is a viewer who can read up, which has an owner.
type requester struct {
	*App
	up            *upstreamtest.HTTPServer
	client        *Client
	viewer, owner *Visitor
	path          string // of the newest request's card
}

func aboutToAsk(t *testing.T, terms string, options ...func(*web.Config)) *requester {
	t.Helper()
	app := New(t, options...)
	app.AddMember("owner", "viewer")
	a := &requester{App: app, up: app.ConnectHTTP("up", upstreamtest.Options{}, "requests: "+terms), client: app.Client("viewer")}
	app.Apply(accessFile(ownedAccess))
	a.viewer, a.owner = app.SignIn("viewer"), app.SignIn("owner")
	return a
}

func (a *requester) ask(length string) {
	a.T.Helper()
	answer := a.viewer.Press(requestForm, "Request", "for", length, "reason", "<b>An outage</b>")
	Equal(a.T, "asking", answer.Status, http.StatusSeeOther)
	a.path, _, _ = strings.Cut(answer.Header.Get("Location"), "?")
}

func (a *requester) card() *approval.Card {
	card, err := approval.Get(a.T.Context(), a.DB, a.WorkspaceID, strings.TrimPrefix(a.path, "/approvals/"))
	Must(a.T, err)
	return card
}

func (a *requester) writes() bool { return a.client.Call("up_write", `{}`).Code() == "ok" }

// granted is the length that the request got, to the minute.
func (a *requester) granted() time.Duration {
	card := a.card()
	return card.Access.Until.Sub(card.EndedAt).Round(time.Minute)
}

func TestARefusalLeadsToARequestAndToAccessThatEnds(t *testing.T) {
	t.Parallel()
	Core(t)
	mail := NewMailServer(t)
	a := aboutToAsk(t, "on", mail.Use)
	refusal := a.client.Call("up_write", `{"table":"orders","password":"hunter2222"}`).Refusal()
	Contains(t, refusal.Text("message"), "can request access")
	link := regexp.MustCompile(`href="(/requests/new[^"]+)">Request access`)
	for _, page := range []string{"/", "/explain?tool=up_write", strings.TrimPrefix(refusal.Text("url"), a.URL)} {
		found := link.FindStringSubmatch(a.viewer.Get(page).Body)
		Contains(t, fmt.Sprint(found), "connection=up", "level=edit")
		a.path = strings.ReplaceAll(found[1], "&amp;", "&")
	}
	Lacks(t, a.SignIn("admin").Get("/audit/"+refusal.Text("ref")).Words(), "Request access")
	a.path, _, _ = strings.Cut(a.viewer.Press(a.path, "Request", "reason", "<b>An outage</b>").Header.Get("Location"), "?")

	card := a.owner.Get("/approvals").Words()
	Contains(t, card, "Waiting for you · 1", "viewer@example.com asks for edit on up for 2 hours", "<b>An outage</b>", "They have view now", "up_write", "orders")
	Lacks(t, card, "hunter2222", "up_echo")
	Lacks(t, a.SignIn("support").Get(a.path).Words(), "orders")
	Equal(t, "a write while it waits", a.writes(), false)
	Equal(t, "the owner's mail leads to the card", strings.HasPrefix(mail.Link("owner", 1), a.path), true)
	Contains(t, mail.To("owner")[0].Subject, "viewer@example.com asks for edit access to up")

	a.owner.Press(a.path, "Approve", "for", "30m")
	Equal(t, "the length", a.granted(), 30*time.Minute)
	Equal(t, "calls that the approval ran", len(a.up.Calls()), 0)
	Equal(t, "a write once granted", a.writes(), true)
	mail.Link("viewer", 1)
	Contains(t, mail.To("viewer")[0].Subject, "was granted until")
	Contains(t, strings.Join(a.Events(), "\n"), "access.request up", "access.grant up (approvedBy: owner@example.com; level: edit")

	a.Apply(accessFile(ownedAccess))
	Must(t, a.TryApply(a.Export(), true))
	a.Apply(accessFile(ownedAccess + `, "role:support": view`))
	Equal(t, "a write after files were applied", a.writes(), true)

	a.EndIn(0)
	Equal(t, "a write after the end", a.writes(), false)
	Equal(t, "a read after the end", a.client.Call("up_echo", `{}`).Code(), "ok")
	Contains(t, a.viewer.Get(a.path).Words(), "Granted, since ended")
}

func TestOnlyThoseWhoHoldItDecideARequest(t *testing.T) {
	t.Parallel()
	for terms, deciders := range map[string]string{"on": "owner", "{approvers: {role: approver}}": "approver"} {
		a := aboutToAsk(t, terms)
		a.AddMember("viewer", "viewer", "approver")
		a.AddMember("reader", "viewer", "approver")
		a.ask("1h")
		for _, name := range []string{"viewer", "admin", "reader", "owner", "approver"} {
			v := a.SignIn(name)
			Equal(t, name+" is asked", strings.Contains(v.Get("/approvals").Words(), "Waiting for you"), name == deciders)
			if name != deciders {
				before := a.Domain()
				Equal(t, name+" is refused", v.Post(a.path, "decision", "approve").Status >= http.StatusForbidden, true)
				Equal(t, "what "+name+" changed", a.Domain(), before)
			}
		}
		Equal(t, "a write", a.writes(), false)
		a.SignIn(deciders).Press(a.path, "Approve")
		Equal(t, "a write once "+deciders+" approves", a.writes(), true)
	}
}

func TestTheShortestLengthOfARequestCounts(t *testing.T) {
	t.Parallel()
	a := aboutToAsk(t, "{approvers: {role: approver, count: 2}}")
	a.AddMember("owner", "approver")
	approver := a.SignIn("approver")
	a.ask("4h")
	Contains(t, a.owner.Press(a.path, "Approve", "for", "5h").Words(), "not made longer than its 4 hours")
	Equal(t, "approvals", len(a.card().Votes), 0)
	a.owner.Press(a.path, "Approve", "for", "1h")
	Equal(t, "a write after one of two", a.writes(), false)
	approver.Press(a.path, "Approve", "for", "3h")
	Equal(t, "the length", a.granted(), time.Hour)

	end := models.FormatEnd(time.Now().Add(2 * time.Hour))
	a.Apply(accessFile(`"role:viewer": view, owner@example.com: own, approver@example.com: {level: edit, until: ` + end + `}`))
	a.ask("8 Hours")
	Contains(t, approver.Get(a.path).Words(), "no later than your own access")
	approver.Press(a.path, "Approve")
	a.owner.Press(a.path, "Approve")
	Equal(t, "the end", models.FormatEnd(a.card().Access.Until), end)
}

func TestARequestsPasskeySignsItsLength(t *testing.T) {
	t.Parallel()
	a := aboutToAsk(t, "{passkey: true}", OnLocalhost)
	a.ask("4h")
	key := a.owner.Enrol("Phone")
	form := func() *Form { return a.owner.Form(a.owner.Get(a.path), "Approve") }
	Contains(t, form().Submit().Words(), "signed with a passkey, so nothing was approved")
	Contains(t, form().With("for", "1h").SignedBy(key).With("for", "4h").Submit().Words(), "signed for other")
	Equal(t, "a write", a.writes(), false)
	form().With("for", "1h").SignedBy(key).Submit()
	Equal(t, "the length", a.granted(), time.Hour)
	report, err := a.Guard.Cards.VerifySignatures(t.Context(), a.WorkspaceID)
	Must(t, err)
	Equal(t, "signatures", report.Signatures, 1)
}

func TestWhatARequestGaveIsHandedBackOrRevoked(t *testing.T) {
	t.Parallel()
	a := aboutToAsk(t, "on")
	admin := a.SignIn("admin")
	for want, end := range map[string]func(){
		"and handed back":              func() { a.viewer.Press("/", "Hand back") },
		"owner@example.com revoked it": func() { a.owner.Press(a.path, "Revoke") },
		"admin@example.com revoked it": func() { admin.Press("/connections/up", "Revoke") },
	} {
		a.ask("1h")
		a.owner.Press(a.path, "Approve")
		endPath := "/requests/" + a.card().Ref + "/end"
		Equal(t, "a bystander's revocation", a.SignIn("support").Post(endPath).Status, http.StatusNotFound)
		Equal(t, "a write before", a.writes(), true)
		end()
		Equal(t, "a write after", a.writes(), false)
		Contains(t, a.viewer.Get(a.path).Words(), want)
		Equal(t, "ending it again", a.owner.Post(endPath).Status, http.StatusConflict)
	}

	a.ask("1h")
	a.owner.Press(a.path, "Approve")
	a.Exec("DELETE FROM approvals") // as a short retention would
	admin.Press("/connections/up", "Revoke")
	Equal(t, "a write once revoked without its card", a.writes(), false)
}

func TestWhatWasGrantedInStagingEndsInProduction(t *testing.T) {
	t.Parallel()
	mail := NewMailServer(t)
	a := aboutToAsk(t, "on", mail.Use)
	a.ask("1h")
	a.owner.Press(a.path, "Approve")
	const moved = "connections: [{name: up, environment: production}]"
	Contains(t, dryRun(a.App, moved).String(), "viewer@example.com\n    loses")
	Equal(t, "a write after the dry run", a.writes(), true)
	a.Apply(moved)
	Equal(t, "a write in production", a.client.Call("up_write", `{}`).Code(), "no_connection_access")
	Contains(t, a.viewer.Get(a.path).Words(), "moved up to production")
	Eventually(t, "the requester is told", func() bool {
		a.UpdateOutbox("UPDATE notifications SET due_at = created_at WHERE state = 'pending'") // rather than wait for the digest
		return strings.Contains(fmt.Sprint(mail.To("viewer")), "moved to production")
	})
}

func TestARequestEndsWithWhatItReliedOn(t *testing.T) {
	t.Parallel()
	terms := func(text string) func(*requester) {
		return func(a *requester) { a.Apply("connections: [{name: up, " + text + "}]") }
	}
	for want, change := range map[string]func(*requester){
		"was banned":                 func(a *requester) { a.Ban("viewer") },
		"was removed":                func(a *requester) { a.Remove("viewer") },
		"no longer takes requests":   terms("requests: off"),
		"at most 1 hour":             terms("requests: {max: 1h}"),
		"other approvals":            terms("requests: {passkey: true}"),
		"from staging to production": terms("environment: production"),
		"Nobody approved it":         func(a *requester) { a.Exec("UPDATE approvals SET expires_at = created_at") },
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			a := aboutToAsk(t, "on")
			a.ask("2h")
			approve := a.owner.Form(a.owner.Get(a.path), "Approve")
			change(a)
			approve.Submit()
			Eventually(t, "the card ends", func() bool { return a.card().State != approval.Open })
			Contains(t, a.card().Reason, want)
			Equal(t, "grants", countEvents(a.App, models.GrantEvent), 0)
			Equal(t, "rows of calls", len(a.Actions()), 0)
		})
	}
}

func TestBadRequestsAreRefusedAndChangeNothing(t *testing.T) {
	t.Parallel()
	a := aboutToAsk(t, "{max: 4h}")
	a.ConnectHTTP("closed", upstreamtest.Options{}, "requests: off")
	Contains(t, a.client.Call("closed_write", `{}`).Refusal().Text("message"), "Ask an owner")
	others := a.Client("support").Call("up_write", `{"note":"not theirs"}`).Refusal().Text("ref")
	before := a.Domain()
	for _, test := range [][3]string{
		{"for", "5h", "at most 4 hours"}, {"for", "soon", "is not a length of time"}, {"for", "-1h", "is not a length of time"},
		{"for", "1ms", "at least a second"}, {"reason", " ", "Give a reason"}, {"level", "root", "must be"},
		{"level", "view", "already have view on up"}, {"connection", "closed", "takes no requests"},
		{"connection", "absent", `No connection named "absent"`},
	} {
		fields := map[string]string{"connection": "up", "level": "edit", "for": "1h", "reason": "Why not", test[0]: test[1]}
		answer := a.viewer.Post("/requests/new", "connection", fields["connection"], "level", fields["level"], "for", fields["for"], "reason", fields["reason"])
		Equal(t, test[1], answer.Status, http.StatusUnprocessableEntity)
		Contains(t, answer.Words(), test[2])
	}
	wish := guard.Wish{Connection: "up", Level: models.LevelEdit, Length: "1h", Why: "I need it"}
	_, err := a.Guard.Cards.RequestAccess(t.Context(), a.WorkspaceID, a.Member("viewer").Actor(models.SurfaceMCP), wish)
	Contains(t, fmt.Sprint(err), "only a person")
	for terms, want := range map[string]string{
		"{max: 0}": "not a length of time", "{max: 91d}": "between 1s and 90d", "never": "requests must be off", "": "requests has no value",
		"{approvers: requester}": "never decides their own", "{approvers: {role: boss}}": `no role "boss"`,
		"{approvers: {role: approver, count: 0}}": "between 1 and 10",
	} {
		Contains(t, fmt.Sprint(a.TryApply("connections:\n- name: up\n  requests: "+terms, false)), "line 3: ", want)
	}
	Equal(t, "what is stored", a.Domain(), before)
	Contains(t, a.Export(), "requests: off", "requests: {max: 4h}")

	a.viewer.Press(requestForm+"&call="+others, "Request", "reason", "With another's call")
	Lacks(t, a.owner.Get("/approvals").Words(), "not theirs")
	Contains(t, a.viewer.Press(requestForm, "Request", "reason", "Again").Words(), "is still waiting")
}

func TestARoleThatDecidesRequestsGoesOnlyWithItsTerms(t *testing.T) {
	t.Parallel()
	a := aboutToAsk(t, "on")
	without := a.Export()
	a.Apply("roles: [{name: leads, permissions: [pages.read]}]\nconnections: [{name: up, requests: {approvers: {role: leads}}}]")
	Contains(t, a.viewer.Get(requestForm).Words(), "there are too few")
	Contains(t, fmt.Sprint(a.TryApply(strings.Replace(without, "requests:", "#", 1), true)), "the role leads decides requests")
	Must(t, a.TryApply(without, true))
	Equal(t, "the workspace", a.Export(), without)
}
