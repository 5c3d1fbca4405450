package audit

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/behalf-gateway/behalf/models"
)

// Counts is the exact numbers of a query.
type Counts struct {
	Total Tally
	// Rows is how many rows of the trail those calls have.
	Rows      int64
	Histogram Histogram
	// Groups is the root, whose children are the clients.
	Groups *Group
}

// count goes through the matches once, and for bars of less than a quarter a second time.
func (f *finder) count(ctx context.Context, zone *time.Location, groupPage int) (*Counts, error) {
	counts, sessions, quarters := new(Counts), sessionTotals{}, map[int64]Tally{}
	err := f.cells(ctx, f.micros(), bySession, func(c cell) {
		counts.Rows += c.rows
		if c.calls == 0 {
			return
		}
		tally := f.tallyOf(c)
		sessions.add(c, tally)
		quarters[c.first/quarterMicros] = quarters[c.first/quarterMicros].plus(tally)
	})
	if err != nil {
		return nil, err
	}
	if counts.Groups, err = f.group(ctx, sessions, groupPage); err != nil || len(quarters) == 0 {
		return counts, err
	}
	counts.Total = counts.Groups.Tally
	h := newHistogram(f.Span, Span{counts.Groups.FirstAt, counts.Groups.LastAt}, time.Now().In(zone))
	counts.Histogram = h
	if h.Width.length < 15*time.Minute {
		matches := microSpan{counts.Groups.FirstAt.UnixMicro(), counts.Groups.LastAt.UnixMicro() + 1}
		return counts, f.cells(ctx, matches, byMinute, func(c cell) { h.add(microTime(c.first), f.tallyOf(c)) })
	}
	for quarter, tally := range quarters {
		h.add(microTime(quarter*quarterMicros), tally)
	}
	return counts, nil
}

// Ranked is a value of a key, with how many calls have it.
type Ranked struct {
	Value string
	Calls int64
	// OfBots is how many of them bots made. It is counted only for a key of callers.
	OfBots int64
}

// rank counts the matches by each of some keys, most first. The keys must all be of tools, or none.
// Like a query, it tells no case apart.
func (f *finder) rank(ctx context.Context, keys ...string) (map[string][]Ranked, error) {
	group := bySession
	if kindOfKey[keys[0]] == toolKind {
		group = byTool
	}
	calls := map[labelKind]map[int64]int64{callerKind: {}, sessionKind: {}, toolKind: {}, resultKind: {}}
	err := f.cells(ctx, f.micros(), group, func(c cell) {
		calls[callerKind][c.caller] += c.calls
		calls[toolKind][c.tool] += c.calls
		calls[resultKind][c.result] += c.calls
	})
	ranked := map[string][]Ranked{}
	for _, key := range keys {
		ranked[key] = f.rankLabels(key, calls[kindOfKey[key]])
	}
	return ranked, err
}

func (f *finder) rankLabels(key string, callsByLabel map[int64]int64) []Ranked {
	byValue := map[string]Ranked{}
	for id, calls := range callsByLabel {
		if calls == 0 {
			continue
		}
		for _, value := range f.valuesOf(key, f.labels.byID[id].Call) {
			folded := strings.ToLower(value)
			known := byValue[folded]
			known.Value, known.Calls = min(cmp.Or(known.Value, value), value), known.Calls+calls
			if models.IsBotGrant(f.labels.byID[id].GrantID) {
				known.OfBots += calls
			}
			byValue[folded] = known
		}
	}
	return slices.SortedFunc(maps.Values(byValue), func(a, b Ranked) int {
		return cmp.Or(cmp.Compare(b.Calls, a.Calls), cmp.Compare(a.Value, b.Value))
	})
}

// The most that is counted while a page waits. It takes some tens of milliseconds.
const (
	quickCells = 5000
	quickRows  = 30_000
)

// isQuickToCount looks at how many rows the span has, whatever else the filter asks.
func (f *finder) isQuickToCount(ctx context.Context) (bool, error) {
	cs, err := f.conditions(ctx)
	if err != nil {
		return false, err
	}
	span := f.micros()
	var cells, rows, unindexed int64
	err = f.q.NewRaw(`SELECT COUNT(*), COALESCE(SUM(uses), 0),
		(SELECT COALESCE(MAX(id), 0) FROM ai_actions) - (SELECT next_id FROM action_progress)
		FROM (SELECT uses FROM call_counts WHERE workspace_id = ? AND quarter BETWEEN ? AND ? LIMIT ?) AS cells`,
		f.workspaceID, span.from/quarterMicros, span.to/quarterMicros, quickCells).Scan(ctx, &cells, &rows, &unindexed)
	isSmall := cells < quickCells && rows+unindexed <= quickRows
	return isSmall || cs.matchNothing() && unindexed <= quickRows, err
}
