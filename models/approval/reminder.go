package approval

import (
	"context"
	"errors"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/notify"
)

// A reminder comes when a quarter of a card's life is left, within these bounds, but never in its first half.
const (
	shortestWarning = 5 * time.Minute
	longestWarning  = 24 * time.Hour
)

func (c *Card) remindAt() time.Time {
	life := c.ExpiresAt.Sub(c.CreatedAt)
	return c.ExpiresAt.Add(-min(max(life/4, shortestWarning), longestWarning, life/2))
}

// Remind enqueues the one reminder of each open card whose time for it has come.
func (a Announcer) Remind(ctx context.Context) error {
	var cards []*Card
	now := models.Now()
	err := a.DB.NewSelect().Model(&cards).Column("ref", "workspace_id", "created_at", "expires_at").
		Where("ended_at IS NULL AND state = ? AND NOT reminded", Open).
		Where("expires_at > ? AND expires_at <= ?", now, now.Add(longestWarning)).Scan(ctx)
	for _, card := range cards {
		if !card.remindAt().After(now) {
			err = errors.Join(err, a.remind(ctx, card.WorkspaceID, card.Ref))
		}
	}
	return err
}

func (a Announcer) remind(ctx context.Context, workspaceID, ref string) error {
	state, err := a.State(ctx, workspaceID)
	if err != nil {
		return err
	}
	return a.DB.Write(ctx, func(ctx context.Context, tx bun.Tx) error {
		// Of the replicas that found the card, one changes its row.
		marked, err := models.RowsChanged(tx.ExecContext(ctx,
			"UPDATE approvals SET reminded = TRUE WHERE ref = ? AND state = ? AND NOT reminded", ref, Open))
		if err != nil || marked == 0 {
			return err
		}
		card, err := Get(ctx, tx, workspaceID, ref)
		if err != nil || card.isAskedInChat() {
			return err
		}
		channels, err := card.channels(ctx, tx)
		if err != nil {
			return err
		}
		return card.tellWaiting(ctx, tx, state, notify.EventCardReminder, channels)
	})
}
