package models

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"net/url"
	"path/filepath"
	"slices"

	"github.com/uptrace/bun"
)

// SQLite has one write lock, for which every call waits. This file finds out what a change would do without it.

// Rehearse runs fn as ChangeOrCreate would, and keeps nothing. It may run fn twice.
// On SQLite fn gets a copy in memory, so no call waits for it. On PostgreSQL no call waits for any change.
func (db *DB) Rehearse(ctx context.Context, workspace string, actor Actor, fn func(*Change) error) error {
	discarded := func(c *Change) error { return cmp.Or(fn(c), ErrRollBack) }
	if !IsPostgres(db) {
		err := db.onCopy(ctx, workspace, func(copied *DB) error {
			return copied.ChangeOrCreate(ctx, workspace, actor, discarded)
		})
		if wroteUncopied := IsUnwritable(err); !wroteUncopied {
			return IgnoreRollBack(err)
		}
	}
	return IgnoreRollBack(db.ChangeOrCreate(ctx, workspace, actor, discarded))
}

// uncopied is the large tables that changes to access at most read. A rehearsal reads them in the file itself.
// None may refer to a row that a change can delete, since the copy would not enforce that.
var uncopied = []string{
	"ai_actions", "action_progress", "mcp_request_events", "seals", "access_history", "counted_calls",
	"call_counts", "call_index", "call_labels", "call_pending", "call_words", "grant_rows",
	"browser_sessions", "form_submissions", "unsent_forms", "refresh_tokens",
	"chats", "chat_messages", "pages", "page_words", "suggestions", "deleted_pages",
}

const ofWorkspace = "workspace_id IN (SELECT id FROM live.workspaces WHERE name = ?0)"

// copiedRows narrows the large tables that changes write.
var copiedRows = map[string]string{
	"admin_events":         "FALSE", // a change only adds to them
	"approvals":            ofWorkspace,
	"previews":             ofWorkspace,
	"notifications":        ofWorkspace,
	"tools":                ofWorkspace,
	"connection_documents": "connection_id IN (SELECT id FROM live.connections WHERE " + ofWorkspace + ")",
}

// onCopy runs fn on a database in memory. SQLite looks for a table that is not there in the file, which is read-only.
func (db *DB) onCopy(ctx context.Context, workspace string, fn func(*DB) error) (err error) {
	select {
	case db.copyTurn <- struct{}{}:
		defer func() { <-db.copyTurn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	memory, err := sql.Open("sqlite", "file::memory:?_pragma=temp_store(2)&_pragma=busy_timeout(5000)")
	if err != nil {
		return err
	}
	pool := pooled(memory, 1, db.Dialect())
	defer func() { err = errors.Join(err, pool.Close()) }()
	file := url.URL{Path: filepath.ToSlash(db.path)}
	if _, err := pool.ExecContext(ctx, "ATTACH ? AS live", "file:"+file.EscapedPath()+"?mode=ro"); err != nil {
		return err
	}
	err = pool.RunInTx(ctx, nil, func(ctx context.Context, tx bun.Tx) error { return copyTables(ctx, tx, workspace) })
	if err != nil {
		return err
	}
	if _, err := pool.ExecContext(ctx, "PRAGMA foreign_keys = ON"); err != nil {
		return err
	}
	copied := &DB{DB: pool, writes: pool}
	copied.keyCheck.Store(db.keyCheck.Load())
	return fn(copied)
}

func copyTables(ctx context.Context, tx bun.Tx, workspace string) error {
	var parts []struct{ Type, TblName, SQL string }
	const schema = `SELECT type, tbl_name, sql FROM live.sqlite_schema
		WHERE type IN ('table', 'index') AND sql IS NOT NULL AND name NOT LIKE 'sqlite%' ORDER BY type DESC`
	if err := tx.NewRaw(schema).Scan(ctx, &parts); err != nil {
		return err
	}
	var tables []string
	for _, part := range parts {
		if slices.Contains(uncopied, part.TblName) {
			continue
		}
		if _, err := tx.Tx.ExecContext(ctx, part.SQL); err != nil {
			return err
		}
		if part.Type == "table" {
			tables = append(tables, part.TblName)
		}
	}
	for _, table := range tables {
		statement := "INSERT INTO main.?1 SELECT * FROM live.?1"
		if rows := copiedRows[table]; rows != "" {
			statement += " WHERE " + rows
		}
		if _, err := tx.ExecContext(ctx, statement, workspace, bun.Ident(table)); err != nil {
			return err
		}
	}
	return nil
}

// ChangeIfNeeded is ChangeOrCreate for the operator's change that is long to work out, and may well write nothing.
// On SQLite fn first runs without the lock, up to its first write. Only then, or on an error, does it run for real.
func (db *DB) ChangeIfNeeded(ctx context.Context, name string, actor Actor, fn func(*Change) error) error {
	if IsPostgres(db) || actor.UserID != "" {
		return db.ChangeOrCreate(ctx, name, actor, fn)
	}
	if db.changesNothing(ctx, name, actor, fn) {
		return nil
	}
	// With its usual 2 MB, SQLite would write a large change's pages several times.
	if _, err := db.writes.ExecContext(ctx, "PRAGMA cache_size = -32000"); err != nil {
		return err
	}
	return db.ChangeOrCreate(ctx, name, actor, fn)
}

func (db *DB) changesNothing(ctx context.Context, name string, actor Actor, fn func(*Change) error) bool {
	reader, err := openSQLite(db.path, "mode=ro") // the driver would let a read transaction write
	if err != nil {
		return false
	}
	defer func() { _ = reader.Close() }() // only read
	var change *Change
	err = reader.Read(ctx, func(ctx context.Context, tx bun.Tx) error {
		current, err := FindWorkspace(ctx, tx, name)
		if err := cmp.Or(err, db.HoldKey(ctx, tx)); err != nil {
			return err
		}
		change = &Change{Tx: tx, Workspace: current, Actor: actor, Now: Now()}
		return fn(change)
	})
	return err == nil && len(change.Events) == 0
}
