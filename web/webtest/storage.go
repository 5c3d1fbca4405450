package webtest

import (
	"context"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/dbtest"
	"github.com/behalf-gateway/behalf/models/secrets"
	"github.com/behalf-gateway/behalf/web"
)

// NewStorage returns an empty data folder, or an empty PostgreSQL database, that lasts as long as the test.
func NewStorage(t testing.TB) web.Storage {
	t.Helper()
	skipUnlessCore(t)
	server := os.Getenv("BEHALF_TEST_DATABASE_URL")
	if server == "" {
		return web.Storage{Dir: t.TempDir(), Homes: t.TempDir()}
	}
	administer := func(statement string) {
		ctx := context.Background()
		connection, err := pgx.Connect(ctx, server)
		Must(t, err)
		_, err = connection.Exec(ctx, statement)
		Must(t, err)
		Must(t, connection.Close(ctx))
	}
	name := "behalf_test_" + models.NewRef()
	administer("CREATE DATABASE " + name)
	t.Cleanup(func() { administer("DROP DATABASE " + name + " WITH (FORCE)") })
	address, err := url.Parse(server)
	Must(t, err)
	address.Path = "/" + name
	return web.Storage{DatabaseURL: address.String(), SecretKey: strings.Repeat("test key ", 5), Homes: t.TempDir()}
}

// migratedStorage is NewStorage with a key of its own and, on SQLite, a copy of a database that is already migrated.
func migratedStorage(t testing.TB) web.Storage {
	t.Helper()
	storage := NewStorage(t)
	if storage.DatabaseURL == "" {
		Must(t, secrets.CreateKeyFile(filepath.Join(storage.Dir, web.KeyFile)))
		Must(t, os.WriteFile(filepath.Join(storage.Dir, web.DatabaseFile), dbtest.Migrated(t), 0o600))
	}
	return storage
}

// Dump returns every row of every table but the excepted ones, as text.
func (a *App) Dump(except ...string) string {
	a.T.Helper()
	return dbtest.Dump(a.T, a.DB, except...)
}

// Domain is Dump without the trail of calls and the server's own bookkeeping: what a refusal must leave as it was.
func (a *App) Domain() string {
	a.T.Helper()
	return a.Dump("ai_actions", "mcp_request_events", "replicas", "browser_sessions", "form_submissions", "unsent_forms",
		"connection_health", "notifications", "previews", "seals", "passkey_challenges",
		"action_progress", "call_labels", "call_index", "call_counts", "call_words", "call_pending", "grant_rows")
}

// FailWrites makes every INSERT or UPDATE of a table fail, until the returned function is called.
func (a *App) FailWrites(operation, table string) (restore func()) {
	a.T.Helper()
	if !models.IsPostgres(a.DB) {
		a.Exec("CREATE TRIGGER broken BEFORE " + operation + " ON " + table + " BEGIN SELECT RAISE(ABORT, 'the disk is full'); END")
		return func() { a.Exec("DROP TRIGGER broken") }
	}
	a.Exec("CREATE OR REPLACE FUNCTION broken() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE EXCEPTION ''the disk is full''; END'")
	a.Exec("CREATE TRIGGER broken BEFORE " + operation + " ON " + table + " FOR EACH ROW EXECUTE FUNCTION broken()")
	return func() { a.Exec("DROP TRIGGER broken ON " + table) }
}
