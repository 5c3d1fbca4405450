package mcp

import (
	"context"
	"time"
)

// How long a process gets to show that it still answers: after a timeout, and after a caller left before that.
const (
	patienceAfterTimeout = 2 * time.Second
	patienceAfterLeaving = 10 * time.Second
)

// replaceIfHung follows a timeout of a request that began at a given time. It retires a process that no longer answers,
// or that answers the check but has now let two requests in a row time out. Calls that are still running on it may finish.
func (p *Pool) replaceIfHung(in *instance, began time.Time) {
	if len(in.target.Command) == 0 {
		return
	}
	hung := false
	p.locked(func() {
		hung = in.timedOut.After(in.answered) && began.After(in.timedOut)
		in.timedOut = time.Now()
	})
	if hung || !in.answers(in.ctx, patienceAfterTimeout) {
		p.locked(func() { in.retire(ResetHung) })
	}
}

// responsive is started, but replaces a process that has not answered since a caller gave up on it.
// Most agents give up well before the gateway's own time limit.
func (p *Pool) responsive(ctx context.Context, t Target) (*instance, *failure) {
	in, f := p.started(ctx, t)
	if f != nil || len(t.Command) == 0 {
		return in, f
	}
	doubted := false
	// While it has other calls, it may only be busy with them.
	p.locked(func() { doubted = in.doubted && in.calls == 0 })
	if !doubted || in.answers(ctx, min(patienceAfterLeaving, p.options.CallTimeout)) || ctx.Err() != nil {
		return in, nil
	}
	p.locked(func() { in.retire(ResetHung) })
	p.release(in)
	return p.started(ctx, t)
}

// answers counts an error as an answer too.
func (in *instance) answers(ctx context.Context, patience time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	in.link.send(ctx, &request{dialect: in.link.dialect, method: methodList})
	return ctx.Err() == nil
}
