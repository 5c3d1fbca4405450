// Package webtest runs the real app on a real database, with clients for its endpoint and pages.
//
// Tests use SQLite, or PostgreSQL if BEHALF_TEST_DATABASE_URL names a server on which they may create databases.
package webtest

import (
	"bytes"
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/config"
	"github.com/behalf-gateway/behalf/models/grants"
	"github.com/behalf-gateway/behalf/web"
)

// Password is every demo member's password.
const Password = "correct horse battery"

// Operator makes the changes that tests make outside the dashboard.
var Operator = models.Operator(models.SurfaceCLI)

// App is a served app with the demo workspace.
type App struct {
	*web.App
	T           testing.TB
	URL         string
	WorkspaceID string
	// Log is everything that the app has logged.
	Log *Buffer
	// Stop shuts the app down before the test ends.
	Stop func()
}

// New serves a new database with the demo workspace. Each option may adjust the configuration.
func New(t testing.TB, options ...func(*web.Config)) *App {
	t.Helper()
	a := Serve(t, migratedStorage(t), options...)
	a.seed()
	return a
}

// Serve starts the app on storage as it is.
func Serve(t testing.TB, storage web.Storage, options ...func(*web.Config)) *App {
	t.Helper()
	skipUnlessCore(t)
	server := httptest.NewUnstartedServer(nil)
	a := &App{T: t, URL: "http://" + server.Listener.Addr().String(), Log: new(Buffer)}
	settings := web.Config{Storage: storage, Address: grants.Address{URL: a.URL}, Limits: models.DefaultLimits(), Log: slog.New(slog.NewTextHandler(a.Log, nil))}
	for _, option := range options {
		option(&settings)
	}
	if settings.Address.URL == localhostFor(a.URL) {
		a.URL = settings.Address.URL
	}
	var err error
	a.App, err = web.Open(t.Context(), settings)
	Must(t, err)
	Must(t, a.Start(t.Context()))
	server.Config.Handler = a.Handler
	server.Start()
	a.Stop = sync.OnceFunc(func() {
		Must(t, a.Close())
		server.CloseClientConnections()
		server.Close()
		if t.Failed() {
			t.Log("the app's log:\n", a.Log)
		}
	})
	t.Cleanup(a.Stop)
	return a
}

// OnLocalhost is an option that serves the app under a host name, as passkeys need.
func OnLocalhost(config *web.Config) { config.Address.URL = localhostFor(config.Address.URL) }

func localhostFor(address string) string {
	return strings.Replace(address, "127.0.0.1", "localhost", 1)
}

// Restart stops the app and serves the same storage again, with these options and none of the earlier ones.
func (a *App) Restart(options ...func(*web.Config)) *App {
	a.Stop()
	next := Serve(a.T, a.Storage(), options...)
	next.WorkspaceID = a.WorkspaceID
	return next
}

// Change makes a change as the operator, and fails the test if it is refused.
func (a *App) Change(fn func(context.Context, *models.Change) error) {
	a.T.Helper()
	ctx := a.T.Context()
	Must(a.T, a.DB.Change(ctx, a.WorkspaceID, Operator, func(c *models.Change) error { return fn(ctx, c) }))
}

// TryApply applies a file as `behalf apply` does. A connection that cannot be reached is no error.
func (a *App) TryApply(text string, prune bool) error {
	ctx := a.T.Context()
	file, err := config.Parse(strings.NewReader(text), os.LookupEnv)
	if err == nil {
		err = file.Resolve(".", a.Guard.Connections.ReadDocument)
	}
	if err != nil {
		return err
	}
	if err := a.DB.Change(ctx, a.WorkspaceID, Operator, func(c *models.Change) error { return file.Apply(ctx, c, a.Key, a.Registry, prune) }); err != nil {
		return err
	}
	for _, entry := range file.Connections {
		if err := a.Guard.Connections.Discover(ctx, a.Connection(entry.Name), Operator); !models.HasCode(err, models.CodeConflict) {
			Must(a.T, err)
		}
	}
	return nil
}

// Apply is TryApply for a file that must be accepted.
func (a *App) Apply(text string) {
	a.T.Helper()
	Must(a.T, a.TryApply(text, false))
}

// Another makes a second workspace, whose admin is NAME-admin@example.com, and returns the app acting in it.
func (a *App) Another(name string) *App {
	a.T.Helper()
	other, ctx := *a, a.T.Context()
	Must(a.T, a.DB.CreateWorkspace(ctx, name, Operator, func(c *models.Change) error {
		other.WorkspaceID = c.Workspace.ID
		return nil
	}))
	other.AddMember(name+"-admin", models.RoleAdmin)
	return &other
}

// AddMember adds NAME@example.com, who can sign in with Password.
func (a *App) AddMember(name string, roles ...string) {
	a.T.Helper()
	hash := a.User(models.RoleAdmin).PasswordHash
	a.Change(func(ctx context.Context, c *models.Change) error {
		user, err := c.EnsureUser(ctx, web.DemoEmail(name))
		Must(a.T, err)
		user.PasswordHash = hash
		Must(a.T, models.SaveUser(ctx, c, user))
		return c.SetMember(ctx, user, roles)
	})
}

// User returns NAME@example.com.
func (a *App) User(name string) *models.User {
	a.T.Helper()
	user, err := models.FindUser(a.T.Context(), a.DB, web.DemoEmail(name))
	Must(a.T, err)
	return user
}

// Member returns the member NAME@example.com.
func (a *App) Member(name string) *models.Member {
	a.T.Helper()
	member, err := models.FindMember(a.T.Context(), a.DB, a.WorkspaceID, web.DemoEmail(name))
	Must(a.T, err)
	return member
}

// Connection returns the connection with this name.
func (a *App) Connection(name string) *models.Connection {
	a.T.Helper()
	connection, err := models.FindConnection(a.T.Context(), a.DB, a.WorkspaceID, name)
	Must(a.T, err)
	return connection
}

// Token issues a token for NAME@example.com under a new grant.
func (a *App) Token(name string) string {
	a.T.Helper()
	return a.tokenFor(name, "test-client")
}

func (a *App) tokenFor(name, client string) (token string) {
	a.T.Helper()
	user := a.User(name)
	a.Change(func(ctx context.Context, c *models.Change) (err error) {
		token, err = a.Tokens.Issue(ctx, c, user, client, grants.Terms{Lifetime: time.Hour})
		return err
	})
	return token
}

// Actions returns the workspace's calls, oldest first.
func (a *App) Actions() []*models.Action {
	a.T.Helper()
	var actions []*models.Action
	Must(a.T, a.DB.NewSelect().Model(&actions).Where("workspace_id = ?", a.WorkspaceID).Order("id").Scan(a.T.Context()))
	return actions
}

// LastAction returns the newest call.
func (a *App) LastAction() *models.Action {
	a.T.Helper()
	action := new(models.Action)
	Must(a.T, a.DB.NewSelect().Model(action).Where("workspace_id = ?", a.WorkspaceID).OrderExpr("id DESC").Limit(1).Scan(a.T.Context()))
	return action
}

// Events returns the workspace's admin events as lines, oldest first.
func (a *App) Events() []string {
	a.T.Helper()
	var events []*models.AdminEvent
	Must(a.T, a.DB.NewSelect().Model(&events).Where("workspace_id = ?", a.WorkspaceID).Order("id").Scan(a.T.Context()))
	lines := make([]string, len(events))
	for i, event := range events {
		lines[i] = event.Actor + " " + string(event.Source) + " " + event.String()
	}
	return lines
}

// Exec runs SQL behind the app's back.
func (a *App) Exec(statement string) {
	a.T.Helper()
	_, err := a.DB.WriteOne(a.T.Context(), statement)
	Must(a.T, err)
}

// Buffer is text that one goroutine writes while another reads.
type Buffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *Buffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(data)
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// Response is an HTTP response, read whole.
type Response struct {
	Status int
	Header http.Header
	Body   string
}

// Send makes a request and reads the response.
func Send(client *http.Client, request *http.Request) (Response, error) {
	response, err := client.Do(request)
	if err != nil {
		return Response{}, err
	}
	defer func() { _ = response.Body.Close() }()
	var body bytes.Buffer
	_, err = body.ReadFrom(response.Body)
	return Response{response.StatusCode, response.Header, body.String()}, err
}
