package dbtest

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
)

// Migrated returns the bytes of a SQLite file with the latest schema and no workspace. Do not change them.
func Migrated(t testing.TB) []byte {
	t.Helper()
	file, err := migrateOnce()
	Must(t, err)
	return file
}

// Copying a file costs far less than running the migrations for each test.
var migrateOnce = sync.OnceValues(func() ([]byte, error) {
	dir, err := os.MkdirTemp("", "dbtest")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	path := filepath.Join(dir, "behalf.db")
	db, err := models.OpenSQLite(path)
	if err != nil {
		return nil, err
	}
	// A new database has nothing to check before, and no rows to upgrade after.
	err = db.Migrate(context.Background(), nil, func(bun.Tx) error { return nil })
	if err := errors.Join(err, db.Close()); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
})
