package mcp

import (
	"github.com/behalf-gateway/behalf/models/jobs"
)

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
	if p.record(in, f) {
		p.report(in.slot.connection)
	}
}

func (p *Pool) record(in *instance, f *failure) (healthChanged bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !in.isCurrent() {
		return false
	}
	c := in.slot.connection
	if f != nil {
		in.noteDenial(f.denial)
		switch f.fault {
		case faultRequest:
			return false
		case faultUnreachable, faultExited:
			in.retire(ResetEnded)
		case faultSessionLost:
			in.retire(ResetEnded)
			return false // the start of the next session will tell
		}
	}
	if f != nil && f.unauthorized && in.target.Token != nil {
		return false // the fleet renews the token, and reports the health if that does not help
	}
	// One member's credential may fail where everyone else's works.
	return !in.target.OwnCredentials && c.health.update(in.target, f)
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
			_ = jobs.Run(func() { p.options.OnHealth(c.id, err) }) // a panic is logged
		}
		p.mu.Lock()
	}
	h.reporting = false
	p.mu.Unlock()
}
