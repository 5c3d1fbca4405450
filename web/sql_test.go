package web_test

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// warehouse is a second database of the kind that the tests run on, with a table of 50 orders.
type warehouse struct {
	dsn string
	// db and superuser, which only PostgreSQL has, are the database's administrator.
	db        *sql.DB
	superuser string
}

func newWarehouse(t *testing.T) *warehouse {
	storage := NewStorage(t)
	w, driver, source := &warehouse{superuser: storage.DatabaseURL}, "pgx", storage.DatabaseURL
	if source == "" {
		driver, source = "sqlite", filepath.Join(storage.Dir, "warehouse.db")
		w.dsn = "sqlite:" + source
	}
	var err error
	w.db, err = sql.Open(driver, source)
	Must(t, err)
	t.Cleanup(func() { Must(t, w.db.Close()) })
	w.exec(t, "CREATE TABLE orders (id BIGINT PRIMARY KEY)")
	w.exec(t, "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 49) INSERT INTO orders SELECT i FROM n UNION ALL SELECT 9007199254740993")
	w.exec(t, "ANALYZE")
	if w.superuser != "" {
		var role string
		role, w.dsn = w.newRole(t)
		w.exec(t, "GRANT ALL ON orders TO "+role)
	}
	return w
}

// newRole makes a PostgreSQL account without rights, and returns its name and its DSN.
func (w *warehouse) newRole(t *testing.T) (role, dsn string) {
	role = "analyst_" + models.NewRef()
	w.exec(t, "CREATE ROLE "+role+" LOGIN")
	return role, w.adopt(t, role)
}

// adopt gives a role a password, and drops it after the test.
func (w *warehouse) adopt(t *testing.T, role string) (dsn string) {
	t.Cleanup(func() {
		_, err := w.db.ExecContext(context.Background(), "DROP OWNED BY "+role+"; DROP ROLE "+role)
		Must(t, err)
	})
	w.exec(t, "ALTER ROLE "+role+" PASSWORD 'their-password'")
	address, err := url.Parse(w.superuser)
	Must(t, err)
	address.User = url.UserPassword(role, "their-password")
	return address.String()
}

func (w *warehouse) exec(t *testing.T, statement string) {
	_, err := w.db.ExecContext(t.Context(), statement)
	Must(t, err)
}

func (w *warehouse) orders(t *testing.T) (count int) {
	Must(t, w.db.QueryRowContext(t.Context(), "SELECT COUNT(*) FROM orders").Scan(&count))
	return count
}

func (w *warehouse) connect(app *App, name string, settings ...string) {
	app.Connect(name, append(settings, "kind: sql", fmt.Sprintf("dsn: %q", w.dsn))...)
}

func statement(text string) string { return `{"sql":` + string(rawjson.String(text)) + `}` }

func TestAQueryOnlyReads(t *testing.T) {
	t.Parallel()
	w := newWarehouse(t)
	app := New(t, func(c *web.Config) { c.Limits.SQLRows = 10 })
	w.connect(app, "wh", "read_only: true")
	editor := app.Client("editor")
	Equal(t, "tools", fmt.Sprint(namesFrom(editor.List(), "wh_")), "[wh_query wh_schema]")
	Contains(t, editor.Call("wh_schema", `{}`).Text(), "orders")
	Contains(t, editor.Call("wh_query", statement("SELECT id FROM orders ORDER BY id DESC")).Text(), `"9007199254740993"`, `"truncated":true`)
	Equal(t, "records on record", app.LastAction().RecordCount, 10)
	for _, text := range []string{
		"DELETE FROM orders", "WITH gone AS (DELETE FROM orders RETURNING id) SELECT * FROM gone", "WITH n AS (SELECT 1) DELETE FROM orders", "SELECT 1; DELETE FROM orders",
		"SET TRANSACTION READ WRITE", "COMMIT; DELETE FROM orders", "PRAGMA query_only = 0",
	} {
		Equal(t, text+" is an error", editor.Call("wh_query", statement(text)).Result().IsTrue("isError"), true)
	}
	Equal(t, "orders", w.orders(t), 50)
	bound := "SQLite has no grants"
	if models.IsPostgres(app.DB) {
		bound = "decided by the account's grants"
	}
	Contains(t, app.SignIn("admin").Get("/connections/wh").Words(), bound, "Account")
}

func TestAWriteToProductionWaitsOnACard(t *testing.T) {
	t.Parallel()
	w := newWarehouse(t)
	app := New(t)
	w.connect(app, "wh")
	app.Apply("connections: [{name: wh, environment: production}]")
	p := &parked{App: app, client: app.Client("editor")}
	p.ref = p.parks("wh_execute", statement("DELETE FROM orders"))
	card := app.SignIn("editor").Get(p.path()).Words()
	Contains(t, card, "DELETE FROM orders")
	Equal(t, "the card has an estimate", strings.Contains(card, "About 50 rows would be affected"), models.IsPostgres(app.DB))
	app.Apply(writesNeedAnApprover)
	other := &parked{App: app, client: app.Client("editor")}
	other.ref = other.parks("wh_execute", statement("DELETE FROM orders"))
	card = app.SignIn("approver").Get(other.path()).Words()
	Equal(t, "so has that of an approver without access", strings.Contains(card, "About 50 rows"), models.IsPostgres(app.DB))
	Equal(t, "orders while it waits", w.orders(t), 50)
	p = other
	p.approve("editor")
	p.approve("approver")
	Contains(t, p.check().Text(), `"rowsAffected":50`)
	Equal(t, "orders", w.orders(t), 0)
}

func TestAMembersOwnDSNDecidesWhatTheyReach(t *testing.T) {
	t.Parallel()
	app := New(t)
	if !models.IsPostgres(app.DB) {
		t.Skip("only PostgreSQL has accounts")
	}
	w := newWarehouse(t)
	role, own := w.newRole(t)
	w.connect(app, "wh", "identity: {mode: user_secret}")
	v := app.SignIn("viewer")
	Equal(t, "a DSN that leads elsewhere", v.Press("/accounts/wh", "Connect", "secret", "postgres://a:b@db.example.com/other").Status, http.StatusUnprocessableEntity)
	v.Press("/accounts/wh", "Connect", "secret", own)
	viewer := app.Client("viewer")
	who := viewer.Call("wh_query", statement("SELECT current_user, current_setting('application_name')")).Text()
	Contains(t, who, role, "behalf "+app.LastAction().Ref+" viewer@example.com")
	Contains(t, viewer.Call("wh_query", statement("SELECT * FROM orders")).Text(), "permission denied")

	w.exec(t, "ALTER ROLE "+role+" SUPERUSER")
	Contains(t, viewer.Call("wh_query", statement("SELECT * FROM orders")).Text(), "upstream_error", "superuser")
}

func TestTheGatewaysOwnDatabaseIsNoConnection(t *testing.T) {
	t.Parallel()
	app := New(t)
	own := cmp.Or(app.Storage().DatabaseURL, "sqlite:"+filepath.Join(app.Storage().Dir, web.DatabaseFile))
	app.Connect("own", "kind: sql", "allow_superuser: true", fmt.Sprintf("dsn: %q", own))
	Contains(t, app.SignIn("admin").Get("/connections/own").Words(), "own database cannot be a connection")
	Equal(t, "a call", app.Client("editor").Call("own_schema", `{}`).Code(), "unknown_tool")
}

// These are what a gateway that only reuses a product's permissions usually leaves open.
func TestBorrowedRightsAreNarrowerThanTheUsers(t *testing.T) {
	t.Parallel()
	w, api := newWarehouse(t), newShelves(t)
	app := New(t)
	w.connect(app, "test")
	w.connect(app, "live")
	app.Apply("connections: [{name: live, environment: production}]")
	api.connect(app, "headers: {Authorization: Bearer the-shared-secret}")
	app.Delegate("viewer", "test_query", "test_execute", "get_connection", "list_connections", "lib_getShelf")
	viewer := app.Client("viewer")

	t.Run("an agent is shown only what it can use", func(t *testing.T) {
		Equal(t, "listed", fmt.Sprint(namesFrom(viewer.List(), "test_"), namesFrom(viewer.List(), "live_")), "[test_query] []")
	})
	t.Run("delegation is by connection, and production is marked", func(t *testing.T) {
		Equal(t, "staging, then production", viewer.Call("test_query", statement("SELECT 1")).Code()+" "+viewer.Call("live_query", statement("SELECT 1")).Code(), "ok not_delegated")
		Equal(t, "the row's environment", app.LastAction().Environment, models.Production)
	})
	t.Run("a data tool's call is on record, with what the user acted through", func(t *testing.T) {
		viewer.Call("test_query", statement("SELECT 1"))
		row := app.LastAction()
		Equal(t, "the row", fmt.Sprintln(row.UserEmail, row.Source, row.Client, row.Connection), "viewer@example.com mcp test-client test\n")
	})
	t.Run("an agent's change is told from a browser's", func(t *testing.T) {
		Equal(t, "the agent's", app.Client("editor").Call("create_page_draft", `{"title":"By agent"}`).Code(), "ok")
		app.SignIn("editor").Post("/pages", "title", "By hand")
		Contains(t, strings.Join(app.Events(), "\n"), "editor@example.com mcp page.create by-agent", "editor@example.com browser page.create by-hand")
	})
	t.Run("a shared process's call is on record, and its next one is checked again", func(t *testing.T) {
		process := app.ConnectStdio("proxy", upstreamtest.Options{}, "env: {CLOUD_KEY: the-process-secret}", "sharing: shared")
		editor := app.Client("editor")
		Equal(t, "with access", editor.Call("proxy_echo", `{}`).Code(), "ok")
		row := app.LastAction()
		Equal(t, "the row", fmt.Sprintln(row.UserEmail, row.Source, row.Connection), "editor@example.com mcp proxy\n")
		app.Apply("connections: [{name: proxy, access: {'role:viewer': view}}]")
		Equal(t, "without", editor.Call("proxy_echo", `{}`).Code(), "no_connection_access")
		Equal(t, "the process has ended", noneAlive(process.PIDs()), false)
		Contains(t, app.SignIn("admin").Get("/connections/proxy").Words(), "Shared by all its users")
	})
	t.Run("no tool returns a credential", func(t *testing.T) {
		for tool, arguments := range map[string]string{"get_connection": `{"name":"lib"}`, "list_connections": `{}`, "lib_getShelf": aShelf} {
			answer := viewer.Call(tool, arguments)
			Equal(t, tool, answer.Code(), "ok")
			Lacks(t, answer.Body, "the-shared-secret")
		}
		Contains(t, api.Seen.String(), "the-shared-secret")
		for _, name := range []string{"test", "proxy"} {
			answer := viewer.Call("get_connection", `{"name":"`+name+`"}`)
			Equal(t, name, answer.Code(), "ok")
			Lacks(t, answer.Body, w.dsn, "the-process-secret")
		}
	})
	t.Run("a reader cannot write through another door", func(t *testing.T) {
		app.Delegate("viewer", "*")
		Equal(t, "over MCP", viewer.Call("test_execute", statement("DELETE FROM orders")).Code(), "no_connection_access")
		browser, model := app.SignIn("viewer"), NewModel(t)
		app.Apply(model.Settings())
		model.Then(Calls("test_execute", statement("DELETE FROM orders")), Says("Tried."))
		for door, send := range map[string]func(){
			"Run a tool": func() {
				browser.Post("/assistant/run", "tool", "test_execute", "extra", statement("DELETE FROM orders"))
			},
			"the assistant": func() { browser.Press("/assistant", "Send", "message", "Empty the table") },
		} {
			rows := len(app.Actions())
			send()
			app.AwaitChats()
			row := app.LastAction()
			Equal(t, door, fmt.Sprintln(len(app.Actions())-rows, row.Source, row.Gate, row.Error), "1 assistant 7 no_connection_access\n")
		}
		Equal(t, "orders", w.orders(t), 50)
	})
	t.Run("a running agent's access can be ended", func(t *testing.T) {
		running := viewer.Start(t.Context(), "test_query", statement("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT COUNT(*) FROM n"))
		Eventually(t, "it runs", func() bool { return app.LastAction().Status == models.StatusRunning })
		app.Revoke("viewer")
		Equal(t, "it, and the next call", (<-running).Code()+" "+viewer.Call("test_schema", `{}`).Code(), "cancelled invalid_token")
	})
}
