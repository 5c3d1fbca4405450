package mcp

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// started acquires the instance that serves the target, and waits until it is ready. The caller must release it.
func (p *Pool) started(ctx context.Context, t Target) (*instance, *failure) {
	if !p.mayBeStateless(t) {
		return p.startedAs(ctx, t)
	}
	// Without a session, a server cannot tell whose link a request came on. So one link serves all.
	common := t
	common.Owner = ""
	in, f := p.startedAs(ctx, common)
	if f != nil || !in.link.keepsState() {
		return in, f
	}
	p.release(in)
	return p.startedAs(ctx, t)
}

func (p *Pool) mayBeStateless(t Target) bool {
	if t.URL == "" || t.Owner == "" || t.OwnCredentials {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	c := p.connections[t.ID]
	return c == nil || !c.keepsSessions || c.sessionsAt != t.Revision
}

func (p *Pool) startedAs(ctx context.Context, t Target) (*instance, *failure) {
	in, f := p.acquire(ctx, t)
	if f != nil {
		return nil, f
	}
	select {
	case <-in.ready:
		f = in.startFailure
	case <-in.ctx.Done():
		f = interrupted(in.ctx, false)
	case <-ctx.Done():
		f = interrupted(ctx, false)
	}
	if f == nil {
		return in, nil
	}
	p.release(in)
	if f.unauthorized && in.startedWith != t.authorization() {
		return p.startedAs(ctx, t) // the start was refused for a token that has since been replaced
	}
	return nil, f
}

// authorization is the header of the target's present token, or empty if it has none.
func (t Target) authorization() string {
	if t.Token == nil {
		return ""
	}
	return t.Token.Authorization()
}

// acquire returns the target's instance, which may still be starting. It waits while the connection's processes are all busy.
func (p *Pool) acquire(ctx context.Context, t Target) (*instance, *failure) {
	var patience <-chan time.Time
	for ctx.Err() == nil {
		in, freed := p.tryAcquire(t)
		if in != nil {
			return in, nil
		}
		if freed == nil {
			return nil, &failure{summary: "the gateway is shutting down"}
		}
		if patience == nil {
			patience = time.After(p.options.CallTimeout)
		}
		select {
		case <-freed:
		case <-ctx.Done():
		case <-patience:
			return nil, &failure{summary: fmt.Sprintf("the connection has reached its limit of %d processes, and all are busy, so nothing ran: try again shortly", p.options.MaxProcesses)}
		}
	}
	return nil, interrupted(ctx, false)
}

// tryAcquire returns an instance, or what to wait for before trying again, or neither once the pool is closed.
func (p *Pool) tryAcquire(t Target) (_ *instance, freed <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, nil
	}
	s := p.slotOf(t)
	if s.current == nil {
		leaving, hasRoom := p.makeRoom(s.connection, t)
		if !hasRoom {
			return nil, s.connection.freed
		}
		s.current = p.launch(s, t, leaving)
	}
	s.current.users++
	return s.current, nil
}

// makeRoom keeps members' processes under the limit, by stopping the one that has been idle longest.
func (p *Pool) makeRoom(c *connection, t Target) (leaving *instance, hasRoom bool) {
	if t.Owner == "" || len(t.Command) == 0 {
		return nil, true
	}
	running := c.owned()
	if len(running) < p.options.MaxProcesses {
		return nil, true
	}
	// A listing only borrows a member's process, and finishes before it stops.
	idle := slices.DeleteFunc(running, func(in *instance) bool { return in.users > in.listings })
	if len(idle) == 0 {
		return nil, false
	}
	leaving = slices.MinFunc(idle, func(a, b *instance) int { return a.lastUsed.Compare(b.lastUsed) })
	leaving.retire(ResetRoom)
	return leaving, true
}

// owned returns the running instances that each serve one member. The caller holds Pool.mu.
func (c *connection) owned() (running []*instance) {
	for owner, s := range c.slots {
		if owner != "" && s.current != nil {
			running = append(running, s.current)
		}
	}
	return running
}

func (c *connection) announceRoom() {
	close(c.freed)
	c.freed = make(chan struct{})
}
