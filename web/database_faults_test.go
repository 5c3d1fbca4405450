package web_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// A change of access makes the next call read everything again. Whichever read fails, the call must not run on less.
func TestACallIsRefusedWhicheverReadFails(t *testing.T) {
	t.Parallel()
	app := New(t)
	up := app.ConnectHTTP("up", upstreamtest.Options{})
	app.Apply(`rules: [{name: tainted, when: 'grant.read_untrusted', then: deny}]`)
	client := app.Client("editor")
	for n, table := range []string{
		"workspaces", "users", "members", "member_roles", "roles", "bans", "grants", "connections", "connection_access", "personal_credentials",
		"tools", "tool_settings", "delegations", "rules", "allowances", "previews", "approvals", "ai_actions",
	} {
		arguments := fmt.Sprintf(`{"n":%d}`, n)
		Equal(t, "the preview", client.Call("up_wipe", arguments).Code(), "preview")
		app.Exec("ALTER TABLE " + table + " RENAME TO unreadable")
		if table != "workspaces" {
			app.Exec("UPDATE workspaces SET version = version + 1")
		}
		answer := client.Call("up_wipe", confirmed(arguments))
		Equal(t, "without "+table, answer.Code(), "audit_unavailable")
		Lacks(t, answer.Body, "SQL", "no such table", "/audit/")
		Equal(t, "effects without "+table, len(up.Calls()), n)
		app.Exec("ALTER TABLE unreadable RENAME TO " + table)
		Equal(t, "with "+table+" back", client.Call("up_wipe", confirmed(arguments)).Text(), arguments)
	}
}

// failing runs a step while one kind of write fails, for each of these, and requires that it leaves nothing behind.
func (p *parked) failing(step func(what string), writes ...[2]string) {
	p.T.Helper()
	for _, write := range writes {
		what := write[0] + " of " + write[1]
		state := func() string {
			return fmt.Sprint(len(p.up.Calls()), len(p.Actions()), countRows(p.App, "previews WHERE run_ref = ''"), countRows(p.App, "approvals WHERE state = 'open'"))
		}
		before, restore := state(), p.FailWrites(write[0], write[1])
		step(what)
		Equal(p.T, "effects, rows, permits and open cards after a failed "+what, state(), before)
		restore()
	}
}

func (p *parked) unrecorded(tool, arguments string) func(string) {
	return func(what string) {
		Equal(p.T, "after a failed "+what, p.client.Call(tool, arguments).Code(), "audit_unavailable")
	}
}

var insertRow = [2]string{"INSERT", "ai_actions"}

func TestAConfirmedCallRunsOnceWhicheverWriteFails(t *testing.T) {
	t.Parallel()
	app := New(t)
	p := &parked{App: app, up: app.ConnectHTTP("up", upstreamtest.Options{}), client: app.Client("editor")}
	const arguments = `{"id":1}`
	p.failing(p.unrecorded("absent", `{}`), insertRow)
	p.failing(p.unrecorded("up_wipe", arguments), insertRow, [2]string{"INSERT", "previews"})
	Equal(t, "a preview that was not recorded permits nothing", p.client.Call("up_wipe", confirmed(arguments)).Code(), "preview")
	p.failing(p.unrecorded("up_wipe", confirmed(arguments)), insertRow, [2]string{"UPDATE", "previews"})

	restore := p.FailWrites("UPDATE OF sealed_reply", "previews")
	Contains(t, p.client.Call("up_wipe", confirmed(arguments)).Text(), "the result is withheld")
	restore()
	Equal(t, "the repeat", p.client.Call("up_wipe", confirmed(arguments)).Text(), arguments)
	p.failing(p.unrecorded("up_wipe", confirmed(arguments)), insertRow)
	Equal(t, "runs", len(p.up.Calls()), 1)
}

func TestACardRunsOnceWhicheverWriteFails(t *testing.T) {
	t.Parallel()
	app := New(t)
	p := &parked{App: app, up: app.ConnectHTTP("up", upstreamtest.Options{}), client: app.Client("editor")}
	app.Apply(writesNeedAnApprover)
	hook, approver := app.AddWebhook("chat"), app.SignIn("approver")
	press := func(button string) func(string) {
		return func(what string) {
			Equal(t, button+" with a failed "+what, approver.Press(p.path(), button).Status, http.StatusInternalServerError)
		}
	}
	notice := [2]string{"INSERT", "notifications"}
	p.failing(p.unrecorded("up_write", `{"id":1}`), insertRow, [2]string{"INSERT", "approvals"}, notice)
	p.ref = p.parks("up_write", `{"id":1}`)
	p.AwaitNotices()
	p.failing(press("Reject"), insertRow, [2]string{"UPDATE", "approvals"}, notice)
	p.failing(press("Approve"), [2]string{"INSERT", "approval_votes"}, [2]string{"INSERT", "admin_events"})
	Equal(t, "votes", len(p.card().Votes), 0)

	// The vote now stands, so the gateway tries the run by itself. The end of the card must be broken before its start is mended.
	p.failing(func(what string) {
		press("Approve")(what)
		p.Exec("ALTER TABLE webhooks RENAME TO unreadable")
	}, [2]string{"UPDATE OF run_ref", "approvals"})
	Eventually(t, "its outcome fails to be recorded", func() bool { return strings.Contains(p.Log.String(), "outcome could not be recorded") })
	Equal(t, "the trail meanwhile", p.statuses(), "awaiting_user_approval running")
	p.Exec("ALTER TABLE unreadable RENAME TO webhooks")
	Eventually(t, "the card ends", func() bool { return !p.card().EndedAt.IsZero() })

	p.failing(p.unrecorded("up_write", `{"id":1}`), insertRow, [2]string{"UPDATE OF collected", "approvals"})
	Equal(t, "the collected result", p.client.Call("up_write", `{"id":1}`).Text(), `{"id":1}`)
	Equal(t, "runs", len(p.up.Calls()), 1)
	p.AwaitNotices()
	Equal(t, "notices of its opening and its end", len(hook.Posts()), 2)
}

func TestCallsGoOnWhileSealingFails(t *testing.T) {
	t.Parallel()
	app := New(t)
	client, restore := app.Client("editor"), app.FailWrites("INSERT", "seals")
	Equal(t, "a call", client.Call("whoami", `{}`).Code(), "ok")
	Contains(t, fmt.Sprint(app.Chain.Seal(t.Context())), "the disk is full")
	Equal(t, "the next", client.Call("whoami", `{}`).Code(), "ok")
	restore()
	Eventually(t, "the rows are sealed after all", func() bool { return report(app).Unsealed == 0 })
}

// wired is an app whose commits can be broken.
func wired(t *testing.T) (p *parked, wire *Wire) {
	NeedPostgres(t)
	app := New(t, func(c *web.Config) {
		wire = NewWire(t, c.Storage.DatabaseURL)
		c.Storage.DatabaseURL = wire.URL
	})
	p = &parked{App: app, up: app.ConnectHTTP("up", upstreamtest.Options{}), client: app.Client("editor")}
	p.client.List() // loads the state, or a call's first commit would be of a stale refusal
	return p, wire
}

func TestABrokenCommitLeavesNoRowRunning(t *testing.T) {
	t.Parallel()
	p, wire := wired(t)
	settled := func() {
		t.Helper()
		Eventually(t, "no row is running", func() bool { return countRows(p.App, "ai_actions WHERE status = 'running'") == 0 })
	}
	for n, how := range []Break{LoseCommit, LoseAnswer, Delay} {
		wire.Break("up_write", how)
		Contains(t, p.client.Call("up_write", `{}`).Text(), "nothing ran")
		Eventually(t, "the intent has its row", func() bool { return len(p.Actions()) == n+1 })
		settled()
		if how == Delay {
			wire.Deliver()
		}
		Equal(t, "its row", fmt.Sprint(p.LastAction().Status, " ", p.LastAction().Error), "errored audit_unavailable")
		Equal(t, "rows", len(p.Actions()), n+1)
		Equal(t, "effects", len(p.up.Calls()), 0)
	}

	for n, how := range []Break{LoseCommit, LoseAnswer} {
		wire.Break(string(models.StatusAutoRun), how)
		Contains(t, p.client.Call("up_write", `{}`).Text(), "the result is withheld")
		settled()
		Equal(t, "its row", p.LastAction().Status, models.StatusAutoRun)
		Equal(t, "effects", len(p.up.Calls()), n+1)
	}

	p.Apply(writesNeedAnApprover)
	p.ref = p.parks("up_write", `{}`)
	wire.Break("run_ref = '", LoseAnswer)
	p.approve("approver")
	Eventually(t, "a card that was claimed unheard ends", func() bool { return !p.card().EndedAt.IsZero() })
	Equal(t, "its agent is told of a failure", p.check().Result().IsTrue("isError"), true)
	Equal(t, "effects", len(p.up.Calls()), 2)
}

// PostgreSQL would otherwise keep its lock on the trail until TCP gives up, hours later.
func TestAReplicaThatVanishesInACommitDoesNotHoldTheTrail(t *testing.T) {
	t.Parallel()
	p, wire := wired(t)
	wire.Break("up_wipe", Vanish) // a preview's permit and row are a transaction of several round trips
	Equal(t, "the call that was cut off", p.client.Call("up_wipe", `{}`).Code(), "audit_unavailable")
	Eventually(t, "calls run again", func() bool { return p.client.Call("up_echo", `{}`).Code() == "ok" })
	Equal(t, "effects", len(p.up.Calls()), 1)
}

// The statement's answer is on its way before its commit fails.
func TestAnIntentThatFailsAtItsCommitRunsNothing(t *testing.T) {
	t.Parallel()
	p, _ := wired(t)
	p.Exec("CREATE FUNCTION late() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE EXCEPTION ''too late''; END'")
	p.Exec("CREATE CONSTRAINT TRIGGER late AFTER INSERT ON ai_actions INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION late()")
	Equal(t, "the call", p.client.Call("up_write", `{}`).Code(), "audit_unavailable")
	Equal(t, "effects and rows", len(p.up.Calls())+len(p.Actions()), 0)
}
