package guard

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// prepareRefusal answers a call that a gate has refused, or to which plan has this objection.
func (c *call) prepareRefusal(objection string) (task, error) {
	switch {
	case c.inquiry.purpose == forCard:
		return task{}, errNotCleared
	case objection != "":
		return task{answer: c.objected(objection)}, nil
	case !c.ruling.Gate.JudgesCaller():
		return task{answer: c.refused()}, nil
	case c.version != audit.AnyVersion:
		return task{}, errUnverified
	case c.isStranger() && c.ruling.Gate == policy.GateToken:
		c.ref = "" // as with a token that is not ours
		return task{answer: c.refused(), row: noRow}, nil
	}
	// No allowance counts such a call, so it can be repeated without end.
	ref, first := c.guard.repeats.claim(c.likeness(), c.ref, c.started)
	c.ref = ref
	if !first {
		return task{answer: c.refused(), row: noRow}, nil
	}
	return task{answer: c.refused(), row: sharedRow}, nil
}

// pointToCard tells an agent that has lost a tool what became of the card of the call that it repeats.
func (c *call) pointToCard(ctx context.Context, refusal *Failure) error {
	caller := c.request.Caller
	hasLostTool := slices.Contains([]policy.Gate{policy.GateTool, policy.GateDelegation, policy.GateConnection}, refusal.Gate)
	if !hasLostTool || c.inquiry.purpose != forCaller || caller.Surface != models.SurfaceMCP {
		return nil
	}
	call := c.ruling.call
	card, err := approval.Unheard(ctx, c.guard.config.DB, caller.WorkspaceID, caller.holder(), call.Tool, rawjson.Digest(call.Arguments))
	if card == nil {
		return err
	}
	happened := "has not run"
	if card.RunRef != "" {
		happened = howItRan(card)
	}
	const pointer = "%s. The same call, on the card %s, %s: check_approval with that ref says more."
	refusal.Message = fmt.Sprintf(pointer, strings.TrimSuffix(refusal.Message, "."), card.Ref, happened)
	return nil
}

func (c *call) refused() outcome {
	failure := c.failure(c.ruling.Code, c.ruling.Message)
	failure.Gate, failure.RetryAfter = c.ruling.Gate, models.WaitSeconds(c.ruling.RetryAfter)
	failure.HeaderMismatch = c.ruling.Gate == policy.GateHeaders
	return errored(failure)
}

func (c *call) objected(reason string) outcome {
	failure := c.failure(policy.CodeForbidden, reason)
	if c.request.RequestState != "" {
		failure = c.failure(policy.CodeInvalidRequest, reason+" Nothing more ran. Start the call again without it.")
	}
	failure.Gate = policy.GateRun
	c.noteNotRun(policy.Refused, reason)
	return errored(failure)
}

// isStranger reports whether the caller is a reader of whom nothing is known.
func (c *call) isStranger() bool {
	return c.request.Caller.Surface == models.SurfaceReader && c.reader().Email == ""
}

// likeness is what the refusals that share a row have in common.
func (c *call) likeness() likeness {
	caller, r := c.request.Caller, c.ruling
	like := likeness{caller: caller.userKey(), code: r.Code, isConnecting: c.inquiry.purpose == forConnecting}
	if r.Code == policy.CodeRateLimited {
		return like
	}
	like.version, like.reason = c.snap.Workspace.Version, r.Message
	if c.isStranger() {
		return like
	}
	like.holder = caller.holder() + c.reader().Email
	if r.Code == policy.CodeWorkspacePaused && r.Tool != nil {
		like.tool = r.Tool.Name // a pause may hold only some tools
	}
	return like
}
