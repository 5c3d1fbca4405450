package chain

import (
	"bytes"
	"context"
	"math"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
)

// Newest is the end of a workspace's chain.
type Newest struct {
	Seal     int64 // its number, or zero if there is none
	SealedAt time.Time
	// Problem is how the seal or one of its rows differs from what was signed, or empty.
	Problem string
	// Unsealed counts the rows that are newer than the chain, and WaitingSince is when the oldest of them was made.
	Unsealed     int64
	WaitingSince time.Time
}

// Newest checks the workspace's last seal against its signature, its rows and the seal before it. Verify checks all.
func (k *Keeper) Newest(ctx context.Context, workspaceID string) (newest Newest, err error) {
	err = k.db.Read(ctx, func(ctx context.Context, tx bun.Tx) error {
		for _, l := range logs {
			if err := newest.addUnsealed(ctx, tx, place{workspaceID, l}); err != nil {
				return err
			}
		}
		var last []*seal
		query := tx.NewSelect().Model(&last).Where("workspace_id = ?", workspaceID).OrderExpr("seq DESC").Limit(2)
		if err := query.Scan(ctx); err != nil || len(last) == 0 {
			return err
		}
		newest.Seal, newest.SealedAt = last[0].Seq, last[0].CreatedAt
		before := new(seal)
		if len(last) > 1 {
			before = last[1]
		}
		return (&verification{Keeper: k, tx: tx, workspaceID: workspaceID}).checkLast(ctx, last[0], before)
	})
	if models.HasCode(err, models.CodeConflict) {
		newest.Problem = err.Error()
		return newest, nil
	}
	return newest, err
}

func (n *Newest) addUnsealed(ctx context.Context, q models.Querier, p place) error {
	last, err := p.sealBefore(ctx, q, nil)
	if err != nil {
		return err
	}
	count, err := p.countAfter(ctx, q, last.ThroughID)
	if err != nil || count == 0 {
		return err
	}
	var oldest time.Time
	query := "SELECT created_at FROM " + p.table + " WHERE workspace_id = ? AND id > ? ORDER BY id LIMIT 1"
	err = q.NewRaw(query, p.workspaceID, last.ThroughID).Scan(ctx, &oldest)
	n.Unsealed += count
	n.WaitingSince = models.Earliest(n.WaitingSince, oldest)
	return err
}

func (v *verification) checkLast(ctx context.Context, last, before *seal) error {
	walk := &logWalk{place: place{v.workspaceID, nil}, newest: last, through: math.MinInt64}
	for _, l := range logs {
		if l.name == last.Log {
			walk.log = l
		}
	}
	if walk.log == nil || !v.isAuthentic(last, last.RemovedID) {
		return models.Conflict("seal %d was altered, or not signed with this database's key", last.Seq)
	}
	if !bytes.Equal(last.Previous, before.hash()) {
		return models.Conflict("the seal before seal %d was altered or removed", last.Seq)
	}
	earlier, err := walk.sealBefore(ctx, v.tx, last)
	if err != nil {
		return err
	}
	if earlier.Seq > 0 {
		walk.through = earlier.ThroughID
	}
	return v.checkRows(ctx, walk, last)
}
