package web_test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/config"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

const overLimit = "denied_by_rule"

// limitOnWrites is an entry of rules.
func limitOnWrites(calls int, per, then string) string {
	return fmt.Sprintf(`{name: few, when: 'tool.effect != "read"', over: {calls: %d, per: %s}, then: %s}`, calls, per, then)
}

func limited(t *testing.T, rules ...string) *parked {
	t.Helper()
	app := New(t, NewMailServer(t).Use) // without mail, its notices would be deleted
	p := &parked{App: app, up: app.ConnectHTTP("up", upstreamtest.Options{}), client: app.Client("editor")}
	p.setRules(rules...)
	return p
}

func (p *parked) setRules(rules ...string) { p.Apply("rules: [" + strings.Join(rules, ", ") + "]") }

// writes makes some, and returns how many ran.
func (p *parked) writes(count int) (ran int) {
	for range count {
		if p.client.Call("up_write", `{}`).Code() == "ok" {
			ran++
		}
	}
	return ran
}

// age lets the first counted calls leave their window.
func (p *parked) age(calls int) {
	p.Exec(fmt.Sprint("UPDATE counted_calls SET ends_at = 1 WHERE seq <= ", calls))
}

func colleague(app *App) *Client {
	app.AddMember("colleague", "editor")
	return app.Client("colleague")
}

func countedCalls(app *App) (count int) {
	Must(app.T, app.DB.NewRaw("SELECT COUNT(*) FROM counted_calls").Scan(app.T.Context(), &count))
	return count
}

func workspaceFileOf(app *App) string {
	text, err := config.Export(app.T.Context(), app.DB, app.Registry, app.WorkspaceID, Operator)
	Must(app.T, err)
	return string(text)
}

func TestTheDefaultLimitIsExactAcrossReplicasAndRestarts(t *testing.T) {
	t.Parallel()
	Core(t)
	mail := NewMailServer(t)
	app := New(t, mail.Use)
	up := app.ConnectHTTP("up", upstreamtest.Options{})
	app.Apply("connections: [{name: up, environment: production}]")
	hook := app.AddWebhook("team")
	replica := Serve(t, app.Storage(), mail.Use)
	replica.WorkspaceID = app.WorkspaceID
	clients := []*Client{app.Client("editor"), replica.Client("editor"), app.Client("editor")}
	answers := make([]Answer, 100)
	var group sync.WaitGroup
	for i := range answers {
		group.Go(func() { answers[i] = clients[i%len(clients)].Call("up_write", `{}`) })
	}
	group.Wait()
	codes := map[string]int{}
	for _, answer := range answers {
		codes[answer.Code()]++
	}
	Equal(t, "the answers", fmt.Sprint(codes), "map[denied_by_rule:40 ok:60]")
	Equal(t, "runs, rows and counts", fmt.Sprint(len(up.Calls()), len(app.Actions()), countedCalls(app)), "60 100 60")
	app.AwaitNotices()
	Equal(t, "told", fmt.Sprint(len(mail.To("editor")), len(mail.To("admin")), len(mail.Mails()), len(hook.Posts())), "1 1 2 1")
	Contains(t, hook.Posts()[0].Words(), "runaway writes", "60 calls in 1m")

	replica.Stop()
	app = app.Restart(mail.Use)
	refused := app.Client("editor").Call("up_write", `{}`)
	Equal(t, "after a restart", refused.Code(), overLimit)
	wait := string(refused.Refusal().Get("retryAfter"))
	seconds, _ := strconv.Atoi(wait)
	Equal(t, "a wait within the window", seconds > 0 && seconds <= 60, true)
	Equal(t, "the header", refused.Header.Get("Retry-After"), wait)
	Contains(t, refused.Refusal().Text("message"), "runaway writes", "Try again in "+wait+" second")
	Equal(t, "their bot", addBot(app, "nightly", "editor", "up_write").run().Call("up_write", `{}`).Code(), overLimit)
	Equal(t, "a read", app.Client("editor").Call("up_echo", `{}`).Code(), "ok")
	Equal(t, "another member", colleague(app).Call("up_write", `{}`).Code(), "ok")
	app.SignIn("editor").Post("/assistant/run", "tool", "up_write")
	app.AwaitChats()
	Equal(t, "the assistant", app.LastAction().Error, overLimit)
	Equal(t, "notices", app.Outbox("event = 'limit.reached'"), 3)
}

func TestTheWindowSlidesAndRefusalsDoNotProlongIt(t *testing.T) {
	t.Parallel()
	p := limited(t, limitOnWrites(3, "1h", "deny"))
	Equal(t, "at first", p.writes(6), 3)
	admin, refusal := p.SignIn("admin"), "/audit/"+p.LastAction().Ref
	const explain, fix = "/explain?user=editor@example.com&tool=up_write", `Wait 60 minutes, or raise the limit of the rule "few"`
	Contains(t, admin.Get(refusal).Words(), "over 3 calls in 1h", fix)
	Contains(t, admin.Get(explain).Words(), fix)
	p.age(2)
	Lacks(t, admin.Get(refusal).Words(), "raise the limit")
	Lacks(t, admin.Get(explain).Words(), "raise the limit")
	Must(t, audit.SweepCounts(t.Context(), p.DB))
	Equal(t, "kept by the sweep", countedCalls(p.App), 1)
	Equal(t, "once two have left", p.writes(4), 2)
	Equal(t, "notices of one episode", p.Outbox("event = 'limit.reached'"), 2)
	p.Exec("UPDATE limit_episodes SET ends_at = '2020-01-01 00:00:00+00:00'")
	Equal(t, "a later loop", p.writes(2), 0)
	Equal(t, "notices of two", p.Outbox("event = 'limit.reached'"), 4)
}

func TestACallThatOneLimitRefusesCountsForNoOther(t *testing.T) {
	t.Parallel()
	p := limited(t, limitOnWrites(2, "1h", "deny"), `{name: all, when: 'true', over: {calls: 3, per: 1h}, then: deny}`)
	Equal(t, "writes", p.writes(5), 2)
	Equal(t, "a third call", p.client.Call("up_echo", `{}`).Code(), "ok")
	Equal(t, "a fourth", p.client.Call("up_echo", `{}`).Code(), overLimit)
}

func TestALimitKeepsItsCountWhileItCountsTheSameCalls(t *testing.T) {
	t.Parallel()
	p := limited(t, limitOnWrites(2, "1h", "deny"))
	p.writes(2)
	file, before := workspaceFileOf(p.App), p.Domain()
	Contains(t, file, "over: {calls: 2, per: 1h}", "over: {calls: 60, per: 1m}")
	Must(t, p.TryApply(file, true))
	Equal(t, "an unchanged file", p.Domain(), before)
	p.setRules(limitOnWrites(3, "1h", "deny"))
	Equal(t, "raised by one", p.writes(3), 1)

	var id string
	Must(t, p.DB.NewRaw("SELECT id FROM rules WHERE name = 'few'").Scan(t.Context(), &id))
	admin := p.SignIn("admin")
	save := func(pairs ...string) { admin.Save(admin.Press("/rules/"+id, "Review and save", pairs...)) }
	save("name", "renamed")
	Contains(t, admin.Get("/rules").Words(), "renamed", "Only past 3 calls in 1h")
	Equal(t, "renamed", p.writes(1), 0)
	save("per", "2h")
	Equal(t, "another window", p.writes(4), 3)
	save("when", `tool.effect == "write"`)
	Equal(t, "another condition", p.writes(4), 3)
	save("calls", "", "per", "", "when", "false")
	Lacks(t, workspaceFileOf(p.App), "calls: 3")
}

func TestABadLimitChangesNothing(t *testing.T) {
	t.Parallel()
	app := New(t)
	admin, before := app.SignIn("admin"), app.Domain()
	for over, message := range map[string]string{
		"{calls: 0, per: 1m}": "line 1: a limit needs calls", "{per: 1m}": "needs calls", "{}": "needs calls",
		"{calls: -1, per: 1m}": "needs calls", "{calls: 1000001, per: 1m}": "needs calls", "{calls: 1.5, per: 1m}": "whole number",
		"{calls: 5}": "needs per", "{calls: 5, per: 60}": "needs per", "{calls: 5, per: 10ms}": "needs per",
		"{calls: 5, per: 32d}": "needs per", "{calls: 5, every: 1m}": `unknown key "every"`, "60": "key: value",
	} {
		Contains(t, fmt.Sprint(app.TryApply("rules: [{name: a, when: 'true', then: deny, over: "+over+"}]", false)), message)
	}
	for message, pairs := range map[string][]string{
		"needs per":         {"when", "true", "calls", "5"},
		"needs calls":       {"when", "true", "calls", "many", "per", "1m"},
		"no such time zone": {"when", `now.getHours("Europe/Berln") > 8`},
	} {
		refused := admin.Press("/rules/_new", "Review and save", append(pairs, "name", "a")...)
		Equal(t, message, refused.Status, http.StatusUnprocessableEntity)
		Contains(t, refused.Words(), message)
	}
	unreachable := admin.Press("/rules/_new", "Review and save", "name", "a", "when", "true", "calls", "601", "per", "1m")
	Contains(t, unreachable.Words(), "The standard plan stops a user at 600 calls in 1m")
	Equal(t, "the data", app.Domain(), before)
}

func TestPreviewsAndReplaysAreNotCounted(t *testing.T) {
	t.Parallel()
	p := limited(t, limitOnWrites(1, "1h", "deny"))
	for _, arguments := range []string{`{}`, `{}`, `{"n":2}`} {
		Contains(t, p.client.Call("up_wipe", arguments).Text(), `"preview":true`)
	}
	for range 3 {
		Equal(t, "the run, and its replays", p.client.Call("up_wipe", `{"confirm":true}`).Code(), "ok")
	}
	Equal(t, "another confirmation", p.client.Call("up_wipe", `{"n":2,"confirm":true}`).Code(), overLimit)
	Equal(t, "another preview", p.client.Call("up_wipe", `{"n":3}`).Code(), overLimit)
	Equal(t, "runs", len(p.up.Calls()), 1)
	p.age(1)
	Equal(t, "the refusal did not use up its preview", p.client.Call("up_wipe", `{"n":2,"confirm":true}`).Text(), `{"n":2}`)
}

func TestTheRoundsOfOneCallCountOnce(t *testing.T) {
	t.Parallel()
	app := New(t)
	connectAsking(app, Modern)
	app.Apply("rules: [{name: few, when: 'true', over: {calls: 1, per: 1h}, then: deny}]")
	client := modernClient(app, "editor")
	state := stateOf(t, client.Call("up_greet", `{}`))
	Equal(t, "another call", client.Call("up_greet", `{}`).Code(), overLimit)
	Equal(t, "its second round", retry(client, "up_greet", `{}`, state).Text(), "hello typed-name")
	Equal(t, "counted", countedCalls(app), 1)
}

func TestAnApprovedCardWaitsForRoomUnderALimit(t *testing.T) {
	t.Parallel()
	p := limited(t, limitOnWrites(2, "10m", "deny"), `{name: ask, when: 'has(args.ask)', then: approve}`)
	first, second := p.parks("up_write", `{"ask":1}`), p.parks("up_write", `{"ask":2}`)
	p.ref = first
	p.approve("editor")
	Equal(t, "beside the one that was approved", p.writes(2), 1)
	Equal(t, "a new card", p.client.Call("up_write", `{"ask":3}`).Code(), overLimit)
	Equal(t, "a repeat joins its card", p.parks("up_write", `{"ask":2}`), second)
	p.ref = second
	p.approve("editor")
	Equal(t, "the card, and runs", fmt.Sprint(p.card().State, " ", len(p.up.Calls())), "open 2")
	const waits = `at the limit of the rule "few". It runs by itself once there is room, in 10 minutes`
	Contains(t, p.SignIn("editor").Get(p.path()).Words(), waits)
	Contains(t, p.client.Call("up_write", `{"ask":2}`).Refusal().Text("message"), waits)

	soon := time.Now().Add(300 * time.Millisecond).UnixMicro()
	p.Exec(fmt.Sprint("UPDATE counted_calls SET ends_at = ", soon, " WHERE seq = 1"))
	p.AddMember("newcomer", "viewer") // any change has the card looked at again
	Eventually(t, "the card runs", func() bool { return p.card().State == approval.Done })
	Equal(t, "runs, and then room", fmt.Sprint(len(p.up.Calls()), p.writes(1)), "3 0")
}

func TestPastALimitThatAsksEachCallGetsACard(t *testing.T) {
	t.Parallel()
	p := limited(t, limitOnWrites(1, "1h", "approve"), `{name: ask, when: 'has(args.ask)', then: approve}`)
	earlier := p.parks("up_write", `{"ask":1}`)
	Equal(t, "within the limit", p.writes(1), 1)
	p.ref = p.parks("up_write", `{"n":2}`)
	Contains(t, p.SignIn("editor").Get(p.path()).Words(), "past the limit of 1 call in 1h")
	p.approve("editor")
	Equal(t, "its result", p.check().Text(), `{"n":2}`)
	p.ref = earlier
	p.approve("editor")
	Equal(t, "a card from before the limit", p.check().Text(), `{"ask":1}`)
	Equal(t, "counted, and notices", fmt.Sprint(countedCalls(p.App), p.Outbox("event = 'limit.reached'")), "3 2")
}

func TestLaterCallsDoNotCancelARunningOne(t *testing.T) {
	t.Parallel()
	app, held := New(t), NewHeld(t)
	app.Connect("up", "url: "+held.URL)
	p := &parked{App: app, client: app.Client("editor")}
	p.setRules(limitOnWrites(2, "1h", "deny"))
	running := p.client.Start(t.Context(), "up_write", `{"a":"held"}`)
	others := colleague(app).Start(t.Context(), "up_write", `{"a":"held"}`)
	held.Await(t, 2)
	Equal(t, "beside it", p.writes(3), 1)
	p.Revoke("colleague")
	Equal(t, "running calls were decided again", (<-others).Code(), "cancelled")
	held.Release()
	Equal(t, "the first call", (<-running).Code(), "ok")
}

func TestTheClockCancelsWhatARuleComesToDeny(t *testing.T) {
	t.Parallel()
	app, held := New(t), NewHeld(t)
	app.Connect("up", "url: "+held.URL)
	p := &parked{App: app, client: app.Client("editor")}
	const ask = `{name: ask, when: 'has(args.ask)', then: approve}`
	p.setRules(ask)
	p.ref = p.parks("up_write", `{"ask":1}`)
	running := p.client.Start(t.Context(), "up_write", `{"a":"held"}`)
	held.Await(t, 1)
	closing := time.Now().Add(1500 * time.Millisecond).Truncate(time.Second)
	p.setRules(fmt.Sprintf(`{name: closed, when: 'now >= timestamp(%q)', then: deny}`, closing.Format(time.RFC3339)))
	Equal(t, "the running call", (<-running).Code(), "cancelled")
	Equal(t, "too early", time.Now().Before(closing), false)
	Eventually(t, "the card is cancelled", func() bool { return p.card().State == approval.Cancelled })
}

func TestAReviewReplaysALimitAndTheClock(t *testing.T) {
	t.Parallel()
	p := limited(t, `{name: ask, when: 'has(args.ask)', then: approve}`)
	p.ref = p.parks("up_write", `{"ask":1}`)
	p.approve("editor")
	p.client.Call("up_wipe", `{}`)
	p.client.Call("up_wipe", `{"confirm":true}`)
	p.client.Call("up_wipe", `{"confirm":true}`)
	p.writes(6)
	colleague(p.App).Call("up_write", `{}`)
	// Ten seconds apart: the card, its run, a preview, its run, its replay, six writes, and another member's.
	start := time.Now().UTC().Add(-48 * time.Hour).Truncate(time.Hour)
	for i, action := range p.Actions() {
		const move = "UPDATE ai_actions SET created_at = ? WHERE id = ?"
		_, err := p.DB.WriteOne(t.Context(), move, start.Add(time.Duration(i)*10*time.Second), action.ID)
		Must(t, err)
	}
	admin := p.SignIn("admin")
	const writes = `tool.effect != "read"`
	for _, c := range []struct{ when, calls, per, then, want string }{
		{writes, "3", "1h", "deny", "5 calls in the last 7 days would have been refused"},
		{writes, "3", "1h", "approve", "5 calls in the last 7 days would have gone differently"},
		{writes, "8", "1h", "deny", "no call in the last 7 days"},
		// Runs at 10, 30, 50, 60, 80 and 90 s fit. Those at 70 and 100 s are each the third within 30 s.
		{writes, "2", "30s", "deny", "2 calls in the last 7 days would have been refused"},
		{`tool.effect == "write" && !has(args.ask)`, "2", "1h", "deny", "4 calls in the last 7 days would have been refused"},
		{`now.getMinutes("Asia/Kolkata") == 31`, "", "", "deny", "6 calls in the last 7 days would have been refused"},
	} {
		review := admin.Press("/rules/_new", "Review and save",
			"name", "new", "when", c.when, "calls", c.calls, "per", c.per, "then", c.then)
		Contains(t, review.Words(), c.want)
	}
	p.setRules(limitOnWrites(3, "1h", "deny"))
	var id string
	Must(t, p.DB.NewRaw("SELECT id FROM rules WHERE name = 'few'").Scan(t.Context(), &id))
	Contains(t, admin.Press("/rules/"+id, "Review and save", "calls", "5").Words(),
		"2 calls in the last 7 days would have passed", "once a member is past 5 calls in 1h")
}

func TestAReviewOfALimitSaysWhatLostArgumentsHide(t *testing.T) {
	t.Parallel()
	p := limited(t)
	p.Apply("connections: [{name: up, record: metadata}]")
	p.writes(3)
	p.Apply("connections: [{name: up, record: everything}]")
	for range 3 {
		p.client.Call("up_write", `{"a":1}`)
	}
	admin := p.SignIn("admin")
	for when, want := range map[string]string{
		`tool.effect != "read"`: "4 calls in the last 7 days would have been refused.",
		`has(args.a)`:           "cannot tell for 6 calls",
	} {
		review := admin.Press("/rules/_new", "Review and save",
			"name", "new", "when", when, "calls", "2", "per", "1h", "then", "deny")
		Contains(t, review.Words(), want)
	}
}
