package audit

import (
	"context"
	"slices"
	"time"

	"github.com/uptrace/bun"
)

// cell is some matching calls that have in common what they were grouped by.
type cell struct {
	session, caller, result, tool int64 // labels
	calls, rows                   int64
	first, last                   int64 // in microseconds
}

// grouping is what the database groups calls by.
type grouping struct {
	by       string
	selected string // as the session, caller, tool and result of a cell
	kinds    []labelKind
}

var (
	// bySession is the order of the primary key, so that nothing need be sorted. Its cells lie within a quarter.
	bySession = grouping{"quarter, session, caller, result", "session, caller, 0, result", []labelKind{sessionKind, callerKind}}
	byMinute  = grouping{"at / 60000000, result", "0, 0, 0, result", nil}
	byTool    = grouping{"tool", "0, 0, tool, 0", []labelKind{toolKind}}
)

// cells hands over all the matches within a span. Their labels are then known, but for the sessions'.
func (f *finder) cells(ctx context.Context, span microSpan, group grouping, visit func(cell)) error {
	cs, err := f.conditions(ctx)
	if err != nil {
		return err
	}
	for _, kind := range group.kinds {
		if kind == sessionKind {
			continue
		}
		if _, err := f.labels.all(ctx, kind); err != nil {
			return err
		}
	}
	if !cs.matchNothing() {
		if err := f.indexedCells(ctx, cs, span, group, visit); err != nil {
			return err
		}
	}
	return f.unindexed(ctx, func(entries []entry) error { return f.unindexedCells(ctx, entries, span, group, visit) })
}

func (f *finder) indexedCells(ctx context.Context, cs *conditions, span microSpan, group grouping, visit func(cell)) error {
	ofCalls := func(span microSpan, start *condition) fragment {
		const statement = "SELECT ?, SUM(counted), COUNT(*), MIN(at), MAX(at) FROM ? GROUP BY ?"
		return bun.SafeQuery(statement, bun.Safe(group.selected), f.source(cs, span, start), bun.Safe(group.by))
	}
	if group.by == byTool.by && cs.narrowest == nil && !cs.isPerCall() && len(f.labels.whole[toolKind]) > 0 {
		// The index of tools has the calls in the order of the groups.
		tools := amongLabels(toolKind, f.labels.whole[toolKind])
		cs = &conditions{list: append(slices.Clone(cs.list), tools), narrowest: &tools}
	}
	if cs.isPerCall() || group.by != bySession.by {
		return f.readCells(ctx, ofCalls(span, cs.narrowest), visit)
	}
	whole := span.wholeQuarters()
	rolledUp := bun.SafeQuery(`SELECT session, caller, 0, result, calls, uses, first_at, last_at FROM call_counts
		WHERE workspace_id = ? AND quarter >= ? AND quarter < ? AND ?`,
		f.workspaceID, whole.from/quarterMicros, whole.to/quarterMicros, cs.where())
	parts := []fragment{rolledUp}
	for _, edge := range []microSpan{{span.from, whole.from}, {whole.to, span.to}} {
		if edge.from < edge.to {
			parts = append(parts, ofCalls(edge, nil))
		}
	}
	return f.readCells(ctx, joined(parts, "UNION ALL", ""), visit)
}

func (f *finder) readCells(ctx context.Context, statement fragment, visit func(cell)) error {
	rows, err := f.q.QueryContext(ctx, "?", statement)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }() // Err reports its failures
	var c cell
	targets := []any{&c.session, &c.caller, &c.tool, &c.result, &c.calls, &c.rows, &c.first, &c.last}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		visit(c)
	}
	return rows.Err()
}

// unindexedCells makes a cell of each row.
func (f *finder) unindexedCells(ctx context.Context, entries []entry, span microSpan, group grouping, visit func(cell)) error {
	var sessionIDs []string
	for _, e := range entries {
		sessionIDs = append(sessionIDs, e.call.SessionID)
	}
	if _, err := f.labels.sessions(ctx, sessionIDs); err != nil {
		return err
	}
	for _, e := range entries {
		at := e.call.CreatedAt.UnixMicro()
		if at < span.from || at >= span.to {
			continue
		}
		ids := map[labelKind]int64{}
		for _, kind := range group.kinds {
			ids[kind] = f.labels.idOf(kind, e.call)
		}
		c := cell{session: ids[sessionKind], caller: ids[callerKind], tool: ids[toolKind], rows: 1, first: at, last: at}
		c.result = f.labels.idOf(resultKind, e.call)
		if e.isCall() {
			c.calls = 1
		}
		visit(c)
	}
	return nil
}

func (f *finder) tallyOf(c cell) Tally { return tallyOf(f.labels.byID[c.result].Outcome, c.calls) }

func microTime(micros int64) time.Time { return time.UnixMicro(micros).UTC() }
