package mcp

import (
	"context"
	"sync"
	"time"

	"github.com/behalf-gateway/behalf/models/guard/internal/sandbox"
	"github.com/behalf-gateway/behalf/models/jobs"
)

// instance is one process or session, from its start to its end.
type instance struct {
	slot   *slot
	target Target
	ctx    context.Context // ends when the instance must stop
	cancel context.CancelCauseFunc
	ready  chan struct{} // closed once link or startFailure is set
	ended  chan struct{}

	link         *link
	startFailure *failure
	startedWith  string // its target's authorization at that time
	since        time.Time

	users    int
	listings int       // among the users
	served   bool      // a call, and so may hold state
	lastUsed time.Time // by a call; a listing does not keep it running
	idle     *time.Timer

	// When a call was last answered, and a request last timed out.
	answered, timedOut time.Time
	calls              int  // that it has been sent, and whose callers still wait
	doubted            bool // since a caller left it without an answer

	subscriptions []*subscription
	// subscribing keeps a resource's last unsubscribe from overtaking a new subscribe. It is not guarded by Pool.mu.
	subscribing sync.RWMutex
}

// launch starts an instance in the background, so that it depends on no caller's context.
// Leaving, if not nil, is the process whose place it takes. The caller holds p.mu.
func (p *Pool) launch(s *slot, t Target, leaving *instance) *instance {
	in := &instance{slot: s, target: t, ready: make(chan struct{}), ended: make(chan struct{})}
	in.startedWith = t.authorization()
	in.ctx, in.cancel = context.WithCancelCause(context.Background())
	in.users = 1 // the start itself: it is not idleness
	in.idle = time.AfterFunc(p.options.IdleTimeout, jobs.Contained(func() { p.stopIfIdle(in) }))
	before := in.predecessors(leaving)
	s.instances[in] = struct{}{}
	stderr := &stderrTail{mask: t.mask}
	if !t.OwnCredentials {
		s.connection.stderr = stderr
	}

	p.running.Go(func() {
		for _, done := range before {
			select {
			case <-done:
			case <-in.ctx.Done():
			}
		}
		p.run(in, stderr)
	})
	return in
}

// predecessors returns what a new process waits for. The caller holds Pool.mu.
func (in *instance) predecessors(leaving *instance) (before []<-chan struct{}) {
	if len(in.target.Command) == 0 {
		return nil
	}
	c := in.slot.connection
	if c.firstStart == nil || c.firstStart.target.Revision != in.target.Revision {
		c.firstStart = in
	} else {
		before = append(before, c.firstStart.ready)
	}
	if leaving != nil {
		before = append(before, leaving.ended)
	}
	// A process on its way out may still hold a port or a lock file that the new one needs.
	for _, s := range c.slots {
		for other := range s.instances {
			if other.ctx.Err() != nil && (s == in.slot || s.owner == "") {
				before = append(before, other.ended)
			}
		}
	}
	return before
}

func (p *Pool) run(in *instance, stderr *stderrTail) {
	// Deferred, so that a panic leaves nobody waiting.
	markReady := sync.OnceFunc(func() { close(in.ready) })
	in.startFailure = &failure{fault: faultUnreachable, summary: jobs.ErrPanicked.Error()}
	defer markReady()
	defer p.forget(in)

	l, f := p.connect(in, stderr)
	if f != nil {
		in.startFailure = &failure{
			fault: faultUnreachable, summary: f.summary, quote: f.quote, detail: f.detail, status: f.status,
			unauthorized: f.unauthorized, denial: f.denial,
		}
		p.observe(in, in.startFailure)
		return
	}
	defer l.close(l.dialect)
	in.startFailure = nil
	p.noteStart(in, l)
	p.observe(in, nil)
	p.release(in)
	markReady()

	if l.dialect.isWorthWatching(in.target.OwnCredentials) {
		watching, stop := context.WithCancel(in.ctx)
		defer stop()
		p.running.Go(func() { l.watch(watching) })
	}
	select {
	case <-in.ctx.Done():
	case <-l.exited():
		p.observe(in, l.exitFailure())
	}
}

func (p *Pool) connect(in *instance, stderr *stderrTail) (*link, *failure) {
	limit := p.options.CallTimeout
	if len(in.target.Command) > 0 {
		limit = p.options.StartTimeout
	}
	ctx, cancel := context.WithTimeoutCause(in.ctx, limit, timeoutError{"start", limit})
	defer cancel()
	return connect(ctx, in.target, p.options.MaxResultBytes, stderr, hooks{
		budget:    p.options.InFlight,
		prepare:   func() (*sandbox.Run, error) { return p.options.Host.Prepare(in.target.server()) },
		announced: func(m *message) { p.hearAnnouncement(in, m) },
	})
}

func (p *Pool) noteStart(in *instance, l *link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	in.link = l
	in.since = time.Now()
	in.lastUsed = in.since
	in.markLatest()
	c := in.slot.connection
	c.keepsSessions = l.keepsState()
	c.sessionsAt = in.target.Revision
}

func (in *instance) markLatest() {
	if !in.target.OwnCredentials && in.link != nil {
		in.slot.connection.latest = in
	}
}

func (c *connection) hasLatest(revision int64) bool {
	return c.latest != nil && c.latest.isCurrent() && c.latest.target.Revision == revision
}

func (p *Pool) forget(in *instance) {
	p.mu.Lock()
	defer p.mu.Unlock()
	in.retire(ResetEnded)
	in.idle.Stop()
	delete(in.slot.instances, in)
	close(in.ended)
}

func (in *instance) isCurrent() bool { return in.slot.current == in }

// retire keeps new calls away and lets running ones finish. The caller holds Pool.mu.
func (in *instance) retire(why Reset) {
	if in.isCurrent() {
		in.slot.current = nil
		in.slot.connection.announceRoom()
		// A link to a URL without a session holds no state.
		if in.served && in.slot.owner != "" && (len(in.target.Command) > 0 || in.link.dialect.session != "") {
			in.slot.lost = why
		}
	}
	if in.users == 0 {
		in.cancel(errStopped)
	}
}

// stop also fails the running calls. The caller holds Pool.mu.
func (in *instance) stop(why Reset) {
	in.retire(why)
	in.cancel(errStopped)
}
