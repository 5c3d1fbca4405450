package audit

import (
	"context"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

const exportBatch = 200

// readerOf checks the query against a log, and returns what reads its matches.
func (e Export) readerOf(ctx context.Context, q models.Querier, log Log, query Query) (readLines, error) {
	switch log {
	case LogAdmin:
		f, err := eventSchema.compile(query)
		return func(ctx context.Context, after int64) ([]line, int64, error) { return e.events(ctx, q, f, after) }, err
	case LogReaders:
		f, err := readerSchema.compile(query)
		return func(ctx context.Context, after int64) ([]line, int64, error) { return e.readers(ctx, q, f, after) }, err
	}
	f, err := newFinder(q, e.WorkspaceID, e.Reader, query)
	if e.WholeCalls {
		f, err = newCallFinder(ctx, q, e.WorkspaceID, e.Reader, query)
	}
	return func(ctx context.Context, after int64) ([]line, int64, error) { return e.actions(ctx, f, after) }, err
}

func (e Export) batch(query *bun.SelectQuery, after int64) *bun.SelectQuery {
	return query.Where("workspace_id = ? AND id > ?", e.WorkspaceID, after).OrderExpr("id").Limit(exportBatch)
}

// finished makes a feed, which sees each row once, wait for a running call rather than pass it by.
func (e Export) finished(query *bun.SelectQuery, table string, after int64) *bun.SelectQuery {
	if !e.Follow && e.After == "" {
		return query
	}
	const noneRunning = `NOT EXISTS (SELECT 1 FROM ? r
		WHERE r.status = 'running' AND r.workspace_id = ? AND r.id > ? AND r.id <= ?TableAlias.id)`
	return query.Where(noneRunning, bun.Safe(table), e.WorkspaceID, after)
}

// idBeforeSpan is an id before all the rows of the filter's span.
func (f *finder) idBeforeSpan(ctx context.Context) (id int64, err error) {
	// The sum has the database go by the index of times.
	const statement = `SELECT COALESCE((SELECT MIN(id + 0) - 1 FROM ai_actions WHERE workspace_id = ? AND created_at >= ?),
		(SELECT MAX(id) FROM ai_actions), 0)`
	err = f.q.NewRaw(statement, f.workspaceID, f.Since).Scan(ctx, &id)
	return id, err
}

func (e Export) actions(ctx context.Context, f *finder, after int64) (lines []line, last int64, err error) {
	if after == 0 && !f.Since.IsZero() {
		if after, err = f.idBeforeSpan(ctx); err != nil {
			return nil, 0, err
		}
	}
	var rows []*models.Action
	if err := e.finished(e.batch(f.q.NewSelect().Model(&rows), after), "ai_actions", after).Scan(ctx); err != nil {
		return nil, 0, err
	}
	entries, err := entriesOf(ctx, f.q, rows, f.hasBareWord())
	if err != nil {
		return nil, 0, err
	}
	for _, entry := range entries {
		row, matched := entry.row, entry.call
		last = row.ID
		if !e.WholeCalls {
			matched = entry.alone(f.hasBareWord())
		}
		if !f.admits(matched) {
			continue
		}
		if e.NoPayloads || !maySeePayloads(e.Reader, row.UserID) {
			row.InputsJSON, row.ResultJSON = "", ""
		}
		record, err := actionRecord(entry)
		if err != nil {
			return nil, 0, err
		}
		lines = append(lines, line{
			id: row.ID, at: row.CreatedAt, record: rawjson.Must(record),
			callID: entry.call.ID, hasCard: row.ApprovalRef != "", isStray: !f.admits(entry.call),
		})
	}
	return lines, last, nil
}

// alone is the row with its own fields, for a filter. Only its outcome is the call's.
func (e entry) alone(withWords bool) *Call {
	alone := &Call{Action: *e.row, Outcome: e.call.Outcome, ApprovedBy: e.approvedBy}
	if withWords {
		alone.words = summaryOf(e.row.InputsJSON)
	}
	return alone
}

func (e Export) events(ctx context.Context, q models.Querier, f *filter[*models.AdminEvent], after int64) (lines []line, last int64, err error) {
	var events []*models.AdminEvent
	err = e.batch(q.NewSelect().Model(&events), after).Scan(ctx)
	for _, event := range events {
		last = event.ID
		if f.matches(event) {
			MaskEvent(event)
			lines = append(lines, line{id: event.ID, at: event.CreatedAt, record: rawjson.Must(eventRecord(event))})
		}
	}
	return lines, last, err
}

func (e Export) readers(ctx context.Context, q models.Querier, f *filter[*models.ReaderEvent], after int64) (lines []line, last int64, err error) {
	var events []*models.ReaderEvent
	err = e.finished(e.batch(q.NewSelect().Model(&events), after), "mcp_request_events", after).Scan(ctx)
	for _, event := range events {
		last = event.ID
		if !f.matches(event) {
			continue
		}
		if e.NoPayloads || event.Visitor != "" && !e.Reader.Can(models.AuditPayloads) {
			event.InputsJSON = ""
		}
		event.CreatedAt = event.CreatedAt.UTC()
		lines = append(lines, line{id: event.ID, at: event.CreatedAt, record: rawjson.Must(event)})
	}
	return lines, last, err
}
