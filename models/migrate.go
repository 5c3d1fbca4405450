package models

import (
	"context"
	"fmt"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/migrations"
)

// migrate applies pending scripts and the new version in one transaction, so a crash
// or a second process starting at the same moment leaves no half-migrated schema and
// no stale lock. bun's migrator records versions and locks outside the transaction.
func (db *DB) migrate(ctx context.Context) error {
	dialect := migrations.SQLite
	if IsPostgres(db) {
		dialect = migrations.Postgres
	}
	scripts, err := migrations.Scripts(dialect)
	if err != nil {
		return err
	}
	return db.Write(ctx, func(ctx context.Context, tx bun.Tx) error {
		if err := LockSchema.Acquire(ctx, tx); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, "CREATE TABLE IF NOT EXISTS schema_versions (version INTEGER PRIMARY KEY)"); err != nil {
			return err
		}
		var version int
		if err := tx.NewRaw("SELECT COALESCE(MAX(version), 0) FROM schema_versions").Scan(ctx, &version); err != nil {
			return err
		}
		if version > len(scripts) {
			return fmt.Errorf("it has schema version %d and this Behalf knows only %d: run a newer Behalf", version, len(scripts))
		}
		for ; version < len(scripts); version++ {
			if _, err := tx.Tx.ExecContext(ctx, scripts[version]); err != nil {
				return fmt.Errorf("migration %d: %w", version+1, err)
			}
			if _, err := tx.ExecContext(ctx, "INSERT INTO schema_versions (version) VALUES (?)", version+1); err != nil {
				return err
			}
		}
		return nil
	})
}
