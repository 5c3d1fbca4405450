package audit

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/jobs"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

const followInterval = 250 * time.Millisecond

// Log names one of the trail's tables.
type Log string

// The logs. Only an export takes LogAll.
const (
	LogActions Log = "actions"
	LogReaders Log = "readers"
	LogAdmin   Log = "admin"
	LogAll     Log = "all"
)

// Export says which rows to write, oldest first, and how.
type Export struct {
	WorkspaceID string
	Log         Log
	Query       Query
	CSV         bool   // otherwise JSON Lines
	After       string // the cursor of the last row already seen
	Follow      bool   // keep writing new rows until the context ends
	NoPayloads  bool
	// OnOutage, if set, is told of each read that fails while following, which is then tried again.
	OnOutage func(error)
	// WholeCalls asks for every row of the calls that match, as a page counts them. Otherwise each row matches by itself.
	WholeCalls bool
	// Reader is who exports. They get the rows and payloads that they may see.
	Reader models.Actor
}

// Exported is how much an export wrote. Strays is the rows that match as steps of a card whose call does not,
// and Calls is the calls of the other rows.
type Exported struct{ Rows, Calls, Strays int64 }

func (e Export) logs() []Log {
	if e.Log == LogAll {
		return []Log{LogActions, LogReaders, LogAdmin}
	}
	return []Log{cmp.Or(e.Log, LogActions)}
}

// Record checks the export, and puts it on the record as the change's actor. Call it before Stream.
func (e *Export) Record(ctx context.Context, c *models.Change) error {
	e.WorkspaceID, e.Reader = c.Workspace.ID, c.Actor
	if e.Log != LogActions {
		if err := c.Actor.Require(models.AuditRead); err != nil {
			return err
		}
	}
	if _, err := e.feeds(ctx, c); err != nil {
		return err
	}
	// A bare word may be from a payload, and admin events are read by people who may not see those.
	shown := slices.Clone(e.Query)
	for i := range shown {
		if shown[i].Key == "" {
			shown[i].Value = "…"
		}
	}
	withPayloads := c.Actor.Can(models.AuditPayloads) && !e.NoPayloads
	fields := models.Fields{"query": shown.String(), "after": e.After, "others' payloads": strconv.FormatBool(withPayloads)}
	return c.Note(ctx, "audit.export", string(e.Log), nil, fields)
}

// cursorSeparator is between the ids in a cursor of all logs.
const cursorSeparator = "-"

// cursor is the id of the last row seen of each log.
func (e Export) cursor() ([]int64, error) {
	ids := make([]int64, len(e.logs()))
	if e.After == "" || e.After == "0" {
		return ids, nil
	}
	const problem = "%q is not a cursor of this log: use the cursor field of a row that was exported with the same --log"
	parts := strings.Split(e.After, cursorSeparator)
	if len(parts) != len(ids) {
		return nil, models.Invalid("after", problem, e.After)
	}
	for i, part := range parts {
		var err error
		if ids[i], err = strconv.ParseInt(part, 10, 64); err != nil {
			return nil, models.Invalid("after", problem, e.After)
		}
	}
	return ids, nil
}

// Stream streams the rows in constant memory, but for the id of each call that had a card.
// One that follows counts nothing.
func (e Export) Stream(ctx context.Context, q models.Querier, out io.Writer) (written Exported, err error) {
	feeds, err := e.feeds(ctx, q)
	if err != nil {
		return written, err
	}
	write, err := e.lineWriter(out)
	if err != nil {
		return written, err
	}
	carded := map[int64]bool{}
	for {
		from, next, err := feeds.next(ctx)
		if err != nil && e.Follow && e.OnOutage != nil && ctx.Err() == nil {
			e.OnOutage(err)
			err = nil
		}
		switch {
		case err != nil || from == nil && !e.Follow:
			return written, err
		case from == nil && !jobs.Sleep(ctx, followInterval):
			return written, ctx.Err()
		case from == nil:
			continue
		}
		if e.Log == LogAll {
			if next.record, err = feeds.withLog(from, next.record); err != nil {
				return written, err
			}
		}
		if err := write(next.record); err != nil {
			return written, err
		}
		if !e.Follow { // which never ends, so carded would only grow
			written.count(next, carded)
		}
	}
}

func (e *Exported) count(written line, carded map[int64]bool) {
	e.Rows++
	switch {
	case written.isStray:
		e.Strays++
	case written.callID != 0 && !carded[written.callID]:
		e.Calls++
		if written.hasCard {
			carded[written.callID] = true
		}
	}
}

// columns is the keys of the export's records. The cursor is last, where a script finds it without parsing the line.
func (e Export) columns() (keys []string, err error) {
	if e.Log == LogAll {
		keys = []string{"log"}
	}
	blank := map[Log][]byte{
		LogActions: rawjson.Must(ActionRecord{}), LogReaders: rawjson.Must(models.ReaderEvent{}), LogAdmin: rawjson.Must(EventRecord{}),
	}
	for _, log := range e.logs() {
		fields, err := rawjson.ParseObject(blank[log])
		if err != nil {
			return nil, err
		}
		for _, field := range fields {
			if field.Key != "cursor" && !slices.Contains(keys, field.Key) {
				keys = append(keys, field.Key)
			}
		}
	}
	return append(keys, "cursor"), nil
}
