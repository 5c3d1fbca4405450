package models

import (
	"errors"
	"path/filepath"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

const (
	// minFreeBytes is about what one commit of the trail may need.
	minFreeBytes = 1 << 20
	// refusalMemory outlasts the interval of a server's heartbeat, which then says whether writes work.
	refusalMemory = 6 * time.Second
)

// IsUnwritable reports whether a write failed because the database can store nothing, as on a full disk.
func IsUnwritable(err error) bool {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		code := failure.Code() & 0xff
		return code == sqlite3.SQLITE_FULL || code == sqlite3.SQLITE_IOERR || code == sqlite3.SQLITE_READONLY
	}
	const diskFull, ioError, readOnly = "53100", "58030", "25006"
	failure, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (failure.Code == diskFull || failure.Code == ioError || failure.Code == readOnly)
}

// RefusesWrites reports whether a write has just failed in that way.
func (db *DB) RefusesWrites() bool {
	refused := db.refusedAt.Load()
	return refused != nil && time.Since(*refused) < refusalMemory
}

// DiskIsFull reports whether the disk of a SQLite file is full, which may be known before any write fails.
func (db *DB) DiskIsFull() bool { return !db.hasRoom(minFreeBytes) }

// hasRoom is true unless the system says otherwise.
func (db *DB) hasRoom(bytes uint64) bool {
	if db.path == "" {
		return true
	}
	free, known := freeBytes(filepath.Dir(db.path))
	return !known || free >= bytes
}
