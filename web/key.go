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

// NextKeyFile holds the new key during a rotation. It is on disk before the database
// changes and replaces KeyFile after, so at every moment one of the two opens the database.
const NextKeyFile = KeyFile + ".next"

// KeySource is where the secret key comes from: a variable's name, or a file's path.
func (s Storage) KeySource() string {
	if s.SecretKey != "" {
		return "BEHALF_SECRET_KEY"
	}
	return filepath.Join(s.Dir, KeyFile)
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
		return nil, fmt.Errorf("%s is missing: restore it, or set BEHALF_SECRET_KEY to the key that this database was last used with", keyPath)
	}
	return key, err
}

// RotateKey encrypts the database under a new key, and returns how many values that were. With a key file it makes
// the key itself; otherwise nextSecret is the key. The app is of no use afterwards.
func (a *App) RotateKey(ctx context.Context, nextSecret string) (count int, err error) {
	s, operator := a.config.Storage, models.Operator(models.SurfaceCLI)
	switch {
	case s.SecretKey == "" && nextSecret != "":
		return 0, fmt.Errorf("the key is in %s, where a new one is made for you: unset BEHALF_NEW_SECRET_KEY", s.KeySource())
	case s.SecretKey != "" && nextSecret == "":
		return 0, errors.New("put the new key in BEHALF_NEW_SECRET_KEY, and save it first; `openssl rand -hex 32` makes one")
	case s.SecretKey != "":
		next, err := secrets.NewKey(nextSecret)
		if err != nil {
			return 0, fmt.Errorf("BEHALF_NEW_SECRET_KEY: %w", err)
		}
		return a.Key.Rotate(ctx, a.DB, next, operator)
	}
	err = s.withKeyFiles(func(nextPath string) error {
		// While our key is the database's, a next one is left from a rotation that never committed.
		if err := a.DB.HoldKey(ctx, a.DB); err != nil {
			return err
		}
		if err := os.Remove(nextPath); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := secrets.CreateKeyFile(nextPath); err != nil {
			return err
		}
		next, err := secrets.ReadKeyFile(nextPath)
		if err != nil {
			return err
		}
		// The file stays after a failure: a commit that reports one may still have happened.
		if count, err = a.Key.Rotate(ctx, a.DB, next, operator); err != nil {
			return err
		}
		return s.promote(nextPath)
	})
	return count, err
}

// finishRotation returns the right key if a rotation has committed since the key file was read, or was cut off after its commit.
func (s Storage) finishRotation(ctx context.Context, db *models.DB) (key *secrets.Key, err error) {
	err = s.withKeyFiles(func(nextPath string) error {
		if next, err := secrets.ReadKeyFile(nextPath); err == nil && next.Check(ctx, db) == nil {
			if err := s.promote(nextPath); err != nil {
				return err
			}
		}
		key, err = s.key()
		return err
	})
	return key, err
}

func (s Storage) withKeyFiles(fn func(nextPath string) error) error {
	lock := flock.New(filepath.Join(s.Dir, "key.lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	return errors.Join(fn(filepath.Join(s.Dir, NextKeyFile)), lock.Close())
}

func (s Storage) promote(nextPath string) error {
	if err := os.Rename(nextPath, filepath.Join(s.Dir, KeyFile)); err != nil {
		return fmt.Errorf("the database's key is now the one in %s, which could not take the place of %s: %w", nextPath, KeyFile, err)
	}
	return models.SyncFolder(s.Dir)
}
