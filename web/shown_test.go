package web_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/content"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/policy"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestAReplaySaysSoInItsStructuredContent(t *testing.T) {
	t.Parallel()
	app := New(t)
	up := app.ConnectHTTP("up", upstreamtest.Options{})
	for _, version := range []string{Legacy, Modern} {
		session := app.SDK("editor", version, nil)
		structured := func(arguments string) string {
			result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "up_wipe", Arguments: jsontext.Value(arguments)})
			Must(t, err)
			text, err := json.Marshal(result.StructuredContent)
			Must(t, err)
			return string(text)
		}
		for _, arguments := range []string{`{"text":"A"}`, `{"text":"B"}`} {
			structured(arguments)
			Equal(t, "a run", structured(confirmed(arguments)), arguments)
		}
		Contains(t, structured(confirmed(`{"text":"A"}`)), `"behalf/replay"`, "Nothing ran again", `"text":"A"`)
	}
	Equal(t, "runs", len(up.Calls()), 4)
}

func TestARepeatOfAnApprovedCallFitsItsOutputSchema(t *testing.T) {
	t.Parallel()
	const tool = `{"name":%q,"inputSchema":{"type":"object"},"annotations":{"destructiveHint":false},
		"outputSchema":{"type":"object","properties":{"text":{}},"additionalProperties":%t}}`
	app := New(t)
	up := app.ConnectHTTP("up", upstreamtest.Options{Tools: []string{fmt.Sprintf(tool, "open", true), fmt.Sprintf(tool, "closed", false)}})
	app.Apply(writesNeedAnApprover)
	p, approver := &parked{App: app, client: app.Client("editor")}, app.SignIn("approver")
	const a, b = `{"text":"A"}`, `{"text":"B"}`
	for _, name := range []string{"up_open", "up_closed"} {
		for _, arguments := range []string{a, b} {
			p.ref = p.parks(name, arguments)
			approver.Press(p.path(), "Approve")
			Eventually(t, "it has run", func() bool { return p.card().State == approval.Done })
		}
	}
	for _, name := range []string{"up_open", "up_closed"} {
		schema := policy.NewSchema(p.client.List().Tools()[name].Get("outputSchema"))
		for _, arguments := range []string{a, b} {
			structured := p.client.Call(name, arguments).Result().Get("structuredContent")
			Contains(t, string(structured), "behalf/approval", "Nothing ran again", arguments[1:])
			_, _, err := schema.Check(structured, false)
			Must(t, err)
		}
	}
	Contains(t, string(p.check().Result().Get("structuredContent")), "behalf/approval")
	Equal(t, "runs", len(up.Calls()), 4)
}

func approvePage(app *App, id string) {
	app.Change(func(ctx context.Context, c *models.Change) error {
		_, err := content.Approve(ctx, c, content.Verdict{PageID: id})
		return err
	})
}

func TestAPreviewThatNoLongerHoldsIsShownAgain(t *testing.T) {
	t.Parallel()
	app := New(t)
	up := app.ConnectHTTP("up", upstreamtest.Options{})
	agent := app.Client("editor")
	Contains(t, agent.Call("schedule_pages", schedule).Text(), "Schedule 1 of 3")
	approvePage(app, "draft-post")
	before := app.Domain()
	again := agent.Call("schedule_pages", confirmed(schedule))
	Contains(t, again.Text(), `"preview":true`, "Schedule 2 of 3", "no longer holds")
	Equal(t, "its row", app.LastAction().Ref, again.JSON().Text("ref"))
	Equal(t, "stored data", app.Domain(), before)
	Contains(t, agent.Call("schedule_pages", confirmed(schedule)).Text(), `"scheduled":2`)

	Contains(t, agent.Call("up_wipe", `{}`).Text(), "(staging)")
	app.Apply("{connections: [{name: up, environment: development}]}")
	Contains(t, agent.Call("up_wipe", confirmed(`{}`)).Text(), "(development)", "no longer holds")
	Equal(t, "runs", len(up.Calls()), 0)
	Equal(t, "confirmed anew", agent.Call("up_wipe", confirmed(`{}`)).Code(), "ok")
}

// beforeRequest runs fn before the nth request from now that a built-in tool makes to its route.
func beforeRequest(app *App) func(nth int64, fn func()) {
	var left atomic.Int64
	var pending atomic.Pointer[func()]
	app.Guard.UseAPI(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if left.Add(-1) == 0 {
			(*pending.Load())()
		}
		app.InProcessAPI.ServeHTTP(w, r)
	}))
	return func(nth int64, fn func()) {
		pending.Store(&fn)
		left.Store(nth)
	}
}

func TestAChangeJustBeforeAnApprovedRunStopsIt(t *testing.T) {
	t.Parallel()
	app := New(t)
	before := beforeRequest(app)
	app.Apply(writesNeedAnApprover)
	p := &parked{App: app, client: app.Client("editor")}
	p.ref = p.parks("schedule_pages", schedule)
	before(2, sync.OnceFunc(func() { approvePage(app, "draft-post") })) // the first is the dry run on Approve
	p.approve("approver")
	Contains(t, p.check().Text(), "no longer as it was shown")
	Equal(t, "pages scheduled", countEvents(app, "mcp page.schedule"), 0)
	Equal(t, "a repeat gets a new card", p.parks("schedule_pages", schedule) != p.ref, true)
}

func TestACardIsCancelledWhenWhatItSaysChanges(t *testing.T) {
	t.Parallel()
	p := park(t, writesNeedAnApprover)
	approver := p.SignIn("approver")
	for _, c := range []struct{ change, reason string }{
		{"environment: production", "from staging to production"},
		{"tools: {write: {risk: low}}", "from high to low"},
		{"tools: {write: {risk: low, headline: 'Erase {id}'}}", "is said to do"},
	} {
		form := approver.Form(approver.Get(p.path()), "Approve")
		p.Apply("connections: [{name: up, " + c.change + "}]")
		form.Submit()
		Equal(t, c.change, p.card().State, approval.Cancelled)
		Contains(t, p.card().Reason, c.reason)
		p.ref = p.parks("up_write", `{"id":1}`)
	}
	Equal(t, "runs", len(p.up.Calls()), 0)
}

func TestReadersGetOnlyWhatTheReviewerSaw(t *testing.T) {
	t.Parallel()
	app := New(t)
	const body = "<!-- hiddennote -->\n\n<div>hiddendiv</div>\n\nHello <hiddenname>, quince_jam is \\<b> ![hiddenalt](x.png)\n\n[//]: # (hiddenref)"
	id := publish(app, "Fruit", body)
	check := func() {
		docs, visitor := docsClient(app, ""), app.Stranger()
		Contains(t, docs.Call("search_docs", `{"query":"hiddennote"}`).Text(), `"total":0`)
		for _, text := range []string{
			docs.Call("search_docs", `{"query":"quince"}`).Text(), docs.Call("list_docs", `{}`).Text(),
			visitor.Get(demoSite).Words(), visitor.Get(demoSite + "?q=quince").Words(), visitor.Get(demoSite + "/pages/" + id).Words(),
		} {
			Contains(t, text, "Hello , quince_jam is <b>")
			Lacks(t, text, "hidden")
		}
		Equal(t, "get_doc", docs.Call("get_doc", `{"pageId":"`+id+`"}`).JSON().Text("body"), `Hello , quince\_jam is &lt;b&gt;`)
	}
	check()
	Contains(t, app.SignIn("editor").Get("/pages/"+id).Words(), "left out here and for readers")
	Equal(t, "its author keeps the source", page(app, id).Body, body)

	// As an earlier release stored it.
	app.Exec("UPDATE pages SET reader_body = NULL")
	_, err := app.DB.WriteOne(t.Context(), "INSERT INTO page_words VALUES (?, ?, ?, 1, 0)", app.WorkspaceID, []byte("hiddennote"), id)
	Must(t, err)
	Must(t, app.DB.Write(t.Context(), content.UpgradePages))
	check()
}

func TestAFormFromAStaleScreenIsAConflict(t *testing.T) {
	t.Parallel()
	app := New(t)
	slow, quick := app.SignIn("editor"), app.SignIn("admin")
	const launch, draft, when = "/pages/launch-post", "/pages/draft-post", "2099-01-15T09:00"
	app.Client("editor").Call("update_page_draft", `{"pageId":"draft-post","body":"Suggested"}`)
	for _, c := range []struct {
		path, button string
		typed        []string
		meanwhile    func()
	}{
		{launch, "Schedule", []string{"publishedAt", when}, func() {
			quick.Press(launch+"/edit", "Save draft", "body", "Unseen")
			quick.Press(launch, "Approve")
		}},
		{launch, "Schedule", []string{"publishedAt", when}, func() { quick.Press(launch, "Schedule", "publishedAt", "2098-01-15T09:00") }},
		{launch, "Publish now", nil, func() { quick.Press(launch, "Reject page", "reason", "Not yet") }},
		{launch, "Approve", nil, func() { quick.Press(launch, "Reject page", "reason", "Never") }},
		{launch + "/edit", "Save draft", []string{"body", "Mine"}, func() { quick.Press(launch, "Approve") }},
		{launch, "Delete this page", nil, func() { quick.Press(launch, "Publish now") }},
		{draft, "Accept suggestion", nil, func() { quick.Press(draft, "Approve") }},
		{"/campaigns", "Save audience", []string{"persona", "9"}, func() { quick.Press("/campaigns", "Save audience", "account", "104") }},
	} {
		stale := slow.Form(slow.Get(c.path), c.button).With(c.typed...)
		c.meanwhile()
		before := app.Domain()
		refused := stale.Submit()
		Equal(t, c.button, refused.Status, http.StatusConflict)
		Equal(t, c.button+": stored data", app.Domain(), before)
		if strings.HasPrefix(c.button, "Save") {
			again := slow.Form(refused, c.button)
			Equal(t, c.button+": what was entered", strings.TrimSpace(again.Get(c.typed[0])), c.typed[1])
			Equal(t, c.button+", once seen", again.Submit().Status, http.StatusSeeOther)
		}
		if c.button == "Save draft" {
			quick.Press(launch, "Approve")
		}
	}
}

func TestAnAllowanceEndsWithItsEnvironment(t *testing.T) {
	t.Parallel()
	p := park(t, strings.Replace(writesNeedAnApprover, "then:", "allow_hour: true, then:", 1))
	p.SignIn("approver").Press(p.path(), "Approve", "hour", "yes")
	Equal(t, "on staging", p.client.Call("up_write", `{"n":1}`).Code(), "ok")
	p.Apply("connections: [{name: up, environment: production}]")
	p.parks("up_write", `{"n":2}`)
	Equal(t, "runs", len(p.up.Calls()), 2)
}
