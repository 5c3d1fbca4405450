package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/audit"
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

func callerOf(card *approval.Card) Caller {
	return Caller{WorkspaceID: card.WorkspaceID, UserID: card.UserID, Surface: card.Source, GrantID: card.GrantID, SessionID: card.SessionID}
}

// openCard returns the card for a member who wants to decide it, or as its requester to withdraw it.
func (g *Guard) openCard(ctx context.Context, workspaceID string, actor models.Actor, verdict *Verdict, withdrawing bool) (*approval.Card, error) {
	view, err := g.cardFor(ctx, workspaceID, actor, verdict.Ref)
	if err != nil {
		return nil, err
	}
	switch verdict.Reason, err = models.CleanText("reason", verdict.Reason, 1000); {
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
func (g *Guard) Reject(ctx context.Context, workspaceID string, actor models.Actor, verdict Verdict) error {
	card, err := g.openCard(ctx, workspaceID, actor, &verdict, false)
	if err != nil {
		return err
	}
	return staleAsEnded(g.endCard(card, approval.Ending{State: approval.Rejected, By: actor.Email, Reason: verdict.Reason}, nil))
}

// Withdraw lets a requester cancel their card.
func (g *Guard) Withdraw(ctx context.Context, workspaceID string, actor models.Actor, verdict Verdict) error {
	card, err := g.openCard(ctx, workspaceID, actor, &verdict, true)
	if err != nil {
		return err
	}
	return staleAsEnded(g.endCard(card, approval.Ending{State: approval.Cancelled, By: actor.Email, Reason: strings.TrimSpace("Its requester withdrew it. " + verdict.Reason)}, nil))
}

func staleAsEnded(err error) error {
	if errors.Is(err, audit.ErrStale) {
		return errCardEnded
	}
	return err
}

// endCard ends an open card without running it, in the same commit as a row that says so.
func (g *Guard) endCard(card *approval.Card, ending approval.Ending, trace policy.Trace) error {
	detail := models.Sentence(string(ending.State))
	if ending.By != "" {
		detail = models.Sentence(string(ending.State) + " by " + ending.By)
	} else if ending.Reason != "" {
		detail = ending.Reason
	}
	if len(trace) == 0 || trace[len(trace)-1].Verdict != policy.Refused {
		trace = policy.Trace{{Gate: policy.GateApproval, Verdict: policy.Refused, Detail: detail}}
	}
	ending.SealedPreview = g.lastingPreview(card, "")
	// The status and the code are both named like the state.
	result := audit.Result{Client: card.Client, Code: policy.Code(ending.State), Message: cmp.Or(ending.Reason, detail), Refused: ending.By == ""}
	row := &models.Action{
		Ref: models.NewRef(), WorkspaceID: card.WorkspaceID, CreatedAt: models.Now(), UserID: card.UserID, UserEmail: card.UserEmail, Client: card.Client,
		GrantID: card.GrantID, SessionID: card.SessionID, Source: card.Source, ToolName: card.ToolName, Connection: card.Connection, Environment: card.Environment,
		RiskTier: card.Risk, Status: models.Status(ending.State), Error: string(ending.State), ApprovalRef: card.Ref, Trace: trace.String(),
		ResultJSON: audit.Redactor{Limit: g.config.Limits.TrailPayloadBytes, Record: g.recordingOf(card)}.Result(result),
	}
	return g.trail.Insert(row, audit.AnyVersion, func(ctx context.Context, tx bun.Tx) error { return card.End(ctx, tx, ending) })
}

// Approve adds a member's approval. The last one that is needed runs the gates again, and then the stored call, at most once.
func (g *Guard) Approve(ctx context.Context, workspaceID string, actor models.Actor, verdict Verdict) error {
	card, err := g.openCard(ctx, workspaceID, actor, &verdict, false)
	if err != nil {
		return err
	}
	if verdict.Seen != card.PreviewStamp {
		return errBeforeChanged
	}
	vote := approval.Vote{Comment: verdict.Reason, AllowHour: verdict.AllowHour && card.OffersHour()}
	if err := g.config.DB.Change(ctx, workspaceID, actor, func(c *models.Change) error { return card.AddVote(ctx, c, verdict.Seen, vote) }); err != nil {
		return staleAsEnded(err)
	}
	// The run belongs to the server, not to the approver's request. Presses that come meanwhile share it.
	resumed := g.resuming.DoChan(card.Ref+actor.UserID, func() (any, error) { return nil, g.resume(g.life, workspaceID, card.Ref) })
	select {
	case result := <-resumed:
		return result.Err
	case <-time.After(runPatience):
		return nil
	}
}

var errBeforeChanged = models.Conflict("what this call would change is no longer as the card showed it, so nothing ran. The card now shows the new state: look again")

// review passes an open card's call through the gates, and cancels the card if they no longer let it wait.
// It returns no call if the card has ended.
func (g *Guard) review(ctx context.Context, workspaceID, ref string) (*call, error) {
	card, err := approval.Get(ctx, g.config.DB, workspaceID, ref)
	if err != nil || card.State != approval.Open {
		return nil, err
	}
	if !card.IsOpenAt(time.Now()) {
		return nil, ignoreStale(g.endCard(card, approval.Ending{State: approval.Expired}, nil))
	}
	arguments, err := g.config.Key.Open(card.SealedArguments, argumentsPlace(card.Ref))
	if err != nil {
		return nil, err
	}
	c := g.newCall(Request{Caller: callerOf(card), Tool: card.ToolName, Arguments: arguments})
	c.resumes, c.inquiry.card, c.inquiry.purpose = card, card, forCard
	if err := c.decide(ctx); err != nil {
		return nil, err
	}
	reason, err := c.whyCancelled()
	if err != nil {
		return nil, err
	} else if reason == "" {
		return c, nil
	}
	return nil, ignoreStale(g.endCard(card, approval.Ending{State: approval.Cancelled, Reason: reason}, c.decision.Trace))
}

// whyCancelled says why the card that is being resumed may no longer wait, or returns "".
func (c *call) whyCancelled() (string, error) {
	if c.decision.Outcome == policy.Refuse {
		return c.decision.Trace[len(c.decision.Trace)-1].Detail, nil
	}
	if reason, err := c.outdated(); reason != "" || err != nil {
		return reason, err
	}
	if unseen := c.resumes.Clearance().Unseen(c.decision.Needs); unseen != nil {
		return fmt.Sprintf("The rule %q is new or has changed, and now matches the call.", unseen.Rule), nil
	}
	return "", nil
}

func (g *Guard) resume(ctx context.Context, workspaceID, ref string) error {
	c, err := g.review(ctx, workspaceID, ref)
	if c == nil || c.decision.Outcome != policy.Allow {
		return err
	}
	if preview, _ := c.cardPreview(ctx, ref); preview.stamp != c.resumes.PreviewStamp {
		preview.Refreshed = true
		err := g.config.DB.Change(ctx, workspaceID, models.Operator(models.SurfaceServer), func(change *models.Change) error {
			return c.resumes.Refresh(ctx, change, preview.stamp, g.sealPreview(ref, preview))
		})
		return cmp.Or(staleAsEnded(err), errBeforeChanged)
	}
	// The read took time, so the gates are asked once more, and the intent commits only if they still hold.
	for range maxDecisions {
		if c, err = g.review(ctx, workspaceID, ref); c == nil || c.decision.Outcome != policy.Allow {
			return err
		}
		c.version = c.snap.Workspace.Version
		if err = c.runApproved(ctx); !errors.Is(err, audit.ErrStale) {
			break
		}
	}
	return err
}

func (c *call) runApproved(ctx context.Context) error {
	card := c.resumes
	c.action.ApprovalRef = card.Ref
	claim := func(ctx context.Context, tx bun.Tx) error { return card.Claim(ctx, tx, c.ref) }
	_, err := c.recorded(ctx, recordedBeforeRun, claim, func(ctx context.Context) (outcome, audit.Condition) {
		c.allowHour(ctx)
		ended := c.execute(ctx)
		ending := approval.Ending{State: approval.Done, SealedReply: c.sealReply(ended), SealedPreview: c.lastingPreview(card, c.echoedResult(ended))}
		return ended, func(ctx context.Context, tx bun.Tx) error { return ignoreStale(card.End(ctx, tx, ending)) }
	})
	return err
}

// allowHour makes the allowance if those who asked for one would have been enough to approve the card.
func (c *call) allowHour(ctx context.Context) {
	card, willing := c.resumes, policy.Clearance{Needs: c.resumes.Needs}
	for _, vote := range card.Votes {
		if vote.AllowHour {
			willing.Approvers = append(willing.Approvers, vote.UserID)
		}
	}
	if have, want := c.snap.Tally(willing, card.UserID, time.Now()); have < want {
		return
	}
	approver := models.Actor{UserID: willing.Approvers[len(willing.Approvers)-1], Surface: models.SurfaceBrowser}
	err := c.config.DB.Change(ctx, card.WorkspaceID, approver, func(change *models.Change) error {
		return card.Allow(ctx, change, c.decision.Tool.Binding(), willing.Approvers)
	})
	if err != nil {
		c.config.Log.Error("an allowance could not be saved", "ref", card.Ref, "error", err)
	}
}
