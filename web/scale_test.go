package web_test

import (
	"context"
	"fmt"
	mathrand "math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/chain"
	"github.com/behalf-gateway/behalf/models/grants"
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
			_, err = app.Tokens.Issue(ctx, c, user, "client", grants.Terms{Lifetime: time.Hour})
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

// fillTrail copies a real call's row over some days, and indexes the copies. It varies all that a query can ask about.
func fillTrail(app *App, rows, days int) {
	ctx := app.T.Context()
	app.Client("editor").Call("c0_tool_0", `{"n":1}`)
	template := *app.LastAction()
	grants, err := models.LiveGrants(ctx, app.DB, app.WorkspaceID, models.GrantFilter{})
	Must(app.T, err)
	random := mathrand.New(mathrand.NewPCG(1, 2))
	for start := 0; start < rows; start += 1000 {
		batch := make([]models.Action, 1000)
		for i := range batch {
			// Sixteen sessions are at work at a time, and each makes about sixty calls.
			n := start + i
			session := n/1000*16 + random.IntN(16)
			grant, row := grants[session%len(grants)], template
			row.ID, row.Ref, row.UserID, row.UserEmail, row.GrantID = 0, models.NewRef(), grant.UserID, grant.Email, grant.ID
			row.Client, row.SessionID, row.Connection = fmt.Sprint("Client ", session%len(grants)%8), fmt.Sprintf("mcp:%032x", session), fmt.Sprintf("c%d", random.IntN(20))
			row.ToolName, row.InputsJSON = fmt.Sprintf("%s_tool_%d", row.Connection, random.IntN(5)), fmt.Sprintf(`{"n":%d,"path":"reports/file%d.md"}`, n, random.IntN(5000))
			row.CreatedAt = template.CreatedAt.Add(-time.Duration(days) * 24 * time.Hour / time.Duration(rows) * time.Duration(rows-n)).Truncate(time.Microsecond)
			if chance := random.IntN(1000); chance < 30 {
				row.Status, row.Error, row.Gate = models.StatusErrored, "not_delegated", 6
			} else if chance == 30 {
				row.Status, row.Error, row.Environment, row.Source = models.StatusUnknown, "upstream_error", models.Production, models.SurfaceAssistant
			}
			batch[i] = row
		}
		_, err := app.DB.NewInsert().Model(&batch).Exec(ctx)
		Must(app.T, err)
	}
	Must(app.T, audit.Index(ctx, app.DB))
}

// BenchmarkTrail times the explorer's pages over thirty days of calls by 200 members:
// each as it is first served, which is its rows, and then with its counts.
func BenchmarkTrail(b *testing.B) {
	for _, rows := range []int{100_000, 1_000_000} {
		b.Run(strconv.Itoa(rows), func(b *testing.B) {
			app := New(b)
			app.Apply("retention: {payloads: forever}")
			crowd(app, 200, 100)
			fillTrail(app, rows, 30)
			Eventually(b, "the trail is sealed", func() bool {
				held, err := chain.Holds(b.Context(), app.DB, app.LastAction())
				return held || err != nil
			})
			if models.IsPostgres(app.DB) {
				_, err := app.DB.ExecContext(b.Context(), "VACUUM ANALYZE") // as autovacuum would have
				Must(b, err)
			}
			last, admin := app.LastAction(), app.SignIn("admin")
			page := func(name, path string) {
				name = strings.NewReplacer(last.GrantID, "", last.SessionID, "", last.Ref, "").Replace(name)
				b.Run(name, func(b *testing.B) {
					for b.Loop() {
						Equal(b, "status", admin.Get(path).Status, http.StatusOK)
					}
				})
			}
			for name, path := range map[string]string{
				"overview": "/", "deep": "/audit?view=flat&before=2000", "ref": "/audit/" + last.Ref, "member": "/members/" + last.UserID,
				"users": "/audit/values?key=user", "tools": "/audit/values?key=tool",
			} {
				page("page/"+name, path)
			}
			for kind, queries := range trailQueries(last) {
				for _, query := range queries {
					page("rows/"+kind+"/"+query, "/audit?q="+url.QueryEscape(query))
					page("counts/"+kind+"/"+query, "/audit?count=on&q="+url.QueryEscape(query))
				}
			}
		})
	}
}

func trailQueries(last *models.Action) map[string][]string {
	terms := []string{
		"user:member7@example.com", "user:member1*", `client:"client 3"`, "grant:" + last.GrantID, "session:" + last.SessionID,
		"tool:c3_tool_1", "tool:c1*", "tool:absent", "connection:c7", "-connection:c7", "env:production", "source:assistant",
		"outcome:ran", "outcome:refused", "gate:6", "-status:auto_run", "file77", "reports", "absent",
	}
	queries := map[string][]string{"combined": {
		"", "until:20d", "user:member7@example.com outcome:failed", "user:member7@example.com tool:c3_tool_1 outcome:refused",
		"-user:member7@* -tool:c3_tool_1 -outcome:refused", `client:"client 3" connection:c7 reports`, "reports -file77 tool:c1*",
		"file7*", "*le77", "f*7*d", "-reports", "ref:zz*", "user:member7@example.com user:member8@example.com -client:client*",
	}}
	for _, term := range terms {
		queries["week"] = append(queries["week"], term+" since:7d")
		queries["month"] = append(queries["month"], term+" since:30d")
	}
	return queries
}

// BenchmarkLargeWorkspace times pages and reviews with 5,000 members, 2,000 tools and 100,000 recent calls.
func BenchmarkLargeWorkspace(b *testing.B) {
	app := New(b)
	crowd(app, 5000, 2000)
	fillTrail(app, 100_000, 6)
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
	b.Run("impact/review-and-save-an-access-list", func(b *testing.B) {
		for level := "own"; b.Loop(); level = map[string]string{"own": "view", "view": "own"}[level] {
			admin.Save(admin.Press("/connections/c1", "Give access", "subject", "role:editor", "level", level))
		}
	})
}
