package guard

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/behalf-gateway/behalf/models/guard/internal/snapshot"
	"github.com/behalf-gateway/behalf/models/policy"
)

// MaxListeners bounds the streams that one user keeps open on one replica.
const MaxListeners = 32

// ErrTooManyListeners refuses a stream over MaxListeners.
var ErrTooManyListeners = fmt.Errorf("your user has reached the limit of %d open streams", MaxListeners)

// Listener follows one caller's list of tools.
type Listener struct {
	// Changed yields when the list differs from what it last was.
	Changed chan struct{}
	// Ended is closed when the gates refuse the caller as a whole, or the server shuts down.
	Ended <-chan struct{}
	// Close must be called when the stream ends.
	Close func()

	caller Caller
	listed validity
	digest [sha256.Size]byte
}

// listeners is this replica's open streams, by workspace.
type listeners struct {
	mu    sync.Mutex
	open  map[string][]*Listener
	ended bool
}

// Listen follows the caller's list from now on.
func (g *Guard) Listen(ctx context.Context, caller Caller) (*Listener, error) {
	snap, err := g.states.Current(ctx, caller.WorkspaceID)
	if err != nil {
		return nil, err
	}
	facts, err := g.decider.facts(ctx, snap, caller)
	if err != nil {
		return nil, err
	}
	life, end := context.WithCancel(g.life)
	l, all := &Listener{Changed: make(chan struct{}, 1), Ended: life.Done(), caller: caller}, &g.listeners
	l.relist(snap, facts)
	l.Close = func() {
		end()
		all.mu.Lock()
		defer all.mu.Unlock()
		all.open[caller.WorkspaceID] = slices.DeleteFunc(slices.Clone(all.open[caller.WorkspaceID]), func(other *Listener) bool { return other == l })
	}

	all.mu.Lock()
	defer all.mu.Unlock()
	own := 0
	for _, other := range all.open[caller.WorkspaceID] {
		if other.caller.UserID == caller.UserID {
			own++
		}
	}
	if own >= MaxListeners {
		end()
		return nil, ErrTooManyListeners
	}
	if all.ended {
		end()
	}
	if all.open == nil {
		all.open = map[string][]*Listener{}
	}
	all.open[caller.WorkspaceID] = append(all.open[caller.WorkspaceID], l)
	return l, nil
}

// EndListeners ends every stream, now and later, so that a server that shuts down need not wait for them.
func (g *Guard) EndListeners() {
	g.listeners.mu.Lock()
	g.listeners.ended = true
	open := slices.Concat(slices.Collect(maps.Values(g.listeners.open))...)
	g.listeners.mu.Unlock()
	for _, l := range open {
		l.Close()
	}
}

// relist reports whether the list has changed.
func (l *Listener) relist(snap *snapshot.Snapshot, facts policy.Facts) bool {
	hash, before := sha256.New(), l.digest
	tools, until := policy.List(facts)
	for _, tool := range tools {
		hash.Write(tool.Listing())
	}
	l.listed, l.digest = validity{snap.Workspace.Version, until}, [sha256.Size]byte(hash.Sum(nil))
	return l.digest != before
}

// tellListeners costs one read for each workspace that has any.
func (g *Guard) tellListeners(ctx context.Context) error {
	g.listeners.mu.Lock()
	open := maps.Clone(g.listeners.open)
	g.listeners.mu.Unlock()
	var failures []error
	for workspaceID, listening := range open {
		if len(listening) == 0 {
			continue
		}
		snap, err := g.states.Current(ctx, workspaceID)
		for i := 0; err == nil && i < len(listening); i++ {
			err = g.tell(ctx, snap, listening[i])
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

func (g *Guard) tell(ctx context.Context, snap *snapshot.Snapshot, l *Listener) error {
	facts, err := g.decider.facts(ctx, snap, l.caller)
	if err != nil {
		return err
	}
	if !policy.Admits(facts) {
		l.Close()
	} else if !l.listed.holds(snap.Workspace.Version) && l.relist(snap, facts) {
		select {
		case l.Changed <- struct{}{}:
		default: // the last change has yet to be sent, and stands for this one too
		}
	}
	return nil
}
