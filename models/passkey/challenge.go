package passkey

import (
	"context"
	"database/sql"
	"encoding/base64"
	"errors"
	"time"

	"github.com/go-webauthn/webauthn/protocol"
	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
)

const (
	challengeLifetime = 5 * time.Minute
	// openPerKind bounds a user's open challenges. A further one ends the oldest.
	openPerKind = 20
)

// kind keeps a challenge that was given for one ceremony from serving in another.
type kind string

const (
	kindStatement kind = "statement"
	kindEnrolment kind = "enrolment"
	kindSignIn    kind = "sign-in" // one that was answered, and must not be again
)

type challenge struct {
	bun.BaseModel `bun:"table:passkey_challenges"`

	UserID    string `bun:",pk"`
	Kind      kind   `bun:",pk"`
	Digest    string `bun:",pk"`
	Content   []byte
	ExpiresAt time.Time
}

var errExpired = models.Conflict("the request for your passkey has expired, or was answered already: try again")

// newChallenge is the row for the bytes that a browser is given. It holds only their digest.
func newChallenge(userID string, of kind, given []byte) *challenge {
	return &challenge{
		UserID: userID, Kind: of, Digest: models.Digest(string(given)), ExpiresAt: models.Now().Add(challengeLifetime),
	}
}

// answered returns the bytes that a browser says that it was given. They are nil if they cannot be read.
func answered(client protocol.CollectedClientData) []byte {
	given, err := base64.RawURLEncoding.Strict().DecodeString(client.Challenge)
	if err != nil {
		return nil
	}
	return given
}

func (c *challenge) store(ctx context.Context, tx bun.Tx) error {
	const again = "CONFLICT (user_id, kind, digest) DO UPDATE"
	if _, err := tx.NewInsert().Model(c).On(again).Set("expires_at = excluded.expires_at").Exec(ctx); err != nil {
		return err
	}
	_, err := tx.ExecContext(ctx, `DELETE FROM passkey_challenges WHERE user_id = ?0 AND kind = ?1 AND digest NOT IN
		(SELECT digest FROM passkey_challenges WHERE user_id = ?0 AND kind = ?1 ORDER BY expires_at DESC LIMIT ?2)`,
		c.UserID, c.Kind, openPerKind)
	return err
}

// load reads the content of a challenge that is still open.
func (c *challenge) load(ctx context.Context, q models.Querier) error {
	err := q.NewSelect().Model(c).WherePK().Where("expires_at > ?", models.Now()).Scan(ctx)
	if errors.Is(err, sql.ErrNoRows) {
		return errExpired
	}
	return err
}

// useUp succeeds for only one of several requests that race.
func (c *challenge) useUp(ctx context.Context, tx models.Querier) error {
	deleted, err := models.RowsChanged(tx.NewDelete().Model(c).WherePK().Exec(ctx))
	if err == nil && deleted == 0 {
		return errExpired
	}
	return err
}

// Sweep deletes the challenges that have expired.
func Sweep(ctx context.Context, db *models.DB) error {
	_, err := db.WriteOne(ctx, "DELETE FROM passkey_challenges WHERE expires_at <= ?", models.Now())
	return err
}
