package web

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// The files of a data folder.
const (
	DatabaseFile = "behalf.db"
	KeyFile      = "secret.key"
)

// ErrNoWorkspace says that a command was run before anything was set up.
var ErrNoWorkspace = errors.New("there is no workspace here yet: start with `behalf serve`, `behalf demo` or `behalf apply`, or point --data at the right folder")

// Storage says where Behalf keeps its data: PostgreSQL if DatabaseURL is set, or else SQLite in Dir.
type Storage struct {
	Dir         string
	DatabaseURL string
	// SecretKey is required with DatabaseURL. With Dir it replaces the key file.
	SecretKey string
	// MustExist keeps a mistyped Dir from becoming a new installation.
	MustExist bool
}

func (s Storage) open(ctx context.Context) (db *models.DB, key *secrets.Key, err error) {
	if s.DatabaseURL == "" {
		if _, err := os.Stat(filepath.Join(s.Dir, DatabaseFile)); s.MustExist && err != nil {
			return nil, nil, fmt.Errorf("%w (%s has no database)", ErrNoWorkspace, s.Dir)
		}
		if err := os.MkdirAll(s.Dir, 0o700); err != nil {
			return nil, nil, fmt.Errorf("make the data folder: %w", err)
		}
	}
	if key, err = s.key(); err != nil {
		return nil, nil, err
	}
	if s.DatabaseURL != "" {
		db, err = models.OpenPostgres(ctx, s.DatabaseURL)
	} else {
		db, err = openPrivateSQLite(ctx, filepath.Join(s.Dir, DatabaseFile))
	}
	if err != nil {
		return nil, nil, err
	}
	if err := key.Bind(ctx, db); err != nil {
		return nil, nil, errors.Join(err, db.Close())
	}
	return db, key, nil
}

// Claim makes this process the data folder's one server. A second would take the first one's running calls for lost.
func (s Storage) Claim() (release func() error, err error) {
	if s.DatabaseURL != "" {
		return func() error { return nil }, nil
	}
	lock := flock.New(filepath.Join(s.Dir, "server.lock"))
	if claimed, err := lock.TryLock(); err != nil {
		return nil, err
	} else if !claimed {
		return nil, fmt.Errorf("another server is already using %s; for several servers, use PostgreSQL", s.Dir)
	}
	return lock.Close, nil
}

func (s Storage) key() (*secrets.Key, error) {
	if s.SecretKey != "" {
		return secrets.NewKey(s.SecretKey)
	}
	if s.DatabaseURL != "" {
		return nil, errors.New("--database-url needs BEHALF_SECRET_KEY, which encrypts stored secrets; `openssl rand -hex 32` makes one")
	}
	keyPath := filepath.Join(s.Dir, KeyFile)
	if _, err := os.Stat(filepath.Join(s.Dir, DatabaseFile)); errors.Is(err, fs.ErrNotExist) {
		if err := secrets.CreateKeyFile(keyPath); err != nil {
			return nil, fmt.Errorf("make the key file: %w", err)
		}
	}
	key, err := secrets.ReadKeyFile(keyPath)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is missing: restore it, or set BEHALF_SECRET_KEY to the key that this database was created with", keyPath)
	}
	return key, err
}

// openPrivateSQLite creates the file itself, since SQLite would make it readable by everyone.
func openPrivateSQLite(ctx context.Context, path string) (*models.DB, error) {
	// Only a new file is opened here: closing one that this process uses would drop SQLite's locks on it.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err == nil {
		err = file.Close()
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return models.OpenSQLite(ctx, path)
}
