package web

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/migrations"
	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/content"
	"github.com/behalf-gateway/behalf/models/history"
	"github.com/behalf-gateway/behalf/models/registry"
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
	// Homes is where local servers' own folders are kept, if not in the usual place.
	Homes string
	// MustExist keeps a mistyped Dir from becoming a new installation.
	MustExist bool
}

func (s Storage) open(ctx context.Context, log *slog.Logger) (db *models.DB, key *secrets.Key, err error) {
	if s.DatabaseURL == "" {
		if err := s.requireDatabase(); s.MustExist && err != nil {
			return nil, nil, err
		}
		if err := s.makeFolder(); err != nil {
			return nil, nil, err
		}
	}
	if key, err = s.key(); err != nil {
		return nil, nil, err
	}
	if s.DatabaseURL != "" {
		db, err = models.OpenPostgres(s.DatabaseURL)
	} else {
		db, err = openPrivateSQLite(filepath.Join(s.Dir, DatabaseFile))
	}
	if err != nil {
		return nil, nil, err
	}
	err = s.prepare(ctx, db, key, log)
	if errors.Is(err, secrets.ErrWrongKey) && s.SecretKey == "" {
		if key, err = s.finishRotation(ctx, db); err == nil {
			err = s.prepare(ctx, db, key, log)
		}
	}
	if errors.Is(err, secrets.ErrWrongKey) {
		err = fmt.Errorf("%w, so nothing was changed: put the key that it was last used with in %s", err, s.KeySource())
	}
	if err != nil {
		return nil, nil, errors.Join(fmt.Errorf("open the database: %w", err), db.Close())
	}
	if err := db.Rebuild(ctx, migrations.Latest()); err != nil {
		log.Warn("the database was not rebuilt, so deleted data may be readable in its file; the next start tries again", "error", err)
	}
	return db, key, nil
}

// prepare migrates the database and ties it to the key. The key is checked first, so that a wrong one changes nothing.
func (s Storage) prepare(ctx context.Context, db *models.DB, key *secrets.Key, log *slog.Logger) error {
	var snapshot string
	err := db.Migrate(ctx, func(tx bun.Tx, version int) error {
		if err := key.Check(ctx, tx); err != nil || version == migrations.Latest() || s.DatabaseURL != "" {
			return err
		}
		// Another connection makes the copy, while the migration's lock keeps every writer out.
		path := filepath.Join(s.Dir, models.NewSnapshotName(version))
		if err := db.CopyTo(ctx, path); err != nil {
			return fmt.Errorf("it was not migrated, for want of a snapshot: %w", err)
		}
		snapshot = path
		return nil
	}, func(tx bun.Tx) error {
		if err := registry.UpgradeSecrets(ctx, tx, key, log); err != nil {
			return err
		}
		if err := history.Reconstruct(ctx, tx); err != nil {
			return err
		}
		return content.UpgradePages(ctx, tx)
	})
	if err != nil {
		if snapshot != "" {
			// Nothing was migrated, and a server that is restarted in a loop must not fill the disk.
			err = errors.Join(err, os.Remove(snapshot))
		}
		return err
	}
	if snapshot != "" {
		log.Warn("the database was migrated; to go back, restore its snapshot",
			"snapshot", snapshot, "kept", models.FormatDuration(models.SnapshotLifetime))
	}
	return key.Bind(ctx, db)
}

func (s Storage) requireDatabase() error {
	_, err := os.Stat(filepath.Join(s.Dir, DatabaseFile))
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w (%s has no database)", ErrNoWorkspace, s.Dir)
	}
	return err
}

// spoolFolder prefers the data folder, since the temporary one is often memory too. PostgreSQL needs none.
func (s Storage) spoolFolder() string {
	if s.DatabaseURL != "" {
		return ""
	}
	return s.Dir
}

func (s Storage) makeFolder() error {
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return fmt.Errorf("make the data folder: %w", err)
	}
	return nil
}

// Backup copies the SQLite database to a new file. It needs no key and migrates nothing, so any release can copy any other's.
func (s Storage) Backup(ctx context.Context, path string) error {
	if s.DatabaseURL != "" {
		return errors.New("back up a PostgreSQL database with pg_dump, and keep BEHALF_SECRET_KEY apart from the dump")
	}
	if err := s.requireDatabase(); err != nil {
		return err
	}
	db, err := models.OpenSQLite(filepath.Join(s.Dir, DatabaseFile))
	if err != nil {
		return err
	}
	return errors.Join(db.CopyTo(ctx, path), db.Close())
}

// Claim makes this process the data folder's one server. A second would take the first one's running calls for lost.
func (s Storage) Claim() (release func() error, err error) {
	if s.DatabaseURL != "" {
		return func() error { return nil }, nil
	}
	if err := s.makeFolder(); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(s.Dir, "server.lock"))
	if claimed, err := lock.TryLock(); err != nil {
		return nil, err
	} else if !claimed {
		return nil, fmt.Errorf("another server is already using %s; for several servers, use PostgreSQL", s.Dir)
	}
	return lock.Close, nil
}

// openPrivateSQLite creates the file itself, since SQLite would make it readable by everyone.
func openPrivateSQLite(path string) (*models.DB, error) {
	// Only a new file is opened here: closing one that this process uses would drop SQLite's locks on it.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err == nil {
		err = file.Close()
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return models.OpenSQLite(path)
}
