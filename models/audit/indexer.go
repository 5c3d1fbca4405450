package audit

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/uptrace/bun"
	bunschema "github.com/uptrace/bun/schema"

	"github.com/behalf-gateway/behalf/models"
)

const (
	blockSize = 256
	// blocksPerCommit keeps one commit short, since on SQLite calls wait for it.
	blocksPerCommit = 4

	// The index's fields that are no query's key.
	wordField   = "word"
	userIDField = "user id"
)

// countedFields are counted by the hour. The empty one counts every call.
var countedFields = []string{"", "tool", "client", "gate"}

// isIndexed is false for the keys that have an index of the database's own.
func isIndexed(key string) bool { return key != "ref" && key != "card" }

type bitmap [blockSize / 8]byte

type posting struct {
	workspaceID, field, value string
	block                     int64
}

// Tally counts calls by how they ended.
type Tally struct{ Ran, Failed, Parked, Refused int64 }

// Calls is all of them.
func (t Tally) Calls() int64 { return t.Ran + t.Failed + t.Parked + t.Refused }

// Plus adds two tallies.
func (t Tally) Plus(u Tally) Tally {
	return Tally{t.Ran + u.Ran, t.Failed + u.Failed, t.Parked + u.Parked, t.Refused + u.Refused}
}

func tallyOf(a *models.Action) Tally {
	switch OutcomeOf(a) {
	case Failed:
		return Tally{Failed: 1}
	case Parked:
		return Tally{Parked: 1}
	case Refused:
		return Tally{Refused: 1}
	}
	return Tally{Ran: 1}
}

func hourOf(moment time.Time) int64 { return moment.Unix() / 3600 }

func countedValue(a *models.Action, field string) string {
	if field == "" {
		return ""
	}
	return actionSchema.fields[field](a)
}

func indexedUpTo(ctx context.Context, q models.Querier) (next int64, err error) {
	err = q.QueryRowContext(ctx, "SELECT next_id FROM action_progress").Scan(&next)
	return next, err
}

// Index adds every whole block of finished calls to the index and the counts. Readers take the calls after it straight from the trail.
func Index(ctx context.Context, db *models.DB) error {
	for {
		var from, purges, finished int64
		err := db.QueryRowContext(ctx, `SELECT next_id, purges, COALESCE((SELECT MIN(id + 0) FROM ai_actions WHERE status = 'running'), (SELECT MAX(id) FROM ai_actions), 0)
			FROM action_progress`).Scan(&from, &purges, &finished)
		to := min(finished/blockSize*blockSize, from+blocksPerCommit*blockSize)
		if err != nil || to <= from {
			return err
		}
		calls, err := readCalls(ctx, db, true, "id >= ? AND id < ? ORDER BY id", from, to)
		if err != nil {
			return err
		}
		statements := batchOf(calls).statements(db)
		err = db.Write(ctx, func(ctx context.Context, tx bun.Tx) error {
			claimed, err := models.RowsChanged(tx.ExecContext(ctx, "UPDATE action_progress SET next_id = ? WHERE next_id = ? AND purges = ?", to, from, purges))
			if err != nil || claimed == 0 { // another replica, or a purge, came first
				return err
			}
			return run(ctx, tx, statements)
		})
		if err != nil {
			return err
		}
	}
}

// run bypasses bun, which would read a question mark in the values as a placeholder.
func run(ctx context.Context, tx bun.Tx, statements []string) error {
	for _, statement := range statements {
		if _, err := tx.Tx.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// insert gathers the rows of one statement.
type insert struct {
	gen  bunschema.QueryGen
	text []byte
}

func newInsert(q models.Querier) *insert { return &insert{gen: q.NewSelect().DB().QueryGen()} }

func (i *insert) add(values ...any) {
	i.text = append(i.gen.AppendQuery(append(i.text, '('), "?", bun.List(values)), ')', ',')
}

func (i *insert) into(table, onConflict string) string {
	return "INSERT INTO " + table + " VALUES " + string(i.text[:len(i.text)-1]) + " ON CONFLICT " + onConflict
}

// batch is what some calls add to the index and the counts.
type batch struct {
	postings map[posting]*bitmap
	counts   map[posting]Tally // with an hour for a block
	roots    map[string]*Group // by workspace
}

func batchOf(calls []*models.Action) *batch {
	postings, counts, roots := map[posting]*bitmap{}, map[posting]Tally{}, map[string]*Group{}
	for _, a := range calls {
		mark := func(field, value string) {
			key := posting{a.WorkspaceID, field, strings.ToLower(value), a.ID / blockSize}
			if postings[key] == nil {
				postings[key] = new(bitmap)
			}
			postings[key][a.ID%blockSize/8] |= 1 << (a.ID % 8)
		}
		for key, value := range actionSchema.fields {
			if isIndexed(key) {
				mark(key, value(a))
			}
		}
		mark(userIDField, a.UserID)
		for _, word := range summaryOf(a) {
			mark(wordField, word)
		}
		for _, field := range countedFields {
			key := posting{a.WorkspaceID, field, countedValue(a, field), hourOf(a.CreatedAt)}
			counts[key] = counts[key].Plus(tallyOf(a))
		}
		roots[a.WorkspaceID] = cmp.Or(roots[a.WorkspaceID], new(Group))
		roots[a.WorkspaceID].count(a, tallyOf(a))
	}
	return &batch{postings, counts, roots}
}

func (b *batch) statements(q models.Querier) []string {
	if len(b.postings) == 0 {
		return nil
	}
	index, values := newInsert(q), newInsert(q)
	for key, bits := range b.postings {
		if index.add(key.workspaceID, key.field, key.value, key.block, bits[:]); actionSchema.fields[key.field] != nil {
			values.add(key.workspaceID, key.field, key.value)
		}
	}
	return append(b.countStatements(q, 1), index.into("action_index", "DO NOTHING"), values.into("action_values", "DO NOTHING"))
}

// countStatements adds the batch to the counts, or with the sign -1 takes it out.
func (b *batch) countStatements(q models.Querier, sign int64) []string {
	hours, groups := newInsert(q), newInsert(q)
	for key, t := range b.counts {
		hours.add(key.workspaceID, key.field, key.block, key.value, sign*t.Ran, sign*t.Failed, sign*t.Parked, sign*t.Refused)
	}
	for workspaceID, root := range b.roots {
		root.walk("", func(parent string, g *Group) {
			groups.add(workspaceID, parent, g.Value, g.UserEmail, sign*g.Ran, sign*g.Failed, sign*g.Parked, sign*g.Refused, g.FirstAt, g.LastAt)
		})
	}
	const add = "DO UPDATE SET ran = t.ran + excluded.ran, failed = t.failed + excluded.failed, parked = t.parked + excluded.parked, refused = t.refused + excluded.refused"
	return []string{
		hours.into("action_counts AS t", "(workspace_id, field, hour, value) "+add),
		groups.into("action_groups AS t", "(workspace_id, parent, value) "+add+", last_at = CASE WHEN excluded.last_at > t.last_at THEN excluded.last_at ELSE t.last_at END"),
	}
}

// readCalls reads calls without their traces and payloads. With summary, InputsJSON holds the start of the arguments.
func readCalls(ctx context.Context, q models.Querier, summary bool, where string, args ...any) (calls []*models.Action, err error) {
	inputs := "''"
	if summary {
		inputs = "SUBSTR(inputs_json, 1, " + strconv.Itoa(summaryLength) + ")"
	}
	rows, err := q.QueryContext(ctx, `SELECT id, ref, workspace_id, created_at, user_id, user_email, client, grant_id, session_id, source, tool_name, connection,
		environment, status, error, gate, preview, approval_ref, replay_of, duration_ms, `+inputs+" FROM ai_actions WHERE "+where, args...)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }() // Err reports its failures
	for rows.Next() {
		a := new(models.Action)
		if err := rows.Scan(&a.ID, &a.Ref, &a.WorkspaceID, &a.CreatedAt, &a.UserID, &a.UserEmail, &a.Client, &a.GrantID, &a.SessionID, (*string)(&a.Source), &a.ToolName, &a.Connection,
			(*string)(&a.Environment), (*string)(&a.Status), &a.Error, &a.Gate, &a.Preview, &a.ApprovalRef, &a.ReplayOf, &a.DurationMS, &a.InputsJSON); err != nil {
			return nil, err
		}
		calls = append(calls, a)
	}
	return calls, rows.Err()
}
