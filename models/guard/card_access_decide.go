package guard

import (
	"context"
	"fmt"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/policy"
)

// whyRequestEnds says why a request may no longer wait in this state, or returns "".
func whyRequestEnds(state *policy.State, card *approval.Card, now time.Time) string {
	wanted, member := card.Access.Wanted, state.Members[card.UserID]
	connection := state.ConnectionByID(wanted.ConnectionID)
	switch {
	case member == nil || member.JoinedAt.After(card.CreatedAt):
		return "Its requester was removed from the workspace."
	case state.ActiveBan(card.UserID, now) != nil:
		return "Its requester was banned."
	case member.Suspended:
		return "Its requester was suspended."
	case member.HasLapsed():
		return "Its requester's roles have ended."
	case connection == nil:
		return wanted.Connection + " was deleted."
	case connection.Requests.Off:
		return wanted.Connection + " no longer takes requests."
	case connection.Environment != card.Environment:
		return fmt.Sprintf("%s changed from %s to %s.", wanted.Connection, card.Environment, connection.Environment)
	case card.Access.Length > connection.Requests.Longest():
		return "Requests may now be for at most " + models.LengthInWords(connection.Requests.Longest()) + "."
	case card.Clearance().Unseen([]models.Need{connection.RequestNeed(wanted.Level, state.Roles)}) != nil:
		return "Requests for " + wanted.Connection + " now need other approvals."
	}
	return ""
}

// settle cancels a request that may no longer wait, and grants one that has its approvals.
// Otherwise it returns how long it may go on waiting without another look.
func (cs *Cards) settle(ctx context.Context, card *approval.Card) (validity, error) {
	state, err := cs.guard.State(ctx, card.WorkspaceID)
	if err != nil {
		return validity{}, err
	}
	now := models.Now()
	if reason := whyRequestEnds(state, card, now); reason != "" {
		return validity{}, ignoreMoved(cs.end(state, card, approval.Ending{State: approval.Cancelled, Reason: reason}, nil))
	}
	if !state.IsMet(card.Clearance(), card.UserID, now) {
		return validity{state.Workspace.Version, state.Until}, nil
	}
	_, votes := card.GrantedUntil(state, now)
	approver := models.Actor{UserID: votes[len(votes)-1].UserID, Surface: models.SurfaceBrowser}
	grant := func(c *models.Change, state *policy.State) error { return grantIfMet(ctx, c, state, card.Ref) }
	return validity{}, ignoreMoved(cs.changeWithState(ctx, card.WorkspaceID, approver, grant))
}

// grantIfMet asks again, under the workspace's lock. If the request no longer holds, its next review says why.
func grantIfMet(ctx context.Context, c *models.Change, state *policy.State, ref string) error {
	card, err := approval.Get(ctx, c, c.Workspace.ID, ref)
	if err != nil || whyRequestEnds(state, card, c.Now) != "" || !state.IsMet(card.Clearance(), card.UserID, c.Now) {
		return err
	}
	return card.Grant(ctx, c, state)
}

// endRequest ends a request with nothing given. It is no call, so it has no row but its admin event.
func (cs *Cards) endRequest(card *approval.Card, ending approval.Ending) error {
	ctx := cs.guard.life
	return cs.db.Change(ctx, card.WorkspaceID, models.Operator(models.SurfaceServer), func(c *models.Change) error {
		if err := card.End(ctx, c, ending); err != nil || ending.By != "" {
			return err
		}
		fields := models.Fields{"tool": card.ToolName, "user": card.UserEmail, "reason": ending.Reason}
		return c.Note(ctx, "access.lapse", card.Ref, nil, fields)
	})
}

// grantedLength is how long the verdict grants a request for. It is zero for any other card.
func (v Verdict) grantedLength(card *approval.Card) (time.Duration, error) {
	if card.Access == nil {
		return 0, nil
	}
	if v.Length == "" {
		return card.Access.Length, nil
	}
	length, err := parseLength(v.Length)
	if err == nil && length > card.Access.Length {
		const tooLong = "a request can be shortened, but not made longer than its %s"
		err = models.Invalid("for", tooLong, models.LengthInWords(card.Access.Length))
	}
	return length, err
}

// Taken is access that was ended before its time.
type Taken struct {
	*models.AccessEntry
	Connection string
	// IsHandedBack is true if its own member ended it.
	IsHandedBack bool
}

// TakeBack ends the access that a request gave.
func (cs *Cards) TakeBack(ctx context.Context, workspaceID string, actor models.Actor, ref string) (taken Taken, err error) {
	err = cs.changeWithState(ctx, workspaceID, actor, func(c *models.Change, state *policy.State) error {
		card, err := approval.Get(ctx, c, workspaceID, ref)
		if err := unlessNotFound(err); err != nil {
			return err
		}
		connection, entry := state.GivenBy(ref)
		switch {
		case card == nil && (entry == nil || !connection.MayTakeBack(entry.SubjectID, c.Actor)):
			return approval.ErrNoCard // access can outlast the retention of its card
		case card != nil && (card.Access == nil || !card.MayTakeBack(state, c.Actor, c.Now)):
			return approval.ErrNoCard
		case entry == nil:
			return models.Conflict("this request gives no access now, so there is nothing to end")
		}
		taken = Taken{entry, connection.Name, entry.SubjectID == c.Actor.UserID}
		if err := c.TakeRequested(ctx, connection.Connection, entry); err != nil || card == nil {
			return err
		}
		return card.NoteTakenBack(ctx, c)
	})
	return taken, err
}
