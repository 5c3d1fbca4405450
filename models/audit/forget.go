package audit

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/uptrace/bun"
)

// ForgetWords takes the arguments of a workspace's calls with ids in (after, through] out of the index.
func ForgetWords(ctx context.Context, tx bun.Tx, workspaceID string, after, through int64) error {
	if err := voidBatches(ctx, tx); err != nil {
		return err
	}
	// The concatenation keeps SQLite from reading the whole workspace by the primary key.
	const purged = "call_id > ? AND call_id <= ? AND workspace_id || '' = ?"
	var rows []indexRow
	if err := tx.NewSelect().Model(&rows).Where(purged, after, through, workspaceID).Scan(ctx); err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, "UPDATE call_index SET words = '' WHERE "+purged, after, through, workspaceID); err != nil {
		return err
	}
	return removeWords(ctx, tx, workspaceID, rows)
}

// ForgetCalls takes a workspace's rows with ids in (after, through] out of the index. Call it just before they are deleted.
func ForgetCalls(ctx context.Context, tx bun.Tx, workspaceID string, after, through int64) error {
	if err := voidBatches(ctx, tx); err != nil {
		return err
	}
	entries, err := readEntries(ctx, tx, false, "workspace_id = ? AND id > ? AND id <= ?", workspaceID, after, through)
	if err != nil || len(entries) == 0 {
		return err
	}
	var ids, callIDs []int64
	for _, e := range entries {
		ids, callIDs = append(ids, e.row.ID), append(callIDs, e.row.ID, e.call.ID)
	}
	if _, err := tx.ExecContext(ctx, "DELETE FROM call_pending WHERE id IN (?)", bun.List(ids)); err != nil {
		return err
	}
	const byGrant = "DELETE FROM grant_rows WHERE (grant_id, id) IN (SELECT grant_id, id FROM ai_actions WHERE id IN (?))"
	if _, err := tx.ExecContext(ctx, byGrant, bun.List(ids)); err != nil {
		return err
	}
	var rows []indexRow
	err = tx.NewRaw("DELETE FROM call_index WHERE call_id IN (?) RETURNING *", bun.List(callIDs)).Scan(ctx, &rows)
	if err != nil || len(rows) == 0 {
		return err
	}
	// What is left of those calls is folded anew.
	var left []int64
	for _, row := range rows {
		if row.ID > through {
			left = append(left, row.ID)
		}
	}
	if err := keepPending(ctx, tx, left); err != nil {
		return err
	}
	if err := removeWords(ctx, tx, workspaceID, rows); err != nil {
		return err
	}
	if err := removeCounts(ctx, tx, workspaceID, rows); err != nil {
		return err
	}
	return removeLabels(ctx, tx, rows)
}

// ForgetAll empties the index of a SQLite snapshot, whichever schema that has. A server fills it again.
func ForgetAll(ctx context.Context, tx bun.Tx) error {
	indexTables := []string{
		"call_index", "call_labels", "call_counts", "call_words", "call_pending", "grant_rows",
		"action_index", "action_values", "action_counts", "action_groups", // before schema 20
	}
	var tables []string
	if err := tx.NewRaw("SELECT name FROM sqlite_schema WHERE name IN (?)", bun.List(indexTables)).Scan(ctx, &tables); err != nil {
		return err
	}
	for _, table := range tables {
		if _, err := tx.ExecContext(ctx, "DELETE FROM ?", bun.Ident(table)); err != nil {
			return err
		}
	}
	_, err := tx.ExecContext(ctx, "UPDATE action_progress SET next_id = 0")
	return err
}

// voidBatches keeps the indexer from writing rows that it read before this purge.
func voidBatches(ctx context.Context, tx bun.Tx) error {
	_, err := tx.ExecContext(ctx, "UPDATE action_progress SET purges = purges + 1")
	return err
}

func removeWords(ctx context.Context, tx bun.Tx, workspaceID string, rows []indexRow) error {
	if err := rollUpWords(ctx, tx, rows, removed); err != nil {
		return err
	}
	byQuarter := map[int64][][]byte{}
	for _, row := range rows {
		for word := range strings.FieldsSeq(row.Words) {
			byQuarter[row.Quarter] = append(byQuarter[row.Quarter], []byte(word))
		}
	}
	for quarter, words := range byQuarter {
		const unused = "DELETE FROM call_words WHERE workspace_id = ? AND word IN (?) AND quarter = ? AND uses = 0"
		if _, err := tx.ExecContext(ctx, unused, workspaceID, bun.List(words), quarter); err != nil {
			return err
		}
	}
	return nil
}

func removeCounts(ctx context.Context, tx bun.Tx, workspaceID string, rows []indexRow) error {
	if err := rollUpCounts(ctx, tx, rows, removed); err != nil {
		return err
	}
	var quarters, sessions []int64
	for _, row := range rows {
		quarters, sessions = append(quarters, row.Quarter), append(sessions, row.Session)
	}
	touched := bun.SafeQuery("workspace_id = ? AND quarter IN (?) AND session + 0 IN (?)", workspaceID, bun.List(quarters), bun.List(sessions))
	if _, err := tx.ExecContext(ctx, "DELETE FROM call_counts WHERE ? AND uses = 0", touched); err != nil {
		return err
	}
	const left = `SELECT at FROM call_index i WHERE i.session = n.session AND i.at BETWEEN n.first_at AND n.last_at
		AND i.caller + 0 = n.caller AND i.result + 0 = n.result ORDER BY at`
	const narrow = "UPDATE call_counts AS n SET first_at = (" + left + " LIMIT 1), last_at = (" + left + " DESC LIMIT 1) WHERE ?"
	_, err := tx.ExecContext(ctx, narrow, touched)
	return err
}

func removeLabels(ctx context.Context, tx bun.Tx, rows []indexRow) error {
	uses := map[int64]int64{}
	for _, row := range rows {
		for _, id := range []int64{row.Session, row.Caller, row.Result, row.Tool} {
			uses[id]++
		}
	}
	byUses := map[int64][]int64{}
	for id, count := range uses {
		byUses[count] = append(byUses[count], id)
	}
	for count, ids := range byUses {
		if _, err := tx.ExecContext(ctx, "UPDATE call_labels SET uses = uses - ? WHERE id IN (?)", count, bun.List(ids)); err != nil {
			return err
		}
	}
	_, err := tx.ExecContext(ctx, "DELETE FROM call_labels WHERE id IN (?) AND uses = 0", bun.List(slices.Collect(maps.Keys(uses))))
	return err
}
