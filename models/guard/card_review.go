package guard

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/guard/internal/snapshot"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/registry"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// review looks at an open card, and ends it if it may no longer wait. For a call that may, it returns the gates' decision.
// Either kind of card that waits on needs no other look while the validity holds.
func (cs *Cards) review(ctx context.Context, workspaceID, ref string) (*call, validity, error) {
	card, err := approval.Get(ctx, cs.db, workspaceID, ref)
	switch {
	case err != nil || card.State != approval.Open:
		return nil, validity{}, err
	case !card.IsOpenAt(time.Now()):
		return nil, validity{}, cs.expire(ctx, card)
	case card.Access != nil:
		waits, err := cs.settle(ctx, card)
		return nil, waits, err
	}
	c, reason, err := cs.judge(ctx, card, nil)
	switch {
	case err != nil:
		return nil, validity{}, err
	case reason == "":
		return c, validity{c.snap.Workspace.Version, c.ruling.Until}, cs.noteLimited(ctx, c)
	}
	return nil, validity{}, cs.cancel(ctx, c, reason)
}

// judge decides a card's call under the snapshot, or with none the current one. A reason says why it may not wait.
func (cs *Cards) judge(ctx context.Context, card *approval.Card, snap *snapshot.Snapshot) (_ *call, reason string, err error) {
	arguments, err := cs.key.Open(card.SealedArguments, argumentsPlace(card.Ref))
	if err != nil {
		return nil, "", err
	}
	c := newCall(cs.guard, Request{Caller: callerOf(card), Tool: card.ToolName, Arguments: arguments}, forCard)
	c.inquiry.card, c.snap = card, snap
	if err := c.decide(ctx); err != nil {
		return nil, "", err
	}
	reason, err = cs.whyCancelled(c)
	return c, reason, err
}

// whyCancelled says why a card whose call has been decided may no longer wait, or returns "".
func (cs *Cards) whyCancelled(c *call) (string, error) {
	if c.ruling.Outcome == policy.Refuse {
		return c.ruling.Trace.Last().Detail, nil
	}
	if reason, err := cs.outdated(c); reason != "" || err != nil {
		return reason, err
	}
	if unseen := c.inquiry.card.Clearance().Unseen(c.ruling.Needs); unseen != nil {
		isByClock := func(rule *policy.Rule) bool { return rule.Name == unseen.Rule && rule.ReadsClock() }
		if slices.ContainsFunc(c.snap.Rules, isByClock) {
			return fmt.Sprintf("The rule %q now matches the call, and did not ask this when it was parked.", unseen.Rule), nil
		}
		return fmt.Sprintf("The rule %q is new or has changed, and now matches the call.", unseen.Rule), nil
	}
	return "", nil
}

// outdated says in what a card no longer describes its call, or returns "".
func (cs *Cards) outdated(c *call) (string, error) {
	card, tool := c.inquiry.card, c.ruling.Tool
	switch {
	case c.snap.Members[card.UserID].JoinedAt.After(card.CreatedAt):
		return "Its requester was removed from the workspace after the call was parked.", nil
	case c.ruling.digest() != card.Digest || c.action.Connection != card.Connection:
		return "The tool, or where it goes, changed after the call was parked.", nil
	case c.action.Environment != card.Environment:
		return changedAfterParking("The environment of "+card.Connection, card.Environment, c.action.Environment), nil
	case tool.Risk != card.Risk:
		return changedAfterParking("The tool's risk", card.Risk, tool.Risk), nil
	case tool.Connection == nil:
		return "", nil // its headline is its dry run's
	}
	preview, err := cs.openPreview(card)
	if err != nil || preview.Headline == registry.Headline(tool, c.redactor.Mask(c.ruling.Arguments)) {
		return "", err
	}
	return "What the tool is said to do changed after the call was parked.", nil
}

func changedAfterParking[T ~string](what string, from, to T) string {
	return what + " changed from " + string(from) + " to " + string(to) + " after the call was parked."
}

// errNotCleared ends an attempt to run a card that the gates do not allow. Its review says what becomes of it.
var errNotCleared = errors.New("the card may not run")

// resume runs a card that has its approvals, if its effect is still the one that was approved.
// The run belongs to the server, and not to an approver's request.
func (cs *Cards) resume(workspaceID, ref string) error {
	ctx := cs.guard.life
	c, _, err := cs.review(ctx, workspaceID, ref)
	if c == nil || c.ruling.Outcome != policy.Allow {
		return err
	}
	ctx = cs.guard.config.Tracer.Join(ctx, c.inquiry.card.Traceparent)
	if err := cs.recheck(ctx, c); err != nil {
		return err
	}
	checked := c.inquiry.card.PreviewStamp
	// The read took time, so the card is reviewed once more. The intent commits only under the state of that review.
	for range maxDecisions {
		if c, _, err = cs.review(ctx, workspaceID, ref); c == nil || c.ruling.Outcome != policy.Allow {
			return err
		}
		if c.inquiry.card.PreviewStamp != checked {
			return errBeforeChanged
		}
		if err = c.attemptForCard(ctx); !mustDecideAgain(err) && !errors.Is(err, errNotCleared) {
			break
		}
	}
	return err
}

// underCard claims the card with the run's intent, and ends it with the outcome.
func (c *call) underCard(run task) task {
	cs, card := c.guard.Cards, c.inquiry.card
	c.action.ApprovalRef, run.shown = card.Ref, card.PreviewStamp
	run.withRow = func(ctx context.Context, tx bun.Tx) error { return card.Claim(ctx, tx, c.ref) }
	run.first = func(ctx context.Context) { cs.allowHour(ctx, c) }
	run.finish = func(ended outcome) outcome {
		ending := approval.Ending{State: approval.Done, SealedReply: c.sealReply(ended)}
		ending.SealedPreview, _ = cs.lastingPreview(c.snap.State, card, c.echoedResult(ended))
		ended.with = func(ctx context.Context, tx bun.Tx) error {
			ending.RunStatus = c.action.Status // which is settled only by now
			return ignoreMoved(card.End(ctx, tx, ending))
		}
		return ended
	}
	return run
}

// echoedResult is the masked text of a result that repeats a masked argument, or else "".
func (c *call) echoedResult(ended outcome) string {
	result := ended.reply().Result.JSON()
	if bytes.Equal(c.redactor.Echoes.JSON(result), result) {
		return ""
	}
	masked, _ := rawjson.ParseObject(c.redactor.MaskResult(result)) // masking keeps it an object
	return cmp.Or(Reply{Result: masked}.Text(), secrets.Masked)
}

// allowHour makes the allowance if those who asked for one would have been enough to approve the card.
func (cs *Cards) allowHour(ctx context.Context, c *call) {
	card := c.inquiry.card
	willing := policy.Clearance{Needs: card.Needs}
	for _, vote := range card.CountingVotes() {
		if vote.AllowHour {
			willing.Approvers = append(willing.Approvers, vote.UserID)
		}
	}
	if !c.snap.IsMet(willing, card.UserID, time.Now()) {
		return
	}
	approver := models.Actor{UserID: willing.Approvers[len(willing.Approvers)-1], Surface: models.SurfaceBrowser}
	err := cs.db.Change(ctx, card.WorkspaceID, approver, func(change *models.Change) error {
		return card.Allow(ctx, change, c.ruling.Tool.Binding(), willing.Approvers)
	})
	if err != nil {
		cs.guard.config.Log.Error("an allowance could not be saved", "ref", card.Ref, "error", err)
	}
}
