package audit

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
)

const (
	// Window is how many of the newest matches a filtered view counts and groups.
	Window = 200
	// maxUnindexed bounds what is added to the stored counts while the indexer catches up.
	maxUnindexed = 5000
	maxBars      = 48
)

// Exploration is the explorer's view of a query.
type Exploration struct {
	Calls []*models.Action // the newest matches, up to Window
	More  bool             // there are older ones
	// Groups is the clients. With Totals their counts are of all their calls, and otherwise of Calls.
	Groups    *Group
	Totals    bool
	Histogram Histogram
}

// Histogram is calls by outcome over time. It is Partial if it covers only the newest matches.
type Histogram struct {
	Start   time.Time
	Width   time.Duration
	Bars    []Tally
	Partial bool
}

// Explore answers a query at a cost that does not grow with the trail: from a window of matches, and from the stored counts where they fit the query.
func Explore(ctx context.Context, db *models.DB, workspaceID string, reader models.Actor, query Query, before int64, grouped bool) (*Exploration, error) {
	found := &Exploration{Groups: new(Group)}
	return found, db.Read(ctx, func(ctx context.Context, tx bun.Tx) error {
		f, err := newFinder(tx, workspaceID, reader, query)
		if err != nil {
			return err
		}
		if found.Calls, err = f.find(ctx, before, Window+1); err != nil || len(found.Calls) == 0 {
			return err
		}
		found.More, found.Calls = len(found.Calls) > Window, found.Calls[:min(len(found.Calls), Window)]
		counted := found.More && before == 0 && f.onlyUserID == ""
		if found.Histogram, err = f.histogram(ctx, found, counted && len(f.clauses) == 0); err != nil || !grouped {
			return err
		}
		level := f.groupLevel()
		found.Totals = counted && level >= 0
		return f.group(ctx, found, level)
	})
}

// unindexed returns the workspace's calls that the stored counts do not hold yet.
func unindexed(ctx context.Context, q models.Querier, workspaceID string) ([]*models.Action, error) {
	next, err := indexedUpTo(ctx, q)
	if err != nil {
		return nil, err
	}
	return readCalls(ctx, q, false, "workspace_id = ? AND id >= ? ORDER BY id DESC LIMIT ?", workspaceID, next, maxUnindexed)
}

var barWidths = []time.Duration{time.Minute, 5 * time.Minute, 15 * time.Minute, 30 * time.Minute, time.Hour, 4 * time.Hour, 24 * time.Hour, 7 * 24 * time.Hour, 91 * 24 * time.Hour}

func newHistogram(start, end time.Time, narrowest time.Duration) Histogram {
	h := Histogram{Width: barWidths[len(barWidths)-1]}
	if i := slices.IndexFunc(barWidths, func(width time.Duration) bool { return width >= narrowest && end.Sub(start) <= width*maxBars }); i >= 0 {
		h.Width = barWidths[i]
	}
	bars := min(max(int(end.Truncate(h.Width).Sub(start.Truncate(h.Width))/h.Width)+1, maxBars/2), maxBars+1)
	h.Start, h.Bars = end.Truncate(h.Width).Add(-h.Width*time.Duration(bars-1)), make([]Tally, bars)
	return h
}

func (h Histogram) add(at time.Time, tally Tally) {
	if i := int(at.Sub(h.Start) / h.Width); !at.Before(h.Start) && i < len(h.Bars) {
		h.Bars[i] = h.Bars[i].Plus(tally)
	}
}

// Total adds up the bars.
func (h Histogram) Total() (total Tally) {
	for _, bar := range h.Bars {
		total = total.Plus(bar)
	}
	return total
}

func (f *finder) histogram(ctx context.Context, found *Exploration, fromCounts bool) (h Histogram, err error) {
	calls, end := found.Calls, cmp.Or(f.until, time.Now())
	if start := cmp.Or(f.since, end.Add(-24*time.Hour)); fromCounts && end.Sub(start) >= 6*time.Hour {
		h = newHistogram(start, end, time.Hour)
		var hours []struct {
			Hour int64
			Tally
		}
		err = f.q.NewRaw("SELECT hour, ran, failed, parked, refused FROM action_counts WHERE workspace_id = ? AND field = '' AND hour BETWEEN ? AND ?",
			f.workspaceID, hourOf(start), hourOf(end.Add(-time.Second))).Scan(ctx, &hours)
		for _, counted := range hours {
			h.add(time.Unix(counted.Hour*3600, 0), counted.Tally)
		}
		if err == nil {
			calls, err = unindexed(ctx, f.q, f.workspaceID)
		}
	} else if oldest := slices.MinFunc(calls, func(a, b *models.Action) int { return a.CreatedAt.Compare(b.CreatedAt) }).CreatedAt; found.More {
		h = newHistogram(oldest, calls[0].CreatedAt.Add(time.Second), 0)
		h.Partial = true
	} else {
		h = newHistogram(cmp.Or(f.since, oldest), end, 0)
	}
	for _, a := range calls {
		if !a.CreatedAt.Before(f.since) {
			h.add(a.CreatedAt, tallyOf(a))
		}
	}
	return h, err
}

// Ranked is a value of a field, with its calls.
type Ranked struct {
	Value string
	Tally
}

// Summary is the calls since a whole hour, in all and by tool, client and gate, most first.
type Summary struct {
	Since                 time.Time
	Total                 Tally
	Tools, Clients, Gates []Ranked
	// Partial is true if it covers only the newest of a member's own calls.
	Partial bool
}

// Summarise counts the calls that the reader may see.
func Summarise(ctx context.Context, db *models.DB, workspaceID string, reader models.Actor, age time.Duration) (*Summary, error) {
	summary := &Summary{Since: time.Now().Add(-age).Truncate(time.Hour).Add(time.Hour)}
	return summary, db.Read(ctx, func(ctx context.Context, tx bun.Tx) (err error) {
		var calls []*models.Action
		if reader.Can(models.AuditRead) {
			calls, err = unindexed(ctx, tx, workspaceID)
		} else {
			calls, err = SearchActions(ctx, tx, workspaceID, reader, Query{{Key: "since", Value: summary.Since.Format(time.RFC3339)}}, Page{Size: maxUnindexed})
			summary.Partial = len(calls) == maxUnindexed
		}
		ranked := make([][]Ranked, len(countedFields))
		for i := 0; err == nil && i < len(countedFields); i++ {
			ranked[i], err = rank(ctx, tx, workspaceID, countedFields[i], summary.Since, calls, reader.Can(models.AuditRead))
		}
		if len(ranked[0]) > 0 {
			summary.Total = ranked[0][0].Tally
		}
		summary.Tools, summary.Clients, summary.Gates = ranked[1], ranked[2], slices.DeleteFunc(ranked[3], func(r Ranked) bool { return r.Value == "0" })
		return err
	})
}

// rank counts some calls by a field, on top of the stored counts if asked.
func rank(ctx context.Context, q models.Querier, workspaceID, field string, since time.Time, calls []*models.Action, stored bool) (ranked []Ranked, err error) {
	if stored {
		err = q.NewRaw(`SELECT value, SUM(ran) AS ran, SUM(failed) AS failed, SUM(parked) AS parked, SUM(refused) AS refused FROM action_counts
			WHERE workspace_id = ? AND field = ? AND hour >= ? GROUP BY value`, workspaceID, field, hourOf(since)).Scan(ctx, &ranked)
	}
	at := map[string]int{}
	for i, row := range ranked {
		at[row.Value] = i
	}
	for _, a := range calls {
		value := countedValue(a, field)
		if a.CreatedAt.Before(since) {
			continue
		} else if _, known := at[value]; !known {
			at[value], ranked = len(ranked), append(ranked, Ranked{Value: value})
		}
		ranked[at[value]].Tally = ranked[at[value]].Plus(tallyOf(a))
	}
	slices.SortFunc(ranked, func(a, b Ranked) int { return cmp.Or(cmp.Compare(b.Calls(), a.Calls()), cmp.Compare(a.Value, b.Value)) })
	return ranked, err
}

// CallsByTool counts each tool's calls since a moment, to the hour.
func CallsByTool(ctx context.Context, db *models.DB, workspaceID string, since time.Time) (map[string]int64, error) {
	counts := map[string]int64{}
	return counts, db.Read(ctx, func(ctx context.Context, tx bun.Tx) error {
		calls, err := unindexed(ctx, tx, workspaceID)
		if err != nil {
			return err
		}
		ranked, err := rank(ctx, tx, workspaceID, "tool", since, calls, true)
		for _, tool := range ranked {
			counts[tool.Value] = tool.Calls()
		}
		return err
	})
}
