package web_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestNamesThatDifferOnlyInCaseAreRefused(t *testing.T) {
	t.Parallel()
	app := New(t)
	address := app.ConnectHTTP("notes", upstreamtest.Options{}).URL
	app.Another("acme")
	app.Apply(`{roles: [{name: ops}], rules: [{name: no, when: "false", then: deny}]}`)
	app.Apply(`webhooks: [{name: chat, url: "` + address + `"}]`)
	admin := app.SignIn("admin")
	events := len(app.Events())

	for _, c := range []struct {
		path    string
		fields  []string
		refusal string
	}{
		{"/connections", []string{"name", "Notes", "environment", "staging", "url", address}, "connection named notes"},
		{"/settings/workspaces", []string{"name", "ACME"}, "workspace named acme"},
		{"/roles", []string{"name", "OPS"}, "role named ops"},
		{"/rules", []string{"name", "NO", "when", "false", "then", "deny"}, `rule named "no"`},
		{"/settings/notifications/webhooks", []string{"name", "Chat", "url", address}, "Chat is taken"},
	} {
		response := admin.Post(c.path, c.fields...)
		Equal(t, c.path, response.Status, http.StatusUnprocessableEntity)
		Contains(t, response.Words(), c.refusal)
	}
	err := app.TryApply(`connections: [{name: NOTES, url: "`+address+`"}]`, false)
	Contains(t, fmt.Sprint(err), "line 1: a connection named notes already exists")
	err = app.DB.ChangeOrCreate(t.Context(), "Acme", Operator, func(*models.Change) error { return nil })
	Contains(t, fmt.Sprint(err), "a workspace named acme already exists")

	Equal(t, "events", len(app.Events()), events)
	workspaces, err := models.ListWorkspaces(t.Context(), app.DB)
	Must(t, err)
	Equal(t, "workspaces", len(workspaces), 2)

	Must(t, app.TryApply(`
members: [{email: admin@example.com, roles: [admin]}]
connections: [{name: Notes, url: "`+address+`"}]`, true))
	Equal(t, "a name that replaces its twin", app.Connection("Notes").Name, "Notes")
}

func TestTwinsFromAnEarlierVersionCanStillBeChanged(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("notes", upstreamtest.Options{})
	app.ConnectHTTP("twin", upstreamtest.Options{})
	app.Another("acme")
	twin := app.Another("twin")
	app.Exec("UPDATE connections SET name = 'Notes' WHERE name = 'twin'")
	app.Exec("UPDATE workspaces SET name = 'ACME' WHERE name = 'twin'")

	exported := app.SignIn("admin").Get("/settings/export").Body
	Contains(t, exported, "name: notes", "name: Notes")
	Must(t, app.TryApply(exported, true))
	Contains(t, fmt.Sprint(app.TryApply("connections: [{name: notes}, {name: notes}]", false)), "already listed")

	app.Apply("connections: [{name: Notes, max_calls: 3}]")
	Equal(t, "the one named", app.Connection("Notes").MaxCalls, 3)
	Equal(t, "its twin", app.Connection("notes").MaxCalls, 64)
	Must(t, app.DB.ChangeOrCreate(t.Context(), "ACME", Operator, func(c *models.Change) error {
		Equal(t, "the workspace", c.Workspace.ID, twin.WorkspaceID)
		return nil
	}))
}
