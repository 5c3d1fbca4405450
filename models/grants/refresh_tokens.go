package grants

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
)

// The processes of one client may start from one refresh token, and each then goes on with its own. So a token is
// replaced only by its own use: one that waits in an idle process stays good, whatever the others do.

const (
	// reuseGrace is how long a token still works after its first use.
	reuseGrace = models.AccessLifetime
	// maxTokens bounds a grant's unused tokens, and apart from them its used ones.
	maxTokens = 256
	// halfLength is that of rand.Text. A token is two of those: its family, and a part of its own.
	halfLength = 26
)

type refreshToken struct {
	bun.BaseModel `bun:"table:refresh_tokens"`

	Hash        string `bun:",pk"`
	Family      string // the digest of the token's first half
	WorkspaceID string
	GrantID     string
	CreatedAt   time.Time `bun:",nullzero"`
	ExpiresAt   time.Time
	UsedAt      time.Time `bun:",nullzero"`
}

func newFamily() string { return rand.Text()[:halfLength] }

// familyOf is empty for text that is no token.
func familyOf(token string) string {
	if len(token) != 2*halfLength {
		return ""
	}
	return token[:halfLength]
}

// addRefreshToken stores a new token of the family, and returns it.
func addRefreshToken(ctx context.Context, c *models.Change, grant *models.Grant, family string) (string, error) {
	token := family + rand.Text()[:halfLength]
	row := &refreshToken{
		Hash: models.Digest(token), Family: models.Digest(family), WorkspaceID: grant.WorkspaceID, GrantID: grant.ID,
		CreatedAt: c.Now, ExpiresAt: grant.ExpiresAt,
	}
	_, err := c.NewInsert().Model(row).Exec(ctx)
	return token, err
}

// presented is a refresh token that a client has sent.
type presented struct {
	grant *models.Grant
	// replaced is true once the token's grace is over.
	replaced bool
}

func findRefreshToken(ctx context.Context, q models.Querier, token string) (presented, error) {
	row := &refreshToken{Hash: models.Digest(token)}
	err := q.NewSelect().Model(row).WherePK().Scan(ctx)
	replaced := !row.UsedAt.IsZero() && time.Since(row.UsedAt) > reuseGrace
	if family := familyOf(token); errors.Is(err, sql.ErrNoRows) && family != "" {
		replaced = true
		err = q.NewSelect().Model(row).Where("family = ?", models.Digest(family)).Limit(1).Scan(ctx)
	}
	if err != nil {
		const unknown = "the refresh token is not known, or its grant has expired: connect the client again"
		return presented{}, models.OrNotFound(err, unknown)
	}
	grant, err := models.GetGrant(ctx, q, row.WorkspaceID, row.GrantID)
	return presented{grant, replaced}, err
}

// useRefreshToken starts the token's grace, unless it has begun, and makes room for its successor.
// The tokens that it deletes are still known by their family, so no flood of refreshes hides a reuse.
func useRefreshToken(ctx context.Context, c *models.Change, grant *models.Grant, token string) error {
	const use = "UPDATE refresh_tokens SET used_at = ? WHERE hash = ? AND used_at IS NULL"
	if _, err := c.ExecContext(ctx, use, c.Now, models.Digest(token)); err != nil {
		return err
	}
	const prune = `DELETE FROM refresh_tokens WHERE hash IN (SELECT hash FROM (
			SELECT hash, used_at, ROW_NUMBER() OVER (
				PARTITION BY used_at IS NULL ORDER BY COALESCE(used_at, created_at) DESC) AS place
			FROM refresh_tokens WHERE grant_id = ? AND family <> ''
		) AS ranked WHERE used_at < ? OR place >= ?)`
	_, err := c.ExecContext(ctx, prune, grant.ID, c.Now.Add(-reuseGrace), maxTokens)
	return err
}
