// Package approval stores what a call waits for before it may run.
//
// A card is a parked call. It moves open → running → done, or ends as rejected, expired or
// cancelled, and each move commits with its row in the trail. Only an open card can start to run.
//
// A preview is a permit for one run of exactly one call under one grant. It is issued in
// the same commit as the preview's row in the trail, and used up in the same commit as the
// run's intent, so no number of concurrent confirmations can run the call twice.
package approval

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
)

// PreviewLifetime is how long a preview can be confirmed, and then how long its run is replayed.
const PreviewLifetime = 60 * time.Minute

// Permit is a preview that was shown.
type Permit struct {
	bun.BaseModel `bun:"table:previews,alias:permit"`

	ID          int64 `bun:",pk,autoincrement"`
	WorkspaceID string
	GrantID     string
	Digest      string // of the tool, its target and the exact arguments
	Stamp       string // of what the preview showed; empty once that no longer holds
	ExpiresAt   time.Time
	RunRef      string // the call that used it, or empty
	SealedReply []byte // that call's reply, once it has one

	RunStatus models.Status `bun:",scanonly"`
	RunAt     time.Time     `bun:",scanonly"`
}

// Issue stores a permit.
func Issue(ctx context.Context, tx models.Querier, workspaceID, grantID, digest, stamp string) error {
	permit := &Permit{
		WorkspaceID: workspaceID, GrantID: grantID, Digest: digest, Stamp: stamp,
		ExpiresAt: models.Now().Add(PreviewLifetime),
	}
	_, err := tx.NewInsert().Model(permit).Exec(ctx)
	return err
}

// IssuedAt is when a permit that has not been used was issued.
func (p *Permit) IssuedAt() time.Time { return p.ExpiresAt.Add(-PreviewLifetime) }

// IsVoid reports whether the preview must be shown again before anything runs.
func (p *Permit) IsVoid() bool { return p.Stamp == "" }

// Void takes the permit back from a run that changed nothing, because the preview no longer held.
func (p *Permit) Void(ctx context.Context, tx models.Querier) error {
	_, err := tx.ExecContext(ctx, "UPDATE previews SET run_ref = '', stamp = '' WHERE id = ?", p.ID)
	return err
}

func selectPermit(q models.Querier, permit *Permit) *bun.SelectQuery {
	return q.NewSelect().Model(permit).ColumnExpr("permit.*, run.status AS run_status, run.created_at AS run_at").
		Join("LEFT JOIN ai_actions run ON run.ref = permit.run_ref")
}

// Latest returns the grant's newest permit for this call, used or not, or nil if it has none that is still valid.
func Latest(ctx context.Context, q models.Querier, grantID, digest string) (*Permit, error) {
	permit := new(Permit)
	err := selectPermit(q, permit).Where("permit.grant_id = ? AND permit.digest = ? AND permit.expires_at > ?", grantID, digest, models.Now()).
		OrderExpr("permit.id DESC").Limit(1).Scan(ctx)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return permit, err
}

// Reload reads the permit again.
func (p *Permit) Reload(ctx context.Context, q models.Querier) error {
	return selectPermit(q, p).WherePK().Scan(ctx)
}

// Use gives the permit to a call, and reports whether it was still unused.
func (p *Permit) Use(ctx context.Context, tx models.Querier, ref string) (bool, error) {
	used, err := models.RowsChanged(tx.ExecContext(ctx, "UPDATE previews SET run_ref = ?, expires_at = ? WHERE id = ? AND run_ref = '' AND stamp <> ''",
		ref, models.Now().Add(PreviewLifetime), p.ID))
	return used == 1, err
}

// KeepReply stores the reply of the call that used the permit.
func (p *Permit) KeepReply(ctx context.Context, tx models.Querier, sealed []byte) error {
	_, err := tx.ExecContext(ctx, "UPDATE previews SET sealed_reply = ? WHERE id = ?", sealed, p.ID)
	return err
}

// SweepPermits deletes expired permits, and with them the replies that they kept.
func SweepPermits(ctx context.Context, db *models.DB) error {
	_, err := db.WriteOne(ctx, "DELETE FROM previews WHERE expires_at <= ?", models.Now())
	return err
}
