package models

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"os"
	"path/filepath"
	"sync"

	"github.com/uptrace/bun"
)

// ErrReadOnly is what every write through ReadOnly returns.
var ErrReadOnly = errors.New("the database is open only for reading")

// noWrites stands where a pool of connections for writing would.
type noWrites struct{}

func (noWrites) Connect(context.Context) (driver.Conn, error) { return nil, ErrReadOnly }
func (noWrites) Open(string) (driver.Conn, error)             { return nil, ErrReadOnly }
func (n noWrites) Driver() driver.Driver                      { return n }

var noWritesPool = sync.OnceValue(func() *sql.DB { return sql.OpenDB(noWrites{}) })

// ReadOnly returns a view of the database in which no write can begin. Close db, and not the view.
func (db *DB) ReadOnly() *DB {
	return &DB{DB: db.DB, writes: bun.NewDB(noWritesPool(), db.Dialect()), path: db.path}
}

// InspectSQLite opens an existing file for reading, and leaves its folder as it was.
func InspectSQLite(path string) (*DB, error) {
	// A writer would fold the log into the file when it closes.
	if _, err := os.Stat(path + "-wal"); err == nil {
		return openSQLite(path, "mode=ro")
	}
	// A reader has to make a log, and only a writer removes it again.
	return openSQLite(path, "mode=rw&_pragma=query_only(1)")
}

// SchemaVersion is how far the database has been migrated. It is zero for one that Behalf has never used.
func (db *DB) SchemaVersion(ctx context.Context) (version int, err error) {
	query := "SELECT COUNT(*) > 0 FROM sqlite_schema WHERE name = 'schema_versions'"
	if IsPostgres(db) {
		query = "SELECT to_regclass('schema_versions') IS NOT NULL"
	}
	var isUsed bool
	if err := db.NewRaw(query).Scan(ctx, &isUsed); err != nil || !isUsed {
		return 0, err
	}
	version, err = schemaVersion(ctx, db)
	if errors.Is(err, ErrNewerSchema) {
		return version, nil
	}
	return version, err
}

// FreeBytes is the room on the disk of a SQLite file, if the system tells.
func (db *DB) FreeBytes() (free uint64, known bool) {
	if db.path == "" {
		return 0, false
	}
	return freeBytes(filepath.Dir(db.path))
}
