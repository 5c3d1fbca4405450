package sql

import (
	"bytes"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestSQLiteReachesNoOtherFile(t *testing.T) {
	target, other, dir := sqliteTarget(t), sqliteTarget(t), t.TempDir()
	before, err := os.ReadFile(target.DSN.Path)
	must(t, err)
	for _, tool := range []string{"query", "execute"} {
		expectRefused(t, target, tool, "not authorized", "ATTACH '"+other.DSN.Path+"' AS o", "ATTACH '"+dir+"/new.db' AS o",
			"SELECT load_extension('"+dir+"/x')", "PRAGMA temp_store_directory = '"+dir+"'", "PRAGMA database_list", "SELECT * FROM pragma_database_list",
			"PRAGMA query_only=0", "PRAGMA main.QUERY_ONLY(0)", "PRAGMA user_version = 7", "PRAGMA journal_mode = WAL",
			"PRAGMA writable_schema = 1", "PRAGMA hard_heap_limit = 1000000000000", "PRAGMA optimize")
		expectRefused(t, target, tool, "", "VACUUM INTO '"+dir+"/copy.db'", "VACUUM", "UPDATE sqlite_dbpage SET data = zeroblob(4096)", "DELETE FROM sqlite_schema")
	}
	after, err := os.ReadFile(target.DSN.Path)
	must(t, err)
	if files, err := os.ReadDir(dir); err != nil || len(files) > 0 || !bytes.Equal(before, after) {
		t.Errorf("a file was made or changed: %v, %v", files, err)
	}
}

func TestOneSQLiteStatementCannotFillTheMemory(t *testing.T) {
	target := sqliteTarget(t)
	const large = "length(randomblob(5000000))"
	expect(t, Options{}, target, "query", "SELECT "+large, "5000000")
	expect(t, Options{}, target, "query", "SELECT "+strings.Repeat("hex(zeroblob(100)), ", 500)+"'last'", "last")
	expectRefused(t, target, "query", "fewer columns", "SELECT "+strings.Repeat("randomblob(5000000), ", 40)+"1")
}

func TestSQLiteFile(t *testing.T) {
	target := sqliteTarget(t)
	expect(t, Options{}, target, "execute", "CREATE TRIGGER mark AFTER INSERT ON parts BEGIN UPDATE items SET name = 'x'; SELECT 1; END;")
	expect(t, Options{}, target, "execute", "CREATE VIRTUAL TABLE words USING fts5(body)")
	expect(t, Options{}, target, "execute", "INSERT INTO words VALUES ('red fox')")
	expect(t, Options{}, target, "query", "SELECT * FROM words('fox')", "red fox")
	if _, known, err := Estimate(t.Context(), Options{}, target, "DELETE FROM items"); known || err != nil {
		t.Errorf("estimate: %v, %v", known, err)
	}
	target.ReadOnly = true
	if account, err := Account(t.Context(), Options{}, target); account != "the file, read-only" {
		t.Errorf("account: %q, %v", account, err)
	}

	target.ReadOnly, target.DSN.Path = false, filepath.Join(t.TempDir(), "missing.db")
	for _, tool := range []string{"query", "execute"} {
		_, err := Call(t.Context(), Options{}, target, tool, sqlArgument("CREATE TABLE a (b)"))
		if failed := expectFailure(t, err, "missing"); strings.Contains(failed.Message, "missing.db") || !strings.Contains(failed.Detail, "missing.db") {
			t.Errorf("got %#v", failed)
		}
	}
	if _, err := os.Stat(target.DSN.Path); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the file was created: %v", err)
	}
	must(t, os.WriteFile(target.DSN.Path, []byte(strings.Repeat("no database ", 100)), 0o600))
	_, err := Account(t.Context(), Options{}, target)
	_ = expectFailure(t, err, "cannot be used")
}

func TestSQLiteWaitForLockEnds(t *testing.T) {
	target := sqliteTarget(t)
	db, err := sql.Open("sqlite", target.DSN.Path+"?_txlock=exclusive")
	must(t, err)
	tx, err := db.BeginTx(t.Context(), nil)
	must(t, err)
	_, err = Call(t.Context(), Options{Timeout: 50 * time.Millisecond}, target, "execute", sqlArgument("DELETE FROM items"))
	must(t, errors.Join(tx.Rollback(), db.Close()))
	_ = expectFailure(t, err, "time limit")
	expectUnchanged(t, target)
}
