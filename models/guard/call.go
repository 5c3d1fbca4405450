package guard

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
)

// Call passes a call through the gates, runs it if they allow, and records it either way.
func (g *Guard) Call(ctx context.Context, request Request) Reply {
	request.Method = cmp.Or(request.Method, models.MethodCall)
	return newCall(g, request, forCaller).complete(ctx)
}

// attempt is the whole order of a call. It returns an error only if nothing took effect.
func (c *call) attempt(ctx context.Context) (Reply, error) {
	if err := c.decide(ctx); err != nil {
		return Reply{}, err
	}
	task, err := c.prepare(ctx, plan(c.situation()))
	if err != nil {
		return Reply{}, err
	}
	if task.send == nil {
		return c.recordAnswer(task)
	}

	ctx, finished := c.guard.running.add(ctx, c)
	defer finished()
	if err := c.recordIntent(task); err != nil {
		return Reply{}, err
	}
	ended := c.contained(ctx, func() outcome {
		answered := c.run(ctx, task)
		c.enterFilter(answered)
		answered.JSON = c.withoutWithheld(answered.JSON)
		answered = c.filter.answer(answered)
		return c.conclude(ctx, task, answered)
	})
	return c.recordOutcome(ctx, task, ended)
}

// maxDecisions bounds how often a call is decided again because what it relied on changed.
const maxDecisions = 6

// complete makes attempts until one holds. The first trusts the cache, and its row commits only if the cache was right.
func (c *call) complete(ctx context.Context) Reply {
	ctx = c.beginSpan(ctx)
	c.snap = c.guard.states.Latest(c.request.Caller.WorkspaceID)
	reply, err := c.attemptWithinLimits(ctx)
	for decisions := 1; decisions < maxDecisions && mustDecideAgain(err); decisions++ {
		c.snap = nil
		reply, err = c.attemptWithinLimits(ctx)
	}
	if err == nil {
		reply.Ref, reply.Lacking = c.ref, c.relayed.lacking
		reply.Wrapped = c.ruling.call.Wrapping.By != nil
		reply.IsSearch = c.ruling.Tool != nil && c.ruling.Tool == c.ruling.facts.Search().Find
	} else {
		reply = c.unrecorded(err)
	}
	c.report(ctx, reply)
	return reply
}

// The reasons to decide again, besides the trail's ErrStale and ErrUnmet.
var (
	errUnverified   = errors.New("the refusal has no row, whose commit would have checked the cached state")
	errWaited       = errors.New("the call has waited for its first run, and the gates must still hold")
	errPreviewVoid  = errors.New("the confirmed preview no longer holds, so a new one is due")
	reasonsToDecide = []error{audit.ErrStale, audit.ErrUnmet, errUnverified, errWaited, errPreviewVoid}
)

func mustDecideAgain(err error) bool {
	return slices.ContainsFunc(reasonsToDecide, func(reason error) bool { return errors.Is(err, reason) })
}
