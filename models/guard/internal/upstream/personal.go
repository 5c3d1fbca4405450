package upstream

import (
	"fmt"
	"slices"
)

// personal returns a connection's running instances that each serve one user. The caller holds p.mu.
func (p *Pool) personal(id string) (running []*instance) {
	for k, c := range p.connections {
		if k.id == id && k.owner != "" && c.current != nil {
			running = append(running, c.current)
		}
	}
	return running
}

// makeRoom keeps a connection's personal processes under the cap, by stopping the one that has been idle longest.
func (p *Pool) makeRoom(t Target) *failure {
	if t.Owner == "" || len(t.Command) == 0 {
		return nil
	}
	running := p.personal(t.ID)
	if len(running) < p.options.MaxPersonal {
		return nil
	}
	idle := slices.DeleteFunc(running, func(in *instance) bool { return in.users > 0 })
	if len(idle) == 0 {
		return &failure{summary: fmt.Sprintf("the connection has reached its limit of %d personal processes, and all are busy: try again shortly", p.options.MaxPersonal)}
	}
	slices.MinFunc(idle, func(a, b *instance) int { return a.lastUsed.Compare(b.lastUsed) }).retire()
	return nil
}

// CountPersonal counts a connection's processes or sessions that each serve one user.
func (p *Pool) CountPersonal(id string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.personal(id))
}

// StopPersonal ends the personal processes and sessions that should no longer run. Keep is asked with no lock held.
func (p *Pool) StopPersonal(keep func(Target) bool) {
	var running []*instance
	p.mu.Lock()
	for k, c := range p.connections {
		if k.owner != "" && len(c.instances) == 0 {
			delete(p.connections, k)
		} else if k.owner != "" && c.current != nil {
			running = append(running, c.current)
		}
	}
	p.mu.Unlock()
	for _, in := range slices.DeleteFunc(running, func(in *instance) bool { return keep(in.target) }) {
		p.mu.Lock()
		in.retire()
		in.cancel(errStopped)
		p.mu.Unlock()
	}
}
