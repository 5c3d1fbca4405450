package approval

import (
	"cmp"
	"context"
	"fmt"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/policy"
)

// ErrMoved says that a card is no longer as a step needs it: someone else has taken one first.
var ErrMoved = fmt.Errorf("the card has moved on: %w", audit.ErrUnmet)

// move changes the card if it is still as the condition says.
func (c *Card) move(ctx context.Context, update *bun.UpdateQuery, from State) error {
	moved, err := models.RowsChanged(update.Model((*Card)(nil)).Where("ref = ? AND state = ?", c.Ref, from).Exec(ctx))
	if err == nil && moved == 0 {
		return ErrMoved
	}
	return err
}

// Park stores a new card and tells those who can decide it.
func (c *Card) Park(ctx context.Context, tx models.Querier, state *policy.State) error {
	c.State, c.ExpiresAt = Open, c.CreatedAt.Add(models.MaxCardLifetime)
	for _, need := range c.Needs {
		c.Deciders += cmp.Or(need.RoleID, c.UserID) + " "
		if end := c.CreatedAt.Add(need.Lifetime); end.Before(c.ExpiresAt) {
			c.ExpiresAt = end
		}
	}
	if c.Access != nil {
		c.Deciders = c.Needs[0].Key()
	}
	if _, err := tx.NewInsert().Model(c).Exec(ctx); err != nil {
		return err
	}
	return c.tellOpened(ctx, tx, state)
}

// Claim gives an open card to the one run that it permits.
func (c *Card) Claim(ctx context.Context, tx models.Querier, runRef string) error {
	return c.move(ctx, tx.NewUpdate().Set("state = ?, run_ref = ?", Running, runRef).Where("expires_at > ? AND preview_stamp = ?", models.Now(), c.PreviewStamp), Open)
}

// Ending is how a card ends.
type Ending struct {
	State                      State
	By, Reason                 string
	SealedReply, SealedPreview []byte
	// RunStatus is how the run of a card that is done ended.
	RunStatus models.Status
}

// End ends the card, erases its arguments and tells the requester. What nobody decided is not waiting to be collected.
func (c *Card) End(ctx context.Context, tx models.Querier, ending Ending) error {
	from := Open
	if ending.State == Done {
		from = Running
	}
	update := tx.NewUpdate().Set("state = ?, ended_by = ?, reason = ?, sealed_reply = ?, sealed_preview = ?, ended_at = ?, collected = ?, sealed_arguments = NULL",
		ending.State, ending.By, ending.Reason, ending.SealedReply, ending.SealedPreview, models.Now(), ending.State != Done && ending.By == "")
	if err := c.move(ctx, update, from); err != nil {
		return err
	}
	return c.tellEnded(ctx, tx, ending)
}

// Collect notes that the agent has the card's outcome.
func (c *Card) Collect(ctx context.Context, tx models.Querier) error {
	return c.move(ctx, tx.NewUpdate().Set("collected = TRUE").Where("NOT collected"), c.State)
}

// Refresh replaces the card's preview. Approvals were of the old one, so they are dropped and asked for again.
func (c *Card) Refresh(ctx context.Context, change *models.Change, state *policy.State, stamp string, sealed []byte) error {
	update := change.NewUpdate().Set("preview_stamp = ?, sealed_preview = ?, unchecked = FALSE, reopened = TRUE", stamp, sealed)
	if err := c.move(ctx, update.Where("preview_stamp = ?", c.PreviewStamp), Open); err != nil {
		return err
	}
	if _, err := change.ExecContext(ctx, "DELETE FROM approval_votes WHERE ref = ?", c.Ref); err != nil {
		return err
	}
	if err := c.tellReopened(ctx, change, state); err != nil {
		return err
	}
	return change.Note(ctx, "approval.refresh", c.Ref, nil, models.Fields{"tool": c.ToolName, "user": c.UserEmail})
}

// MarkUnchecked notes that the card's preview could not be made again. The sealed one says why, and approvals stay.
func (c *Card) MarkUnchecked(ctx context.Context, tx models.Querier, sealed []byte) error {
	update := tx.NewUpdate().Set("sealed_preview = ?", sealed)
	if err := c.move(ctx, update.Where("preview_stamp = ?", c.PreviewStamp), Open); err != nil {
		return err
	}
	// Of all the tries, on any replica, the first tells people.
	first, err := models.RowsChanged(tx.ExecContext(ctx, "UPDATE approvals SET unchecked = TRUE WHERE ref = ? AND NOT unchecked", c.Ref))
	if err != nil || first == 0 {
		return err
	}
	return c.tellUnchecked(ctx, tx)
}

// MarkOdd keeps cards odd once those that they were unlike are gone.
func MarkOdd(ctx context.Context, tx models.Querier, refs []string) error {
	if len(refs) == 0 {
		return nil
	}
	_, err := tx.ExecContext(ctx, "UPDATE approvals SET odd = TRUE WHERE ref IN (?) AND state = ?", bun.List(refs), Open)
	return err
}

// AddVote records the actor's approval of the preview with this stamp. A second one changes nothing.
func (c *Card) AddVote(ctx context.Context, change *models.Change, stamp string, vote Vote) error {
	// The update takes the row's lock, so that the card cannot end between this check and the commit.
	if err := c.move(ctx, change.NewUpdate().Set("state = state").Where("preview_stamp = ?", stamp), Open); err != nil {
		return err
	}
	if c.NeedsPasskey() && vote.Signature == "" {
		return nil // it would not count, and would stand in the way of one that does
	}
	vote.Ref, vote.UserID, vote.Email, vote.CreatedAt = c.Ref, change.Actor.UserID, change.Actor.Email, change.Now
	added, err := models.RowsChanged(change.NewInsert().Model(&vote).On("CONFLICT DO NOTHING").Exec(ctx))
	if err != nil || added == 0 {
		return err
	}
	fields := models.Fields{"tool": c.ToolName, "user": c.UserEmail}
	if vote.Signature != "" {
		fields["signature"] = vote.Signature
	}
	if c.Access != nil {
		fields["for"] = models.FormatDuration(vote.Length)
	}
	return change.Note(ctx, "approval.approve", c.Ref, nil, fields)
}
