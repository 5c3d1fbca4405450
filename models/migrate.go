package models

import (
	"context"
	"fmt"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/migrations"
)

// Migrate applies pending scripts and the new version in one transaction, so a crash
// or a second process starting at the same moment leaves no half-migrated schema and
// no stale lock. bun's migrator records versions and locks outside the transaction.
//
// Unless the database is new, before is called first with the version that it has. If any script ran, after is
// called last, for what SQL cannot do. An error from either changes nothing.
func (db *DB) Migrate(ctx context.Context, before func(tx bun.Tx, version int) error, after func(tx bun.Tx) error) error {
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
		version, err := schemaVersion(ctx, tx)
		if err == nil && version > 0 {
			err = before(tx, version)
		}
		if err != nil || version == len(scripts) {
			return err
		}
		for ; version < len(scripts); version++ {
			if _, err := tx.Tx.ExecContext(ctx, scripts[version]); err != nil {
				return fmt.Errorf("migration %d: %w", version+1, err)
			}
			if _, err := tx.ExecContext(ctx, "INSERT INTO schema_versions (version) VALUES (?)", version+1); err != nil {
				return err
			}
		}
		return after(tx)
	})
}

// schemaVersion refuses a schema that this build does not know.
func schemaVersion(ctx context.Context, q Querier) (version int, err error) {
	err = q.NewRaw("SELECT COALESCE(MAX(version), 0) FROM schema_versions").Scan(ctx, &version)
	if err == nil && version > migrations.Latest() {
		err = fmt.Errorf("%w: it has schema version %d, and this one knows only %d. Run the newer one, or restore a backup from before the upgrade", ErrNewerSchema, version, migrations.Latest())
	}
	return version, err
}
