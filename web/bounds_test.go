package web_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/jobs"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func impatient(c *web.Config) { c.Limits.BodyTimeout = 300 * time.Millisecond }

// unfinished sends the start of a body, and returns the status with which the server gives up.
func unfinished(t *testing.T, app *App, path, headers string) int {
	connection, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(app.URL, "http://"))
	Must(t, err)
	defer func() { Must(t, connection.Close()) }()
	Must(t, connection.SetDeadline(time.Now().Add(20*time.Second)))
	_, err = fmt.Fprintf(connection, "POST %s HTTP/1.1\r\nHost: 127.0.0.1\r\n%s\r\nContent-Length: 1000\r\n\r\n{", path, headers)
	Must(t, err)
	response, err := http.ReadResponse(bufio.NewReader(connection), nil)
	Must(t, err)
	Must(t, response.Body.Close())
	Equal(t, "the connection is closed", response.Close, true)
	return response.StatusCode
}

func TestABodyThatStallsIsGivenUp(t *testing.T) {
	t.Parallel()
	app := New(t, impatient)
	const form = "Content-Type: application/x-www-form-urlencoded"
	Equal(t, "a form", unfinished(t, app, "/login", form), http.StatusRequestTimeout)
	Equal(t, "a call", unfinished(t, app, "/mcp", "Authorization: Bearer "+app.Token("editor")), http.StatusBadRequest)
	Equal(t, "a body that nobody reads", unfinished(t, app, "/mcp", form), http.StatusUnauthorized)
}

func TestACallMayOutlastTheDeadlineOfItsBody(t *testing.T) {
	t.Parallel()
	app := New(t, impatient)
	app.ConnectHTTP("up", upstreamtest.Options{})
	client := app.Client("editor")
	client.Version = Modern // whose call ends with its request
	Equal(t, "the answer", client.Call("up_wait", `{"ms":700}`).Code(), "ok")
}

func TestAPublicFormIsSmall(t *testing.T) {
	t.Parallel()
	app := New(t)
	large := strings.Repeat("x", 65<<10)
	stranger, editor := app.Stranger(), app.SignIn("editor")
	before := app.Domain()
	for _, page := range web.Pages {
		if page.Method == http.MethodPost {
			Equal(t, page.Path, stranger.Post(page.Path, "text", large).Status, http.StatusRequestEntityTooLarge)
		}
	}
	Contains(t, editor.Post("/login", "email", large).Words(), "64 KiB")
	Equal(t, "the database", app.Domain(), before)
	Equal(t, "a member's form", editor.Post("/pages", "title", "Long", "body", large).Status, http.StatusSeeOther)
}

func TestSignOnIsThrottled(t *testing.T) {
	t.Parallel()
	stranger := New(t).Stranger()
	for _, path := range []string{"/login/sso", "/login/sso/callback"} {
		admitted := 0
		for admitted < 100 && stranger.Get(path).Status != http.StatusTooManyRequests {
			admitted++
		}
		Equal(t, path, admitted, 60)
	}
	Equal(t, "the password form", stranger.Get("/login").Status, http.StatusOK)
}

func TestOneUsersLargeRequestsLeaveRoomForOthers(t *testing.T) {
	t.Parallel()
	app := New(t, func(c *web.Config) { c.Limits.RequestBytes, c.Limits.BodyTimeout = 100<<10, 2*time.Second })
	up := app.ConnectHTTP("up", upstreamtest.Options{})
	editor := app.Client("editor")
	editor.Version = Modern
	padding := strings.Repeat("x", 90<<10)
	running, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	for range 4 {
		editor.Start(running, "up_wait", `{"ms":60000,"a":"`+padding+`"}`)
	}
	Eventually(t, "four are running", func() bool { return len(up.Calls()) == 4 })
	large := `{"a":"` + padding + `"}`
	Equal(t, "a fifth", editor.Call("up_echo", large).Status, http.StatusTooManyRequests)
	Equal(t, "calls upstream", len(up.Calls()), 4)
	Equal(t, "a small one", editor.Call("up_echo", `{}`).Code(), "ok")
	Equal(t, "another user's", app.Client("viewer").Call("up_echo", large).Code(), "ok")
	hangUp()
	Eventually(t, "there is room again", func() bool { return editor.Call("up_echo", large).Code() == "ok" })
}

func TestOneUsersUnfinishedFormsLeaveRoomForOthers(t *testing.T) {
	t.Parallel()
	app := New(t, impatient)
	editor, admin := app.SignIn("editor"), app.SignIn("admin")
	sending, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	for range 4 {
		body, sender := io.Pipe()
		request, err := http.NewRequestWithContext(sending, http.MethodPost, app.URL+"/pages", body)
		Must(t, err)
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		context.AfterFunc(sending, func() { _ = sender.CloseWithError(context.Canceled) })
		go func() { _, _ = Send(editor.HTTP, request) }()
		_, err = sender.Write(make([]byte, 3<<20)) // which earns it time
		Must(t, err)
	}
	large := strings.Repeat("x", 65<<10)
	Eventually(t, "a fifth is refused", func() bool { return editor.Post("/pages", "body", large).Status == http.StatusTooManyRequests })
	before := app.Domain()
	Equal(t, "a valid one", editor.Post("/pages", "title", "Long", "body", large).Status, http.StatusTooManyRequests)
	Equal(t, "the database", app.Domain(), before)
	Equal(t, "a small one", editor.Post("/pages", "title", "Short").Status, http.StatusSeeOther)
	Equal(t, "another user's", admin.Post("/pages", "title", "Long", "body", large).Status, http.StatusSeeOther)
}

func TestOnlyArgumentsMayHoldManyValues(t *testing.T) {
	t.Parallel()
	app := New(t)
	up := app.ConnectHTTP("up", upstreamtest.Options{})
	client := app.Client("editor")
	many := `{"v":[` + strings.Repeat("0,", 10_000) + `0]}`
	Contains(t, client.Call("up_echo", `{},"_meta":`+many).Body, "at most 10000 values")
	Equal(t, "calls upstream", len(up.Calls()), 0)
	Equal(t, "as arguments", client.Call("up_echo", many).Code(), "ok")
}

// loadWatch counts the loads of a workspace's state, and calls a function in each, once it has read the version.
type loadWatch struct {
	loads  atomic.Int64
	during atomic.Pointer[func()]
	// asked counts the reads of a workspace's row.
	asked atomic.Int64
	// faulty makes the next read of a grant panic.
	faulty atomic.Bool
}

func (*loadWatch) BeforeQuery(ctx context.Context, _ *bun.QueryEvent) context.Context { return ctx }

type watchedKey struct{}

func (w *loadWatch) AfterQuery(ctx context.Context, event *bun.QueryEvent) {
	if strings.Contains(event.Query, `FROM "grants"`) && w.faulty.Swap(false) {
		panic("in a decision")
	}
	if ctx.Value(watchedKey{}) == nil {
		return
	}
	if strings.Contains(event.Query, `FROM "workspaces"`) {
		w.asked.Add(1)
	}
	if strings.Contains(event.Query, `FROM "delegations"`) {
		w.loads.Add(1)
		if during := w.during.Swap(nil); during != nil {
			(*during)()
		}
	}
}

// queue starts this many readers of the state, and returns once each has read the version.
func (w *loadWatch) queue(t *testing.T, waiting *sync.WaitGroup, readers int64, read func()) {
	asked := w.asked.Load()
	for range readers {
		waiting.Go(read)
	}
	Eventually(t, "all have read the version", func() bool { return w.asked.Load() == asked+readers })
}

// watchedApp is not started, so that no job loads the state.
func watchedApp(t *testing.T) (*App, *loadWatch, context.Context) {
	app := New(t)
	app.Stop()
	var err error
	app.App, err = openApp(t, app.Storage())
	Must(t, err)
	watch := new(loadWatch)
	app.DB.DB = app.DB.WithQueryHook(watch)
	return app, watch, context.WithValue(t.Context(), watchedKey{}, true)
}

func TestOneLoadServesAllWhoWaitAndNoneGetsAnOlderState(t *testing.T) {
	t.Parallel()
	app, watch, ctx := watchedApp(t)
	const waiters = 20
	editor := app.User("editor").ID
	var waiting sync.WaitGroup
	var sawBan atomic.Int64
	watch.during.Store(new(func() {
		app.Ban("editor")
		watch.queue(t, &waiting, waiters, func() {
			if state, err := app.Guard.State(ctx, app.WorkspaceID); err == nil && len(state.Bans[editor]) == 1 {
				sawBan.Add(1)
			}
		})
		app.Ban("viewer") // so the next load finds another version than any of them read
	}))
	_, err := app.Guard.State(ctx, app.WorkspaceID)
	Must(t, err)
	waiting.Wait()
	Equal(t, "those who saw the ban", sawBan.Load(), waiters)
	Equal(t, "loads", watch.loads.Load(), 2)
}

func TestALoadThatBeganEarlierFailsNobodyWhoCameLater(t *testing.T) {
	t.Parallel()
	app, watch, ctx := watchedApp(t)
	const waiters = 20
	var waiting sync.WaitGroup
	var served atomic.Int64
	watch.during.Store(new(func() {
		watch.queue(t, &waiting, waiters, func() {
			if _, err := app.Guard.State(ctx, app.WorkspaceID); err == nil {
				served.Add(1)
			}
		})
		panic("in a load")
	}))
	_, err := app.Guard.State(ctx, app.WorkspaceID)
	Equal(t, "its starter got an error", err != nil, true)
	waiting.Wait()
	Equal(t, "those who came later and were served", served.Load(), waiters)
	Equal(t, "loads", watch.loads.Load(), 2)
}

func TestADatabaseThatWentBackIsLoadedAgain(t *testing.T) {
	t.Parallel()
	app := New(t)
	before, err := app.Guard.State(t.Context(), app.WorkspaceID)
	Must(t, err)
	app.Exec("UPDATE workspaces SET version = version - 1")
	after, err := app.Guard.State(t.Context(), app.WorkspaceID)
	Must(t, err)
	Equal(t, "the version", after.Workspace.Version, before.Workspace.Version-1)
}

func TestAPanicEndsOnlyItsOwnWork(t *testing.T) {
	t.Parallel()
	app, watch, ctx := watchedApp(t)
	watch.during.Store(new(func() { panic("in a load") }))
	_, err := app.Guard.State(ctx, app.WorkspaceID)
	Equal(t, "a load", errors.Is(err, jobs.ErrPanicked), true)
	_, err = app.Guard.State(ctx, app.WorkspaceID)
	Must(t, err)

	var rounds atomic.Int64
	app.Jobs.Every(time.Millisecond, "faulty", func(context.Context) error {
		if rounds.Add(1) == 1 {
			panic("in a job")
		}
		return nil
	})
	Eventually(t, "the job runs again", func() bool { return rounds.Load() > 1 })

	trail, err := audit.NewWriter(ctx, app.DB, nil)
	Must(t, err)
	row := &models.Action{Ref: models.NewRef(), WorkspaceID: app.WorkspaceID, CreatedAt: models.Now()}
	err = trail.Insert(row, audit.AnyVersion, func(context.Context, bun.Tx) error { panic("in a commit") })
	Equal(t, "a commit", errors.Is(err, jobs.ErrPanicked), true)
	Equal(t, "rows", len(app.Actions()), 0)
	Must(t, trail.Insert(row, audit.AnyVersion, nil))
	Must(t, trail.Close())

	caller := guard.Caller{WorkspaceID: app.WorkspaceID, UserID: app.User("editor").ID, Surface: models.SurfaceAssistant}
	Equal(t, "a call after all that", app.Guard.Call(ctx, guard.Request{Caller: caller, Tool: "whoami"}).Failure, nil)
}

func TestAPanicInACallIsAnswered(t *testing.T) {
	t.Parallel()
	app, watch, ctx := watchedApp(t)
	server := httptest.NewServer(app.Handler)
	defer server.Close()
	app.URL = server.URL
	client := app.Client("editor")
	_, err := app.Guard.State(ctx, app.WorkspaceID)
	Must(t, err)
	watch.faulty.Store(true)
	Contains(t, client.Call("whoami", `{}`).Body, "its log has the cause")
	Equal(t, "the next call", client.Call("whoami", `{}`).Code(), "ok")
}

func TestHealthFailsWithTheFirstWriteThatFindsNoRoom(t *testing.T) {
	t.Parallel()
	onSQLite(t)
	app := New(t)
	up := app.ConnectHTTP("up", upstreamtest.Options{})
	client, admin := app.Client("editor"), app.SignIn("admin")
	Equal(t, "health before", admin.Get("/healthz").Status, http.StatusOK)
	app.Exec("PRAGMA max_page_count = 1") // which SQLite raises to the pages that there are
	Equal(t, "the call", client.Call("up_echo", `{"a":"`+strings.Repeat("x", 60_000)+`"}`).Code(), "audit_unavailable")
	Equal(t, "calls upstream", len(up.Calls()), 0)
	Equal(t, "health", admin.Get("/healthz").Status, http.StatusServiceUnavailable)
	Equal(t, "the trail's page", admin.Get("/audit").Status, http.StatusOK)
}
