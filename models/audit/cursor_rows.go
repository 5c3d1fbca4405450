package audit

import (
	"context"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/uptrace/bun"
	bunschema "github.com/uptrace/bun/schema"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// Row is a finished row of any log.
type Row struct {
	WorkspaceID, Workspace string
	Log                    Log
	ID                     int64
	Ref                    string
	At                     time.Time
	Status                 models.Status // empty for an admin event
	// Line is what an export without payloads writes.
	Line jsontext.Value
}

// Batch is the next rows of some cursors. Those of one cursor are together, in the order of their ids.
type Batch struct {
	Rows []Row
	// Rest is the cursors for which there was no room, and IsFull says that the last of the others may have more.
	Rest   []Cursor
	IsFull bool
	moved  []Cursor
}

// Read reads up to limit rows from the cursors, one after another. It holds no transaction.
func (cs *Cursors) Read(ctx context.Context, due []Cursor, limit int) (batch Batch, err error) {
	for len(due) > 0 && !batch.IsFull {
		if err := cs.readOne(ctx, due[0], limit-len(batch.Rows), &batch); err != nil {
			return Batch{}, err
		}
		due = due[1:]
	}
	batch.Rest = due
	return batch, nil
}

// readOne takes the rows that have finished since they were passed over, and then new ones.
func (cs *Cursors) readOne(ctx context.Context, from Cursor, room int, batch *Batch) error {
	ended, err := cs.endedAmong(ctx, from)
	if err != nil {
		return err
	}
	ended = ended[:min(len(ended), room)]
	rows, err := cs.load(ctx, from, len(ended), bun.SafeQuery("id IN (?)", bun.List(ended)))
	if err != nil {
		return err
	}
	room -= len(ended)
	fresh, err := cs.load(ctx, from, room, bun.SafeQuery("workspace_id = ? AND id > ?", from.WorkspaceID, from.SentID))
	if err != nil {
		return err
	}
	to := from
	to.Running = slices.DeleteFunc(slices.Clone(from.Running), func(id int64) bool { return slices.Contains(ended, id) })
	for _, row := range fresh {
		if to.SentID = row.ID; row.Status == models.StatusRunning {
			to.Running = append(to.Running, row.ID)
		} else {
			rows = append(rows, row)
		}
	}
	if len(ended)+len(fresh) > 0 {
		batch.moved = append(batch.moved, to)
	}
	batch.Rows, batch.IsFull = append(batch.Rows, rows...), len(fresh) == room
	return nil
}

// endedAmong returns the cursor's running rows that run no more.
func (cs *Cursors) endedAmong(ctx context.Context, c Cursor) ([]int64, error) {
	if len(c.Running) == 0 {
		return nil, nil
	}
	var still []int64
	// The concatenation has the database go by the ids, and not by the index of running rows.
	const statement = "SELECT id FROM ? WHERE status || '' = 'running' AND id IN (?) ORDER BY id"
	err := cs.db.NewRaw(statement, tables[c.Log], bun.List(c.Running)).Scan(ctx, &still)
	return slices.DeleteFunc(slices.Clone(c.Running), func(id int64) bool {
		_, isRunning := slices.BinarySearch(still, id)
		return isRunning
	}), err
}

func (cs *Cursors) load(
	ctx context.Context, c Cursor, limit int, where bunschema.QueryWithArgs,
) (rows []Row, err error) {
	if limit == 0 {
		return nil, nil
	}
	query := cs.db.NewSelect().Where("?", where).OrderExpr("id").Limit(int64(limit))
	switch c.Log {
	case LogAdmin:
		rows, err = eventRows(ctx, query)
	case LogReaders:
		rows, err = readerRows(ctx, query)
	default:
		rows, err = actionRows(ctx, cs.db, query)
	}
	for i := range rows {
		rows[i].WorkspaceID, rows[i].Workspace, rows[i].Log = c.WorkspaceID, c.Workspace, c.Log
	}
	return rows, err
}

func actionRows(ctx context.Context, q models.Querier, query *bun.SelectQuery) (rows []Row, err error) {
	var actions []*models.Action
	if err := query.Model(&actions).ExcludeColumn("inputs_json", "result_json").Scan(ctx); err != nil {
		return nil, err
	}
	entries, err := entriesOf(ctx, q, actions, false)
	for _, e := range entries {
		record, _ := actionRecord(e) // a trace that was tampered with must not stop the rest, and verify reports it
		a := e.row
		rows = append(rows, Row{ID: a.ID, Ref: a.Ref, At: a.CreatedAt, Status: a.Status, Line: rawjson.Must(record)})
	}
	return rows, err
}

func readerRows(ctx context.Context, query *bun.SelectQuery) (rows []Row, err error) {
	var events []*models.ReaderEvent
	err = query.Model(&events).ExcludeColumn("inputs_json").Scan(ctx)
	for _, e := range events {
		e.CreatedAt = e.CreatedAt.UTC()
		rows = append(rows, Row{ID: e.ID, Ref: e.Ref, At: e.CreatedAt, Status: e.Status, Line: rawjson.Must(e)})
	}
	return rows, err
}

func eventRows(ctx context.Context, query *bun.SelectQuery) (rows []Row, err error) {
	var events []*models.AdminEvent
	err = query.Model(&events).Scan(ctx)
	for _, e := range events {
		MaskEvent(e)
		rows = append(rows, Row{ID: e.ID, Ref: e.Ref, At: e.CreatedAt, Line: rawjson.Must(eventRecord(e))})
	}
	return rows, err
}
