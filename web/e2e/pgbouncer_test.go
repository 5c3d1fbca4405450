package e2e

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

const poolerSettings = `[databases]
* = host=%[1]s connect_query='SET work_mem = 7777'
[pgbouncer]
unix_socket_dir = %[1]s
listen_port = 6432
auth_type = trust
auth_file = %[1]s/users
pool_mode = transaction
default_pool_size = %[2]d
`

// startPooler puts PgBouncer, in transaction mode, before the cluster, and returns the user's DSN through it.
func (c *cluster) startPooler(user string, sessions int) string {
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		Missing(c.t, "pgbouncer")
	}
	settings := filepath.Join(c.dir, "pooler.ini")
	Must(c.t, os.WriteFile(settings, fmt.Appendf(nil, poolerSettings, c.dir, sessions), 0o644))
	Must(c.t, os.WriteFile(filepath.Join(c.dir, "users"), fmt.Appendf(nil, "%q \"\"\n", user), 0o644))
	pooler := exec.CommandContext(c.t.Context(), program, settings)
	if os.Geteuid() == 0 { // it refuses to run as root
		pooler.Args = append(pooler.Args, "--user", "postgres")
	}
	Must(c.t, pooler.Start())
	c.t.Cleanup(func() { _ = pooler.Wait() }) // the test's end kills it
	Eventually(c.t, "PgBouncer listens", func() bool {
		_, err := os.Stat(filepath.Join(c.dir, ".s.PGSQL.6432"))
		return err == nil
	})
	return "postgres://" + user + "@/postgres?port=6432&host=" + c.dir
}

const pooledSchema = `CREATE ROLE other; CREATE ROLE agent LOGIN IN ROLE other; CREATE SEQUENCE counter;
CREATE TABLE items (id integer PRIMARY KEY); CREATE TABLE parts (item integer REFERENCES items DEFERRABLE INITIALLY DEFERRED);
GRANT ALL ON counter, items, parts TO agent`

// sessionState is all that a statement can see of what came before it.
const sessionState = `SELECT current_user, current_setting('work_mem') AS memory, current_setting('app.tenant', true) AS tenant,
	(SELECT count(*) FROM pg_prepared_statements) AS prepared, (SELECT count(*) FROM pg_cursors WHERE is_holdable) AS cursors,
	(SELECT count(*) FROM pg_listening_channels()) AS channels, to_regclass('pg_temp.notes') AS temporary`

func TestACallThroughPgBouncerLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	database := newCluster(t)
	direct, err := sql.Open("pgx", "postgres://postgres@/postgres?host="+database.dir)
	Must(t, err)
	t.Cleanup(func() { Must(t, direct.Close()) })
	count := func(from string) (rows int) {
		Must(t, direct.QueryRowContext(t.Context(), "SELECT count(*) FROM "+from).Scan(&rows))
		return rows
	}
	const locks = "pg_locks WHERE locktype = 'advisory'"
	_, err = direct.ExecContext(t.Context(), pooledSchema)
	Must(t, err)
	app := New(t, func(c *web.Config) { c.Limits.SQLRows = 10 })
	// With one session, each call gets what the last one left, if it left anything.
	app.Connect("db", "kind: sql", fmt.Sprintf("dsn: %q", database.startPooler("agent", 1)))
	editor := app.Client("editor")
	call := func(tool, text string) string {
		arguments := `"sql":` + string(rawjson.String(text)) + "}"
		answer := editor.Call("db_"+tool, "{"+arguments)
		if answer.Code() == "preview" {
			answer = editor.Call("db_"+tool, `{"confirm":true,`+arguments)
		}
		return answer.Text()
	}
	clean := call("query", sessionState)
	Contains(t, clean, `"memory":"7777kB"`)

	const ran = "rowCount"
	for _, c := range [][3]string{
		{"query", "SELECT pg_advisory_lock(42)", ran},
		{"query", "SELECT pg_advisory_lock_shared(42), 1 / (random() * 0)::int", "division by zero"},
		{"query", "DO $$ BEGIN EXECUTE 'PREPARE kept AS SELECT 1'; END $$", ran},
		{"execute", "SELECT pg_advisory_lock(42)", ran},
		{"execute", "INSERT INTO parts SELECT 7 FROM pg_advisory_lock(42)", "violates foreign key"},
		{"execute", "SET work_mem = 1234", ran},
		{"execute", "SET app.tenant = 'theirs'", ran},
		{"execute", "SET ROLE other", ran},
		{"execute", "CREATE TEMP TABLE notes AS SELECT 'private'", ran},
		{"execute", "DECLARE kept CURSOR WITH HOLD FOR SELECT pg_advisory_lock(42)", ran},
		{"execute", "LISTEN news", ran},
		{"execute", "INSERT INTO items VALUES (nextval('counter'))", `"rowsAffected":1`},
	} {
		Contains(t, call(c[0], c[1]), c[2])
		Equal(t, "locks after "+c[1], count(locks), 0)
		Equal(t, "the session after "+c[1], call("query", sessionState), clean)
	}
	Contains(t, call("query", "SELECT lastval()"), "not yet defined")
	Equal(t, "what was committed", fmt.Sprint(count("items"), count("parts")), "1 0")

	Contains(t, call("query", "SELECT pg_advisory_lock(42), generate_series(1, 1e9::int)"), `"truncated":true`)
	Eventually(t, "a query that was cut short has let go", func() bool { return count(locks) == 0 })

	running := editor.Start(t.Context(), "db_query", `{"sql":"DO 'BEGIN PERFORM pg_advisory_lock(42); LOOP BEGIN PERFORM pg_sleep(600); `+
		`EXCEPTION WHEN query_canceled THEN NULL; END; END LOOP; END'"}`)
	Eventually(t, "it holds the lock", func() bool { return count(locks) == 1 })
	app.Revoke("editor")
	Equal(t, "the call", (<-running).Code(), "cancelled")
	Eventually(t, "a statement that ignores a cancel has let go", func() bool { return count(locks) == 0 })
}

func TestApplyPrintsTheSQLThatReplacesASuperuser(t *testing.T) {
	t.Parallel()
	NeedPostgres(t)
	file := fmt.Sprintf("connections: [{name: db, kind: sql, read_only: true, accept_tools: true, dsn: %q}]", NewStorage(t).DatabaseURL)
	stdout, stderr, err := install(t).try(file, "apply", "-")
	Must(t, err)
	Lacks(t, stdout, "tools accepted")
	Contains(t, stderr, "The account is a superuser", "allow_superuser: true")
	printed := strings.Join(regexp.MustCompile(`(?m)^[A-Z]+ .*;$`).FindAllString(stderr, -1), "\n")
	Contains(t, printed, "CREATE ROLE behalf_reader_", "GRANT SELECT ON ALL TABLES IN SCHEMA public TO behalf_reader_")
}

func TestReplicasWorkThroughPgBouncerAndLeaveNothingInItsSessions(t *testing.T) {
	t.Parallel()
	const sessions = 3
	pooled, i := newCluster(t).startPooler("postgres", sessions), install(t)
	i.storage.DatabaseURL = pooled
	i.env = append(i.env, "BEHALF_DATABASE_URL="+pooled)
	p := startPair(i)
	p.feed(`rules: [{name: few, when: 'tool.name == "up_echo"', over: {calls: 5, per: 1h}, then: deny}]`, "apply", "-")
	token := p.token("editor", "agent")
	writers := newWriters(t, token, p.proxy.signIn("approver"))
	write(t, writers, p.proxy.url, 300, func() {})
	Equal(t, "runs with no outcome", reconcile(i, writers, p.up.Calls())["unknown"], 0)

	var codes []string
	for range 7 {
		codes = append(codes, p.proxy.client(token).Call("up_echo", `{}`).Code())
	}
	Equal(t, "calls under a limit", strings.Join(codes, " "), "ok ok ok ok ok denied_by_rule denied_by_rule")
	p.run("ban", "editor@example.com")
	Equal(t, "after a ban", p.proxy.client(token).Call("whoami", `{}`).Code(), "user_banned")
	Must(t, errors.Join(p.a.stop(os.Interrupt), p.b.stop(os.Interrupt)))

	for range sessions { // each transaction keeps its session, so that the next gets another
		connection, err := pgconn.Connect(t.Context(), pooled)
		Must(t, err)
		t.Cleanup(func() { Must(t, connection.Close(context.Background())) })
		results, err := connection.Exec(t.Context(), `BEGIN; SELECT (SELECT count(*) FROM pg_prepared_statements),
			(SELECT count(*) FROM pg_settings WHERE source = 'session' AND name NOT IN ('work_mem', 'client_encoding')),
			(SELECT count(*) FROM pg_locks WHERE locktype = 'advisory')`).ReadAll()
		Must(t, err)
		Equal(t, "statements, settings and locks that were left", fmt.Sprintf("%s", results[1].Rows[0]), "[0 0 0]")
	}
}
