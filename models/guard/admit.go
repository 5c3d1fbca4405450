package guard

import (
	"context"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/policy"
)

// Admit passes a request that is not a call through the gates that judge its caller. It returns nil if they admit it.
// A member's client that is refused gets a row in the trail, which it shares with its like for a minute.
func (g *Guard) Admit(ctx context.Context, caller Caller) (*Failure, error) {
	snap, err := g.states.Current(ctx, caller.WorkspaceID)
	if err != nil {
		return nil, err
	}
	facts, err := g.decider.facts(ctx, snap, caller)
	if err != nil {
		return nil, err
	}
	decision := policy.Decide(facts)
	if decision.Outcome == policy.Allow {
		return nil, nil
	}
	unrecorded := &Failure{Code: decision.Code, Message: decision.Message, URL: g.config.home(snap, caller), Gate: decision.Gate}
	if caller.Surface != models.SurfaceMCP || onlyNeedsRefresh(facts, decision) {
		return unrecorded, nil
	}
	c := newCall(g, Request{Caller: caller}, forConnecting)
	c.snap, c.version, c.ruling, c.filter = snap, audit.AnyVersion, ruling{Decision: decision, facts: facts}, newFilter(nil)
	failure, err := c.recordRefusal()
	if err != nil {
		g.config.Log.Error("a refused connection could not be recorded", "error", err)
		return unrecorded, nil
	}
	return failure, nil
}

func (c *call) recordRefusal() (*Failure, error) {
	c.describe()
	refusal, err := c.prepareRefusal("")
	if err != nil {
		return nil, err
	}
	reply, err := c.recordAnswer(refusal)
	return reply.Failure, err
}

// onlyNeedsRefresh reports whether the refusal is the one that asks a working client for its next token.
func onlyNeedsRefresh(facts policy.Facts, refusal policy.Decision) bool {
	return refusal.Code == policy.CodeInvalidToken && policy.Admits(facts.WithFreshToken())
}
