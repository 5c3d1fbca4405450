package guard

import (
	"context"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/guard/internal/fleet"
	"github.com/behalf-gateway/behalf/models/policy"
)

// task is a step, made ready for the trail and the tool.
type task struct {
	// answer is the outcome of a task that reaches no tool, and so has no send.
	answer outcome
	// row says how such a task is recorded.
	row rowKind

	send sender
	// detail is the run's step in the trace.
	detail string
	// shown is the stamp of the dry run on whose strength the tool is called, if there was one.
	shown string
	// first, if set, runs once the intent is on record.
	first func(context.Context)
	// finish, if set, turns the tool's outcome into the call's.
	finish func(outcome) outcome

	// withRow commits with the call's first row.
	withRow audit.Condition
	// counts is the limits that the run is counted against.
	counts []audit.Count
}

// sender is Call or Preview of a lease.
type sender func(*fleet.Lease, context.Context, connector.Request) (connector.Result, error)

const (
	recordedBeforeRun    = policy.RecordedBeforeRun
	recordedBeforeDryRun = "Recorded before its dry run"
)

func (c *call) situation() situation {
	r := c.ruling
	s := situation{purpose: c.inquiry.purpose, method: c.request.Method, decision: r.Decision, permit: r.permit, card: r.card, started: c.started}
	if r.Outcome == policy.Refuse {
		return s
	}
	if c.request.RequestState != "" {
		c.relayed.continues = c.openRound()
		s.isRetry, s.round = true, c.relayed.continues
	}
	if r.permit != nil && r.permit.RunRef == "" && r.Tool.Confirm == policy.ConfirmLocal {
		if preview, err := c.localPreview(); err == nil {
			s.stamp = localStamp(preview)
		}
	}
	return s
}

func (c *call) prepare(ctx context.Context, planned next) (task, error) {
	c.step = planned.step
	switch planned.step {
	case stepPreview:
		return c.preparePreview(), nil
	case stepPark:
		return c.preparePark(ctx)
	case stepJoin:
		return c.prepareJoin()
	case stepReplay:
		return c.prepareReplay(ctx)
	case stepContinue:
		return c.prepareRound(), nil
	case stepRun:
		return c.prepareRun(), nil
	}
	refusal, err := c.prepareRefusal(planned.objection)
	if err != nil {
		return task{}, err
	}
	return refusal, c.pointToCard(ctx, refusal.answer.failure)
}

func (c *call) prepareRun() task {
	run := task{send: (*fleet.Lease).Call, detail: recordedBeforeRun, counts: c.counts()}
	if method := c.request.Method; !method.CanWait() {
		run.detail += ", as " + string(method) // the row's name would suggest a read
	}
	switch permit := c.ruling.permit; {
	case c.inquiry.card != nil:
		return c.underCard(run)
	case permit != nil:
		return c.underPermit(run, func(ctx context.Context, tx bun.Tx) (bool, error) { return permit.Use(ctx, tx, c.ref) })
	}
	return run
}
