package web_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// Each database has a writer of its own, and these tests hold both to one behaviour.

func newTrailWriter(app *App) *audit.Writer {
	trail, err := audit.NewWriter(context.Background(), app.DB, nil)
	Must(app.T, err)
	app.T.Cleanup(func() { Must(app.T, trail.Close()) })
	return trail
}

func bareRow(app *App) *models.Action {
	return &models.Action{Ref: models.NewRef(), WorkspaceID: app.WorkspaceID, CreatedAt: models.Now(), Status: models.StatusAutoRun}
}

// A column that is added to Action must be added to both writers.
func TestTheTrailKeepsEveryFieldOfARow(t *testing.T) {
	t.Parallel()
	app := New(t)
	trail, row := newTrailWriter(app), new(models.Action)
	for field, value := range reflect.ValueOf(row).Elem().Fields() {
		switch {
		case value.Kind() == reflect.String:
			value.SetString(field.Name + ` '); -- "\u0000" \ $1 ? ` + "\n\t\x01é😀\u2028")
		case value.CanInt():
			value.SetInt(int64(field.Index[0]))
		case value.Kind() == reflect.Bool:
			value.SetBool(true)
		}
	}
	row.WorkspaceID, row.CreatedAt, row.Via = app.WorkspaceID, models.Now(), ""
	Must(t, trail.Insert(row, audit.AnyVersion, nil))
	stored := app.LastAction()
	Equal(t, "its time", stored.CreatedAt.Equal(row.CreatedAt), true)
	stored.ID, stored.ReplicaID, stored.CreatedAt = row.ID, row.ReplicaID, row.CreatedAt
	Equal(t, "the row", *stored, *row)
}

func TestOfManyWritesAtOnceOnlyTheBadOnesFail(t *testing.T) {
	t.Parallel()
	app := New(t)
	trail, taken := newTrailWriter(app), bareRow(app)
	Must(t, trail.Insert(taken, audit.AnyVersion, nil))
	workspace, err := models.GetWorkspace(t.Context(), app.DB, app.WorkspaceID)
	Must(t, err)
	var group sync.WaitGroup
	for i := range 120 {
		group.Go(func() {
			switch row := bareRow(app); i % 4 {
			case 0:
				row.Ref = taken.Ref
				Equal(t, "a ref that is taken fails", trail.Insert(row, workspace.Version, nil) != nil, true)
			case 1:
				Equal(t, "an old version is stale", errors.Is(trail.Insert(row, workspace.Version-1, nil), audit.ErrStale), true)
			default:
				Equal(t, "a sound row", trail.Insert(row, workspace.Version, nil), nil)
			}
		})
	}
	group.Wait()
	Equal(t, "rows", len(app.Actions()), 61)
}

func TestARowThatIsLeftOutLeavesNothingOfItsCondition(t *testing.T) {
	t.Parallel()
	app := New(t)
	trail := newTrailWriter(app)
	mark := func(ctx context.Context, tx bun.Tx) error { return models.Setting("mark").SetIn(ctx, tx, "set") }
	once := audit.Count{Counter: "once", Over: models.Over{Calls: 1, Per: time.Hour}}
	Must(t, trail.Insert(bareRow(app), audit.AnyVersion, nil, once))
	before := app.Domain()

	Equal(t, "stale", errors.Is(trail.Insert(bareRow(app), 1<<40, mark), audit.ErrStale), true)
	roomy := audit.Count{Counter: "roomy", Over: models.Over{Calls: 9, Per: time.Hour}}
	full, isFull := errors.AsType[*audit.FullError](trail.Insert(bareRow(app), audit.AnyVersion, mark, roomy, once))
	Equal(t, "full", isFull && len(full.Until) == 1, true)
	Equal(t, "minutes until there is room", time.Until(full.Until["once"]).Round(10*time.Minute), time.Hour)
	Equal(t, "what is stored", app.Domain(), before)
	Equal(t, "rows", len(app.Actions()), 1)

	once.Waived = true
	Must(t, trail.Insert(bareRow(app), audit.AnyVersion, mark, roomy, once))
	Equal(t, "counted calls, and the mark", fmt.Sprint(countRows(app, "counted_calls"), countRows(app, "settings WHERE name = 'mark'")), "3 1")
}

// A reader that has seen an id never finds a lower one later, whichever replica and kind of commit wrote it.
func TestRowsOfSeveralWritersAppearInTheOrderOfTheirIDs(t *testing.T) {
	t.Parallel()
	app := New(t)
	trails := []*audit.Writer{newTrailWriter(app), newTrailWriter(app)}
	conditions := []audit.Condition{nil, nil, func(context.Context, bun.Tx) error { return nil }}
	const writers, each = 12, 40
	var group sync.WaitGroup
	var finished atomic.Int64
	for i := range writers {
		group.Go(func() {
			defer finished.Add(1)
			for range each {
				Equal(t, "a write", trails[i%2].Insert(bareRow(app), audit.AnyVersion, conditions[i%3]), nil)
			}
		})
	}
	var seen int
	for cursor, isLast := int64(0), false; !isLast; {
		isLast = finished.Load() == writers
		var ids []int64
		Must(t, app.DB.NewRaw("SELECT id FROM ai_actions WHERE id > ? ORDER BY id", cursor).Scan(t.Context(), &ids))
		if seen += len(ids); len(ids) > 0 {
			cursor = ids[len(ids)-1]
		}
	}
	group.Wait()
	Equal(t, "rows that the cursor met", seen, writers*each)
}

// PostgreSQL keeps the function's plans until it next analyses the tables, which may be long after they have grown.
func TestAPlanForAnEmptyTrailReadsLittleOfALongOne(t *testing.T) {
	t.Parallel()
	NeedPostgres(t)
	app := New(t)
	Must(t, newTrailWriter(app).Insert(bareRow(app), audit.AnyVersion, nil))
	app.Exec("ANALYZE")
	const (
		write = `SELECT write_trail(1, 'p', 0,
			jsonb_build_array(to_jsonb(a) || jsonb_build_object('ref', gen_random_uuid(), 'version', -1, 'counts',
				'[{"counter": "c", "calls": 9, "per": 0, "waived": false}]'::jsonb)),
			jsonb_build_array(to_jsonb(a), to_jsonb(a) || '{"source": "reader"}')) FROM ai_actions a WHERE id = 1`
		grow = `INSERT INTO counted_calls SELECT 'c', n, 0, 0 FROM generate_series(2, 3000) n;
			INSERT INTO ai_actions SELECT (jsonb_populate_record(a, jsonb_build_object('id', -n, 'ref', n))).*
			FROM ai_actions a, generate_series(1, 500) n WHERE id = 1;
			INSERT INTO mcp_request_events (ref, workspace_id, replica_id, created_at, source, tool_name, visitor, client,
				status, error, record_count, duration_ms, inputs_json)
			SELECT n, '', '', now(), '', '', '', '', '', '', 0, 0, '' FROM generate_series(1, 500) n`
		rowsRead = "SELECT SUM(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class WHERE relnamespace = 'public'::regnamespace"
	)
	var before, after int
	Must(t, models.IgnoreRollBack(app.DB.Write(t.Context(), func(ctx context.Context, tx bun.Tx) error {
		_, err := tx.ExecContext(ctx, write+";"+grow+"; SET LOCAL enable_seqscan = off")
		Must(t, err)
		Must(t, tx.NewRaw(rowsRead).Scan(ctx, &before))
		_, err = tx.ExecContext(ctx, write)
		Must(t, err)
		Must(t, tx.NewRaw(rowsRead).Scan(ctx, &after))
		return models.ErrRollBack
	})))
	if read := after - before; read < 1 || read > 20 {
		t.Errorf("one write read %d rows", read)
	}
}

func TestAFeedOutlivesAnOutageWithoutAGapOrARepeat(t *testing.T) {
	t.Parallel()
	app := New(t)
	client := app.Client("editor")
	var feed Buffer
	var outages atomic.Int64
	export := audit.Export{WorkspaceID: app.WorkspaceID, Reader: Operator, Follow: true, OnOutage: func(error) { outages.Add(1) }}
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		_, err := export.Stream(ctx, app.DB, &feed)
		ended <- err
	}()
	callAndAwait := func() {
		client.Call("whoami", `{}`)
		ref := app.LastAction().Ref
		Eventually(t, "the feed has the row", func() bool { return strings.Contains(feed.String(), ref) })
	}
	callAndAwait()
	app.Exec("ALTER TABLE ai_actions RENAME TO unreadable")
	Eventually(t, "a read fails", func() bool { return outages.Load() > 0 })
	app.Exec("ALTER TABLE unreadable RENAME TO ai_actions")
	callAndAwait()
	stop()
	Equal(t, "it ended with its context", errors.Is(<-ended, context.Canceled), true)
	Equal(t, "lines", strings.Count(feed.String(), "\n"), 2)
}
