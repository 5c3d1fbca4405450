package upstream

// health is the last thing OnHealth was told about a connection, and what it has yet to hear.
type health struct {
	known    bool
	working  bool
	revision int64

	unreported []healthChange
	reporting  bool
}

type healthChange struct {
	target  Target
	failure *failure
}

// observe acts on the outcome of a start or a request; nil is success. It retires an instance that
// can serve no more, and reports a change of health. A retired instance's outcomes are old news.
func (p *Pool) observe(in *instance, f *failure) {
	if f != nil && f.fault == faultRequest {
		return
	}
	c := in.connection
	p.mu.Lock()
	if c.current != in {
		p.mu.Unlock()
		return
	}
	if f != nil && (f.fault == faultUnreachable || f.fault == faultExited || f.fault == faultSessionLost) {
		in.retire()
	}
	// A lost session says nothing yet: the start of the next one will.
	// One user's credential may fail where everyone else's works.
	changed := c.owner == "" && (f == nil || f.fault != faultSessionLost) && c.health.update(in.target, f)
	p.mu.Unlock()
	if changed {
		p.report(c)
	}
}

func (h *health) update(t Target, f *failure) (changed bool) {
	if h.known && h.revision == t.Revision && h.working == (f == nil) {
		return false
	}
	h.known, h.working, h.revision = true, f == nil, t.Revision
	h.unreported = append(h.unreported, healthChange{t, f})
	return true
}

// report calls OnHealth from one goroutine at a time, which keeps the order without a lock.
func (p *Pool) report(c *connection) {
	h := &c.health
	p.mu.Lock()
	if h.reporting {
		p.mu.Unlock()
		return
	}
	h.reporting = true
	for len(h.unreported) > 0 {
		change := h.unreported[0]
		h.unreported = h.unreported[1:]
		p.mu.Unlock()
		var err error
		if change.failure != nil {
			err = change.target.present(change.failure)
		}
		if p.options.OnHealth != nil {
			p.options.OnHealth(c.id, err)
		}
		p.mu.Lock()
	}
	h.reporting = false
	p.mu.Unlock()
}
