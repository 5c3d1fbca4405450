package notify

import (
	"context"
	"fmt"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
)

// burstMemory is how long a message counts towards the pause before the next.
const burstMemory = 3 * time.Minute

// pauses is how long after a burst's first, second and each later message the next one waits.
var pauses = []time.Duration{10 * time.Second, 30 * time.Second, time.Minute}

// pauseEnd is when the next message may go, after those that started at these times, newest first.
func pauseEnd(started []time.Time, now time.Time) time.Time {
	if len(started) == 0 {
		return now
	}
	return started[0].Add(pauses[min(len(started), len(pauses))-1])
}

// canGrow reports whether further cards may join the delivery. Once it has started it may have arrived,
// and a receiver that knows its id would ignore what was added.
func (d *Delivery) canGrow() bool { return d.CardRef != "" && d.StartedAt.IsZero() }

// IsHeld reports whether the delivery waits for a pause to end, and for the cards that come meanwhile.
func (d *Delivery) IsHeld() bool {
	return d.State == Pending && d.canGrow() && d.DueAt.After(time.Now())
}

// alike selects the deliveries that can share a digest with this one.
func (d *Delivery) alike(q models.Querier) *bun.SelectQuery {
	return q.NewSelect().Model((*Delivery)(nil)).
		Where("target = ? AND workspace_id = ? AND event = ?", d.Target, d.WorkspaceID, d.Event)
}

// gather makes one delivery of all that wait with d. It then starts that, or holds it until the pause ends.
func gather(ctx context.Context, tx bun.Tx, d *Delivery) error {
	if err := models.LockDigests.Acquire(ctx, tx); err != nil {
		return err
	}
	var waiting []*Delivery
	err := d.alike(tx).Where("state = 'pending' AND card_ref <> '' AND started_at IS NULL").
		Order("created_at", "id").Scan(ctx, &waiting)
	if err != nil || len(waiting) == 0 {
		return err // another replica came first
	}
	digest := waiting[0]
	if err := digest.absorb(ctx, tx, waiting[1:]); err != nil {
		return err
	}
	now := models.Now()
	var started []time.Time
	err = d.alike(tx).Column("started_at").Where("started_at > ? AND state <> ?", now.Add(-burstMemory), Dropped).
		OrderExpr("started_at DESC").Limit(int64(len(pauses))).Scan(ctx, &started)
	if err != nil {
		return err
	}
	digest.DueAt = models.Earliest(pauseEnd(started, now), digest.SendBy)
	if !digest.DueAt.After(now) {
		digest.DueAt, digest.StartedAt = now, now
	}
	_, err = tx.NewUpdate().Model(digest).Column("subject", "send_by", "due_at", "started_at").WherePK().Exec(ctx)
	return err
}

// absorb makes the others, and what had joined them, parts of d.
func (d *Delivery) absorb(ctx context.Context, tx bun.Tx, others []*Delivery) error {
	if len(others) == 0 {
		return nil
	}
	ids := make([]string, len(others))
	for i, other := range others {
		ids[i] = other.ID
		d.SendBy = models.Earliest(d.SendBy, other.SendBy)
	}
	_, err := tx.ExecContext(ctx, "UPDATE notifications SET state = ?, part_of = ? WHERE id IN (?) OR part_of IN (?)",
		Joined, d.ID, bun.List(ids), bun.List(ids))
	if err != nil {
		return err
	}
	refs, err := d.cardRefs(ctx, tx)
	d.Subject = fmt.Sprintf("A digest of %d cards (%s)", len(refs), d.Event)
	return err
}

// cardRefs returns the delivery's own card, and those of its parts.
func (d *Delivery) cardRefs(ctx context.Context, q models.Querier) (refs []string, err error) {
	err = q.NewRaw("SELECT card_ref FROM notifications WHERE part_of = ?", d.ID).Scan(ctx, &refs)
	return append(refs, d.CardRef), err
}
