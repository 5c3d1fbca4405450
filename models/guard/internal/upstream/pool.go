package upstream

import (
	"cmp"
	"sync"
	"time"
)

// Pool starts, shares and stops upstream processes and sessions. It is safe for concurrent use.
type Pool struct {
	options Options
	running sync.WaitGroup

	// mu guards bookkeeping only, here and in every connection and instance. It never spans I/O.
	mu          sync.Mutex
	connections map[string]*connection
	closed      bool
}

// connection is what the pool knows about one Target.ID. It outlives its instances.
type connection struct {
	id        string
	current   *instance              // takes new calls; nil when there is none
	instances map[*instance]struct{} // all that have not ended, retired ones included
	stderr    *stderrTail
	health    health
}

// NewPool returns an empty pool. Nothing starts until it is needed.
func NewPool(o Options) *Pool {
	o.IdleTimeout = cmp.Or(o.IdleTimeout, 10*time.Minute)
	o.CallTimeout = cmp.Or(o.CallTimeout, 120*time.Second)
	o.MaxResultBytes = cmp.Or(o.MaxResultBytes, 16<<20)
	o.MaxTools = cmp.Or(o.MaxTools, 5000)
	return &Pool{options: o, connections: map[string]*connection{}}
}

// State reports on a connection without starting it.
func (p *Pool) State(id string) State {
	var state State
	var stderr *stderrTail
	p.mu.Lock()
	if c := p.connections[id]; c != nil {
		stderr = c.stderr
		if in := c.current; in != nil && in.link != nil {
			state = State{Running: true, PID: in.link.pid(), Since: in.since}
		}
	}
	p.mu.Unlock()
	if stderr != nil {
		state.Stderr = stderr.String()
	}
	return state
}

// Active maps the id of everything that is starting, running or connected to its revision.
func (p *Pool) Active() map[string]int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	active := map[string]int64{}
	for id, c := range p.connections {
		for in := range c.instances {
			if in.ctx.Err() == nil && (c.current == nil || c.current == in) {
				active[id] = in.target.Revision
			}
		}
	}
	return active
}

// Stop fails a connection's running calls and ends its process or session, without waiting for
// the process to go. The next call starts a new one.
func (p *Pool) Stop(id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c := p.connections[id]; c != nil {
		c.stop()
	}
}

// Close ends every process and session, and waits for them. Later calls fail.
func (p *Pool) Close() {
	p.mu.Lock()
	p.closed = true
	for _, c := range p.connections {
		c.stop()
	}
	p.mu.Unlock()
	p.running.Wait()
}

func (c *connection) stop() {
	c.current = nil
	for in := range c.instances {
		in.cancel(errStopped)
	}
}

// acquire returns the target's instance, which may still be starting, or nil if the pool is closed.
// The caller must release it.
func (p *Pool) acquire(t Target) *instance {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil
	}
	c := p.connections[t.ID]
	if c == nil {
		c = &connection{id: t.ID, instances: map[*instance]struct{}{}}
		p.connections[t.ID] = c
	}
	if c.current != nil && c.current.target.Revision != t.Revision {
		c.current.retire()
	}
	if c.current == nil {
		c.current = p.launch(c, t)
	}
	c.current.users++
	return c.current
}

func (p *Pool) release(in *instance) {
	p.mu.Lock()
	defer p.mu.Unlock()
	in.users--
	switch {
	case in.users > 0:
	case in.connection.current != in:
		in.cancel(errStopped)
	default:
		in.lastUsed = time.Now()
		in.idle.Reset(p.options.IdleTimeout)
	}
}

func (p *Pool) stopIfIdle(in *instance) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if in.users == 0 && time.Since(in.lastUsed) >= p.options.IdleTimeout {
		in.retire()
	}
}
