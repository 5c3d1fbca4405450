package guard

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
)

// Reject ends cards. Their reason reaches the agent.
func (cs *Cards) Reject(ctx context.Context, workspaceID string, actor models.Actor, verdict Verdict) (Decided, error) {
	open, err := cs.openCards(ctx, workspaceID, actor, &verdict, mayReject)
	if err != nil {
		return Decided{}, err
	}
	if verdict.PauseClient && slices.ContainsFunc(open.Cards, func(view *CardView) bool { return view.GrantID == "" }) {
		return Decided{}, models.Invalid("pause", "the assistant is no client that can be paused")
	}
	ctx = context.WithoutCancel(ctx) // a closed tab must not leave it half done
	if err := cs.endAllowances(ctx, actor, open.Cards); err != nil {
		return Decided{}, err
	}
	ending := approval.Ending{State: approval.Rejected, Reason: verdict.Reason}
	rejected, err := cs.endAll(ctx, workspaceID, actor, "approval.reject", open, ending)
	if err != nil || !verdict.PauseClient {
		return rejected, err
	}
	// Only now, since a pause would cancel the cards, and their agent would not get the reason.
	return rejected, cs.db.Change(ctx, workspaceID, actor, func(c *models.Change) error {
		for _, view := range rejected.Cards {
			grant := &models.Grant{ID: view.GrantID, Email: view.UserEmail, Client: view.Client}
			if err := c.PauseGrant(ctx, grant); err != nil {
				return err
			}
		}
		return nil
	})
}

// endAllowances comes before the rejection of cards that they cover, or the agent could send much the same call again.
func (cs *Cards) endAllowances(ctx context.Context, actor models.Actor, views []*CardView) error {
	covered := slices.DeleteFunc(slices.Clone(views), func(view *CardView) bool { return !view.IsCovered })
	if len(covered) == 0 {
		return nil
	}
	return cs.db.Change(ctx, covered[0].WorkspaceID, actor, func(c *models.Change) error {
		for _, view := range covered {
			if err := view.EndAllowances(ctx, c); err != nil {
				return err
			}
		}
		return nil
	})
}

// Withdraw lets a requester cancel their cards.
func (cs *Cards) Withdraw(ctx context.Context, workspaceID string, actor models.Actor, verdict Verdict) (Decided, error) {
	open, err := cs.openCards(ctx, workspaceID, actor, &verdict, func(view *CardView, _ Shown) error {
		if actor.UserID != view.UserID {
			return models.Forbidden("only its requester can withdraw a card")
		}
		return isStillOpen(view)
	})
	if err != nil {
		return Decided{}, err
	}
	reason := strings.TrimSpace("Its requester withdrew it. " + verdict.Reason)
	ending := approval.Ending{State: approval.Cancelled, Reason: reason}
	return cs.endAll(context.WithoutCancel(ctx), workspaceID, actor, "approval.withdraw", open, ending)
}

// endAll ends cards on a person's word. A card's last row names them too, so it stands if the admin event then fails.
func (cs *Cards) endAll(
	ctx context.Context, workspaceID string, actor models.Actor, event string, open Decided, ending approval.Ending,
) (Decided, error) {
	state, err := cs.guard.State(ctx, workspaceID)
	if err != nil {
		return Decided{}, err
	}
	ending.By = actor.Email
	ended := Decided{Skipped: open.Skipped, Ended: ending.State}
	for _, view := range open.Cards {
		if err := cs.end(state, view.Card, ending, nil); errors.Is(err, approval.ErrMoved) {
			ended.Skipped++
			continue
		} else if err != nil {
			return Decided{}, err
		}
		ended.Cards = append(ended.Cards, view)
		err := cs.db.Change(ctx, workspaceID, actor, func(c *models.Change) error {
			return c.Note(ctx, event, view.Ref, nil, models.Fields{"tool": view.ToolName, "user": view.UserEmail})
		})
		if err != nil {
			cs.guard.config.Log.Error("the end of a card is not in the admin log", "ref", view.Ref, "error", err)
		}
	}
	return ended, ended.orNone(errCardEnded)
}
