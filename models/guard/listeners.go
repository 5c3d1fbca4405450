package guard

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"maps"
	"slices"
	"sync"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/internal/snapshot"
	"github.com/behalf-gateway/behalf/models/policy"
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

	caller  Caller
	listed  validity
	digests map[chan struct{}]string
}

// listeners is this replica's open streams, by workspace.
type listeners struct {
	mu    sync.Mutex
	open  map[string][]*Listener
	ended bool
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
	all := &g.listeners
	l := &Listener{
		Tools: make(chan struct{}, 1), Prompts: make(chan struct{}, 1), Resources: make(chan struct{}, 1),
		Ended: life.Done(), caller: caller,
	}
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

// relist tells of each list that has changed since the last time.
func (l *Listener) relist(snap *snapshot.Snapshot, facts policy.Facts) {
	hashes := map[chan struct{}]hash.Hash{l.Tools: sha256.New(), l.Prompts: sha256.New(), l.Resources: sha256.New()}
	shown, until := policy.List(facts)
	for _, tool := range asListed(facts, shown) {
		if list := l.listOf(tool); list != nil {
			hashes[list].Write(listingFor(facts.Directory(), tool))
		}
	}
	digests := map[chan struct{}]string{}
	for list, sum := range hashes {
		digests[list] = string(sum.Sum(nil))
		if l.digests != nil && l.digests[list] != digests[list] {
			signal(list)
		}
	}
	l.listed, l.digests = validity{snap.Workspace.Version, until}, digests
}

func (l *Listener) listOf(tool *policy.Tool) chan struct{} {
	switch {
	case tool.Kind == models.OfferTool:
		return l.Tools
	case tool.Kind == models.OfferPrompt:
		return l.Prompts
	case tool.Kind.IsResource():
		return l.Resources
	}
	return nil
}

// signal does not wait: news that has yet to be sent stands for this too.
func signal(news chan struct{}) {
	select {
	case news <- struct{}{}:
	default:
	}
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
	} else if !l.listed.holds(snap.Workspace.Version) {
		l.relist(snap, facts)
	}
	return nil
}
