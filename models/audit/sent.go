package audit

import (
	"cmp"
	"context"
	"strings"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

// wasSent reports whether the row is of a call that went to its connection, whatever came of it there.
func wasSent(row *models.Action) bool {
	outcome := outcomeOf(row)
	switch {
	case row.Connection == "" || row.Preview || row.ReplayOf != "" || outcome == Refused || outcome == Parked:
		return false
	case row.Error == string(policy.CodeAuditUnavailable):
		return false
	case row.ApprovalRef == "":
		return true
	}
	// A card that was cancelled or withdrawn has the same status as a run that was.
	trace, _ := policy.ParseTrace(row.Trace) // verify reports one that was tampered with
	return trace.Last().Verdict != policy.Refused
}

// Sent is when calls began, in microseconds and in no order, by user id and then by the connection's name.
type Sent map[string]map[string][]int64

func (s Sent) of(userID string) map[string][]int64 {
	if s[userID] == nil {
		s[userID] = map[string][]int64{}
	}
	return s[userID]
}

// SentCalls returns the calls that went to a connection, or with a name to that one.
// To meet each call once, tx must be one view of the database.
func SentCalls(ctx context.Context, tx bun.Tx, workspaceID string, span Span, connection string) (Sent, error) {
	f, err := newFinder(tx, workspaceID, models.Operator(models.SurfaceServer), Query{}.During(span))
	if err != nil {
		return nil, err
	}
	isWanted := func(name string) bool { return connection == "" || strings.EqualFold(name, connection) }
	sent, err := f.indexedSentCalls(ctx, isWanted)
	if err != nil {
		return nil, err
	}
	err = f.unindexed(ctx, func(entries []entry) error {
		for _, e := range entries {
			if call := e.call; e.isCall() && call.sent && isWanted(call.Connection) {
				times := sent.of(call.UserID)
				times[call.Connection] = append(times[call.Connection], call.CreatedAt.UnixMicro())
			}
		}
		return nil
	})
	return sent, err
}

// indexedSentCalls goes by the index of callers, which is narrow and has each one's calls together.
func (f *finder) indexedSentCalls(ctx context.Context, isWanted func(connection string) bool) (Sent, error) {
	callers, callersErr := f.withLabel(ctx, callerKind, func(*label) bool { return true })
	results, resultsErr := f.withLabel(ctx, resultKind, func(l *label) bool { return l.sent })
	tools, toolsErr := f.withLabel(ctx, toolKind, func(l *label) bool { return isWanted(l.Connection) })
	cs := &conditions{list: []condition{callers, results}}
	if tools.uses < callers.uses {
		cs.list = append(cs.list, tools)
	}
	sent := Sent{}
	if err := cmp.Or(callersErr, resultsErr, toolsErr); err != nil || cs.matchNothing() {
		return sent, err
	}
	const statement = "SELECT caller, tool, at FROM ? AND counted = 1"
	rows, err := f.q.QueryContext(ctx, statement, f.source(cs, f.micros(), &callers))
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }() // Err reports its failures
	var caller, lastCaller, tool, at int64
	var times map[string][]int64
	for rows.Next() {
		if err := rows.Scan(&caller, &tool, &at); err != nil {
			return nil, err
		}
		if caller != lastCaller {
			times, lastCaller = sent.of(f.labels.byID[caller].UserID), caller
		}
		connection := f.labels.byID[tool].Connection
		times[connection] = append(times[connection], at)
	}
	return sent, rows.Err()
}
