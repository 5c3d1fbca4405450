package web_test

import (
	"context"
	"encoding/csv"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/rawjson"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestNothingRunsWithoutItsIntent(t *testing.T) {
	t.Parallel()
	app := New(t)
	upstream := app.ConnectHTTP("up", upstreamtest.Options{})
	client := app.Client("editor")
	restore := app.FailWrites("INSERT", "ai_actions")
	Equal(t, "code", client.Call("up_write", `{}`).Code(), "audit_unavailable")
	Equal(t, "calls upstream", len(upstream.Calls()), 0)

	restore()
	client.Start(t.Context(), "up_slow_write", forever)
	Eventually(t, "the tool runs", func() bool { return len(upstream.Calls()) == 1 })
	Equal(t, "its row by then", app.LastAction().Status, models.StatusRunning)
}

func TestNoResultLeavesWithoutItsOutcome(t *testing.T) {
	t.Parallel()
	app := New(t)
	upstream := app.ConnectHTTP("up", upstreamtest.Options{})
	client := app.Client("editor")
	restore := app.FailWrites("UPDATE", "ai_actions")
	answer := client.Call("up_write", `{"say":"private"}`)
	Equal(t, "code", answer.Code(), "audit_unavailable")
	Lacks(t, answer.Body, "private")
	restore()
	Eventually(t, "the outcome is written after all", func() bool { return app.LastAction().Status == models.StatusAutoRun })
	Equal(t, "times it ran", len(upstream.Calls()), 1)
}

func TestAChangeAndItsEventCommitTogether(t *testing.T) {
	t.Parallel()
	app := New(t)
	before := app.Domain()
	restore := app.FailWrites("INSERT", "admin_events")
	if app.TryApply("members: [{email: viewer@example.com, roles: [admin]}]", false) == nil {
		t.Error("the change went through without its event")
	}
	restore()
	Equal(t, "stored data", app.Domain(), before)
}

func TestLosingAccessCancelsRunningCalls(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*App){
		"ban":        func(a *App) { a.Ban("editor") },
		"revocation": func(a *App) { a.Revoke("editor") },
		"removal":    func(a *App) { a.Remove("editor") },
		"delegation": func(a *App) { a.Delegate("editor") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			app := New(t)
			upstream := app.ConnectHTTP("up", upstreamtest.Options{Modern: true})
			app.Client("viewer").Start(t.Context(), "up_wait", forever)
			Eventually(t, "a bystander's call runs", func() bool { return len(upstream.Calls()) == 1 })
			running := app.Client("editor").Start(t.Context(), "up_wait", forever)
			Eventually(t, "the call runs", func() bool { return len(upstream.Calls()) == 2 })
			change(app)
			Eventually(t, "it is cancelled upstream", func() bool { return upstream.Cancelled() == 1 })
			Equal(t, "code", (<-running).Code(), "cancelled")
			Equal(t, "rows", fmt.Sprintf("%s %s", app.Actions()[0].Status, app.Actions()[1].Status), "running cancelled")
		})
	}
}

func TestSecretsStayOutOfResultsPagesLogsAndStorage(t *testing.T) {
	t.Parallel()
	const secret, password = `tok-5f3a"9c/71e2`, "hunter2-hunter2"
	app := New(t)
	server := app.ConnectHTTP("web", upstreamtest.Options{}, "headers: {Authorization: 'Bearer "+secret+"'}")
	app.ConnectStdio("pipe", upstreamtest.Options{}, "env: {API_KEY: '"+secret+"'}")
	app.Apply("connections: [{name: pipe, access: {admin@example.com: own, 'role:editor': edit}}]")
	editor := app.Client("editor")
	seen := editor.Call("web_env", `{}`).Body + editor.Call("pipe_env", `{}`).Body
	Contains(t, seen, "API_KEY=[masked]")
	Equal(t, "the upstream gets it", server.Calls()[0].Header.Get("Authorization"), "Bearer "+secret)

	quoted := `{"note":` + string(rawjson.String("is it "+secret+"?")) + `}`
	seen += editor.Call("web_echo", quoted).Body
	Equal(t, "refused", app.Client("viewer").Call("web_write", quoted).Code(), "no_connection_access")
	Equal(t, "a refused call's arguments", app.LastAction().InputsJSON, `{"note":"is it [masked]?"}`)

	Contains(t, editor.Call("web_echo", `{"db":{"Password":"`+password+`"},"max_tokens":5}`).Body, password)
	Equal(t, "masked by key", app.LastAction().InputsJSON, `{"db":{"Password":"[masked]"},"max_tokens":5}`)

	editor.Call("web_ech", `{"note":`+string(rawjson.String(secret+" "+editor.Token))+`}`)
	Equal(t, "sent to a mistyped tool", app.LastAction().InputsJSON, `{"note":"[masked] [masked]"}`)

	admin := app.SignIn("admin")
	seen += admin.Post("/connections", "name", "two words", "environment", "staging", "url", server.URL, "headers", "X-Key: "+secret).Body
	Contains(t, admin.Post("/connections", "name", "query", "environment", "staging", "url", server.URL+"?key=in-the-url").Header.Get("Location"), "query")
	Lacks(t, strings.Join(app.Events(), "\n"), "in-the-url")
	Eventually(t, "stderr is shown", func() bool { return strings.Contains(admin.Get("/connections/pipe").Body, "API_KEY=[masked]") })
	seen += admin.Get("/connections/pipe").Body + admin.Get("/connections/web").Body + admin.Get("/audit?log=admin").Body
	Lacks(t, seen+app.Dump()+app.Log.String(), "5f3a", "71e2")
	Lacks(t, app.Dump(), password, Password)
}

func TestARefusedCallDecryptsNoCredential(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{}, "headers: {X-Key: some-secret}")
	app.Exec("UPDATE connections SET sealed_secrets = sealed_masks") // any attempt to decrypt now fails, and is logged
	Equal(t, "refused", app.Client("viewer").Call("up_write", `{}`).Code(), "no_connection_access")
	app.Exec("UPDATE workspaces SET version = version + 1")
	Equal(t, "refused again", app.Client("viewer").Call("up_write", `{}`).Code(), "no_connection_access")
	Lacks(t, app.Log.String(), "decrypt")
	Equal(t, "allowed", app.Client("viewer").Call("up_echo", `{}`).Code(), "upstream_error")
	Contains(t, app.Log.String(), "decrypt")
}

func TestANewAddressErasesSecretsAndUnacceptsTools(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{}, "headers: {X-Key: some-secret}")
	elsewhere := upstreamtest.NewHTTP(t, upstreamtest.Options{})
	err := app.TryApply("connections: [{name: up, url: '"+elsewhere.URL+"', headers: {X-Key: (unchanged)}}]", false)
	Contains(t, fmt.Sprint(err), "X-Key needs a value")

	app.Apply("connections: [{name: up, url: '" + elsewhere.URL + "'}]")
	client := app.Client("editor")
	Equal(t, "before review", client.Call("up_echo", `{}`).Code(), "unknown_tool")
	app.Apply("connections: [{name: up, accept_tools: true}]")
	Equal(t, "after review", client.Call("up_echo", `{}`).Code(), "ok")
	Equal(t, "the old secret", elsewhere.Calls()[0].Header.Get("X-Key"), "")
}

func TestWhoSeesWhichCalls(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	app.Another("other")
	app.Client("editor").Call("up_echo", `{"plan":"confidential"}`)
	ref := app.LastAction().Ref
	for _, c := range []struct {
		who               string
		sees, seesPayload bool
		reveal            int
	}{
		{"editor", true, true, http.StatusForbidden}, {"viewer", false, false, http.StatusForbidden},
		{"support", true, false, http.StatusForbidden}, {"admin", true, false, http.StatusSeeOther}, {"other-admin", false, false, http.StatusNotFound},
	} {
		visitor := app.SignIn(c.who)
		Equal(t, c.who+" lists it", strings.Contains(visitor.Get("/audit").Body+visitor.Get("/").Body, ref), c.sees)
		page := visitor.Get("/audit/" + ref)
		Equal(t, c.who+" opens it", page.Status == http.StatusOK, c.sees)
		Equal(t, c.who+" reads it", strings.Contains(page.Body, "confidential"), c.seesPayload)
		Equal(t, c.who+" finds it by its arguments", strings.Contains(visitor.Get("/audit?q=confidential").Body, ref), c.who == "editor" || c.who == "admin")
		revealed := visitor.Post("/audit/" + ref + "/reveal")
		Equal(t, c.who+" reveals it", revealed.Status, c.reveal)
		Equal(t, c.who+" then reads it", strings.Contains(visitor.Get("/audit/"+ref).Body, "confidential"), c.seesPayload || c.reveal == http.StatusSeeOther)
	}
	Equal(t, "reveals on record", strings.Count(strings.Join(app.Events(), "\n"), "audit.reveal "+ref), 1)
	Equal(t, "a viewer opens admin events", app.SignIn("viewer").Get("/audit?log=admin").Status, http.StatusForbidden)
}

func TestSearchAndExport(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	editor, viewer := app.Client("editor"), app.Client("viewer")
	editor.Call("up_echo", `{}`)
	viewer.Call("up_write", `{}`)
	viewer.Call("up_fail", `{}`)
	editor.Call("=cmd|' /C calc'!A0", `{}`)
	rows := app.Actions()
	export := func(e audit.Export, text string) string {
		var out strings.Builder
		var err error
		e.WorkspaceID = app.WorkspaceID
		e.Reader = Operator
		e.Query, err = audit.ParseQuery(text)
		Must(t, err)
		_, err = e.Stream(t.Context(), app.DB, &out)
		Must(t, err)
		return out.String()
	}
	for query, want := range map[string]string{
		"": "0123", "user:Viewer@example.com": "12", "-user:viewer@*": "03", "tool:up_* status:errored": "12", "tool:up_echo tool:up_fail": "02",
		"outcome:refused": "13", "outcome:failed": "2", "env:staging connection:up error:no_connection_access": "1", `client:"test-client" source:mcp since:1h`: "0123",
		"until:2020-01-01": "", rows[2].Ref: "2", rows[0].SessionID: "03", "grant:" + rows[1].GrantID: "12", "tool:up%": "", `tool:"' OR 1=1 --"`: "", "write": "1",
	} {
		got, lines := "", export(audit.Export{}, query)
		for i, row := range rows {
			if strings.Contains(lines, `"ref":"`+row.Ref) {
				got += fmt.Sprint(i)
			}
		}
		Equal(t, query, got, want)
	}

	table, err := csv.NewReader(strings.NewReader(export(audit.Export{CSV: true}, ""))).ReadAll()
	Must(t, err)
	Equal(t, "header", strings.Join(table[0][:19], " "), "ref createdAt user toolName connection environment source status riskTier client grantId sessionId inputsJson resultJson recordCount error preview approvalRef durationMs")
	Equal(t, "a formula stays text", table[4][3], "'=cmd|' /C calc'!A0")
	Equal(t, "rows after a cursor", strings.Count(export(audit.Export{After: table[2][len(table[2])-1]}, ""), "\n"), 2)

	admin := app.SignIn("admin")
	for query, hint := range map[string]string{"usr:x": "there is no key usr", `tool:"open`: "quote is not closed", "since:soon": "write an age", "tool:": "a value is missing", "status:ok": "status must be one of"} {
		Contains(t, admin.Get("/audit?q="+url.QueryEscape(query)).Words(), hint)
	}
}

func TestFollowingWaitsForARunningCall(t *testing.T) {
	t.Parallel()
	app := New(t)
	upstream := app.ConnectHTTP("up", upstreamtest.Options{})
	ctx, stop := context.WithCancel(t.Context())
	var feed Buffer
	ended := make(chan error)
	go func() {
		_, err := audit.Export{WorkspaceID: app.WorkspaceID, Reader: Operator, Follow: true}.Stream(ctx, app.DB, &feed)
		ended <- err
	}()
	app.Client("viewer").Start(t.Context(), "up_wait", `{"ms":700}`)
	Eventually(t, "the slow call runs", func() bool { return len(upstream.Calls()) == 1 })
	app.Client("editor").Call("up_echo", `{}`)
	Eventually(t, "both rows are fed", func() bool { return strings.Count(feed.String(), "\n") == 2 })
	stop()
	<-ended
	Equal(t, "finished rows", strings.Count(feed.String(), `"status":"auto_run"`), 2)
}
