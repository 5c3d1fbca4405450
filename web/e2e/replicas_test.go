package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// pair is two replicas behind a proxy that alternates between them.
type pair struct {
	*installation
	a, b  *server
	proxy *server
	up    *Held
}

func newPair(t *testing.T) *pair {
	t.Helper()
	NeedPostgres(t)
	return startPair(install(t))
}

// startPair starts both replicas at once on an empty database, so that they race to migrate it.
func startPair(i *installation) *pair {
	t := i.t
	t.Helper()
	p := &pair{installation: i, up: NewHeld(t)}
	var turn atomic.Int64
	proxy := httptest.NewUnstartedServer(upstreamtest.Proxy(func(r *httputil.ProxyRequest) {
		target, _ := url.Parse([]*server{p.a, p.b}[turn.Add(1)%2].url) // it has answered already
		r.SetURL(target)
		r.SetXForwarded()
		r.Out.Host = r.In.Host
	}))
	t.Cleanup(proxy.Close)
	p.proxy = &server{installation: p.installation, url: "http://" + proxy.Listener.Addr().String()}
	p.a, p.b = p.launch(), p.launch()
	p.a.await()
	p.b.await()
	proxy.Start()
	p.setUpTeam(p.up.URL)
	return p
}

// launch starts a replica. It prints only the public address, so its port is chosen for it.
func (p *pair) launch() *server {
	spare := httptest.NewUnstartedServer(nil)
	address := spare.Listener.Addr().String()
	spare.Close()
	s := p.spawn("serve", "--listen", address, "--public-url", p.proxy.url)
	s.url = "http://" + address
	return s
}

func (s *server) await() {
	s.t.Helper()
	Eventually(s.t, "the replica serves", func() bool { return s.health() == http.StatusOK })
}

// count counts the rows that a FROM clause yields.
func (p *pair) count(from string) (rows int) {
	p.t.Helper()
	connection, err := pgx.Connect(p.t.Context(), p.storage.DatabaseURL)
	Must(p.t, err)
	Must(p.t, connection.QueryRow(p.t.Context(), "SELECT COUNT(*) FROM (SELECT 1 FROM "+from+") AS found").Scan(&rows))
	Must(p.t, connection.Close(p.t.Context()))
	return rows
}

// hook adds a webhook, and returns how to count its notices once the outbox is empty. Several may share a post.
func (p *pair) hook() (notices func() int) {
	receiver := NewReceiver(p.t)
	p.feed(fmt.Sprintf("webhooks: [{name: chat, url: %q, secret: %s}]", receiver.URL, WebhookSecret), "apply", "-")
	return func() int {
		Eventually(p.t, "the notices are sent", func() bool {
			p.exec("SELECT pg_advisory_xact_lock(?); "+ReleaseNotices, models.LockDigests)
			return p.count("notifications WHERE state = 'pending'") == 0
		})
		Equal(p.t, "posts", len(receiver.Posts()), p.count("notifications WHERE state = 'sent'"))
		return p.count("notifications")
	}
}

func TestAChangeOnOneReplicaBindsTheOther(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.feed("members: [{email: admin@example.com, roles: [admin]}]", "apply", "-")
	p.feed(Password, "user", "password", "admin@example.com")
	admin := p.a.signIn("admin")
	for n, change := range []struct {
		code       string
		make, undo func()
	}{
		{"invalid_token", func() { admin.PressAndConfirm("/clients", "Revoke all") }, func() {}},
		{"user_banned", func() { admin.Press("/bans", "Ban", "email", "editor@example.com", "reason", "testing") }, func() { p.run("unban", "editor@example.com") }},
		{"workspace_paused", func() { admin.Press("/clients", "Pause all") }, func() { p.run("resume") }},
	} {
		client := p.b.client(p.token("editor", "agent"))
		card := client.Call("up_write", `{"card":1}`).Refusal().Text("ref")
		running := client.Start(t.Context(), "up_echo", `{"held":1}`)
		p.up.Await(t, n+1)
		change.make()
		if Equal(t, "the next call", client.Call("up_write", `{}`).Code(), change.code); t.Failed() {
			t.FailNow()
		}
		Equal(t, "the running call", (<-running).Code(), "cancelled")
		Eventually(t, "the open card is cancelled", func() bool { return len(p.export("card:"+card, "status:cancelled")) == 1 })
		change.undo()
	}
	Equal(t, "effects", len(p.up.Calls()), 0)
}

func TestACardDecidedOnOneReplicaWakesTheAgentOnTheOther(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	notices := p.hook()
	client, approver := p.b.client(p.token("editor", "agent")), p.a.signIn("approver")
	for button, code := range map[string]string{"Approve": "ok", "Reject": "rejected"} {
		ref := client.Call("up_write", `{"card":1}`).Refusal().Text("ref")
		waiting := client.Start(t.Context(), "check_approval", `{"ref":"`+ref+`"}`)
		Eventually(t, "the agent waits", func() bool { return p.count("ai_actions WHERE status = 'running'") == 1 })
		approver.Press("/approvals/"+ref, button)
		Equal(t, "the agent after "+button, (<-waiting).Code(), code)
	}
	Equal(t, "waits that ran out instead", p.count("ai_actions WHERE duration_ms >= 45000"), 0)
	Equal(t, "runs", len(p.up.Calls()), 1)

	ref, both := client.Call("up_write", `{"card":2}`).Refusal().Text("ref"), p.proxy.signIn("approver")
	form := both.Form(both.Get("/approvals/"+ref), "Approve")
	var presses sync.WaitGroup
	for range 20 {
		presses.Go(func() { Equal(t, "no failure", form.Submit().Status < http.StatusInternalServerError, true) })
	}
	presses.Wait()
	Equal(t, "the result", client.Call("check_approval", `{"ref":"`+ref+`"}`).Text(), `{"card":2}`)
	Equal(t, "runs after presses on both replicas", len(p.up.Calls()), 2)
	Equal(t, "notices for three cards that opened and ended", notices(), 6)
}

func TestReplicasShareTheLoadAndDoEachJobOnce(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	Equal(t, "signing keys", p.count("signing_keys"), 1)
	p.feed("settings: {pages: true}", "apply", "-")
	notices, token := p.hook(), p.token("editor", "agent")

	for _, version := range []string{Legacy, Modern} {
		transport := &mcp.StreamableClientTransport{Endpoint: p.proxy.url + "/mcp", HTTPClient: WithBearer(token)}
		session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: version})
		Must(t, err)
		for range 2 {
			result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "whoami"})
			Must(t, err)
			Equal(t, "the official client of "+version+" is refused", result.IsError, false)
		}
		Must(t, session.Close())
	}

	const pages = 20
	for n := range pages {
		Equal(t, "a draft", p.proxy.client(token).Call("create_page_draft", fmt.Sprintf(`{"title":"Page %d","body":"Text"}`, n)).Code(), "ok")
	}
	p.exec("UPDATE pages SET state = 'scheduled', scheduled_at = ?", time.Now())

	writers := newWriters(t, token, p.proxy.signIn("approver"))
	write(t, writers, p.proxy.url, 600, func() {})
	Equal(t, "runs with no outcome", reconcile(p.installation, writers, p.up.Calls())["unknown"], 0)
	Equal(t, "replicas that took calls", p.count("ai_actions GROUP BY replica_id"), 2)

	Eventually(t, "the pages are live", func() bool { return p.count("pages WHERE state = 'scheduled'") == 0 })
	Equal(t, "times they were published", p.count("admin_events WHERE action = 'page.publish'"), pages)
	Equal(t, "notices", notices(), 2*p.count("approvals")-p.count("approvals WHERE ended_at IS NULL"))
	p.awaitSeals()
	Contains(t, p.run("audit", "verify"), fmt.Sprintf("Intact: %d rows", p.count("ai_actions")+p.count("admin_events")))
}

func TestOnlyADeadReplicasCallsBecomeUnknown(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	token := p.token("editor", "agent")
	alive := p.a.client(token).Start(t.Context(), "up_write", `{"held":"alive"}`)
	p.up.Await(t, 1)
	p.b.client(token).Start(t.Context(), "up_write", `{"held":"dead"}`)
	p.up.Await(t, 2)
	const live = "ai_actions WHERE status = 'running' AND inputs_json LIKE '%alive%'"
	_ = p.b.stop(os.Kill)

	// This is how every replica looks after an outage of the database, or to one whose clock is ahead.
	p.exec("UPDATE replicas SET seen_at = seen_at - INTERVAL '1 hour'")
	p.b = p.launch()
	p.b.await()
	Equal(t, "the live replica's call after another's start", p.count(live), 1)

	Eventually(t, "the dead replica's call is unknown", func() bool {
		time.Sleep(time.Second)
		return p.count("ai_actions WHERE status = 'unknown'") > 0
	})
	Equal(t, "the live replica's call by then", p.count(live), 1)
	p.up.Release()
	Equal(t, "its answer", (<-alive).Text(), `{"held":"alive"}`)
	Equal(t, "its row", len(p.export("status:auto_run")), 1)
	Equal(t, "effects", len(p.up.Calls()), 1)
}

func TestWhatStaysWithOneReplica(t *testing.T) {
	t.Parallel()
	p, process := newPair(t), upstreamtest.NewStdio(t, upstreamtest.Options{})
	p.feed(strings.Replace(processFile(process), "name: up", "name: pipe", 1)+"plan: standard", "apply", "-")
	token, started := p.token("editor", "agent"), len(process.PIDs())
	a, b := p.a.client(token), p.b.client(token)
	for range 4 {
		Equal(t, "a call", p.proxy.client(token).Call("pipe_echo", `{}`).Code(), "ok")
	}
	Equal(t, "processes", len(process.PIDs())-started, 2)

	legacy := a.Start(t.Context(), "up_echo", `{"held":1}`)
	p.up.Await(t, 1)
	modern := p.proxy.client(token)
	modern.Version = Modern
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	modern.Start(ctx, "up_wait", `{"held":1}`)
	p.up.Await(t, 2)
	hangUp()
	Eventually(t, "a modern client's cancellation needs no routing", func() bool { return p.count("ai_actions WHERE status = 'cancelled'") == 1 })
	Equal(t, "a legacy cancellation at the other replica", b.Post(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":7}}`).Status, http.StatusAccepted)
	p.up.Release()
	Equal(t, "the call that it missed", (<-legacy).Code(), "ok")

	var callers sync.WaitGroup
	var limited atomic.Bool
	for range 16 {
		callers.Go(func() {
			for n := 0; n < 500 && !limited.Load(); n++ {
				limited.CompareAndSwap(false, a.Call("absent", `{}`).Status == http.StatusTooManyRequests)
			}
		})
	}
	callers.Wait()
	Equal(t, "one replica's rate is used up", limited.Load(), true)
	Equal(t, "the other replica", b.Call("up_echo", `{}`).Code(), "ok")
}
