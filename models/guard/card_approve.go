package guard

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/jobs"
)

// runPatience is how long Approve waits for the tools, before it leaves them running.
const runPatience = 3 * time.Second

// Approve adds a member's approval to cards, in one commit. Each that then has all it needs passes the gates again,
// and its stored call runs, at most once.
func (cs *Cards) Approve(ctx context.Context, workspaceID string, actor models.Actor, verdict Verdict) (Decided, error) {
	open, err := cs.openToApprove(ctx, workspaceID, actor, &verdict)
	if err != nil {
		return Decided{}, err
	}
	odd, err := cs.oddBeside(ctx, actor, open.Cards[0])
	if err != nil {
		return Decided{}, err
	}
	var approved Decided
	err = cs.db.Change(ctx, workspaceID, actor, func(c *models.Change) (err error) {
		if approved, err = cs.addVotes(ctx, c, open, verdict); err != nil {
			return err
		}
		return approval.MarkOdd(ctx, c, odd)
	})
	if err != nil {
		return Decided{}, err
	}
	refs := make([]string, len(approved.Cards))
	for i, view := range approved.Cards {
		refs[i] = view.Ref
	}
	select {
	case result := <-cs.resumeInTurn(workspaceID, actor.UserID, refs):
		if result.Err != nil && len(verdict.Cards) == 1 {
			return Decided{}, result.Err // of several, each card says what became of it
		}
	case <-time.After(runPatience):
	}
	for i, ref := range refs {
		if approved.Cards[i], err = cs.cardFor(ctx, workspaceID, actor, ref); err != nil {
			return Decided{}, err
		}
	}
	return approved, nil
}

func (cs *Cards) openToApprove(
	ctx context.Context, workspaceID string, actor models.Actor, verdict *Verdict,
) (Decided, error) {
	if len(verdict.Cards) > MaxGroup {
		return Decided{}, models.Invalid("card", "at most %d cards can be approved at once", MaxGroup)
	}
	return cs.openCards(ctx, workspaceID, actor, verdict, mayApprove)
}

// addVotes is the one place where a card gains an approval.
func (cs *Cards) addVotes(ctx context.Context, c *models.Change, open Decided, verdict Verdict) (Decided, error) {
	signature, err := cs.takeSignature(ctx, c, open.Cards, verdict)
	if err != nil {
		return Decided{}, err
	}
	approved := Decided{Skipped: open.Skipped}
	for _, view := range open.Cards {
		vote := approval.Vote{Comment: verdict.Reason, AllowHour: verdict.AllowHour && view.OffersHour()}
		if vote.Length, err = verdict.grantedLength(view.Card); err != nil {
			return Decided{}, err
		}
		if view.NeedsPasskey() {
			vote.Signature = signature
		}
		if err := view.AddVote(ctx, c, view.PreviewStamp, vote); errors.Is(err, approval.ErrMoved) {
			approved.Skipped++
		} else if err != nil {
			return Decided{}, err
		} else {
			approved.Cards = append(approved.Cards, view)
		}
	}
	return approved, approved.orNone(errCardEnded)
}

// resumeInTurn resumes cards one after another, and yields the first error. The same member's presses share the work.
func (cs *Cards) resumeInTurn(workspaceID, userID string, refs []string) <-chan singleflight.Result {
	return cs.resuming.Join(userID+strings.Join(refs, " "), func() (first error) {
		for _, ref := range refs {
			cs.queued.Store(ref, true)
		}
		for _, ref := range refs {
			err := jobs.Try(func() error { return cs.resume(workspaceID, ref) })
			cs.queued.Delete(ref)
			if err != nil && !models.HasCode(err, models.CodeConflict) && cs.guard.life.Err() == nil {
				cs.guard.config.Log.Warn("an approved card could not be resumed", "ref", ref, "error", err)
			}
			first = cmp.Or(first, err)
		}
		return first
	})
}
