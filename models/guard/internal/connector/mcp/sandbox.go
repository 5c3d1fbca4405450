package mcp

import (
	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/guard/internal/sandbox"
)

// Sandbox is what is in a local server's way, with its secrets masked.
type Sandbox struct {
	sandbox.Limits
	// Denial is the last path that one of its processes was denied, since its settings last changed.
	Denial *sandbox.Denial
}

// Sandbox looks at the paths that a local server names, as they are now. It starts nothing.
func (p *Pool) Sandbox(target connector.Target) (found Sandbox) {
	t := targetOf(target)
	limits := p.options.Host.Limits(t.server())
	found.Lone = t.maskDenial(limits.Lone)
	for _, obstacle := range limits.Obstacles {
		found.Obstacles = append(found.Obstacles, shorten(t.mask(obstacle)))
	}
	p.locked(func() {
		if c := p.connections[t.ID]; c != nil && c.deniedAt == t.Revision {
			found.Denial = c.denial
		}
	})
	return found
}

func (t Target) server() sandbox.Server {
	return sandbox.Server{
		WorkspaceID: t.WorkspaceID, ConnectionID: t.ID, Home: t.home(),
		Command: t.Command, Env: t.Env, Paths: t.Paths, Unconfined: t.Unconfined,
	}
}

// noteDenial keeps a denied path for the connection's page. The caller holds Pool.mu.
func (in *instance) noteDenial(denial *sandbox.Denial) {
	if c := in.slot.connection; denial != nil && in.target.Revision >= c.deniedAt {
		c.denial = in.target.maskDenial(denial)
		c.deniedAt = in.target.Revision
	}
}

func (t Target) maskDenial(denial *sandbox.Denial) *sandbox.Denial {
	if denial == nil {
		return nil
	}
	return &sandbox.Denial{Path: shorten(t.mask(denial.Path)), Allow: shorten(t.mask(denial.Allow)), Caution: denial.Caution}
}
