package models

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/uptrace/bun"
	"github.com/uptrace/bun/schema"
)

// rowsPerStatement keeps a statement's text small, and the round trips few.
const rowsPerStatement = 2500

// bulkInsert stores rows that differ only in a few columns of text. What they share is written once, since
// building and parsing the statement is much of the time for which a large change holds the write lock.
type bulkInsert struct {
	table string
	// shared names the columns that have one value in all rows, and own the others. Both are separated by commas.
	shared, own string
	// values is a list of the shared columns' values.
	values schema.QueryWithArgs
	// suffix may say what to do on a conflict.
	suffix string
}

// run takes each row's own values, and returns how many rows were stored.
func (b bulkInsert) run(ctx context.Context, q Querier, rows [][]string) (stored int64, err error) {
	for batch := range slices.Chunk(rows, rowsPerStatement) {
		var list []byte
		for _, row := range batch {
			list = append(list, '(')
			for _, value := range row {
				list = append(q.Dialect().AppendString(list, value), ',')
			}
			list = append(list[:len(list)-1], "),"...)
		}
		// Both databases name the columns of VALUES so. SQLite needs the WHERE to tell ON CONFLICT from a join.
		columns := make([]string, len(batch[0]))
		for i := range columns {
			columns[i] = "column" + strconv.Itoa(i+1)
		}
		statement := "INSERT INTO " + b.table + " (" + b.shared + ", " + b.own + ") SELECT ?, " +
			strings.Join(columns, ", ") + " FROM (VALUES ?) AS given WHERE TRUE " + b.suffix
		count, err := RowsChanged(q.ExecContext(ctx, statement, b.values, bun.Safe(list[:len(list)-1])))
		if err != nil {
			return 0, err
		}
		stored += count
	}
	return stored, nil
}

// listOf is what goes in the brackets after IN, for a list that may be long. SQLite compiles a step for each value
// that is written there, and is much quicker with one JSON text.
func listOf[T string | int64](q Querier, values []T) schema.QueryWithArgs {
	if !IsPostgres(q) && len(values) > mostToPick {
		if text, err := json.Marshal(values); err == nil {
			return bun.SafeQuery("SELECT value FROM json_each(?)", string(text))
		}
	}
	return bun.SafeQuery("?", bun.List(values))
}

// oneColumn makes a row of each value.
func oneColumn(values []string) [][]string {
	rows := make([][]string, len(values))
	for i := range values {
		rows[i] = values[i : i+1]
	}
	return rows
}

// newEvent is an event that has yet to be stored.
func (c *Change) newEvent(action, target string, before, after Fields) *AdminEvent {
	return &AdminEvent{
		Ref: NewRef(), WorkspaceID: c.Workspace.ID, CreatedAt: c.Now, Actor: c.Actor.Name(), Source: c.Actor.Surface,
		Action: action, Target: Storable(target), Before: before, After: after,
	}
}

// recordAll is Record for many events of newEvent's, in their order. They do not learn their ids.
func (c *Change) recordAll(ctx context.Context, events []*AdminEvent) error {
	if len(events) == 0 {
		return nil
	}
	rows := make([][]string, len(events))
	var before, after fieldsText
	for i, event := range events {
		rows[i] = []string{event.Ref, event.Action, event.Target, before.of(event.Before), after.of(event.After)}
	}
	insert := bulkInsert{
		table: "admin_events", shared: "workspace_id, created_at, actor, source",
		own:    "ref, action, target, before_json, after_json",
		values: bun.SafeQuery("?, ?, ?, ?", c.Workspace.ID, c.Now, c.Actor.Name(), c.Actor.Surface),
	}
	if _, err := insert.run(ctx, c, rows); err != nil {
		return err
	}
	c.accessChanged = true
	c.Events = append(c.Events, events...)
	return nil
}

// fieldsText writes fields as their column holds them. It keeps the last, since the next are mostly the same.
type fieldsText struct {
	fields Fields
	text   string
}

func (last *fieldsText) of(fields Fields) string {
	if fields == nil {
		return "null"
	}
	if last.fields == nil || !maps.Equal(fields, last.fields) {
		last.fields, last.text = fields, fields.JSON()
	}
	return last.text
}
