package models

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect"
	"github.com/uptrace/bun/dialect/sqlitedialect"
	"github.com/uptrace/bun/schema"
	_ "modernc.org/sqlite" // registers the "sqlite" driver
)

const (
	maxOpenConnections = 16
	// busyTimeout is how long SQLite waits for another process's lock.
	busyTimeout = 5 * time.Second
)

// Querier is a database or an open transaction.
type Querier = bun.IDB

// DB is Behalf's database, on SQLite or PostgreSQL.
type DB struct {
	*bun.DB
	// writes is where write transactions run. On SQLite that is one connection of its own, since
	// a connection drops its cache of pages whenever another has written.
	writes *bun.DB
	// writeTurn queues this process's SQLite writers. SQLite's own wait polls,
	// which would let a busy trail starve a ban.
	writeTurn chan struct{}
	// copyTurn keeps one rehearsal's copy in memory at a time.
	copyTurn chan struct{}
	// keyCheck is SettingKeyCheck as this process found it. See PinKey.
	keyCheck atomic.Pointer[string]
	// refusedAt is when a write last failed because nothing can be stored.
	refusedAt atomic.Pointer[time.Time]
	// readOnlyCause is why a SQLite file could be opened only for reading.
	readOnlyCause error
	path          string // of a SQLite file
}

// Folder is the full path of the folder that holds the SQLite file, or "" on PostgreSQL.
func (db *DB) Folder() string {
	if db.path == "" {
		return ""
	}
	folder := filepath.Dir(db.path)
	if full, err := filepath.Abs(folder); err == nil {
		return full
	}
	return folder
}

// OpenSQLite opens or creates the file at path. On a disk so full that no writer can open it, it opens it for reading.
func OpenSQLite(path string) (*DB, error) {
	db, err := openSQLite(path, "_txlock=immediate&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)"+
		"&_pragma=foreign_keys(1)&_pragma=wal_autocheckpoint(4000)&_pragma=secure_delete(1)")
	if IsUnwritable(err) {
		// This keeps the index of the write-ahead log in memory, and not in a file that there is no room for.
		if reader, readerErr := openSQLite(path, "mode=ro&readonly_shm=1"); readerErr == nil {
			reader.readOnlyCause = err
			return reader, nil
		}
	}
	return db, err
}

func openSQLite(path, options string) (*DB, error) {
	file := url.URL{Path: filepath.ToSlash(path)}
	address := fmt.Sprintf("file:%s?_pragma=busy_timeout(%d)&%s", file.EscapedPath(), busyTimeout.Milliseconds(), options)
	reads, readsErr := sql.Open("sqlite", address)
	writes, err := sql.Open("sqlite", address)
	if err := cmp.Or(readsErr, err); err != nil {
		return nil, err
	}
	dialect := sqlitedialect.New()
	db := &DB{
		DB: pooled(reads, maxOpenConnections, dialect), writes: pooled(writes, 1, dialect),
		writeTurn: make(chan struct{}, 1), copyTurn: make(chan struct{}, 1), path: path,
	}
	if _, err := writes.ExecContext(context.Background(), "SELECT 1 FROM sqlite_schema LIMIT 1"); err != nil {
		return nil, errors.Join(fmt.Errorf("open the database: %w", err), db.Close())
	}
	return db, nil
}

func pooled(pool *sql.DB, connections int, dialect schema.Dialect) *bun.DB {
	pool.SetMaxOpenConns(connections)
	pool.SetMaxIdleConns(connections)
	return bun.NewDB(pool, dialect)
}

// Close closes every connection.
func (db *DB) Close() error { return errors.Join(db.writes.Close(), db.DB.Close()) }

// PrepareWrite prepares a statement for SQLite's write transactions.
func (db *DB) PrepareWrite(ctx context.Context, statement string) (*sql.Stmt, error) {
	return db.writes.DB.PrepareContext(ctx, statement)
}

// IsPostgres reports which database q talks to.
func IsPostgres(q Querier) bool { return q.Dialect().Name() == dialect.PG }

// Write runs fn in a write transaction, unless the secret key has been rotated since this process began.
func (db *DB) Write(ctx context.Context, fn func(context.Context, bun.Tx) error) error {
	return db.WriteUnchecked(ctx, func(ctx context.Context, tx bun.Tx) error {
		if err := db.HoldKey(ctx, tx); err != nil {
			return err
		}
		return fn(ctx, tx)
	})
}

// WriteUnchecked is Write without its query for the key. fn must call HoldKey first if it may store anything sealed.
func (db *DB) WriteUnchecked(ctx context.Context, fn func(context.Context, bun.Tx) error) error {
	if db.writeTurn != nil {
		select {
		case db.writeTurn <- struct{}{}:
			defer func() { <-db.writeTurn }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return db.noteUnwritable(db.runWrite(ctx, fn))
}

// noteUnwritable remembers and explains a write's failure, if that is because nothing can be stored.
func (db *DB) noteUnwritable(err error) error {
	if IsUnwritable(err) {
		db.refusedAt.Store(new(time.Now()))
		return fmt.Errorf("nothing can be stored, as on a full disk: %w", cmp.Or(db.readOnlyCause, err))
	}
	return err
}

// WriteOne runs one statement in a write transaction and returns how many rows it changed.
func (db *DB) WriteOne(ctx context.Context, query string, args ...any) (changed int64, err error) {
	err = db.Write(ctx, func(ctx context.Context, tx bun.Tx) error {
		changed, err = RowsChanged(tx.ExecContext(ctx, query, args...))
		return err
	})
	return changed, err
}

// Read runs fn against one consistent view of the database.
func (db *DB) Read(ctx context.Context, fn func(context.Context, bun.Tx) error) error {
	return db.RunInTx(ctx, &sql.TxOptions{ReadOnly: true, Isolation: sql.LevelRepeatableRead}, fn)
}

// Lock names a server-wide critical section.
type Lock int64

// The critical sections. The high bits keep clear of other programs' advisory locks.
const (
	LockSchema Lock = 0x626568616c66<<8 + iota
	LockTrail
	LockPurge
	LockReaderLinks
	LockWorkspaceNames
	LockDigests
	LockConditions
)

// Acquire holds the lock until tx ends. On SQLite a write transaction is already exclusive.
func (l Lock) Acquire(ctx context.Context, tx bun.Tx) error {
	if !IsPostgres(tx) {
		return nil
	}
	_, err := tx.ExecContext(ctx, "SELECT pg_advisory_xact_lock(?)", int64(l))
	return err
}

// RowsChanged turns the return of a statement into how many rows it changed.
func RowsChanged(result sql.Result, err error) (int64, error) {
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}
