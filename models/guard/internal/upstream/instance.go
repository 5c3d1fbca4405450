package upstream

import (
	"context"
	"time"
)

// instance is one process or session, from its start to its end.
type instance struct {
	connection *connection
	target     Target
	ctx        context.Context // ends when the instance must stop
	cancel     context.CancelCauseFunc
	ready      chan struct{} // closed once link or startFailure is set
	ended      chan struct{}

	link         *link
	startFailure *failure
	since        time.Time

	users    int
	lastUsed time.Time
	idle     *time.Timer
}

// launch starts an instance in the background, so that it depends on no caller's context.
// The caller holds p.mu.
func (p *Pool) launch(c *connection, t Target) *instance {
	in := &instance{connection: c, target: t, ready: make(chan struct{}), ended: make(chan struct{})}
	in.ctx, in.cancel = context.WithCancelCause(context.Background())
	in.users = 1 // the start itself: it is not idleness
	in.idle = time.AfterFunc(p.options.IdleTimeout, func() { p.stopIfIdle(in) })

	var stopping []*instance
	for other := range c.instances {
		if other.ctx.Err() != nil && len(other.target.Command) > 0 {
			stopping = append(stopping, other)
		}
	}
	c.instances[in] = struct{}{}
	stderr := &stderrTail{mask: t.mask}
	c.stderr = stderr

	p.running.Go(func() {
		// A process on its way out may still hold a port or a lock file that the new one needs.
		for _, other := range stopping {
			<-other.ended
		}
		p.run(in, stderr)
	})
	return in
}

func (p *Pool) run(in *instance, stderr *stderrTail) {
	limit := p.options.CallTimeout
	ctx, cancel := context.WithTimeoutCause(in.ctx, limit, timeoutError{"start", limit})
	l, f := connect(ctx, in.target, p.options.MaxResultBytes, stderr, func() { p.options.OnToolsChanged(in.target.ID) })
	cancel()
	if f != nil {
		in.startFailure = &failure{fault: faultUnreachable, summary: f.summary, quote: f.quote, detail: f.detail}
		p.observe(in, in.startFailure)
		p.forget(in)
		close(in.ready)
		return
	}

	p.mu.Lock()
	in.link, in.since = l, time.Now()
	p.mu.Unlock()
	p.observe(in, nil)
	close(in.ready)
	p.release(in)
	// A personal legacy session is watched too, or a request on its GET stream would wait in vain.
	if l.dialect.announces && (in.target.Owner == "" || !l.dialect.modern()) {
		watching, stop := context.WithCancel(in.ctx)
		defer stop()
		p.running.Go(func() { l.watch(watching) })
	}

	select {
	case <-in.ctx.Done():
	case <-l.exited():
		p.observe(in, l.exitFailure())
	}
	l.close(l.dialect)
	p.forget(in)
}

func (p *Pool) forget(in *instance) {
	p.mu.Lock()
	defer p.mu.Unlock()
	in.retire()
	in.idle.Stop()
	delete(in.connection.instances, in)
	close(in.ended)
}

// retire keeps new calls away and lets running ones finish. The caller holds Pool.mu.
func (in *instance) retire() {
	if in.connection.current == in {
		in.connection.current = nil
	}
	if in.users == 0 {
		in.cancel(errStopped)
	}
}
