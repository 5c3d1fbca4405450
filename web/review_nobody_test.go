package web_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// witness is a member who looks at what they can open, list and call.
type witness struct {
	app     *App
	browser *Visitor
	agent   *Client
	userID  string
}

func (w witness) observe() string {
	var seen strings.Builder
	for _, path := range []string{"/roles", "/rules", "/clients", "/connections/up"} {
		fmt.Fprintln(&seen, path, w.browser.Get(path).Status)
	}
	fmt.Fprintln(&seen, w.agent.List().Result().Get("tools"))
	const arguments = `{"to":"someone@example.com"}`
	const refusedInAWrite = `{"to":"[redacted:email]"}`
	for _, call := range [][2]string{{"whoami", `{}`}, {"up_echo", arguments}, {"up_write", refusedInAWrite}} {
		answer := w.agent.Call(call[0], call[1])
		row := w.app.LastAction()
		fmt.Fprintln(&seen, call[0], answer.Code(), row.Environment, row.RiskTier, row.InputsJSON)
		if answer.Code() == "ok" {
			fmt.Fprintln(&seen, answer.Text())
		}
	}
	tools, err := w.app.Guard.List(w.app.T.Context(), guard.Caller{WorkspaceID: w.app.WorkspaceID, UserID: w.userID, Surface: models.SurfaceAssistant}, models.OfferTool)
	Must(w.app.T, err)
	return seen.String() + string(tools)
}

// edit is a field of one of the dashboard's forms, with values to try.
type edit struct {
	path, field string
	values      []string
}

// submit gives the field another value than it has.
func (e edit) submit(t *rapid.T, admin *Visitor) Response {
	pick := func(values ...string) string { return rapid.SampledFrom(values).Draw(t, e.field) }
	if e.field == "subject" {
		return admin.Press(e.path, "Give access", "subject", pick(e.values...), "level", pick("edit", "own", "view"))
	}
	form := admin.Form(admin.Get(e.path), "Review and save")
	return form.With(e.field, pick(models.Without(e.values, form.Values[e.field])...)).Submit()
}

func editsOf(app *App) []edit {
	rules, err := models.ListRules(app.T.Context(), app.DB, app.WorkspaceID)
	Must(app.T, err)
	const tools, connection = "/tools?source=up", "/connections/up/edit"
	held, permissions := rolePath(app, "held"), []string{"roles.manage", "rules.manage", "clients.manage"}
	return []edit{
		{held, "permissions", permissions},
		{rolePath(app, "spare"), "permissions", permissions},
		{held, "name", []string{"one", "two"}},
		{memberPath(app, "viewer"), "roles", []string{"viewer", "approver"}},
		{"/connections/up", "subject", []string{"ana@example.com", "role:spare", "viewer@example.com"}},
		{tools, "up_echo.risk", []string{"low", "high"}},
		{tools, "up_write.effect", []string{"write", "read"}},
		{tools, "up_echo.confirm", []string{"none", "preview"}},
		{connection, "environment", []string{"staging", "development"}},
		{connection, "redact_kinds", []string{"email", "cards"}},
		{connection, "record", []string{"metadata", "everything"}},
		{"/connections/other/edit", "prefix", []string{"other", "second"}},
		{"/rules/" + rules[0].ID, "when", []string{"false", `has(args.to) && user.email == "ana@example.com"`, `"approver" in user.roles`}},
		{"/delegation/members/" + app.User("ana").ID, "expires", []string{"2098-01-01T00:00", "2097-01-01T00:00"}},
	}
}

func TestNobodyIsAffectedOnlyIfNobodyIs(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	app.ConnectHTTP("other", upstreamtest.Options{})
	app.Apply(`plan: unlimited
rules: [{name: destructive in production, when: "false", then: deny}]
roles: [{name: held, permissions: []}, {name: spare, permissions: []}]
connections: [{name: up, access: {"role:held": edit, "role:viewer": edit, "role:approver": edit}, tools: {write: {confirm: true}}},
  {name: other, access: {"role:held": view}}]`)
	app.AddMember("ana", "held")
	admin, edits := app.SignIn("admin"), editsOf(app)
	var witnesses []witness
	for _, name := range []string{"ana", "viewer"} {
		witnesses = append(witnesses, witness{app, app.SignIn(name), app.Client(name), app.User(name).ID})
	}
	observe := func() (seen []string) {
		for _, w := range witnesses {
			seen = append(seen, strings.Split(w.observe(), "\n")...)
		}
		return seen
	}
	harmless, others := 0, 0
	rapid.Check(t, func(rt *rapid.T) {
		for _, edit := range rapid.Permutation(edits).Draw(rt, "order") {
			review := edit.submit(rt, admin)
			switch {
			case review.Status != http.StatusOK: // it changes nothing, or is refused
			case !strings.Contains(review.Body, "Nobody is affected"):
				others++
				admin.Save(review)
			default:
				harmless++
				before := observe()
				admin.Save(review)
				if after := observe(); strings.Join(before, "\n") != strings.Join(after, "\n") {
					rt.Fatalf("%.1500s\nwas: %.500s\nis: %.500s", review.Words(), models.Without(before, after), models.Without(after, before))
				}
				// A review must tell without past calls, and does not replay those that the first gate refused.
				app.Exec("UPDATE ai_actions SET gate = 1")
			}
		}
	})
	Equal(t, fmt.Sprintf("both kinds were met: %d harmless and %d others", harmless, others), min(harmless, others) >= 10, true)
}
