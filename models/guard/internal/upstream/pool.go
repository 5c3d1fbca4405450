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
	connections map[key]*connection
	closed      bool
}

type key struct{ id, owner string }

// connection is what the pool knows about one key. It outlives its instances.
type connection struct {
	key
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
	if o.OnToolsChanged == nil {
		o.OnToolsChanged = func(string) {}
	}
	o.MaxPersonal = cmp.Or(o.MaxPersonal, 32)
	return &Pool{options: o, connections: map[key]*connection{}}
}

// State reports on a connection's shared process or session without starting it.
func (p *Pool) State(id string) State {
	var state State
	var stderr *stderrTail
	p.mu.Lock()
	if c := p.connections[key{id: id}]; c != nil {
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

// Active maps the id of everything shared that is starting, running or connected to its revision.
func (p *Pool) Active() map[string]int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	active := map[string]int64{}
	for _, c := range p.connections {
		for in := range c.instances {
			if c.owner == "" && in.ctx.Err() == nil && (c.current == nil || c.current == in) {
				active[c.id] = in.target.Revision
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
	if c := p.connections[key{id: id}]; c != nil {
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

// acquire returns the target's instance, which may still be starting. The caller must release it.
func (p *Pool) acquire(t Target) (*instance, *failure) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, &failure{summary: "the gateway is shutting down"}
	}
	k := key{t.ID, t.Owner}
	c := p.connections[k]
	if c == nil {
		c = &connection{key: k, instances: map[*instance]struct{}{}}
		p.connections[k] = c
	}
	if c.current != nil && (c.current.target.Revision != t.Revision || c.current.target.Stamp != t.Stamp) {
		c.current.retire()
	}
	if c.current == nil {
		if f := p.makeRoom(t); f != nil {
			return nil, f
		}
		c.current = p.launch(c, t)
	}
	c.current.users++
	return c.current, nil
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
