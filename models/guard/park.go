package guard

import (
	"cmp"
	"context"
	"fmt"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/registry"
)

// The reasons for which a new card's commit is given up. The call is then decided again.
var (
	errTwinParked = fmt.Errorf("the same call was parked first: %w", audit.ErrUnmet)
	errCardLimit  = fmt.Errorf("another call took the user's last card: %w", audit.ErrUnmet)
)

// preparePark opens a card, and answers at once.
func (c *call) preparePark(ctx context.Context) (task, error) {
	g, caller, digest := c.guard, c.request.Caller, c.ruling.digest()
	if c.previewOf != digest {
		preview, failure := c.cardPreview(ctx)
		if failure != nil {
			// Nobody need decide a call that its route would refuse.
			return task{answer: errored(c.failure(failure.Code, failure.Message))}, nil
		}
		c.preview, c.previewOf = preview, digest
	}
	untrusted, err := audit.UntrustedRead(ctx, g.config.DB, caller.GrantID, caller.SessionID, "")
	if err != nil {
		return task{}, err
	}
	rejected, err := approval.WasRejected(ctx, g.config.DB, caller.WorkspaceID, caller.holder(), digest)
	if err != nil {
		return task{}, err
	}
	a := c.action
	a.ApprovalRef = c.ref
	card := approval.Card{
		Ref: c.ref, WorkspaceID: a.WorkspaceID, UserID: a.UserID, UserEmail: a.UserEmail, Client: a.Client,
		GrantID: a.GrantID, SessionID: a.SessionID, Source: a.Source, Holder: caller.holder(),
		ToolName: a.ToolName, Title: registry.Outline(c.ruling.Tool), Connection: a.Connection, Environment: a.Environment,
		Risk: a.RiskTier, Digest: digest, Needs: c.ruling.Needs, UntrustedRef: untrusted, CreatedAt: models.Now(),
		ArgumentsDigest: rawjson.Digest(c.ruling.call.Arguments), RejectedBefore: rejected,
		PreviewStamp: c.preview.stamp, SealedPreview: g.Cards.sealPreview(c.ref, c.preview),
		SealedArguments: g.config.Key.Seal(c.ruling.Arguments, argumentsPlace(c.ref)),
		Traceparent:     c.span.CallTraceparent(),
	}
	park := func(ctx context.Context, tx bun.Tx) error {
		if twin, err := approval.Pending(ctx, tx, card.Holder, card.Digest); err != nil || twin != "" {
			return cmp.Or(err, errTwinParked)
		}
		if full, err := g.decider.isAtCardLimit(ctx, tx, caller); err != nil || full {
			return cmp.Or(err, errCardLimit)
		}
		fresh := card // the commit may be tried twice
		return fresh.Park(ctx, tx, c.snap.State)
	}
	return task{answer: g.Cards.waiting(c.snap.State, &card), withRow: park}, nil
}

// prepareJoin answers a repeat of a parked call: it is still waiting, or it collects the outcome.
func (c *call) prepareJoin() (task, error) {
	card := c.ruling.card
	ended, err := c.guard.Cards.outcomeOf(c.snap.State, card, c.filter)
	c.action.ApprovalRef = card.Ref
	c.noteNotRun(policy.Skipped, "Not run: a repeat of the call on card "+card.Ref)
	if err != nil || card.EndedAt.IsZero() {
		return task{answer: ended}, err
	}
	c.action.ReplayOf, c.action.Untrusted = card.RunRef, card.RunRef != "" && c.ruling.Tool.IsUntrusted()
	return task{answer: ended, withRow: func(ctx context.Context, tx bun.Tx) error { return card.Collect(ctx, tx) }}, nil
}
