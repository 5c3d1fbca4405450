package registry

import (
	"context"
	"fmt"
	"log/slog"
	"reflect"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// UpgradeSecrets is the part of a migration that needs the key. It encrypts the credentials in every connection's
// addresses, and works out again what is masked. No revision advances, so open cards and accepted tools stay.
func UpgradeSecrets(ctx context.Context, tx bun.Tx, key *secrets.Key, log *slog.Logger) error {
	var rows []*models.Connection
	if err := tx.NewSelect().Model(&rows).Scan(ctx); err != nil {
		return err
	}
	for _, row := range rows {
		credentials, err := OpenCredentials(key, row)
		if err != nil {
			log.Warn("a connection's secrets cannot be read, so it was left as it is", "connection", row.Name, "error", err)
			continue
		}
		connection := WithRealAddresses(row, credentials)
		if sealCredentials(key, connection, credentials); reflect.DeepEqual(connection, row) {
			continue
		}
		if err := storeUpgraded(ctx, tx, key, connection); err != nil {
			return fmt.Errorf("encrypt the credentials of %s: %w", row.Name, err)
		}
	}
	return nil
}

// storeUpgraded also masks what was kept of the system's own words, which may repeat its address.
func storeUpgraded(ctx context.Context, tx bun.Tx, key *secrets.Key, connection *models.Connection) error {
	_, err := tx.NewUpdate().Model(connection).Column("url", "command", "spec", "masking", "sealed_secrets", "sealed_masks").WherePK().Exec(ctx)
	if err != nil {
		return err
	}
	masker, err := OpenMasker(key, connection)
	if err != nil {
		return err
	}
	var health []*models.Health
	if err := tx.NewSelect().Model(&health).Where("connection_id = ?", connection.ID).Scan(ctx); err != nil {
		return err
	}
	for _, row := range health {
		row.LastError = masker.Text(row.LastError)
		if _, err := tx.NewUpdate().Model(row).Column("last_error").WherePK().Exec(ctx); err != nil {
			return err
		}
	}
	var tools []*models.Tool
	if err := tx.NewSelect().Model(&tools).Where("connection_id = ?", connection.ID).Scan(ctx); err != nil {
		return err
	}
	for _, tool := range tools {
		before := *tool
		tool.Accepted = string(MaskWording(jsontext.Value(tool.Accepted), masker))
		tool.Offered = string(MaskWording(jsontext.Value(tool.Offered), masker))
		if tool.Problem = masker.Text(tool.Problem); before == *tool {
			continue
		}
		if _, err := tx.NewUpdate().Model(tool).WherePK().Exec(ctx); err != nil {
			return err
		}
	}
	return nil
}

// MaskWording masks only a definition's prose: a name or a schema that lost a word would no longer work.
func MaskWording(definition jsontext.Value, masker secrets.Masker) jsontext.Value {
	return rawjson.Replace(definition, func(key string, token jsontext.Value) jsontext.Value {
		if token.Kind() == '"' && (key == "description" || key == "title" || key == "default") {
			return masker.JSON(token)
		}
		return nil
	})
}
