package webtest

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/notify"
)

// WebhookSecret signs the posts of the webhooks that AddWebhook makes.
const WebhookSecret = "the signing secret of the tests"

// Hang is the answer that never comes.
const Hang = 0

// Post is one request to a Receiver.
type Post struct {
	ID        string      `json:"id"`
	Event     string      `json:"event"`
	Workspace string      `json:"workspace"`
	URL       string      `json:"url"`
	Text      string      `json:"text"`
	Body      string      `json:"-"`
	Query     string      `json:"-"`
	Header    http.Header `json:"-"`
}

// Words is the text without the zero-width spaces that keep it from linking.
func (p Post) Words() string { return strings.ReplaceAll(p.Text, "\u200b", "") }

// Receiver is a webhook's other end, on loopback.
type Receiver struct {
	URL string

	status atomic.Int64
	mu     sync.Mutex
	posts  []Post
}

// NewReceiver starts a receiver that answers 200.
func NewReceiver(t testing.TB) *Receiver {
	r, ended := new(Receiver), t.Context().Done()
	r.Answer(http.StatusOK)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body) // a broken body shows in what the test reads
		post, status := Post{Body: string(body), Header: request.Header}, int(r.status.Load())
		_ = json.Unmarshal(body, &post)
		post.Query = request.URL.RawQuery
		r.mu.Lock()
		r.posts = append(r.posts, post)
		r.mu.Unlock()
		if status == Hang {
			select {
			case <-request.Context().Done():
			case <-ended:
			}
			status = http.StatusGatewayTimeout
		}
		w.Header().Set("Location", "/moved")
		if status == http.StatusTooManyRequests {
			w.Header().Set("Retry-After", "600")
		}
		w.WriteHeader(status)
	}))
	t.Cleanup(server.Close)
	r.URL = server.URL + "/secret-path"
	return r
}

// Answer sets the status of later requests, or Hang.
func (r *Receiver) Answer(status int) { r.status.Store(int64(status)) }

// Posts returns every request so far, whatever it was answered, oldest first.
func (r *Receiver) Posts() []Post {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.posts)
}

// AddWebhook starts a receiver and makes it one of the workspace's webhooks.
func (a *App) AddWebhook(name string) *Receiver {
	a.T.Helper()
	receiver := NewReceiver(a.T)
	a.Apply(fmt.Sprintf("webhooks: [{name: %s, url: %q, secret: %s}]", name, receiver.URL, WebhookSecret))
	return receiver
}

// Notify enqueues a notice in the app's workspace.
func (a *App) Notify(notice notify.Notice) {
	a.T.Helper()
	notice.WorkspaceID = a.WorkspaceID
	a.Change(func(ctx context.Context, c *models.Change) error { return notify.Enqueue(ctx, c, notice) })
}

// HeldNotices is the SQL condition for a delivery that waits for a digest, and ReleaseNotices sends those now.
const (
	HeldNotices    = "state = 'pending' AND card_ref <> '' AND started_at IS NULL AND due_at > created_at"
	ReleaseNotices = "UPDATE notifications SET send_by = created_at, due_at = created_at WHERE " + HeldNotices
)

// UpdateOutbox runs a statement on deliveries while no digest is being made, with which it could deadlock.
func (a *App) UpdateOutbox(statement string, args ...any) {
	a.T.Helper()
	Must(a.T, a.DB.Write(a.T.Context(), func(ctx context.Context, tx bun.Tx) error {
		if err := models.LockDigests.Acquire(ctx, tx); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, statement, args...)
		return err
	}))
}

// Outbox counts the deliveries that meet an SQL condition.
func (a *App) Outbox(condition string) (count int) {
	a.T.Helper()
	Must(a.T, a.DB.NewRaw("SELECT COUNT(*) FROM notifications WHERE "+condition).Scan(a.T.Context(), &count))
	return count
}

// AwaitNotices waits until every notice so far is sent, dropped or given up. It cuts short the wait for a digest.
func (a *App) AwaitNotices() {
	a.T.Helper()
	Eventually(a.T, "the outbox is empty", func() bool {
		if a.Outbox(HeldNotices) > 0 {
			a.UpdateOutbox(ReleaseNotices)
		}
		return a.Outbox("state = 'pending'") == 0
	})
}
