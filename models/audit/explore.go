package audit

import (
	"context"
	"slices"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
)

// Search is a reader's question to a workspace's trail.
type Search struct {
	WorkspaceID string
	Reader      models.Actor
	Query       Query
}

// searchTurns keeps searches, of which one may take seconds, from holding the connections that calls need.
var searchTurns = make(chan struct{}, 6)

// read runs fn on one view of the database.
func (s Search) read(ctx context.Context, db *models.DB, fn func(context.Context, *finder) error) error {
	select {
	case searchTurns <- struct{}{}:
		defer func() { <-searchTurns }()
	case <-ctx.Done():
		return ctx.Err()
	}
	return db.Read(ctx, func(ctx context.Context, tx bun.Tx) error {
		f, err := newCallFinder(ctx, tx, s.WorkspaceID, s.Reader, s.Query)
		if err != nil {
			return err
		}
		return fn(ctx, f)
	})
}

// Counting says whether an exploration is to have its counts.
type Counting int

// The choices.
const (
	CountNever Counting = iota
	CountIfQuick
	CountAlways
)

// View is the part of a search's matches to return.
type View struct {
	Page
	// After and Around are the ids of calls, like Before. They ask for the calls after one, or on both sides of it.
	After, Around int64
	WithSteps     bool
	Counting      Counting
	Zone          *time.Location // of the histogram's bars
	GroupPage     int            // from 0
}

// Exploration is some of the calls that a search matches, and the numbers of them all, as of one moment.
type Exploration struct {
	Calls              []*Call // newest first
	HasOlder, HasNewer bool
	Counts             *Counts // nil if they were not counted
	IsSlowToCount      bool
}

// Explore answers a search.
func (s Search) Explore(ctx context.Context, db *models.DB, view View) (*Exploration, error) {
	found := new(Exploration)
	err := s.read(ctx, db, func(ctx context.Context, f *finder) (err error) {
		if err := f.page(ctx, view, found); err != nil {
			return err
		}
		if view.WithSteps {
			if err := loadSteps(ctx, f.q, found.Calls); err != nil {
				return err
			}
		}
		if view.Counting == CountNever {
			return nil
		}
		isQuick, err := f.isQuickToCount(ctx)
		found.IsSlowToCount = !isQuick
		if err == nil && (isQuick || view.Counting == CountAlways) {
			found.Counts, err = f.count(ctx, view.Zone, view.GroupPage)
		}
		return err
	})
	return found, err
}

// page finds the calls on one side of a position, or half of them on each.
func (f *finder) page(ctx context.Context, view View, found *Exploration) (err error) {
	from, newerSize, olderSize := latest, 0, view.Size
	if id := max(view.Before, view.After, view.Around); id > 0 {
		if from, err = f.positionAt(ctx, id); err != nil {
			return err
		}
	}
	// The call at the position belongs to the older side, unless that is to begin before it.
	olderFrom, newerFrom := position{from.at, from.id + 1}, from
	switch {
	case view.Around > 0:
		newerSize, olderSize = view.Size/2, view.Size-view.Size/2
	case view.After > 0:
		newerSize, olderSize = view.Size, 0
	case view.Before > 0:
		olderFrom, newerFrom = from, position{from.at, from.id - 1}
	}
	var newer []*Call
	if from != latest {
		if newer, err = f.find(ctx, newerFrom, toNewer, newerSize+1); err != nil {
			return err
		}
	}
	older, err := f.find(ctx, olderFrom, toOlder, olderSize+1)
	found.HasNewer, found.HasOlder = len(newer) > newerSize, len(older) > olderSize
	found.Calls = newer[:min(len(newer), newerSize)]
	slices.Reverse(found.Calls)
	found.Calls = append(found.Calls, older[:min(len(older), olderSize)]...)
	return err
}

// Newest returns the newest matches.
func (s Search) Newest(ctx context.Context, db *models.DB, size int) ([]*Call, error) {
	found, err := s.Explore(ctx, db, View{Page: Page{Size: size}})
	return found.Calls, err
}

// RankedKeys are the keys that Rank takes.
var RankedKeys = []string{"user", "client", "tool", "connection", "outcome", "gate", "approver", "env", "source", "status", "error"}

// Rank counts the matches by the value of a key, most first.
func (s Search) Rank(ctx context.Context, db *models.DB, key string) (ranked []Ranked, err error) {
	if err := models.OneOf("key", key, RankedKeys...); err != nil {
		return nil, err
	}
	err = s.read(ctx, db, func(ctx context.Context, f *finder) error {
		byKey, err := f.rank(ctx, key)
		ranked = byKey[key]
		return err
	})
	return ranked, err
}

// Summary is a search's matches in all, and by tool, client and the gate that refused them.
type Summary struct {
	Total                 Tally
	Tools, Clients, Gates []Ranked
}

// Summarise counts the matches as of one moment.
func (s Search) Summarise(ctx context.Context, db *models.DB) (summary Summary, err error) {
	err = s.read(ctx, db, func(ctx context.Context, f *finder) error {
		ranked, err := f.rank(ctx, "outcome", "client", "gate")
		if err != nil {
			return err
		}
		for _, outcome := range ranked["outcome"] {
			summary.Total = summary.Total.plus(tallyOf(Outcome(outcome.Value), outcome.Calls))
		}
		summary.Clients = ranked["client"]
		summary.Gates = slices.DeleteFunc(ranked["gate"], func(r Ranked) bool { return r.Value == "0" })
		ranked, err = f.rank(ctx, "tool")
		summary.Tools = slices.DeleteFunc(ranked["tool"], func(r Ranked) bool { return r.Value == "" })
		return err
	})
	return summary, err
}
