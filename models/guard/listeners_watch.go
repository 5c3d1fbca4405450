package guard

import (
	"context"
	"crypto/sha256"
	"errors"
	"slices"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/internal/snapshot"
	"github.com/behalf-gateway/behalf/models/policy"
)

// Two jobs watch the listeners, so that a ban never waits for the work on lists, which is far more.

// endRefusedListeners closes the streams whose callers the gates now refuse.
func (g *Guard) endRefusedListeners(ctx context.Context) error {
	admitted := func(l *Listener) validity { return l.admitted }
	return g.visitDue(ctx, admitted, func(l *Listener, snap *snapshot.Snapshot, facts policy.Facts) {
		isAdmitted, until := policy.Admission(facts)
		l.admitted = validity{snap.Workspace.Version, until}
		if !isAdmitted {
			l.Close()
		}
	})
}

// tellListeners tells of each list that has changed since the last time.
func (g *Guard) tellListeners(ctx context.Context) error {
	listed := func(l *Listener) validity { return l.listed }
	return g.visitDue(ctx, listed, func(l *Listener, snap *snapshot.Snapshot, facts policy.Facts) {
		if !policy.Admits(facts) {
			l.Close()
			return
		}
		before := l.lists
		l.list(snap, facts)
		if l.lists.Tools != before.Tools {
			signal(l.Tools)
		}
		if l.lists.Prompts != before.Prompts {
			signal(l.Prompts)
		}
		if l.lists.Resources != before.Resources {
			signal(l.Resources)
		}
	})
}

type listenerVisit func(*Listener, *snapshot.Snapshot, policy.Facts)

// visitDue visits the listeners whose last decision no longer holds. With none, it costs one read for each workspace.
func (g *Guard) visitDue(ctx context.Context, last func(*Listener) validity, visit listenerVisit) error {
	var failures []error
	// The listeners are taken before the snapshot is, so that none is compared with a state older than its own.
	for workspaceID, listening := range g.listeners.byWorkspace() {
		snap, err := g.states.Current(ctx, workspaceID)
		if err == nil {
			holds := func(l *Listener) bool { return last(l).holds(snap.Workspace.Version) }
			err = g.visitAll(ctx, snap, slices.DeleteFunc(listening, holds), visit)
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

func (g *Guard) visitAll(ctx context.Context, snap *snapshot.Snapshot, due []*Listener, visit listenerVisit) error {
	grantIDs := make([]string, len(due))
	for i, l := range due {
		grantIDs[i] = l.caller.GrantID
	}
	if err := snap.ReadGrants(ctx, g.config.DB, grantIDs); err != nil {
		return err
	}
	for _, l := range due {
		facts, err := g.decider.facts(ctx, snap, l.caller)
		if err != nil {
			return err
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		visit(l, snap, facts)
	}
	return nil
}

// list notes what the listener's lists now hold.
func (l *Listener) list(snap *snapshot.Snapshot, facts policy.Facts) {
	lists, until := snap.ListsOf(facts, func() (snapshot.Lists, time.Time) { return digestLists(snap, facts) })
	l.lists, l.listed = lists, validity{snap.Workspace.Version, until}
}

func digestLists(snap *snapshot.Snapshot, facts policy.Facts) (_ snapshot.Lists, until time.Time) {
	if policy.Admits(facts) {
		facts = facts.WithFreshToken() // others share the result, which need not lapse with this caller's token
	}
	shown, until := policy.List(facts)
	tools := make([]byte, 0, len(shown)*sha256.Size)
	var prompts, resources []byte
	for _, tool := range asListed(facts, shown) {
		list := &tools
		switch {
		case tool.Kind == models.OfferPrompt:
			list = &prompts
		case tool.Kind.IsResource():
			list = &resources
		case tool.Kind != models.OfferTool:
			continue
		}
		digest, isCommon := snap.CommonDigest(tool)
		if !isCommon {
			digest = sha256.Sum256(listingFor(facts.Directory(), tool))
		}
		*list = append(*list, digest[:]...)
	}
	return snapshot.Lists{
		Tools: sha256.Sum256(tools), Prompts: sha256.Sum256(prompts), Resources: sha256.Sum256(resources),
	}, until
}
