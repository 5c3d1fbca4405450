package mcp

import (
	"context"
	"time"
)

// operation is work on a started instance. ctx ends when timeout fires.
type operation func(ctx context.Context, in *instance, timeout *time.Timer) *failure

// maxAttempts allows for a broken connection, then a lost session, then the request that works.
const maxAttempts = 3

// do holds the whole resend policy.
func (p *Pool) do(ctx context.Context, t Target, readOnly bool, op operation) *failure {
	ctx = withMember(ctx, t.Owner)
	mayHaveRun := false
	for attempt := 1; ; attempt++ {
		in, f := p.responsive(ctx, t)
		if f == nil {
			f = p.attempt(ctx, in, op)
		}
		if f == nil {
			return nil
		}
		transient := f.fault == faultBroken || f.fault == faultExited || f.fault == faultSessionLost
		safe := !f.mayHaveRun || (readOnly && !mayHaveRun)
		resend := transient && safe && attempt < maxAttempts
		// One dropped connection is no change of health if the resend works.
		if in != nil && (!resend || f.fault != faultBroken) {
			p.observe(in, f)
		}
		mayHaveRun = mayHaveRun || f.mayHaveRun
		if !resend {
			last := *f
			last.mayHaveRun = mayHaveRun
			return &last
		}
	}
}

// attempt runs op under the time limit, and releases the instance.
func (p *Pool) attempt(ctx context.Context, in *instance, op operation) *failure {
	defer p.release(in)
	if in.ctx.Err() != nil {
		return interrupted(in.ctx, false)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(in.ctx, func() { cancel(errStopped) })()
	limit := p.options.CallTimeout
	timeout := time.AfterFunc(limit, func() { cancel(timeoutError{"answer", limit}) })
	defer timeout.Stop()

	began := time.Now()
	f := op(ctx, in, timeout)
	switch {
	case f == nil:
		p.observe(in, nil)
	case f.fault != faultRequest && in.ctx.Err() != nil:
		// Our own doing: a resend would start again what was just stopped.
		return interrupted(in.ctx, f.mayHaveRun)
	case hasTimedOut(ctx):
		p.replaceIfHung(in, began)
	}
	return f
}
