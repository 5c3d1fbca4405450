package guard

import (
	"context"
	"slices"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/policy"
)

var errCardEnded = models.Conflict("this card has already been decided or has ended, so nothing more was done")

// Shown is a card as a member saw it.
type Shown struct {
	Ref   string
	Stamp string // of its preview
}

// Verdict is a member's decision on one card, or on several.
type Verdict struct {
	Cards  []Shown
	Reason string
	// AllowHour and Assertion go with an approval. Assertion is a passkey's answer to the verdict's Challenge.
	AllowHour bool
	Assertion string
	// Length shortens a request that is approved. If it is empty, the request gets what it asks for.
	Length string
	// PauseClient goes with a rejection.
	PauseClient bool
}

// Decided is what came of a verdict.
type Decided struct {
	// Cards is those that it applied to, as they are now.
	Cards []*CardView
	// Skipped counts the others, which had ended or changed since they were shown.
	Skipped int
	// Ended is the state in which a rejection or a withdrawal left them. It is empty for an approval.
	Ended approval.State
}

// check says why the actor cannot give a verdict on a card, or returns nil.
type check func(view *CardView, shown Shown) error

// openCards returns the verdict's cards that pass the check. One that has moved on is left out, unless all have.
func (cs *Cards) openCards(
	ctx context.Context, workspaceID string, actor models.Actor, verdict *Verdict, mayDecide check,
) (Decided, error) {
	var err, movedOn error
	if verdict.Reason, err = models.CleanText("reason", verdict.Reason, 1000); err != nil {
		return Decided{}, err
	}
	if actor.Surface != models.SurfaceBrowser {
		return Decided{}, models.Forbidden("only a person can decide a card")
	}
	if len(verdict.Cards) == 0 {
		return Decided{}, models.Invalid("card", "tick at least one card")
	}
	var open Decided
	for _, shown := range verdict.Cards {
		view, err := cs.cardFor(ctx, workspaceID, actor, shown.Ref)
		if err == nil {
			err = mayDecide(view, shown)
		}
		switch {
		case models.HasCode(err, models.CodeConflict):
			open.Skipped++
			movedOn = err
		case err != nil:
			return Decided{}, err
		case !slices.ContainsFunc(open.Cards, func(other *CardView) bool { return other.Ref == view.Ref }):
			open.Cards = append(open.Cards, view)
		}
	}
	slices.SortFunc(open.Cards, func(a, b *CardView) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return open, open.orNone(movedOn)
}

// orNone returns why the last card was skipped, if that leaves none.
func (d Decided) orNone(movedOn error) error {
	switch {
	case len(d.Cards) > 0:
		return nil
	case d.Skipped > 1:
		return models.Conflict("these %d cards have all been decided, ended or changed meanwhile, so nothing was done", d.Skipped)
	}
	return movedOn
}

func isStillOpen(view *CardView) error {
	switch {
	case view.State == approval.Expired || view.State == approval.Open && !view.IsOpenAt(time.Now()):
		return models.Conflict("this card has expired, so it can no longer be decided")
	case view.State != approval.Open:
		return errCardEnded
	}
	return nil
}

func mayReject(view *CardView, _ Shown) error {
	if !view.MayDecide {
		const notYours = "this card needs %s; a requester never counts as one, and admins are no exception"
		return models.Forbidden(notYours, policy.Who(view.Needs))
	}
	return isStillOpen(view)
}

func mayApprove(view *CardView, shown Shown) error {
	if err := mayReject(view, shown); err != nil || shown.Stamp == view.PreviewStamp {
		return err
	}
	return errBeforeChanged
}
