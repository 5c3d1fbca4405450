package models

import (
	"context"
	"errors"
	"fmt"

	"github.com/uptrace/bun"
)

// The ways in which a database moves on and leaves a process behind.
var (
	ErrKeyRotated  = errors.New("the secret key was rotated while this process ran: start it again with the new key")
	ErrNewerSchema = errors.New("the database was written by a newer Behalf")
)

// PinKey makes every later Write depend on SettingKeyCheck still having this value.
func (db *DB) PinKey(check string) { db.keyCheck.Store(&check) }

// HoldKey returns ErrKeyRotated if the pinned key is no longer the database's.
// In a write transaction, it also keeps a rotation from starting until that ends.
func (db *DB) HoldKey(ctx context.Context, q Querier) error {
	pinned := db.keyCheck.Load()
	if pinned == nil {
		return nil
	}
	check, err := SettingKeyCheck.Get(ctx, q)
	if err == nil && check != *pinned {
		return ErrKeyRotated
	}
	return err
}

// WriteAlone is Write while no other transaction holds the key.
func (db *DB) WriteAlone(ctx context.Context, fn func(context.Context, bun.Tx) error) error {
	return db.WriteUnchecked(ctx, func(ctx context.Context, tx bun.Tx) error {
		if IsPostgres(tx) {
			// HoldKey's read is a shared lock on this table. Every writer queues behind this wait, so it is short.
			if _, err := tx.ExecContext(ctx, "SET LOCAL lock_timeout = '5s'; LOCK TABLE settings IN ACCESS EXCLUSIVE MODE"); err != nil {
				return fmt.Errorf("wait for the database's other users, such as a pg_dump: %w", err)
			}
		}
		if err := db.HoldKey(ctx, tx); err != nil {
			return err
		}
		return fn(ctx, tx)
	})
}

// CheckCurrent reads the database, and returns an error if that fails or this process may no longer use it.
func (db *DB) CheckCurrent(ctx context.Context) error {
	if _, err := schemaVersion(ctx, db); err != nil {
		return err
	}
	return db.HoldKey(ctx, db)
}

// IsSuperseded reports whether err says that this process can never use the database again.
func IsSuperseded(err error) bool {
	return errors.Is(err, ErrKeyRotated) || errors.Is(err, ErrNewerSchema)
}
