package audit

import (
	"context"
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

const (
	exportBatch    = 200
	followInterval = 250 * time.Millisecond
)

// Log names one of the trail's tables.
type Log string

// The logs.
const (
	LogActions Log = "actions"
	LogAdmin   Log = "admin"
)

// Export says which rows to write, oldest first, and how.
type Export struct {
	WorkspaceID string
	Log         Log
	Query       Query
	CSV         bool   // otherwise JSON Lines
	After       string // the cursor of the last row already seen
	Follow      bool   // keep writing new rows until the context ends
}

// Stream streams the rows in constant memory.
func (e Export) Stream(ctx context.Context, q models.Querier, out io.Writer) error {
	var after int64
	if e.After != "" {
		var err error
		if after, err = strconv.ParseInt(e.After, 10, 64); err != nil {
			return models.Invalid("after", "%q is not a cursor: use the cursor field of an exported row", e.After)
		}
	}
	next, header := e.nextActions, rawjson.Must(ActionRecord{})
	if e.Log == LogAdmin {
		next, header = e.nextEvents, rawjson.Must(EventRecord{})
	}
	for first := true; ; first = false {
		rows, last, err := next(ctx, q, after)
		if err != nil {
			return err
		}
		if e.CSV && first {
			err = writeCSVHeader(out, header)
		}
		if err == nil {
			err = e.write(out, rows)
		}
		if err != nil || len(rows) < exportBatch && !e.Follow {
			return err
		}
		if after = max(after, last); len(rows) < exportBatch {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(followInterval):
			}
		}
	}
}

func (e Export) batch(query *bun.SelectQuery, after int64) *bun.SelectQuery {
	return query.Where("workspace_id = ? AND id > ?", e.WorkspaceID, after).OrderExpr("id").Limit(exportBatch)
}

func (e Export) nextActions(ctx context.Context, q models.Querier, after int64) (rows []jsontext.Value, last int64, err error) {
	var actions []*models.Action
	query := e.batch(q.NewSelect().Model(&actions), after)
	if e.Follow || e.After != "" {
		// A feed sees each row once, so it waits for a running call rather than pass it by.
		query.Where("NOT EXISTS (SELECT 1 FROM ai_actions r WHERE r.status = 'running' AND r.workspace_id = ? AND r.id > ? AND r.id <= action.id)", e.WorkspaceID, after)
	}
	if err := actionSchema.filter(query, e.Query); err != nil {
		return nil, 0, err
	}
	if err := query.Scan(ctx); err != nil {
		return nil, 0, err
	}
	for _, action := range actions {
		record, err := actionRecord(action)
		if err != nil {
			return nil, 0, err
		}
		rows, last = append(rows, rawjson.Must(record)), action.ID
	}
	return rows, last, nil
}

func (e Export) nextEvents(ctx context.Context, q models.Querier, after int64) (rows []jsontext.Value, last int64, err error) {
	var events []*models.AdminEvent
	query := e.batch(q.NewSelect().Model(&events), after)
	if err := eventSchema.filter(query, e.Query); err != nil {
		return nil, 0, err
	}
	err = query.Scan(ctx)
	for _, event := range events {
		rows, last = append(rows, rawjson.Must(eventRecord(event))), event.ID
	}
	return rows, last, err
}

func (e Export) write(out io.Writer, rows []jsontext.Value) error {
	for _, row := range rows {
		var err error
		if e.CSV {
			err = writeCSV(out, row, cellOf)
		} else {
			_, err = out.Write(append(row, '\n'))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func writeCSVHeader(out io.Writer, record jsontext.Value) error {
	return writeCSV(out, record, func(_ rawjson.Object, field rawjson.Member) string { return field.Key })
}

// writeCSV derives a line from the JSON record, so the two formats cannot drift apart.
func writeCSV(out io.Writer, record jsontext.Value, cell func(rawjson.Object, rawjson.Member) string) error {
	fields, err := rawjson.ParseObject(record)
	if err != nil {
		return err
	}
	cells := make([]string, len(fields))
	for i, field := range fields {
		cells[i] = cell(fields, field)
	}
	return csv.NewWriter(out).WriteAll([][]string{cells})
}

func cellOf(record rawjson.Object, field rawjson.Member) string {
	if field.Value.Kind() != '"' {
		return string(field.Value)
	}
	text := record.Text(field.Key)
	// A spreadsheet would run it as a formula; the apostrophe keeps it text.
	if start := strings.TrimLeft(text, " \t\r\n"); start != "" && strings.ContainsRune("=+-@", rune(start[0])) {
		return "'" + text
	}
	return text
}
