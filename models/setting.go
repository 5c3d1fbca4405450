package models

import (
	"context"
	"database/sql"
	"errors"

	"github.com/uptrace/bun"
)

// Setting names a server-wide value.
type Setting string

// The server-wide values.
const (
	SettingKeyCheck     Setting = "key_check"     // proves that the secret key is this database's
	SettingInstallation Setting = "installation"  // a random id for this database
	SettingPublicURL    Setting = "public_url"    // as last given to the server; may be empty
	SettingListenURL    Setting = "listen_url"    // where the server last listened
	SettingSetupLink    Setting = "setup_link"    // digest and expiry of the open setup link
	SettingDemoPassword Setting = "demo_password" // sealed
	SettingChainKey     Setting = "chain_key"     // sealed; signs the trail's seals and checkpoints

	SettingServing         Setting = "serving"          // the flags that a server last started with, but for secrets
	SettingMailServer      Setting = "mail_server"      // sealed; its --smtp-url, or empty
	SettingDocumentArrived Setting = "document_arrived" // the last fetch of a client's document that got an answer
	SettingDocumentMissed  Setting = "document_missed"  // and the last that got none
)

// Get returns the value, or "" if it was never set.
func (s Setting) Get(ctx context.Context, q Querier) (string, error) {
	var value string
	err := q.NewRaw("SELECT value FROM settings WHERE name = ?", s).Scan(ctx, &value)
	if errors.Is(err, sql.ErrNoRows) {
		return "", nil
	}
	return value, err
}

// Set stores the value.
func (s Setting) Set(ctx context.Context, db *DB, value string) error {
	return db.Write(ctx, func(ctx context.Context, tx bun.Tx) error { return s.SetIn(ctx, tx, value) })
}

// SetIn stores the value within a transaction.
func (s Setting) SetIn(ctx context.Context, tx Querier, value string) error {
	_, err := tx.ExecContext(ctx, "INSERT INTO settings (name, value) VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value", s, value)
	return err
}

// GetOrSet returns the stored value, storing initial first if there is none.
func (s Setting) GetOrSet(ctx context.Context, db *DB, initial string) (string, error) {
	if value, err := s.Get(ctx, db); err != nil || value != "" {
		return value, err
	}
	if _, err := db.WriteOne(ctx, "INSERT INTO settings (name, value) VALUES (?, ?) ON CONFLICT DO NOTHING", s, initial); err != nil {
		return "", err
	}
	return s.Get(ctx, db)
}

// Consume deletes the setting if it still has this value, and reports whether it did.
func (s Setting) Consume(ctx context.Context, tx Querier, value string) (bool, error) {
	deleted, err := RowsChanged(tx.ExecContext(ctx, "DELETE FROM settings WHERE name = ? AND value = ?", s, value))
	return deleted == 1, err
}
