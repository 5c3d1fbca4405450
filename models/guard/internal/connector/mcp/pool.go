package mcp

import (
	"cmp"
	"sync"
	"time"

	"github.com/behalf-gateway/behalf/models/guard/internal/sandbox"
	"github.com/behalf-gateway/behalf/models/jobs"
)

// Pool starts and stops upstream processes and sessions. It is safe for concurrent use.
type Pool struct {
	options Options
	running jobs.Group

	// mu guards bookkeeping only, here and in every connection, slot and instance. It never spans I/O.
	mu          sync.Mutex
	connections map[string]*connection
	closed      bool
}

// connection is what the pool knows about one Target.ID.
type connection struct {
	id    string
	slots map[string]*slot // by owner
	// latest is the one to list: the newest, or the last to say that its tools changed. It has the connection's own credentials.
	latest *instance
	// firstStart is of the present revision. Other processes wait for it, and then find its downloads.
	firstStart *instance
	// sessionsAt is the revision at which the URL was last seen to open sessions, if keepsSessions.
	sessionsAt    int64
	keepsSessions bool
	// commonResources digests the resources that were last listed, and that are no one member's.
	commonResources string
	// freed is closed, and replaced, whenever a process falls idle or ends.
	freed chan struct{}

	health health
	stderr *stderrTail
	// denial was met at the revision deniedAt, and says nothing of another's paths.
	denial   *sandbox.Denial
	deniedAt int64
}

// slot is one owner's place on a connection. It outlives its instances.
type slot struct {
	connection *connection
	owner      string
	current    *instance              // takes new calls; nil when there is none
	instances  map[*instance]struct{} // all that have not ended, retired ones included
	// lost is why the instance that had the owner's state ended, until they have been told.
	lost Reset
}

// NewPool returns an empty pool. Nothing starts until it is needed.
func NewPool(o Options) *Pool {
	o.IdleTimeout = cmp.Or(o.IdleTimeout, 10*time.Minute)
	o.CallTimeout = cmp.Or(o.CallTimeout, 120*time.Second)
	o.StartTimeout = cmp.Or(o.StartTimeout, max(o.CallTimeout, 2*time.Minute))
	o.MaxResultBytes = cmp.Or(o.MaxResultBytes, 16<<20)
	o.MaxTools = cmp.Or(o.MaxTools, 5000)
	if o.OnToolsChanged == nil {
		o.OnToolsChanged = func(string) {}
	}
	o.MaxProcesses = cmp.Or(o.MaxProcesses, 32)
	return &Pool{options: o, connections: map[string]*connection{}}
}

// State reports on a connection's processes or sessions without starting one.
func (p *Pool) State(id string) (state State) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c := p.connections[id]
	if c == nil {
		return state
	}
	state = State{Members: len(c.owned())}
	if s := c.slots[""]; s != nil && s.current != nil && s.current.link != nil {
		state.Running = true
		state.PID = s.current.link.pid()
	}
	if c.latest != nil && c.latest.isCurrent() {
		state.Since = c.latest.since
	}
	return state
}

// Stderr is the masked end of what the latest process wrote, unless it had its owner's credentials. It is kept after exit.
func (p *Pool) Stderr(id string) string {
	var tail *stderrTail
	p.locked(func() {
		if c := p.connections[id]; c != nil {
			tail = c.stderr
		}
	})
	if tail == nil {
		return ""
	}
	return tail.String()
}

// StopUnless fails the running calls of each process or session that should no longer run, and ends it.
// Keep is asked with no lock held, and only about what was running before its first call.
func (p *Pool) StopUnless(keep func(Target) bool) {
	for _, in := range p.live() {
		if !keep(in.target) {
			p.locked(func() { in.stop(ResetChanged) })
		}
	}
}

// live leaves out an instance that has been replaced, which ends with its last call.
func (p *Pool) live() (live []*instance) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.connections {
		for owner, s := range c.slots {
			if len(s.instances) == 0 && s.lost == "" {
				delete(c.slots, owner)
			}
			for in := range s.instances {
				if in.ctx.Err() == nil && (s.current == nil || s.current == in) {
					live = append(live, in)
				}
			}
		}
	}
	return live
}

// Close ends every process and session, and waits for them. Later calls fail.
func (p *Pool) Close() {
	p.locked(func() {
		p.closed = true
		for _, c := range p.connections {
			for _, s := range c.slots {
				for in := range s.instances {
					in.stop(ResetChanged)
				}
			}
		}
	})
	p.running.Wait()
}

func (p *Pool) locked(work func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	work()
}

// slotOf returns the target's slot, without an instance that is out of date. The caller holds p.mu.
func (p *Pool) slotOf(t Target) *slot {
	c := p.connections[t.ID]
	if c == nil {
		c = &connection{id: t.ID, slots: map[string]*slot{}, freed: make(chan struct{})}
		p.connections[t.ID] = c
	}
	s := c.slots[t.Owner]
	if s == nil {
		s = &slot{connection: c, owner: t.Owner, instances: map[*instance]struct{}{}}
		c.slots[t.Owner] = s
	}
	if s.current != nil && (s.current.target.Revision != t.Revision || s.current.target.Stamp != t.Stamp) {
		s.current.retire(ResetChanged)
	}
	return s
}

func (p *Pool) release(in *instance) {
	p.mu.Lock()
	defer p.mu.Unlock()
	in.users--
	switch {
	case in.users > 0:
	case !in.isCurrent():
		in.cancel(errStopped)
	default:
		in.idle.Reset(time.Until(in.lastUsed.Add(p.options.IdleTimeout)))
		in.slot.connection.announceRoom()
	}
}

func (p *Pool) stopIfIdle(in *instance) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if in.users == 0 && len(in.subscriptions) == 0 && time.Since(in.lastUsed) >= p.options.IdleTimeout {
		in.retire(ResetIdle)
	}
}
