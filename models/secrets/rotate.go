package secrets

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/schema"

	"github.com/behalf-gateway/behalf/models"
)

// column holds sealed values: as bytes, or in a text column as base64.
type column struct {
	TableName, ColumnName string
	IsText                bool
}

// settings holds sealed values among plain ones.
var settings = column{"settings", "value", true}

// sealedColumns asks the schema, so that a new column is rotated without anyone remembering to list it.
func sealedColumns(ctx context.Context, tx bun.Tx) (columns []column, err error) {
	query := `SELECT t.name AS table_name, c.name AS column_name, c.type = 'TEXT' AS is_text
		FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table' AND c.name LIKE 'sealed%' AND c.type IN ('TEXT', 'BLOB')`
	if models.IsPostgres(tx) {
		query = `SELECT table_name, column_name, data_type = 'text' AS is_text FROM information_schema.columns
			WHERE table_schema = current_schema() AND column_name LIKE 'sealed%' AND data_type IN ('text', 'bytea')`
	}
	err = tx.NewRaw(query).Scan(ctx, &columns)
	return append(columns, settings), err
}

// Rotate encrypts everything again under the next key, in one transaction, and returns how many values there were.
// Every process that has the old key, this one included, can no longer write.
func (k *Key) Rotate(ctx context.Context, db *models.DB, next *Key, actor models.Actor) (count int, err error) {
	if next.matches(k.SealText("", checkPlace)) == nil {
		return 0, errors.New("the new secret key is the same as the present one")
	}
	err = db.WriteAlone(ctx, func(ctx context.Context, tx bun.Tx) error {
		columns, err := sealedColumns(ctx, tx)
		if err != nil {
			return err
		}
		for _, column := range columns {
			resealed, err := k.resealColumn(ctx, tx, column, next)
			if err != nil {
				return fmt.Errorf("encrypt %s.%s again: %w", column.TableName, column.ColumnName, err)
			}
			count += resealed
		}
		// A session's data may hold the sealed half of an account that is being connected.
		if _, err := tx.ExecContext(ctx, "DELETE FROM browser_sessions"); err != nil {
			return err
		}
		workspaces, err := models.ListWorkspaces(ctx, tx)
		if err != nil {
			return err
		}
		// Record retires every cached snapshot, so the next call of any process finds that its key is old.
		return models.ChangeEach(ctx, tx, workspaces, actor, func(c *models.Change) error { return c.Record(ctx, "key.rotate", "server", nil, nil) })
	})
	return count, err
}

func (k *Key) resealColumn(ctx context.Context, tx bun.Tx, c column, next *Key) (count int, err error) {
	// A row's address stays as it is while nobody else writes.
	table, name, address := bun.Ident(c.TableName), bun.Ident(c.ColumnName), bun.Safe("rowid")
	if models.IsPostgres(tx) {
		address = "ctid"
	}
	var rows []string
	if err := tx.NewRaw("SELECT CAST(? AS TEXT) FROM ? WHERE length(?) > 0", address, table, name).Scan(ctx, &rows); err != nil {
		return 0, err
	}
	for _, row := range rows {
		var stored []byte
		if err := tx.QueryRowContext(ctx, "SELECT ? FROM ? WHERE ? = ?", name, table, address, row).Scan(&stored); err != nil {
			return 0, err
		}
		value, err := k.resealValue(stored, c.IsText, next)
		if err != nil && c == settings {
			continue
		} else if err != nil {
			return 0, fmt.Errorf("the value in row %s is damaged: %w", row, err)
		}
		if _, err := tx.ExecContext(ctx, "UPDATE ? SET ? = ? WHERE ? = ?", table, name, value, address, row); err != nil {
			return 0, err
		}
		count++
	}
	return count, nil
}

func (k *Key) resealValue(stored []byte, isText bool, next *Key) (value schema.QueryAppender, err error) {
	if !isText {
		sealed, err := k.Reseal(stored, next)
		return bun.SafeQuery("?", sealed), err
	}
	sealed, err := base64.StdEncoding.AppendDecode(nil, stored)
	if err == nil {
		sealed, err = k.Reseal(sealed, next)
	}
	return bun.SafeQuery("?", base64.StdEncoding.EncodeToString(sealed)), err
}
