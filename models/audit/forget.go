package audit

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/uptrace/bun"
)

// ForgetWords takes the arguments of a workspace's calls with ids in (after, through] out of the index. Call it just before they are blanked.
func ForgetWords(ctx context.Context, tx bun.Tx, workspaceID string, after, through int64) error {
	gone, err := indexedAmong(ctx, tx, workspaceID, after, through)
	if err != nil {
		return err
	}
	return unmark(ctx, tx, workspaceID, wordField, gone.valuesByField()[wordField], after, through)
}

// ForgetCalls takes a workspace's calls with ids in (after, through] out of the index and the counts. Call it just before they are deleted.
func ForgetCalls(ctx context.Context, tx bun.Tx, workspaceID string, after, through int64) error {
	gone, err := indexedAmong(ctx, tx, workspaceID, after, through)
	if err != nil || len(gone.postings) == 0 {
		return err
	}
	for field, values := range gone.valuesByField() {
		if err := unmark(ctx, tx, workspaceID, field, values, after, through); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `DELETE FROM action_values AS v WHERE workspace_id = ? AND field = ? AND value IN (?)
			AND NOT EXISTS (SELECT 1 FROM action_index i WHERE i.workspace_id = v.workspace_id AND i.field = v.field AND i.value = v.value)`, workspaceID, field, bun.List(values))
		if err != nil {
			return err
		}
	}
	if err := run(ctx, tx, gone.countStatements(tx, -1)); err != nil {
		return err
	}
	hours, parents, root := map[int64]bool{}, map[string]bool{}, gone.roots[workspaceID]
	for key := range gone.counts {
		hours[key.block] = true
	}
	var newest time.Time
	root.walk("", func(parent string, g *Group) {
		if parents[parent] = true; g.LastAt.After(newest) {
			newest = g.LastAt
		}
	})
	const empty = " AND ran + failed + parked + refused = 0"
	_, err = tx.ExecContext(ctx, "DELETE FROM action_counts WHERE workspace_id = ? AND field IN (?) AND hour IN (?)"+empty, workspaceID, bun.List(countedFields), bun.List(slices.Collect(maps.Keys(hours))))
	if err == nil {
		_, err = tx.ExecContext(ctx, "DELETE FROM action_groups WHERE workspace_id = ? AND parent IN (?) AND last_at <= ?"+empty,
			workspaceID, bun.List(slices.Collect(maps.Keys(parents))), newest.Add(timeSlack))
	}
	return err
}

// indexedAmong is what the index holds of some calls. It also voids a batch that the indexer has read but not yet written.
func indexedAmong(ctx context.Context, tx bun.Tx, workspaceID string, after, through int64) (*batch, error) {
	var next int64
	if err := tx.QueryRowContext(ctx, "UPDATE action_progress SET purges = purges + 1 RETURNING next_id").Scan(&next); err != nil {
		return nil, err
	}
	calls, err := readCalls(ctx, tx, true, "workspace_id = ? AND id > ? AND id <= ?", workspaceID, after, min(through, next-1))
	return batchOf(calls), err
}

func (b *batch) valuesByField() map[string][]string {
	values := map[string][]string{}
	for key := range b.postings {
		values[key.field] = append(values[key.field], key.value)
	}
	return values
}

// unmark clears the ids in (after, through] under some values. It goes by key, so that a step's cost does not grow with the trail.
func unmark(ctx context.Context, tx bun.Tx, workspaceID, field string, values []string, after, through int64) error {
	if len(values) == 0 {
		return nil
	}
	var rows []struct {
		Value string
		Block int64
		Bits  []byte
	}
	err := tx.NewRaw("DELETE FROM action_index WHERE workspace_id = ? AND field = ? AND value IN (?) AND block BETWEEN ? AND ? RETURNING value, block, bits",
		workspaceID, field, bun.List(values), (after+1)/blockSize, through/blockSize).Scan(ctx, &rows)
	kept := newInsert(tx)
	for _, row := range rows {
		bits := bitmap(row.Bits)
		for id := max(after+1, row.Block*blockSize); id <= through && id/blockSize == row.Block; id++ {
			bits[id%blockSize/8] &^= 1 << (id % 8)
		}
		if bits != (bitmap{}) {
			kept.add(workspaceID, field, row.Value, row.Block, bits[:])
		}
	}
	if err != nil || len(kept.text) == 0 {
		return err
	}
	return run(ctx, tx, []string{kept.into("action_index", "DO NOTHING")})
}
