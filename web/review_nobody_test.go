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
	for _, call := range [][2]string{{"whoami", `{}`}, {"up_echo", arguments}, {"up_write", arguments}} {
		answer := w.agent.Call(call[0], call[1])
		row := w.app.LastAction()
		fmt.Fprintln(&seen, call[0], answer.Code(), row.Environment, row.RiskTier, row.InputsJSON)
		if answer.Code() == "ok" {
			fmt.Fprintln(&seen, answer.Text())
		}
	}
	tools, err := w.app.Guard.List(w.app.T.Context(), guard.Caller{WorkspaceID: w.app.WorkspaceID, UserID: w.userID, Surface: models.SurfaceAssistant})
	Must(w.app.T, err)
	return seen.String() + string(tools)
}

// anyChange fills in one of the dashboard's forms. It often picks what is there already, or what changes nothing for anyone.
func anyChange(t *rapid.T, app *App, admin *Visitor, held, spare string) Response {
	pick := func(values ...string) string {
		return values[rapid.Uint64().Draw(t, "pick")*0x9e3779b97f4a7c15>>33%uint64(len(values))]
	}
	const save = "Review and save"
	tool := pick("up_echo", "up_write")
	switch pick("permissions", "role", "roles", "access", "access", "tool", "tool", "connection", "rule", "delegation") {
	case "permissions":
		return admin.Press(pick(held, spare), save, "permissions", pick("roles.manage", "rules.manage", "clients.manage"))
	case "role":
		return admin.Press(held, save, pick("name", "description"), pick("one", "two"))
	case "roles":
		return admin.Press(memberPath(app, "viewer"), save, "roles", pick("viewer", "approver"))
	case "access":
		return admin.Press("/connections/up", "Give access",
			"subject", pick("ana@example.com", "role:spare", "viewer@example.com"), "level", pick("view", "edit", "own"))
	case "tool":
		cell := strings.Fields(pick("risk low", "risk high", "effect read", "effect write", "confirm preview", "confirm none"))
		return admin.Press("/tools?source=up", save, tool+"."+cell[0], cell[1])
	case "connection":
		field := strings.Fields(pick("environment staging", "environment development", "redact_kinds email", "redact_kinds cards",
			"record metadata", "record everything", "prefix up", "prefix up", "prefix other"))
		if app.Connection("up").Prefix != "up" {
			field = []string{"prefix", "up"}
		}
		return admin.Press("/connections/up/edit", save, field...)
	case "rule":
		rules, err := models.ListRules(t.Context(), app.DB, app.WorkspaceID)
		Must(t, err)
		return admin.Press("/rules/"+rules[0].ID, save, "then", "deny",
			"when", pick("false", `tool.name == "`+tool+`"`, `has(args.to) && user.email == "ana@example.com"`, `"approver" in user.roles`))
	}
	return admin.Press("/delegation/members/"+app.User("support").ID, save, "mode", pick("nothing", "everything"))
}

func TestNobodyIsAffectedOnlyIfNobodyIs(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	app.Apply(`plan: unlimited
roles: [{name: held, permissions: []}, {name: spare, permissions: []}]
connections: [{name: up, access: {"role:held": edit, "role:viewer": view, "role:approver": view}}]`)
	app.AddMember("ana", "held")
	admin, held, spare := app.SignIn("admin"), rolePath(app, "held"), rolePath(app, "spare")
	var witnesses []witness
	for _, name := range []string{"ana", "viewer", "support"} {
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
		for range 10 {
			review := anyChange(rt, app, admin, held, spare)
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
