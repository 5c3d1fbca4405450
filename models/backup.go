package models

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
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
