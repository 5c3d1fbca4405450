package guard

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/behalf-gateway/behalf/models/guard/internal/snapshot"
	"github.com/behalf-gateway/behalf/models/policy"
)

type runningCall struct {
	inquiry inquiry
	allowed validity
	cancel  context.CancelCauseFunc
}

// runningCalls is calls that end when the gates no longer allow them.
type runningCalls struct {
	mu       sync.Mutex
	calls    map[*runningCall]struct{}
	refusing error // set by drain
	active   sync.WaitGroup
}

func (r *runningCalls) add(ctx context.Context, c *call) (_ context.Context, finished func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	call := &runningCall{c.whileRunning(), validity{c.snap.Workspace.Version, c.ruling.Until}, cancel}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.refusing != nil {
		cancel(r.refusing)
		return ctx, func() {}
	}
	if r.calls == nil {
		r.calls = map[*runningCall]struct{}{}
	}
	r.calls[call] = struct{}{}
	r.active.Add(1)
	return ctx, func() {
		r.mu.Lock()
		delete(r.calls, call)
		r.mu.Unlock()
		cancel(nil)
		r.active.Done()
	}
}

func (r *runningCalls) byWorkspace() map[string][]*runningCall {
	r.mu.Lock()
	defer r.mu.Unlock()
	calls := map[string][]*runningCall{}
	for call := range r.calls {
		workspaceID := call.inquiry.caller.WorkspaceID
		calls[workspaceID] = append(calls[workspaceID], call)
	}
	return calls
}

// drain cancels every call, now and later, and waits for those now running to be recorded.
func (r *runningCalls) drain(cause error) {
	r.mu.Lock()
	r.refusing = cause
	for call := range r.calls {
		call.cancel(cause)
	}
	r.mu.Unlock()
	r.active.Wait()
}

// recheckRunning cancels the running calls that the gates would no longer allow.
func (g *Guard) recheckRunning(ctx context.Context) error { return g.recheckAll(ctx, &g.running) }

// recheckSubscribed does the same for subscriptions. They may be many, so no running call waits for them.
func (g *Guard) recheckSubscribed(ctx context.Context) error { return g.recheckAll(ctx, &g.subscribed) }

func (g *Guard) recheckAll(ctx context.Context, running *runningCalls) error {
	var failures []error
	for workspaceID, calls := range running.byWorkspace() {
		snap, err := g.states.Current(ctx, workspaceID)
		if err == nil {
			holds := func(call *runningCall) bool { return call.allowed.holds(snap.Workspace.Version) }
			calls = slices.DeleteFunc(calls, holds)
			err = snap.ReadGrants(ctx, g.config.DB, grantsOf(calls))
		}
		for i := 0; err == nil && i < len(calls); i++ {
			err = g.recheck(ctx, snap, calls[i])
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

func grantsOf(calls []*runningCall) (ids []string) {
	for _, call := range calls {
		ids = append(ids, call.inquiry.caller.GrantID)
	}
	return ids
}

func (g *Guard) recheck(ctx context.Context, snap *snapshot.Snapshot, call *runningCall) error {
	ruled, err := g.decider.decide(ctx, snap, &call.inquiry)
	if err != nil {
		return err
	}
	if ruled.Outcome == policy.Refuse {
		call.cancel(errors.New("access changed while it ran. " + ruled.Message))
	}
	call.allowed = validity{snap.Workspace.Version, ruled.Until}
	return nil
}

// whileRunning is how the gates are asked about the call once it runs. A token may end under it; its grant may not.
func (c *call) whileRunning() inquiry {
	caller := c.inquiry.caller
	caller.TokenExpiresAt = time.Time{}
	return inquiry{
		purpose: forRunning, caller: caller, ref: c.ref, card: c.inquiry.card,
		call: policy.Call{Tool: c.ruling.Tool.Name, Arguments: c.ruling.Arguments, Checked: true},
	}
}

// Running is how many calls of this process are between intent and outcome.
func (g *Guard) Running() int {
	g.running.mu.Lock()
	defer g.running.mu.Unlock()
	return len(g.running.calls)
}
