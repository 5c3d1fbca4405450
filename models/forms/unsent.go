package forms

import (
	"context"
	"crypto/rand"
	"net/url"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
)

const (
	unsentLifetime = 12 * time.Hour
	unsentPerUser  = 10
)

// KeepUnsent stores the fields of a form that the user sent while signed out.
func KeepUnsent(ctx context.Context, db *models.DB, userID string, fields url.Values) (Secret, error) {
	secret := Secret(rand.Text())
	sealed, err := secret.seal([]byte(fields.Encode()))
	if err != nil {
		return "", err
	}
	return secret, db.Write(ctx, func(ctx context.Context, tx bun.Tx) error {
		const keep = "INSERT INTO unsent_forms (id, user_id, kept_at, form) VALUES (?, ?, ?, ?)"
		if _, err := tx.ExecContext(ctx, keep, secret.id(), userID, models.Now(), sealed); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `DELETE FROM unsent_forms WHERE user_id = ?0 AND id NOT IN
			(SELECT id FROM unsent_forms WHERE user_id = ?0 ORDER BY kept_at DESC LIMIT ?1)`, userID, unsentPerUser)
		return err
	})
}

// Unsent returns the fields that were kept for this user.
func Unsent(ctx context.Context, db *models.DB, userID string, secret Secret) (url.Values, error) {
	var sealed []byte
	const query = "SELECT form FROM unsent_forms WHERE id = ? AND user_id = ? AND kept_at > ?"
	err := db.NewRaw(query, secret.id(), userID, models.Now().Add(-unsentLifetime)).Scan(ctx, &sealed)
	if err != nil {
		return nil, models.OrNotFound(err, "no such form is kept for you")
	}
	encoded, err := secret.open(sealed)
	if err != nil {
		return nil, err
	}
	return url.ParseQuery(string(encoded))
}

// DropUnsent erases a kept form.
func DropUnsent(ctx context.Context, db *models.DB, secret Secret) error {
	_, err := db.WriteOne(ctx, "DELETE FROM unsent_forms WHERE id = ?", secret.id())
	return err
}

func sweepUnsent(ctx context.Context, db *models.DB) error {
	_, err := db.WriteOne(ctx, "DELETE FROM unsent_forms WHERE kept_at <= ?", models.Now().Add(-unsentLifetime))
	return err
}
