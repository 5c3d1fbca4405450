package audit

import (
	"cmp"
	"context"
	"encoding/csv"
	"io"
	"slices"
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
	LogReaders Log = "readers"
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
	// Reader is who exports. They get the rows and payloads that they may see.
	Reader models.Actor
}

// Record checks the export, and puts it on the record as the change's actor. Call it before Stream.
func (e *Export) Record(ctx context.Context, c *models.Change) (err error) {
	switch e.WorkspaceID, e.Reader = c.Workspace.ID, c.Actor; e.Log {
	case LogAdmin:
		_, err = eventSchema.compile(e.Query)
	case LogReaders:
		_, err = readerSchema.compile(e.Query)
	default:
		_, err = actionSchema.compile(e.Query)
	}
	if e.Log != LogActions {
		err = cmp.Or(c.Actor.Require(models.AuditRead), err)
	}
	if _, cursorErr := e.cursor(); err != nil || cursorErr != nil {
		return cmp.Or(err, cursorErr)
	}
	// A bare word may be from a payload, and admin events are read by people who may not see those.
	shown := slices.Clone(e.Query)
	for i := range shown {
		if shown[i].Key == "" {
			shown[i].Value = "…"
		}
	}
	return c.Note(ctx, "audit.export", string(e.Log), nil, models.Fields{"query": shown.String(), "after": e.After, "others' payloads": strconv.FormatBool(c.Actor.Can(models.AuditPayloads))})
}

func (e Export) cursor() (int64, error) {
	after, err := strconv.ParseInt(cmp.Or(e.After, "0"), 10, 64)
	if err != nil {
		return 0, models.Invalid("after", "%q is not a cursor: use the cursor field of an exported row", e.After)
	}
	return after, nil
}

// Stream streams the rows in constant memory.
func (e Export) Stream(ctx context.Context, q models.Querier, out io.Writer) error {
	after, err := e.cursor()
	if err != nil {
		return err
	}
	next, header := e.nextActions, rawjson.Must(ActionRecord{})
	switch e.Log {
	case LogAdmin:
		next, header = e.nextEvents, rawjson.Must(EventRecord{})
	case LogReaders:
		next, header = e.nextReaders, rawjson.Must(models.ReaderEvent{})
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
		if err != nil || last == 0 && !e.Follow {
			return err
		}
		if after = max(after, last); last == 0 {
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

// finished makes a feed, which sees each row once, wait for a running call rather than pass it by.
func (e Export) finished(query *bun.SelectQuery, table string, after int64) *bun.SelectQuery {
	if !e.Follow && e.After == "" {
		return query
	}
	return query.Where("NOT EXISTS (SELECT 1 FROM "+table+" r WHERE r.status = 'running' AND r.workspace_id = ? AND r.id > ? AND r.id <= ?TableAlias.id)", e.WorkspaceID, after)
}

func (e Export) nextActions(ctx context.Context, q models.Querier, after int64) (rows []jsontext.Value, last int64, err error) {
	f, err := newFinder(q, e.WorkspaceID, e.Reader, e.Query)
	if err != nil {
		return nil, 0, err
	}
	if after == 0 {
		if after, _, err = f.idRange(ctx); err != nil {
			return nil, 0, err
		}
		after--
	}
	var actions []*models.Action
	if err := e.finished(e.batch(q.NewSelect().Model(&actions), after), "ai_actions", after).Scan(ctx); err != nil {
		return nil, 0, err
	}
	for _, action := range actions {
		if last = action.ID; !f.admits(action) {
			continue
		} else if !MaySeePayloads(e.Reader, action) {
			action.InputsJSON, action.ResultJSON = "", ""
		}
		record, err := actionRecord(action)
		if err != nil {
			return nil, 0, err
		}
		rows = append(rows, rawjson.Must(record))
	}
	return rows, last, nil
}

func (e Export) nextEvents(ctx context.Context, q models.Querier, after int64) (rows []jsontext.Value, last int64, err error) {
	var events []*models.AdminEvent
	f, err := eventSchema.compile(e.Query)
	if err != nil {
		return nil, 0, err
	}
	err = e.batch(q.NewSelect().Model(&events), after).Scan(ctx)
	for _, event := range events {
		if last = event.ID; f.matches(event) {
			MaskEvent(event)
			rows = append(rows, rawjson.Must(eventRecord(event)))
		}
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
