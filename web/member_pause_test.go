package web_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/behalf-gateway/behalf/models/approval"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestAMembersPauseStopsAllTheirAgents(t *testing.T) {
	t.Parallel()
	app, held := New(t), NewHeld(t)
	app.Connect("up", "url: "+held.URL)
	p := &parked{App: app, client: app.Client("editor")}
	p.setRules(`{name: ask, when: 'has(args.ask)', then: approve}`)
	p.ref = p.parks("up_write", `{"ask":1}`)
	running := p.client.Start(t.Context(), "up_echo", `{"a":"held"}`)
	held.Await(t, 1)
	bot := addBot(app, "nightly", "editor", "up_echo").run()
	admin, editor, page := app.SignIn("admin"), app.SignIn("editor"), "/members/"+app.User("editor").ID
	stale := admin.Form(admin.Get(page), "Pause writes")

	admin.Press(page, "Pause all")
	Equal(t, "the running call", (<-running).Code(), "cancelled")
	Eventually(t, "the card is cancelled", func() bool { return p.card().State == approval.Cancelled })
	Contains(t, p.card().Reason, "admin@example.com paused them")
	Equal(t, "their bot", bot.Call("up_echo", `{}`).Code(), "workspace_paused")
	Equal(t, "a new grant", app.Client("editor").Call("up_echo", `{}`).Code(), "workspace_paused")
	refusal := app.LastAction()
	Equal(t, "the gate", refusal.Gate, 4)
	Contains(t, admin.Get("/audit/"+refusal.Ref).Words(), "Resume the agents of editor@example.com", "Open the member")
	editor.Post("/assistant/run", "tool", "up_echo")
	app.AwaitChats()
	Equal(t, "the assistant", fmt.Sprint(app.LastAction().Source, " ", app.LastAction().Gate), "assistant 4")
	Equal(t, "runs", len(held.Calls()), 0)
	Equal(t, "another member", colleague(app).Call("up_echo", `{}`).Code(), "ok")

	Contains(t, editor.Get("/connect").Words(), "Your agents are paused")
	Contains(t, admin.Get("/approvals").Words(), "Paused members", "Agents of editor@example.com")
	Contains(t, admin.Get("/members").Words(), "Agents paused")
	Contains(t, admin.Get("/audit?log=admin").Words(), "paused all agents' calls on behalf of editor@example.com")
	Equal(t, "resuming themselves", editor.Post(page+"/pause", "pause", "").Status, http.StatusForbidden)
	Equal(t, "loosening a pause unseen", stale.Submit().Status, http.StatusConflict)
	admin.Press("/clients", "Resume: editor@example.com")
	Equal(t, "resumed", p.writes(1), 1)
}

func TestAFileCarriesMembersPauses(t *testing.T) {
	t.Parallel()
	p := limited(t)
	unpaused := workspaceFileOf(p.App)
	p.Apply("paused_members: {editor@example.com: writes}")
	Equal(t, "a read", p.client.Call("up_echo", `{}`).Code(), "ok")
	Equal(t, "a write", p.client.Call("up_write", `{}`).Code(), "workspace_paused")
	before := p.Domain()
	Contains(t, workspaceFileOf(p.App), "paused_members:\n  editor@example.com: writes")
	Must(t, p.TryApply(workspaceFileOf(p.App), true))
	Must(t, p.TryApply(unpaused, true))
	Contains(t, fmt.Sprint(p.TryApply("paused_members: {nobody@example.com: all}", false)), "line 1", "nobody@example.com")
	Contains(t, fmt.Sprint(p.TryApply("paused_members: {editor@example.com: some}", false)), "all", "writes", "none")
	Equal(t, "the data", p.Domain(), before)
	p.Apply("paused_members: {editor@example.com: none}")
	Equal(t, "resumed", p.writes(1), 1)
}
