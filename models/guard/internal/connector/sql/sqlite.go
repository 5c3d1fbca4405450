package sql

import (
	"context"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"modernc.org/libc"
	sqlite3 "modernc.org/sqlite/lib"
)

var (
	// reportPragmas only report, whatever their argument.
	reportPragmas = []string{"foreign_key_check", "foreign_key_list", "index_info", "index_list", "index_xinfo",
		"integrity_check", "quick_check", "table_info", "table_list", "table_xinfo"}
	// valuePragmas may be read, but not set.
	valuePragmas = []string{"application_id", "collation_list", "data_version", "encoding", "foreign_keys", "freelist_count",
		"function_list", "journal_mode", "page_count", "page_size", "schema_version", "user_version"}
)

// authorize is asked by SQLite about each part of a statement as it compiles it.
func authorize(_ *libc.TLS, _ uintptr, action int32, first, second, _, _ uintptr) int32 {
	allowed := true
	switch action {
	case sqlite3.SQLITE_ATTACH, sqlite3.SQLITE_DETACH, sqlite3.SQLITE_TRANSACTION, sqlite3.SQLITE_SAVEPOINT:
		allowed = false
	case sqlite3.SQLITE_PRAGMA:
		name := strings.ToLower(libc.GoString(first))
		allowed = slices.Contains(reportPragmas, name) || second == 0 && slices.Contains(valuePragmas, name)
	case sqlite3.SQLITE_FUNCTION:
		allowed = !slices.Contains([]string{"load_extension", "fts3_tokenizer"}, strings.ToLower(libc.GoString(second)))
	}
	if allowed {
		return sqlite3.SQLITE_OK
	}
	return sqlite3.SQLITE_DENY
}

func runSQLite(ctx context.Context, t Target, s statement, out *table) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	c, err := openSQLite(ctx, t.DSN.Path, s.write)
	if err != nil {
		return err
	}
	defer c.close()
	begin := "PRAGMA query_only = 1; BEGIN"
	if s.write {
		begin = "PRAGMA foreign_keys = 1; BEGIN IMMEDIATE"
	}
	if err := c.exec(begin); err != nil {
		return err
	}
	if err := c.check(sqlite3.Xsqlite3_set_authorizer(c.tls, c.db, callback(authorize), 0)); err != nil {
		return err
	}
	if err := c.read(s.sql, out); err != nil || !s.write {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	out.affected = sqlite3.Xsqlite3_changes64(c.tls, c.db)
	sqlite3.Xsqlite3_set_authorizer(c.tls, c.db, 0, 0)
	err = c.exec("COMMIT")
	// A commit that was refused leaves the transaction open.
	if err != nil && sqlite3.Xsqlite3_get_autocommit(c.tls, c.db) != 0 {
		return uncertainCommit(err)
	}
	return err
}

func (c *sqliteConn) read(sql string, out *table) error {
	stmt, err := c.prepare(sql)
	if err != nil {
		return err
	}
	defer sqlite3.Xsqlite3_finalize(c.tls, stmt)
	if sqlite3.Xsqlite3_bind_parameter_count(c.tls, stmt) > 0 {
		return rejection("the statement has placeholders, which would all be NULL: write the values in it")
	}
	defer c.shareMemory(stmt)()
	// The first step may compile the statement again, with other columns.
	code := sqlite3.Xsqlite3_step(c.tls, stmt)
	if code != sqlite3.SQLITE_ROW && code != sqlite3.SQLITE_DONE {
		return c.check(code)
	}
	count := sqlite3.Xsqlite3_column_count(c.tls, stmt)
	names, types := make([]string, count), make([]jsontext.Value, count)
	for i := range count {
		names[i], types[i] = libc.GoString(sqlite3.Xsqlite3_column_name(c.tls, stmt, i)), null
		if declared := sqlite3.Xsqlite3_column_decltype(c.tls, stmt, i); declared != 0 {
			types[i] = jsonString(libc.GoString(declared))
		}
	}
	out.setColumns(names, types)
	for ; code == sqlite3.SQLITE_ROW; code = sqlite3.Xsqlite3_step(c.tls, stmt) {
		if out.add(func() []jsontext.Value { return c.row(stmt, count, out.limits.MaxResultBytes) }); out.done() {
			return nil
		}
	}
	return c.check(code)
}

// row returns nil rather than copy more than room bytes.
func (c *sqliteConn) row(stmt uintptr, count int32, room int) []jsontext.Value {
	values := make([]jsontext.Value, count)
	for i := range count {
		switch kind := sqlite3.Xsqlite3_column_type(c.tls, stmt, i); kind {
		case sqlite3.SQLITE_NULL:
			values[i] = null
		case sqlite3.SQLITE_INTEGER:
			values[i] = jsonInteger(sqlite3.Xsqlite3_column_int64(c.tls, stmt, i))
		case sqlite3.SQLITE_FLOAT:
			values[i] = jsonFloat(sqlite3.Xsqlite3_column_double(c.tls, stmt, i))
		default:
			// Asking for the size also converts UTF-16 text to UTF-8.
			size := int(sqlite3.Xsqlite3_column_bytes(c.tls, stmt, i))
			if room -= size; room < 0 {
				return nil
			}
			start := sqlite3.Xsqlite3_column_blob(c.tls, stmt, i)
			if start == 0 && size > 0 {
				return nil // SQLite is out of memory
			}
			if data := libc.GoBytes(start, size); kind == sqlite3.SQLITE_BLOB {
				values[i] = jsonString(`\x` + hex.EncodeToString(data))
			} else {
				values[i] = jsonString(string(data))
			}
		}
	}
	return values
}
