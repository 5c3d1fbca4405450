package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/views"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// setUpTeam adds an editor, an approver, and a connection whose writes wait for the approver if they have the argument "card".
func (i *installation) setUpTeam(upstreamURL string) {
	i.t.Helper()
	i.feed(fmt.Sprintf(`
plan: unlimited
members: [{email: editor@example.com, roles: [editor]}, {email: approver@example.com, roles: [approver]}]
connections: [{name: up, url: %q, environment: staging, accept_tools: true, access: {"role:editor": edit}}]
rules: [{name: cards, when: 'tool.effect != "read" && has(args.card)', then: approve, approvers: {role: approver}}]
`, upstreamURL), "apply", "-")
	i.feed(Password, "user", "password", "approver@example.com")
}

func (s *server) signIn(name string) *Visitor { return (&App{T: s.t, URL: s.url}).SignIn(name) }

// writer is an agent that makes one kind of write after another, each with arguments of its own.
// Where the gateway promises that a repeat is safe, it repeats what a crash cut off.
type writer struct {
	t        *testing.T
	kind     string // plain, confirmed or card
	name     string
	client   *Client
	approver *http.Client

	number    int
	previewed bool
	card      string
	ran       []string // the arguments of the calls that it was given a result of
	refs      []string // that it was told
}

// step takes the current write one request further. It fails only if the server is gone.
func (w *writer) step(ctx context.Context) error {
	arguments := fmt.Sprintf(`{%q:"%s-%d","ms":3}`, w.kind, w.name, w.number)
	tool, sent := "up_slow_write", arguments
	switch {
	case w.kind == "plain":
		w.number++
	case w.kind == "confirmed" && w.previewed:
		tool, sent = "up_wipe", strings.TrimSuffix(arguments, "}")+`,"confirm":true}`
	case w.kind == "confirmed":
		tool = "up_wipe"
	case w.card != "":
		if err := w.approve(ctx); err != nil {
			return err
		}
		tool, sent = "check_approval", `{"ref":"`+w.card+`"}`
	}
	answer, err := w.client.CallContext(ctx, tool, sent)
	if err != nil {
		return err
	}
	if ref := answer.JSON().Text("ref"); ref != "" {
		w.refs = append(w.refs, ref)
	}
	switch answer.Code() {
	case "preview":
		w.previewed = true
		return nil
	case "awaiting_user_approval":
		w.card = answer.Refusal().Text("ref")
		return nil
	case "ok":
		Equal(w.t, "the result", answer.Text(), arguments)
		w.ran = append(w.ran, arguments)
	default:
		Contains(w.t, answer.Body, "no known outcome")
	}
	w.number, w.previewed, w.card = w.number+1, false, ""
	return nil
}

// approve presses Approve, whatever state the card is in.
func (w *writer) approve(ctx context.Context) error {
	send := func(method string, form url.Values) (Response, error) {
		request, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(w.client.URL, "/mcp")+"/approvals/"+w.card, strings.NewReader(form.Encode()))
		if err != nil {
			return Response{}, err
		}
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		return Send(w.approver, request)
	}
	page, err := send(http.MethodGet, nil)
	if err != nil {
		return err
	}
	pressed, err := send(http.MethodPost, url.Values{"decision": {"approve"}, views.CSRFField: {page.Field(views.CSRFField)}, views.SeenField: {page.Field(views.SeenField)}})
	if err == nil && pressed.Status != http.StatusSeeOther && pressed.Status != http.StatusConflict {
		w.t.Errorf("approving: HTTP %d: %.500s", pressed.Status, pressed.Words())
	}
	return err
}

func newWriters(t *testing.T, token string, approver *Visitor) (writers []*writer) {
	for n, kind := range []string{"plain", "plain", "confirmed", "confirmed", "card", "card", "card"} {
		writers = append(writers, &writer{t: t, kind: kind, name: fmt.Sprint("w", n), client: &Client{T: t, Token: token, Version: Modern}, approver: approver.HTTP})
	}
	return writers
}

// write lets the writers work until this many of their requests are answered, then calls end and waits for them to stop.
func write(t *testing.T, writers []*writer, address string, answers int64, end func()) {
	t.Helper()
	var group sync.WaitGroup
	var answered atomic.Int64
	var ended atomic.Bool
	defer group.Wait()
	defer ended.Store(true)
	for _, w := range writers {
		w.client.URL = address + "/mcp"
		group.Go(func() {
			for !ended.Load() && w.step(t.Context()) == nil {
				answered.Add(1)
			}
		})
	}
	Eventually(t, "the writers are answered", func() bool { return answered.Load() >= answers })
	end()
}

// reconcile compares what the writers were told, what the upstream did and what the trail says. It returns how many runs the trail has of each status.
func reconcile(i *installation, writers []*writer, effects []upstreamtest.Received) map[string]int {
	t := i.t
	t.Helper()
	done, runs, refs, statuses := map[string]int{}, map[string]rawjson.Object{}, map[string]bool{}, map[string]int{}
	for _, effect := range effects {
		done[effect.Arguments]++
	}
	for _, row := range i.export() {
		refs[row.Text("ref")] = true
		if row.Text("connection") == "" || row.IsTrue("preview") || row.Text("replayOf") != "" || row.Text("status") == "awaiting_user_approval" {
			continue
		}
		arguments := strings.Replace(row.Text("inputsJson"), `,"confirm":true`, "", 1)
		if runs[arguments] != nil {
			t.Errorf("%s has two runs in the trail", arguments)
		}
		runs[arguments] = row
		if statuses[row.Text("status")]++; row.Text("status") != "unknown" && done[arguments] == 0 {
			t.Errorf("%s is %s in the trail, but never reached the upstream", arguments, row.Text("status"))
		}
	}
	for arguments, times := range done {
		Equal(t, "runs of "+arguments, times, 1)
		Equal(t, "the effect "+arguments+" has its row", runs[arguments] != nil, true)
	}
	for _, w := range writers {
		Equal(t, "the "+w.kind+" writer got results", len(w.ran) > 0, true)
		for _, arguments := range w.ran {
			Equal(t, "the row of the answered call "+arguments, runs[arguments].Text("status"), map[bool]string{true: "approved", false: "auto_run"}[w.kind == "card"])
		}
		for _, ref := range w.refs {
			Equal(t, "the ref "+ref+" has its row", refs[ref], true)
		}
	}
	i.awaitSeals()
	return statuses
}

// awaitSeals waits until the whole trail is sealed. The chain must verify all along.
func (i *installation) awaitSeals() {
	i.t.Helper()
	Eventually(i.t, "every row is sealed", func() bool { return !strings.Contains(i.run("audit", "verify"), "Not sealed yet") })
}

func TestAHundredKillsLoseAndRepeatNothing(t *testing.T) {
	t.Parallel()
	i, up := install(t), upstreamtest.NewHTTP(t, upstreamtest.Options{Modern: true})
	i.setUpTeam(up.URL)
	s := i.start("serve")
	writers := newWriters(t, i.token("editor", "writer"), s.signIn("approver"))
	random := rand.New(rand.NewPCG(1, 9))
	for kill := range 100 {
		delay := time.Duration(random.Int64N(int64(10 * time.Millisecond)))
		if kill%25 == 0 {
			delay += time.Second // long enough for sealing and indexing to be at work
		}
		write(t, writers, s.url, 1+random.Int64N(20), func() {
			time.Sleep(delay)
			_ = s.stop(os.Kill)
		})
		if kill%10 == 0 {
			starting := i.spawn("serve", "--listen", "127.0.0.1:0")
			time.Sleep(time.Duration(random.Int64N(int64(100 * time.Millisecond))))
			_ = starting.stop(os.Kill)
		}
		if i.storage.DatabaseURL != "" {
			i.exec("DELETE FROM replicas") // or each card that was cut off would hold its writer for half a minute
		}
		if s = i.start("serve"); t.Failed() {
			t.Fatalf("after kill %d", kill)
		}
	}
	write(t, writers, s.url, 50, func() {})
	statuses := reconcile(i, writers, up.Calls())
	t.Log("runs by status:", statuses)
	Equal(t, "rows left running", statuses["running"], 0)
	Equal(t, "some kills cut a write off", statuses["unknown"] > 0, true)
}
