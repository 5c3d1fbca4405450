package audit

import (
	"context"
	"slices"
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

// Use is a user and the name of a connection.
type Use struct{ UserID, Connection string }

// SentCalls returns when each call that went to a connection began, in microseconds and in no order.
// With a name, it keeps to that connection. To meet each call once, tx must be one view of the database.
func SentCalls(
	ctx context.Context, tx bun.Tx, workspaceID string, span Span, connection string,
) (map[Use][]int64, error) {
	f, err := newFinder(tx, workspaceID, models.Operator(models.SurfaceServer), Query{}.During(span))
	if err != nil {
		return nil, err
	}
	isWanted := func(name string) bool { return connection == "" || strings.EqualFold(name, connection) }
	times, err := f.indexedSentCalls(ctx, isWanted)
	if err != nil {
		return nil, err
	}
	err = f.unindexed(ctx, func(entries []entry) error {
		for _, e := range entries {
			if e.isCall() && e.call.sent && isWanted(e.call.Connection) {
				use := Use{e.call.UserID, e.call.Connection}
				times[use] = append(times[use], e.call.CreatedAt.UnixMicro())
			}
		}
		return nil
	})
	return times, err
}

func (f *finder) indexedSentCalls(ctx context.Context, isWanted func(connection string) bool) (map[Use][]int64, error) {
	sent, err := f.withLabel(ctx, resultKind, func(l *label) bool { return l.sent })
	if err != nil {
		return nil, err
	}
	tools, err := f.withLabel(ctx, toolKind, func(l *label) bool { return isWanted(l.Connection) })
	if err != nil {
		return nil, err
	}
	if _, err := f.labels.all(ctx, callerKind); err != nil {
		return nil, err
	}
	cs := &conditions{list: []condition{sent}}
	if slices.ContainsFunc(f.labels.whole[toolKind], func(l *label) bool { return !isWanted(l.Connection) }) {
		cs.list = append(cs.list, tools)
	}
	rows, err := f.q.QueryContext(ctx, "SELECT caller, tool, at FROM ? AND counted = 1", f.source(cs, f.micros(), nil))
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }() // Err reports its failures
	times := map[Use][]int64{}
	var caller, tool, at int64
	for rows.Next() {
		if err := rows.Scan(&caller, &tool, &at); err != nil {
			return nil, err
		}
		use := Use{f.labels.byID[caller].UserID, f.labels.byID[tool].Connection}
		times[use] = append(times[use], at)
	}
	return times, rows.Err()
}
