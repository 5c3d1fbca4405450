package sql

import (
	"errors"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/behalf-gateway/behalf/models/dsn"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/netguard"
)

const stillRunning = "SELECT query FROM pg_stat_activity WHERE usename = current_user AND state = 'active' AND pid <> pg_backend_pid()"

func TestPostgresStaysReadOnly(t *testing.T) {
	target := postgresTarget(t)
	direct(t, target, `CREATE SEQUENCE counter; CREATE FUNCTION wipe() RETURNS void LANGUAGE sql AS 'DELETE FROM items';
		CREATE PROCEDURE escape() LANGUAGE plpgsql AS 'BEGIN COMMIT; DELETE FROM items; COMMIT; END'`)
	expectRefused(t, target, "query", "SQLSTATE 25", "WITH gone AS (DELETE FROM items RETURNING id) SELECT * FROM gone",
		"SELECT * INTO more FROM items", "SET TRANSACTION READ WRITE", "SELECT set_config('transaction_read_only', 'off', true), wipe()",
		"SELECT wipe()", "DO 'BEGIN DELETE FROM items; END'", "EXPLAIN ANALYZE DELETE FROM items", "TRUNCATE items CASCADE", "SELECT nextval('counter')")
	expectRefused(t, target, "query", "", "CALL escape()", "DO 'BEGIN COMMIT; DELETE FROM items; END'", "COMMIT AND CHAIN",
		"DO 'BEGIN RESET transaction_read_only; DELETE FROM items; END'", "SELECT set_config('transaction_read_only', NULL, true), wipe()",
		"SELECT lo_create(0)", "/* /* */ SELECT */ PREPARE TRANSACTION 'x'", "COPY items TO STDOUT", "REINDEX TABLE items")
	expectRefused(t, target, "query", "permission denied", "SELECT * FROM pg_authid")
	expect(t, Options{}, target, "query", "SELECT is_called, (SELECT count(*) FROM pg_largeobject_metadata) n FROM counter", `{"is_called":false,"n":0}`)
}

func TestPostgresStopsWhatIgnoresCancel(t *testing.T) {
	target := postgresTarget(t)
	_, err := Call(t.Context(), Options{Timeout: 300 * time.Millisecond}, target, "query",
		sqlArgument("DO 'BEGIN LOOP BEGIN PERFORM pg_sleep(60); EXCEPTION WHEN query_canceled THEN NULL; END; END LOOP; END'"))
	_ = expectFailure(t, err, "time limit")
	expect(t, Options{}, target, "query", stillRunning, `"rowCount":0`)
}

func TestPostgresUnconfirmedCommit(t *testing.T) {
	target := postgresTarget(t)
	direct(t, target, `CREATE FUNCTION quit() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(60); END';
		CREATE CONSTRAINT TRIGGER quit AFTER DELETE ON items INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION quit()`)
	_, err := Call(t.Context(), Options{}, target, "execute", sqlArgument("DELETE FROM items"))
	if failed, ok := errors.AsType[*connector.Error](err); !ok || !failed.MayHaveRun {
		t.Errorf("got %#v", err)
	}
	_, err = Call(t.Context(), Options{}, target, "execute", sqlArgument("UPDATE items SET name = pg_terminate_backend(pg_backend_pid()) || pg_sleep(60)::text"))
	_ = expectFailure(t, err, "lost")
	expectUnchanged(t, target)
}

func TestPostgresEstimate(t *testing.T) {
	target := postgresTarget(t)
	direct(t, target, "ANALYZE items")
	const unknown = -1
	for sql, want := range map[string]int64{
		"DELETE FROM items;": 3, "-- one\nUPDATE items SET name = 'x' WHERE id = 1": 1, "INSERT INTO items VALUES (4, 'd'), (5, 'e')": 2,
		"WITH gone AS (DELETE FROM items RETURNING id) SELECT count(*) FROM gone": 3, "WITH a AS (SELECT 1) SELECT * FROM a": unknown,
		"ANALYZE DELETE FROM items": unknown, "(ANALYZE) DELETE FROM items": unknown, "DELETE FROM items; COMMIT; DELETE FROM items": unknown,
		"DROP TABLE parts": unknown, "DELETE FROM nothing": unknown,
	} {
		if rows, known, err := Estimate(t.Context(), Options{}, target, sql); err != nil || known != (want != unknown) || known && rows != want {
			t.Errorf("%s: got %d, %v, %v", sql, rows, known, err)
		}
	}
	expectUnchanged(t, target)
}

func TestPostgresAccount(t *testing.T) {
	target := postgresTarget(t)
	if account, err := Account(t.Context(), Options{}, target); account != target.DSN.User+" on "+target.DSN.Database {
		t.Errorf("got %q, %v", account, err)
	}
	target.Application = "r1 é\x00" + strings.Repeat("x", 99)
	expect(t, Options{}, target, "query", "SHOW application_name", `"r1 ??`+strings.Repeat("x", 58)+`"`)
	target.DSN.User += "_gone"
	_, err := Account(t.Context(), Options{}, target)
	if failed := expectFailure(t, err, "refused the account"); strings.Contains(failed.Message, "_gone") || !strings.Contains(failed.Detail, "_gone") {
		t.Errorf("got %#v", failed)
	}
}

func TestPostgresIgnoresEnvironment(t *testing.T) {
	file := filepath.Join(t.TempDir(), "pgpass")
	must(t, os.WriteFile(file, []byte("*:*:*:*:inherited\n"), 0o600))
	for name := range strings.FieldsSeq(`HOST PORT DATABASE USER PASSWORD PASSFILE APPNAME CONNECT_TIMEOUT SSLMODE SSLKEY SSLCERT SSLCERTMODE SSLSNI SSLROOTCERT
		SSLPASSWORD SSLNEGOTIATION TARGETSESSIONATTRS SERVICE SERVICEFILE TZ OPTIONS MINPROTOCOLVERSION MAXPROTOCOLVERSION CHANNELBINDING REQUIREAUTH`) {
		t.Setenv("PG"+name, file)
	}
	d, err := dsn.Parse(`postgres://a'b\@db.test/sales?sslmode=verify-full&search_path=s`, true)
	must(t, err)
	c, err := postgresConfig(Target{DSN: d})
	must(t, err)
	if c.User != `a'b\` || c.Password != "" || c.Host != "db.test" || c.Database != "sales" || len(c.Fallbacks) > 0 || c.TLSConfig.InsecureSkipVerify ||
		!maps.Equal(c.RuntimeParams, map[string]string{"search_path": "s", "application_name": "behalf", "client_encoding": "UTF8"}) {
		t.Errorf("got %+v", c)
	}
}

func TestPostgresDial(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { _ = listener.Close() }()
	var dials, logins atomic.Int32
	// This server has no TLS, and quotes the password in its refusal.
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			dials.Add(1)
			backend := pgproto3.NewBackend(conn, conn)
			message, _ := backend.ReceiveStartupMessage()
			if _, login := message.(*pgproto3.StartupMessage); login {
				logins.Add(1)
				backend.Send(&pgproto3.ErrorResponse{Severity: "FATAL", Code: "28P01", Message: "s3cret is wrong"})
				_ = backend.Flush()
			} else {
				_, _ = conn.Write([]byte("N"))
			}
			_ = conn.Close()
		}
	}()
	try := func(mode string, verdict error, message string) *connector.Error {
		d, err := dsn.Parse("postgres://ann:s3cret@"+listener.Addr().String()+"/sales?sslmode="+mode, false)
		must(t, err)
		_, err = Account(t.Context(), Options{}, Target{DSN: d, Control: func(string, string, syscall.RawConn) error { return verdict }})
		return expectFailure(t, err, message)
	}
	if failed := try("prefer", netguard.ErrPrivate, ""); failed.Message != netguard.ErrPrivate.Error() {
		t.Errorf("got %#v", failed)
	}
	if failed := try("require", nil, "could not connect"); dials.Load() != 1 || logins.Load() != 0 || strings.Contains(failed.Message, "127.") {
		t.Errorf("%d dials, %d logins: %#v", dials.Load(), logins.Load(), failed)
	}
	if failed := try("disable", nil, "refused the account"); !strings.Contains(failed.Detail, "[password] is wrong") {
		t.Errorf("got %#v", failed)
	}
}
