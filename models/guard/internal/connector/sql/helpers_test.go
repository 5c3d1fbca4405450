package sql

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/behalf-gateway/behalf/models/dsn"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

const seed = `CREATE TABLE items (id integer PRIMARY KEY, name text NOT NULL);
CREATE TABLE parts (item integer REFERENCES items (id) DEFERRABLE INITIALLY DEFERRED);
INSERT INTO items VALUES (1, 'a'), (2, 'b'), (3, 'c');`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sqliteTarget(t *testing.T) Target {
	path := filepath.Join(t.TempDir(), "data.db")
	db, err := sql.Open("sqlite", path)
	must(t, err)
	_, err = db.ExecContext(t.Context(), seed)
	must(t, errors.Join(err, db.Close()))
	return Target{DSN: dsn.DSN{SQLite: true, Path: path}}
}

// direct runs SQL outside the connector.
func direct(t *testing.T, target Target, sql string) {
	t.Helper()
	config, err := postgresConfig(target)
	must(t, err)
	ctx := context.Background() // it also runs in clean-ups
	conn, err := pgconn.ConnectConfig(ctx, config)
	must(t, err)
	must(t, errors.Join(conn.Exec(ctx, sql).Close(), conn.Close(ctx)))
}

// postgresTarget is a new database, reached as its owner, who is no superuser.
func postgresTarget(t *testing.T) Target {
	address := os.Getenv("BEHALF_TEST_DATABASE_URL")
	if address == "" {
		t.Skip("BEHALF_TEST_DATABASE_URL is not set")
	}
	d, err := dsn.Parse(address, true)
	must(t, err)
	admin, name := Target{DSN: d}, "sqldb_"+strings.ToLower(rand.Text())
	d.User, d.Password, d.Database = name, rand.Text(), name
	direct(t, admin, "CREATE ROLE "+name+" LOGIN PASSWORD '"+d.Password+"'")
	t.Cleanup(func() { direct(t, admin, "DROP ROLE "+name) })
	direct(t, admin, "CREATE DATABASE "+name+" OWNER "+name)
	t.Cleanup(func() { direct(t, admin, "DROP DATABASE "+name+" WITH (FORCE)") })
	direct(t, Target{DSN: d}, seed)
	return Target{DSN: d}
}

func onBoth(t *testing.T, test func(*testing.T, Target)) {
	t.Run("sqlite", func(t *testing.T) { test(t, sqliteTarget(t)) })
	t.Run("postgres", func(t *testing.T) { test(t, postgresTarget(t)) })
}

func sqlArgument(sql string) []byte { return rawjson.Must(map[string]string{"sql": sql}) }

// answer returns a result's text, and checks its shape.
func answer(t *testing.T, o Options, target Target, tool string, arguments []byte) (text string, isError bool) {
	t.Helper()
	raw, err := Call(t.Context(), o, target, tool, arguments)
	if err != nil {
		t.Fatalf("%s: %#v", arguments, err)
	}
	result, err := rawjson.ParseObject(raw)
	must(t, err)
	item, err := rawjson.ParseObject(rawjson.Elements(result.Get("content"))[0])
	must(t, err)
	text, isError = item.Text("text"), result.IsTrue("isError")
	if !raw.IsValid() || !isError && text != string(result.Get("structuredContent")) || o.MaxResultBytes > 0 && len(raw) > o.MaxResultBytes {
		t.Fatalf("%s: bad result %s", arguments, raw)
	}
	return text, isError
}

func expect(t *testing.T, o Options, target Target, tool, sql string, parts ...string) {
	t.Helper()
	text, isError := answer(t, o, target, tool, sqlArgument(sql))
	for _, part := range append(parts, `"rowCount"`) {
		if isError || !strings.Contains(text, part) {
			t.Errorf("%s: got %s, want %s", sql, text, part)
		}
	}
}

func expectUnchanged(t *testing.T, target Target) {
	t.Helper()
	expect(t, Options{}, target, "query", "SELECT * FROM items ORDER BY id", `[{"id":1,"name":"a"},{"id":2,"name":"b"},{"id":3,"name":"c"}]`)
	if text, _ := answer(t, Options{}, target, "schema", nil); !strings.Contains(text, `"rowCount":2`) {
		t.Errorf("the tables changed: %s", text)
	}
}

func expectRefused(t *testing.T, target Target, tool, reason string, statements ...string) {
	t.Helper()
	for _, sql := range statements {
		if text, isError := answer(t, Options{}, target, tool, sqlArgument(sql)); !isError || !strings.Contains(text, reason) {
			t.Errorf("%s %q: got %s, want a refusal with %q", tool, sql, text, reason)
		}
	}
	expectUnchanged(t, target)
}

func expectFailure(t *testing.T, err error, message string) *connector.Error {
	t.Helper()
	failed, ok := errors.AsType[*connector.Error](err)
	if !ok || !strings.Contains(failed.Message, message) || failed.MayHaveRun {
		t.Fatalf("got %#v, want %q", err, message)
	}
	return failed
}
