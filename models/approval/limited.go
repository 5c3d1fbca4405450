package approval

import (
	"context"
	"time"

	"github.com/behalf-gateway/behalf/models"
)

// MarkLimited notes that the card has its approvals, and cannot run until a rule's limit has room.
func (c *Card) MarkLimited(ctx context.Context, db *models.DB, rule string, until time.Time) error {
	if c.LimitedBy == rule && c.LimitedUntil.Equal(until) {
		return nil
	}
	const mark = "UPDATE approvals SET limited_by = ?, limited_until = ? WHERE ref = ? AND state = ?"
	_, err := db.WriteOne(ctx, mark, rule, until, c.Ref, Open)
	return err
}

// IsLimited reports whether the card waits for room under a rule's limit.
func (c *Card) IsLimited() bool { return c.State == Open && time.Now().Before(c.LimitedUntil) }

// WhyLimited says what such a card waits for.
func (c *Card) WhyLimited() string {
	why := `Its requester is at the limit of the rule "` + c.LimitedBy + `"`
	if !c.LimitedUntil.Before(c.ExpiresAt) {
		return why + ". Unless that is raised, the card will expire before there is room."
	}
	return why + ". It runs by itself once there is room, in " + models.WaitWords(time.Until(c.LimitedUntil)) + "."
}
