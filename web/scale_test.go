package web_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// crowd fills the workspace with members and with tools in 20 connections. A tenth of the members have a list of their own.
func crowd(app *App, members, tools int) {
	var definitions []string
	for i := range tools / 20 {
		definitions = append(definitions, readTool(fmt.Sprintf("tool_%d", i), `{"type":"object","properties":{"n":{"type":"integer"}}}`))
	}
	for i := range 20 {
		app.ConnectHTTP(fmt.Sprintf("c%d", i), upstreamtest.Options{Tools: definitions})
	}
	state, err := app.Guard.State(app.T.Context(), app.WorkspaceID)
	Must(app.T, err)
	app.Change(func(ctx context.Context, c *models.Change) error {
		for i := range members {
			user, err := c.EnsureUser(ctx, fmt.Sprintf("member%d@example.com", i))
			Must(app.T, err)
			Must(app.T, c.SetMember(ctx, user, []string{[]string{"editor", "viewer"}[i%2]}))
			_, err = app.Tokens.Issue(ctx, c, user, "client", time.Hour)
			Must(app.T, err)
			if i%10 == 9 {
				scope := models.Scope{Sources: map[string]models.Reach{state.Connections[i/10%20].ID: models.ReachAll}, Tools: []string{state.Tools[i%len(state.Tools)].ID}}
				_, err = c.NewInsert().Model(&models.Delegation{WorkspaceID: app.WorkspaceID, UserID: user.ID, Scope: scope}).Exec(ctx)
				Must(app.T, err)
			}
		}
		return nil
	})
}

// fillTrail copies a real call's row over the last six days, varying its caller and its tool among those of crowd.
func fillTrail(app *App, rows int) {
	ctx := app.T.Context()
	app.Client("editor").Call("c0_tool_0", `{"n":1}`)
	template := *app.LastAction()
	grants, err := models.LiveGrants(ctx, app.DB, app.WorkspaceID, models.GrantFilter{})
	Must(app.T, err)
	for start := 0; start < rows; start += 1000 {
		batch := make([]models.Action, 1000)
		for i := range batch {
			n := start + i
			grant, row := grants[n/20%len(grants)], template
			row.ID, row.Ref, row.UserID, row.UserEmail, row.GrantID = 0, models.NewRef(), grant.UserID, grant.Email, grant.ID
			row.Connection = fmt.Sprintf("c%d", n%20)
			row.ToolName, row.InputsJSON = fmt.Sprintf("%s_tool_%d", row.Connection, n%7), fmt.Sprintf(`{"n":%d}`, n)
			row.CreatedAt = template.CreatedAt.Add(-6 * 24 * time.Hour / time.Duration(rows) * time.Duration(rows-n))
			batch[i] = row
		}
		_, err := app.DB.NewInsert().Model(&batch).Exec(ctx)
		Must(app.T, err)
	}
}

// BenchmarkLargeWorkspace times pages and reviews with 5,000 members, 2,000 tools and 100,000 recent calls.
func BenchmarkLargeWorkspace(b *testing.B) {
	app := New(b)
	crowd(app, 5000, 2000)
	fillTrail(app, 100_000)
	app.Apply("members: [{email: admin@example.com, roles: [admin, editor]}]")
	admin := app.SignIn("admin")
	for name, path := range map[string]string{
		"members": "/members?page=50", "member": "/members/" + app.User("member0").ID, "roles": "/roles", "bans": "/bans", "tools": "/tools?page=2",
		"delegation": "/delegation", "delegations": "/delegation/members", "connection": "/connections/c1", "clients": "/clients?page=50", "explain": "/explain?tool=c1_tool_1",
	} {
		b.Run("page/"+name, func(b *testing.B) {
			for b.Loop() {
				Equal(b, "status", admin.Get(path).Status, http.StatusOK)
			}
		})
	}
	b.Run("page/first-after-a-change", func(b *testing.B) {
		for b.Loop() {
			app.Exec("UPDATE workspaces SET version = version + 1")
			Equal(b, "status", admin.Get("/members").Status, http.StatusOK)
		}
	})
	for name, form := range map[string]*Form{
		"hide-one-tool":     admin.Form(admin.Get("/tools"), "Review and save").With("pick", "c0_tool_0", "bulk", "hide:mcp"),
		"hide-every-tool":   admin.Form(admin.Get("/tools"), "Review and save").With("pick", "*", "bulk", "hide:mcp"),
		"rule-on-arguments": admin.Form(admin.Get("/rules/_new"), "Review and save").With("name", "odd", "when", "has(args.n) && args.n % 2 == 1", "then", "deny"),
	} {
		b.Run("impact/"+name, func(b *testing.B) {
			for b.Loop() {
				Contains(b, form.Submit().Body, "would have been refused")
			}
		})
	}
}
