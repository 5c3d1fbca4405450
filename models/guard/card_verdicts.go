package guard

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/policy"
)

// runPatience is how long Approve waits for the tool, before it leaves it running.
const runPatience = 3 * time.Second

var errCardEnded = models.Conflict("this card has already been decided or has ended, so nothing more was done")

// Verdict is a member's decision on a card.
type Verdict struct {
	Ref    string
	Reason string
	// Seen is the stamp of the preview that the member was shown.
	Seen      string
	AllowHour bool
}

// openCard returns the card for a member who wants to decide it, or as its requester to withdraw it.
func (cs *Cards) openCard(ctx context.Context, workspaceID string, actor models.Actor, verdict *Verdict, withdrawing bool) (*approval.Card, error) {
	view, err := cs.cardFor(ctx, workspaceID, actor, verdict.Ref)
	if err != nil {
		return nil, err
	}
	verdict.Reason, err = models.CleanText("reason", verdict.Reason, 1000)
	switch {
	case err != nil:
		return nil, err
	case actor.Surface != models.SurfaceBrowser:
		return nil, models.Forbidden("only a person can decide a card")
	case withdrawing && actor.UserID != view.UserID:
		return nil, models.Forbidden("only its requester can withdraw a card")
	case !withdrawing && !view.MayDecide:
		return nil, models.Forbidden("this card needs %s; a requester never counts as a member of a role, and admins are no exception", policy.Who(view.Needs))
	case view.State == approval.Expired || view.State == approval.Open && !view.IsOpenAt(time.Now()):
		return nil, models.Conflict("this card has expired, so it can no longer be decided")
	case view.State != approval.Open:
		return nil, errCardEnded
	}
	return view.Card, nil
}

// Reject ends a card. Its reason reaches the agent.
func (cs *Cards) Reject(ctx context.Context, workspaceID string, actor models.Actor, verdict Verdict) error {
	card, err := cs.openCard(ctx, workspaceID, actor, &verdict, false)
	if err != nil {
		return err
	}
	return cs.endBy(ctx, actor, "approval.reject", card, approval.Ending{State: approval.Rejected, Reason: verdict.Reason})
}

// Withdraw lets a requester cancel their card.
func (cs *Cards) Withdraw(ctx context.Context, workspaceID string, actor models.Actor, verdict Verdict) error {
	card, err := cs.openCard(ctx, workspaceID, actor, &verdict, true)
	if err != nil {
		return err
	}
	reason := strings.TrimSpace("Its requester withdrew it. " + verdict.Reason)
	return cs.endBy(ctx, actor, "approval.withdraw", card, approval.Ending{State: approval.Cancelled, Reason: reason})
}

// endBy ends a card on a person's word. The card's last row names them too, so it stands if the admin event then fails.
func (cs *Cards) endBy(ctx context.Context, actor models.Actor, event string, card *approval.Card, ending approval.Ending) error {
	ending.By = actor.Email
	if err := cs.end(card, ending, nil); err != nil {
		return movedAsEnded(err)
	}
	ctx = context.WithoutCancel(ctx)
	err := cs.db.Change(ctx, card.WorkspaceID, actor, func(c *models.Change) error {
		return c.Note(ctx, event, card.Ref, nil, models.Fields{"tool": card.ToolName, "user": card.UserEmail})
	})
	if err != nil {
		cs.guard.config.Log.Error("the end of a card is not in the admin log", "ref", card.Ref, "error", err)
	}
	return nil
}

func movedAsEnded(err error) error {
	if errors.Is(err, approval.ErrMoved) {
		return errCardEnded
	}
	return err
}

// Approve adds a member's approval. The last one that is needed runs the gates again, and then the stored call, at most once.
func (cs *Cards) Approve(ctx context.Context, workspaceID string, actor models.Actor, verdict Verdict) error {
	card, err := cs.openCard(ctx, workspaceID, actor, &verdict, false)
	if err != nil {
		return err
	}
	if verdict.Seen != card.PreviewStamp {
		return errBeforeChanged
	}
	vote := approval.Vote{Comment: verdict.Reason, AllowHour: verdict.AllowHour && card.OffersHour()}
	if err := cs.db.Change(ctx, workspaceID, actor, func(c *models.Change) error { return card.AddVote(ctx, c, verdict.Seen, vote) }); err != nil {
		return movedAsEnded(err)
	}
	// Presses that come meanwhile share the run.
	resumed := cs.resuming.Join(card.Ref+actor.UserID, func() error { return cs.resume(workspaceID, card.Ref) })
	select {
	case result := <-resumed:
		return result.Err
	case <-time.After(runPatience):
		return nil
	}
}

var errBeforeChanged = models.Conflict("what this call would change is no longer as the card showed it, so nothing ran. The card now shows the new state: look again")
