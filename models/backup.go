package models

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"time"
)

// CopyTo writes one moment of a SQLite database to a new file, while others go on writing.
// The file appears only when it is whole and on disk, and replaces nothing.
func (db *DB) CopyTo(ctx context.Context, path string) error {
	path, err := filepath.Abs(path) // so that SQLite cannot take it for a URI
	if err != nil {
		return err
	}
	if err := refuseExisting(path); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".partial-*")
	if err != nil {
		return fmt.Errorf("write into %s: %w", filepath.Dir(path), errors.Unwrap(err))
	}
	defer func() { _ = os.Remove(draft.Name()) }() // it is gone if it was renamed
	_, err = db.DB.DB.ExecContext(ctx, "VACUUM INTO $1", draft.Name())
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return fmt.Errorf("copy the database: %w", err)
	}
	// A link cannot replace a file. Where there are no links, a second look has to do.
	if os.Link(draft.Name(), path) != nil {
		if err := refuseExisting(path); err != nil {
			return err
		}
		if err := os.Rename(draft.Name(), path); err != nil {
			return err
		}
	}
	return SyncFolder(filepath.Dir(path))
}

// SnapshotLifetime is how long the copy from before a migration is kept. It holds whatever the migration encrypted or dropped.
const SnapshotLifetime = 7 * 24 * time.Hour

const snapshotTime = "20060102-150405.000"

var snapshotName = regexp.MustCompile(`^\.?behalf-schema-\d+-([\d.-]+)\.db(\.partial-\d+)?$`)

// NewSnapshotName names the copy of a database that is at that schema version.
func NewSnapshotName(version int) string {
	return fmt.Sprintf("behalf-schema-%d-%s.db", version, Now().Format(snapshotTime))
}

// Snapshot is a copy of a SQLite file, made beside it before a migration.
type Snapshot struct {
	Path    string
	TakenAt time.Time
	// Abandoned marks what a crash left of one.
	Abandoned bool
}

// Snapshots lists them.
func (db *DB) Snapshots() (snapshots []Snapshot, err error) {
	if db.path == "" {
		return nil, nil
	}
	folder := filepath.Dir(db.path)
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		name := snapshotName.FindStringSubmatch(entry.Name())
		if name == nil {
			continue
		}
		if takenAt, err := time.Parse(snapshotTime, name[1]); err == nil {
			snapshots = append(snapshots, Snapshot{Path: filepath.Join(folder, name[0]), TakenAt: takenAt, Abandoned: name[2] != ""})
		}
	}
	return snapshots, err
}

func refuseExisting(path string) error {
	_, err := os.Lstat(path)
	if err == nil {
		return fmt.Errorf("%s exists already, and was left as it is: choose another name", path)
	} else if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// SyncFolder makes the names in a folder survive a power cut.
func SyncFolder(path string) error {
	if runtime.GOOS == "windows" {
		return nil // it cannot sync a folder
	}
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
