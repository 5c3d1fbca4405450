package audit

import (
	"context"
	"strings"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
)

const (
	// Fewer new rows than minIndexed are left for searches to read straight from the trail, which spares a commit.
	minIndexed = 256
	// maxIndexed keeps one commit short, since on SQLite calls wait for it.
	maxIndexed = 512

	quarterMicros = int64(15 * time.Minute / time.Microsecond)
)

// indexRow is a row of call_index.
type indexRow struct {
	bun.BaseModel `bun:"table:call_index"`

	WorkspaceID                      string
	Quarter, Session, Caller, Result int64
	ID, CallID, Tool, At, Counted    int64
	Words                            string // with a space before and after each
}

// progress is how far the index has come. Purges counts the steps of purges, each of which voids a batch under way.
type progress struct{ NextID, Purges int64 }

func progressOf(ctx context.Context, q models.Querier) (p progress, err error) {
	err = q.NewRaw("SELECT next_id, purges FROM action_progress").Scan(ctx, &p)
	return p, err
}

// Index adds the trail's new rows to the index, but for those of calls that still run or wait. Those are kept pending.
func Index(ctx context.Context, db *models.DB) error {
	for {
		var next batch
		err := db.Read(ctx, next.read)
		if err != nil || len(next.fresh) == 0 {
			return err
		}
		if err := db.Write(ctx, next.write); err != nil {
			return err
		}
	}
}

// batch is what one commit of the indexer looks at.
type batch struct {
	from           progress
	fresh, pending []entry
}

func (b *batch) read(ctx context.Context, tx bun.Tx) (err error) {
	if b.from, err = progressOf(ctx, tx); err != nil {
		return err
	}
	var waiting int
	const count = "SELECT COUNT(*) FROM (SELECT 1 FROM ai_actions WHERE id >= ? ORDER BY id LIMIT ?) AS fresh"
	if err := tx.NewRaw(count, b.from.NextID, minIndexed).Scan(ctx, &waiting); err != nil || waiting < minIndexed {
		return err
	}
	if b.pending, err = readEntries(ctx, tx, true, "id IN (SELECT id FROM call_pending)"); err != nil {
		return err
	}
	b.fresh, err = readEntries(ctx, tx, true, "id >= ? ORDER BY id LIMIT ?", b.from.NextID, maxIndexed)
	return err
}

func (b *batch) write(ctx context.Context, tx bun.Tx) error {
	next := b.fresh[len(b.fresh)-1].row.ID + 1
	const claim = "UPDATE action_progress SET next_id = ? WHERE next_id = ? AND purges = ?"
	claimed, err := models.RowsChanged(tx.ExecContext(ctx, claim, next, b.from.NextID, b.from.Purges))
	if err != nil || claimed == 0 { // another replica, or a purge, came first
		return err
	}
	const byGrant = "INSERT INTO grant_rows SELECT grant_id, id FROM ai_actions WHERE id >= ? AND id < ?"
	if _, err := tx.ExecContext(ctx, byGrant, b.from.NextID, next); err != nil {
		return err
	}
	var final []entry
	var ended, unended []int64
	for _, e := range b.pending {
		if e.isFinal {
			final, ended = append(final, e), append(ended, e.row.ID)
		}
	}
	for _, e := range b.fresh {
		if e.isFinal {
			final = append(final, e)
		} else {
			unended = append(unended, e.row.ID)
		}
	}
	if len(ended) > 0 {
		if _, err := tx.ExecContext(ctx, "DELETE FROM call_pending WHERE id IN (?)", bun.List(ended)); err != nil {
			return err
		}
	}
	if err := keepPending(ctx, tx, unended); err != nil || len(final) == 0 {
		return err
	}
	return addToIndex(ctx, tx, final)
}

func keepPending(ctx context.Context, tx bun.Tx, ids []int64) error {
	pending := newInsert(tx)
	for _, id := range ids {
		pending.add(id)
	}
	return pending.run(ctx, "call_pending", "")
}

func addToIndex(ctx context.Context, tx bun.Tx, entries []entry) error {
	ids, err := storeLabels(ctx, tx, entries)
	if err != nil {
		return err
	}
	rows, index := make([]indexRow, len(entries)), newInsert(tx)
	for i, e := range entries {
		at := e.call.CreatedAt.UnixMicro()
		r := indexRow{
			WorkspaceID: e.call.WorkspaceID, Quarter: at / quarterMicros, ID: e.row.ID, CallID: e.call.ID, At: at,
			Session: ids[i][sessionKind], Caller: ids[i][callerKind], Result: ids[i][resultKind], Tool: ids[i][toolKind],
		}
		if e.isCall() {
			r.Counted = 1
		}
		if len(e.call.words) > 0 {
			r.Words = " " + strings.Join(e.call.words, " ") + " "
		}
		rows[i] = r
		index.add(r.WorkspaceID, r.Quarter, r.Session, r.Caller, r.Result, r.ID, r.CallID, r.Tool, r.At, r.Counted, r.Words)
	}
	if err := index.run(ctx, "call_index", ""); err != nil {
		return err
	}
	if err := rollUpCounts(ctx, tx, rows, added); err != nil {
		return err
	}
	return rollUpWords(ctx, tx, rows, added)
}

// storeLabels counts a use of each entry's labels, and returns their ids.
func storeLabels(ctx context.Context, tx bun.Tx, entries []entry) ([]map[labelKind]int64, error) {
	type stored struct {
		workspaceID string
		labelKey
	}
	users := map[stored][]int{}
	ids := make([]map[labelKind]int64, len(entries))
	for i, e := range entries {
		ids[i] = map[labelKind]int64{}
		for _, kind := range labelKinds {
			key := stored{e.call.WorkspaceID, keyOf(kind, e.call)}
			users[key] = append(users[key], i)
		}
	}
	upsert := newInsert(tx)
	for key, uses := range users {
		upsert.add(key.workspaceID, key.kind, key.fields, len(uses))
	}
	rows, err := tx.Tx.QueryContext(ctx, upsert.statement("call_labels AS t (workspace_id, kind, fields, uses)",
		"ON CONFLICT (workspace_id, kind, fields) DO UPDATE SET uses = t.uses + excluded.uses RETURNING id, workspace_id, kind, fields"))
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }() // Err reports its failures
	for rows.Next() {
		var id int64
		var key stored
		if err := rows.Scan(&id, &key.workspaceID, &key.kind, &key.fields); err != nil {
			return nil, err
		}
		for _, i := range users[key] {
			ids[i][key.kind] = id
		}
	}
	return ids, rows.Err()
}
