package guard

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/jobs"
	"github.com/behalf-gateway/behalf/models/policy"
)

// runPatience is how long Approve waits for the tools, before it leaves them running.
const runPatience = 3 * time.Second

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
func (cs *Cards) openCards(ctx context.Context, workspaceID string, actor models.Actor, verdict *Verdict, mayDecide check) (Decided, error) {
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
		const notYours = "this card needs %s; a requester never counts as a member of a role, and admins are no exception"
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
	ending := approval.Ending{State: approval.Cancelled, Reason: strings.TrimSpace("Its requester withdrew it. " + verdict.Reason)}
	return cs.endAll(context.WithoutCancel(ctx), workspaceID, actor, "approval.withdraw", open, ending)
}

// endAll ends cards on a person's word. A card's last row names them too, so it stands if the admin event then fails.
func (cs *Cards) endAll(ctx context.Context, workspaceID string, actor models.Actor, event string, open Decided, ending approval.Ending) (Decided, error) {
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
		view.State = ending.State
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

// Approve adds a member's approval to cards, in one commit. Each that then has all it needs passes the gates again,
// and its stored call runs, at most once.
func (cs *Cards) Approve(ctx context.Context, workspaceID string, actor models.Actor, verdict Verdict) (Decided, error) {
	open, err := cs.openToApprove(ctx, workspaceID, actor, &verdict)
	if err != nil {
		return Decided{}, err
	}
	var approved Decided
	err = cs.db.Change(ctx, workspaceID, actor, func(c *models.Change) (err error) {
		approved, err = cs.addVotes(ctx, c, open, verdict)
		return err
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

func (cs *Cards) openToApprove(ctx context.Context, workspaceID string, actor models.Actor, verdict *Verdict) (Decided, error) {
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
