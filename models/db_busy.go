package models

import (
	"context"
	"errors"
	"time"

	"github.com/uptrace/bun"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// eagerWait is how long SQLite is left to wait for the write lock before it is asked again.
const eagerWait = 10 * time.Millisecond

// WatchWriteLock has a server's writes begin as soon as a command lets go of SQLite's lock.
// Left alone, SQLite soon looks only every 100 ms, and every call waits that much longer.
func (db *DB) WatchWriteLock(ctx context.Context) error {
	if IsPostgres(db) {
		return nil
	}
	_, err := db.writes.ExecContext(ctx, "PRAGMA busy_timeout = ?", eagerWait.Milliseconds())
	return err
}

// runWrite runs fn at most once, in a transaction. It asks for SQLite's lock until busyTimeout has passed.
func (db *DB) runWrite(ctx context.Context, fn func(context.Context, bun.Tx) error) error {
	for start := time.Now(); ; time.Sleep(time.Millisecond) {
		hasBegun := false
		err := db.writes.RunInTx(ctx, nil, func(ctx context.Context, tx bun.Tx) error {
			hasBegun = true
			return fn(ctx, tx)
		})
		if hasBegun || !isBusy(err) || time.Since(start) >= busyTimeout {
			return err
		}
	}
}

func isBusy(err error) bool {
	failure, ok := errors.AsType[*sqlite.Error](err)
	return ok && failure.Code()&0xff == sqlite3.SQLITE_BUSY
}
