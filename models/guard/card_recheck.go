package guard

import (
	"cmp"
	"context"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

// finding is what the read or the dry run behind a preview came to.
type finding int

const (
	found   finding = iota // how things stand, which may be that something is not there
	unclear                // an error from the tool, which may be about the data or about its own trouble
	unknown                // no answer about the data
)

// findingOfRead takes the system's own code for an error, if it has one.
func findingOfRead(isError bool, status string) finding {
	switch {
	case !isError, status == "HTTP 404", status == "HTTP 410":
		return found
	case status == "":
		return unclear
	}
	return unknown
}

// findingOfDryRun takes a route's refusal for an answer, and a fault on the way to it for none.
func findingOfDryRun(failure *Failure) finding {
	switch failure.Code {
	case policy.CodeUpstreamError, policy.CodeAuditUnavailable, policy.CodeCancelled:
		return unknown
	}
	return found
}

// tellsNothingAfter reports whether this preview, which differs from the one that was shown, is no sign of a change.
func (p CardPreview) tellsNothingAfter(shown CardPreview) bool {
	return p.finding == unknown || p.finding == unclear && shown.Problem == ""
}

var (
	errBeforeChanged = models.Conflict("what this call would change is no longer as the card showed it, so nothing ran. " +
		"The card now shows the new state: look again")
	errUnchecked = models.Conflict("could not check what this call would change, so nothing has run. " +
		"The approvals are kept, and the check is tried again until the card expires")
)

// recheck makes an approved card's preview again, and returns an error unless it is still the one that was approved.
func (cs *Cards) recheck(ctx context.Context, c *call) error {
	card := c.inquiry.card
	fresh, _ := c.cardPreview(ctx)
	if fresh.stamp == card.PreviewStamp {
		return nil
	}
	shown, err := cs.openPreview(card)
	if err != nil {
		return err
	}
	if fresh.tellsNothingAfter(shown) {
		shown.Unchecked = fresh.Problem
		err := cs.db.Write(ctx, func(ctx context.Context, tx bun.Tx) error {
			return card.MarkUnchecked(ctx, tx, cs.sealPreview(card.Ref, shown))
		})
		return cmp.Or(ignoreMoved(err), errUnchecked)
	}
	fresh.Refreshed, fresh.WasUnread = true, shown.Problem != "" && fresh.Problem == ""
	err = cs.db.Change(ctx, card.WorkspaceID, models.Operator(models.SurfaceServer), func(change *models.Change) error {
		return card.Refresh(ctx, change, c.snap.State, fresh.stamp, cs.sealPreview(card.Ref, fresh))
	})
	return cmp.Or(ignoreMoved(err), errBeforeChanged)
}
