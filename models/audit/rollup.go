package audit

import (
	"context"
	"strings"

	"github.com/uptrace/bun"
	bunschema "github.com/uptrace/bun/schema"
)

// sign says whether rows of call_index have come or gone.
type sign int64

const (
	added   sign = 1
	removed sign = -1
)

// rollUpCounts brings call_counts up to date with some rows of call_index.
func rollUpCounts(ctx context.Context, tx bun.Tx, rows []indexRow, change sign) error {
	type key struct {
		workspaceID                      string
		quarter, session, caller, result int64
	}
	type sum struct{ calls, uses, first, last int64 }
	sums := map[key]sum{}
	for _, r := range rows {
		k := key{r.WorkspaceID, r.Quarter, r.Session, r.Caller, r.Result}
		s, known := sums[k]
		if !known {
			s.first = r.At
		}
		sums[k] = sum{s.calls + r.Counted, s.uses + 1, min(s.first, r.At), max(s.last, r.At)}
	}
	upsert := newInsert(tx)
	for k, s := range sums {
		upsert.add(k.workspaceID, k.quarter, k.session, k.caller, k.result, int64(change)*s.calls, int64(change)*s.uses, s.first, s.last)
	}
	return upsert.run(ctx, "call_counts AS t", `ON CONFLICT (workspace_id, quarter, session, caller, result) DO UPDATE SET
		calls = t.calls + excluded.calls, uses = t.uses + excluded.uses,
		first_at = CASE WHEN excluded.first_at < t.first_at THEN excluded.first_at ELSE t.first_at END,
		last_at = CASE WHEN excluded.last_at > t.last_at THEN excluded.last_at ELSE t.last_at END`)
}

// rollUpWords brings call_words up to date with some rows of call_index.
func rollUpWords(ctx context.Context, tx bun.Tx, rows []indexRow, change sign) error {
	type key struct {
		workspaceID, word string
		quarter, session  int64
	}
	uses := map[key]int64{}
	for _, r := range rows {
		for word := range strings.FieldsSeq(r.Words) {
			uses[key{r.WorkspaceID, word, r.Quarter, r.Session}] += int64(change)
		}
	}
	upsert := newInsert(tx)
	for k, count := range uses {
		upsert.add(k.workspaceID, []byte(k.word), k.quarter, k.session, count)
	}
	return upsert.run(ctx, "call_words AS t", "ON CONFLICT (workspace_id, word, quarter, session) DO UPDATE SET uses = t.uses + excluded.uses")
}

// insert gathers the rows of one statement. It is run past bun, which would read a question mark in a value as a placeholder.
type insert struct {
	tx     bun.Tx
	gen    bunschema.QueryGen
	values []byte
}

func newInsert(tx bun.Tx) *insert { return &insert{tx: tx, gen: tx.NewSelect().DB().QueryGen()} }

func (i *insert) add(values ...any) {
	if len(i.values) > 0 {
		i.values = append(i.values, ',')
	}
	i.values = i.gen.AppendQuery(i.values, "(?)", bun.List(values))
}

func (i *insert) statement(table, rest string) string {
	return "INSERT INTO " + table + " VALUES " + string(i.values) + " " + rest
}

func (i *insert) run(ctx context.Context, table, rest string) error {
	if len(i.values) == 0 {
		return nil
	}
	_, err := i.tx.Tx.ExecContext(ctx, i.statement(table, rest))
	return err
}
