package guard

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/behalf-gateway/behalf/models/guard/internal/snapshot"
)

// MaxListeners bounds the streams that one user keeps open on one replica.
const MaxListeners = 32

// ErrTooManyListeners refuses a stream over MaxListeners.
var ErrTooManyListeners = fmt.Errorf("your user has reached the limit of %d open streams", MaxListeners)

// Listener follows one caller's lists.
type Listener struct {
	// Each of these yields when its list differs from what it last was. Templates count as resources.
	Tools, Prompts, Resources chan struct{}
	// Ended is closed when the gates refuse the caller as a whole, or the server shuts down.
	Ended <-chan struct{}
	// Close must be called when the stream ends.
	Close func()

	caller Caller
	// Once the listener is open, only endRefusedListeners touches admitted, and only tellListeners the rest.
	admitted, listed validity
	lists            snapshot.Lists
}

// listeners is this replica's open streams.
type listeners struct {
	mu     sync.Mutex
	open   map[string]map[*Listener]struct{} // by workspace
	counts map[string]int                    // by userKey
	ended  bool
}

// Listen follows the caller's lists from now on.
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
	l := &Listener{
		Tools: make(chan struct{}, 1), Prompts: make(chan struct{}, 1), Resources: make(chan struct{}, 1),
		Ended: life.Done(), caller: caller,
		admitted: validity{version: noVersion},
	}
	l.Close = sync.OnceFunc(func() {
		end()
		g.listeners.remove(l)
	})
	l.list(snap, facts)
	hasEnded, err := g.listeners.add(l)
	if err != nil {
		end()
		return nil, err
	}
	if hasEnded {
		l.Close()
	}
	return l, nil
}

// noVersion is that of a decision that has yet to be made.
const noVersion = -1

// add also reports whether all streams have been ended.
func (all *listeners) add(l *Listener) (hasEnded bool, err error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.counts[l.caller.userKey()] >= MaxListeners {
		return false, ErrTooManyListeners
	}
	if all.open == nil {
		all.open, all.counts = map[string]map[*Listener]struct{}{}, map[string]int{}
	}
	if all.open[l.caller.WorkspaceID] == nil {
		all.open[l.caller.WorkspaceID] = map[*Listener]struct{}{}
	}
	all.open[l.caller.WorkspaceID][l] = struct{}{}
	all.counts[l.caller.userKey()]++
	return all.ended, nil
}

func (all *listeners) remove(l *Listener) {
	all.mu.Lock()
	defer all.mu.Unlock()
	workspaceID, user := l.caller.WorkspaceID, l.caller.userKey()
	delete(all.open[workspaceID], l)
	if len(all.open[workspaceID]) == 0 {
		delete(all.open, workspaceID)
	}
	all.counts[user]--
	if all.counts[user] == 0 {
		delete(all.counts, user)
	}
}

// byWorkspace returns a copy of those that are open now.
func (all *listeners) byWorkspace() map[string][]*Listener {
	all.mu.Lock()
	defer all.mu.Unlock()
	open := make(map[string][]*Listener, len(all.open))
	for workspaceID, listening := range all.open {
		open[workspaceID] = slices.AppendSeq(make([]*Listener, 0, len(listening)), maps.Keys(listening))
	}
	return open
}

// EndListeners ends every stream, now and later, so that a server that shuts down need not wait for them.
func (g *Guard) EndListeners() {
	g.listeners.mu.Lock()
	g.listeners.ended = true
	g.listeners.mu.Unlock()
	for _, listening := range g.listeners.byWorkspace() {
		for _, l := range listening {
			l.Close()
		}
	}
}

// signal does not wait: news that has yet to be sent stands for this too.
func signal(news chan struct{}) {
	select {
	case news <- struct{}{}:
	default:
	}
}
