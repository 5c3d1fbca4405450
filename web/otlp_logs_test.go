package web_test

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

const collectorKey = "collector-key-4f9c"

func logsTo(collector *Collector, variables ...string) func(*web.Config) {
	variables = append(variables, "OTEL_TRACES_EXPORTER", "none", "OTEL_EXPORTER_OTLP_HEADERS", "x-key="+collectorKey)
	return func(config *web.Config) {
		collector.Option(variables...)(config)
		withMetrics(config)
	}
}

func awaitNoBacklog(app *App) {
	app.T.Helper()
	Eventually(app.T, "no row waits", func() bool {
		return strings.Contains(metricsOf(app), "behalf_otlp_unsent_rows 0\n")
	})
}

// refsInTrail lists the rows of all three logs, in every workspace.
func refsInTrail(app *App) (refs []string) {
	const all = `SELECT ref FROM ai_actions UNION ALL SELECT ref FROM mcp_request_events
		UNION ALL SELECT ref FROM admin_events`
	Must(app.T, app.DB.NewRaw(all).Scan(app.T.Context(), &refs))
	return refs
}

// awaitEachOnce waits until the collector has the whole trail, and checks that it has no row twice.
func awaitEachOnce(app *App, collector *Collector) {
	app.T.Helper()
	refs := refsInTrail(app)
	Eventually(app.T, "the collector has every row", func() bool {
		copies := collector.Copies()
		return !slices.ContainsFunc(refs, func(ref string) bool { return copies[ref] == 0 })
	})
	for ref, copies := range collector.Copies() {
		Equal(app.T, "copies of "+ref, copies, 1)
	}
}

// answering refuses every request, in words that repeat its key.
func answering(status int) Hook {
	return func(w http.ResponseWriter, r *http.Request, _ []byte) bool {
		http.Error(w, "bad key "+r.Header.Get("X-Key"), status)
		return false
	}
}

func addNotes(app *App, count int, text string) {
	app.Change(func(ctx context.Context, c *models.Change) error {
		for range count {
			Must(app.T, c.Note(ctx, "audit.export", "actions", nil, models.Fields{"query": text}))
		}
		return nil
	})
}

func TestEveryLogOfEveryWorkspaceReachesTheCollectorOnce(t *testing.T) {
	t.Parallel()
	app, collector := New(t), NewCollector(t)
	app.ConnectHTTP("up", upstreamtest.Options{}, "headers: {X-Key: "+sharedSecret+"}")
	app.Apply("site: {access: public}")
	app.Client("editor").Call("up_echo", `{"note":"private words"}`)
	addNotes(app, 1200, "more than two batches")

	app = app.Restart(logsTo(collector))
	app.Client("viewer").Call("up_write", `{"note":"private words"}`)
	docsClient(app, "").Call("search_docs", `{"query":"private words"}`)
	other := app.Another("other")
	other.Client("other-admin").Call("whoami", `{}`)
	awaitEachOnce(app, collector)
	for _, workspace := range []*App{app, other} {
		for _, log := range []audit.Log{audit.LogActions, audit.LogReaders, audit.LogAdmin} {
			var bodies strings.Builder
			for _, record := range collector.Records() {
				isOwn := record.Values["behalf.workspace.id"] == workspace.WorkspaceID
				if isOwn && record.EventName == "behalf."+string(log) {
					bodies.WriteString(record.Body.GetStringValue() + "\n")
				}
			}
			export, _ := exported(workspace, audit.Export{Log: log, NoPayloads: true}, "")
			Equal(t, "the bodies are the export of "+string(log), bodies.String() == export, true)
		}
	}
	row := other.LastAction()
	record := collector.Record(row.Ref)
	Equal(t, "a record", record.Values["log.record.uid"]+record.Values["behalf.workspace.name"],
		"actions:"+row.Ref+"other")
	Equal(t, "its time", int64(record.TimeUnixNano), row.CreatedAt.UnixNano())
	Equal(t, "the header", collector.Header().Get("X-Key"), collectorKey)
	Lacks(t, collector.Raw.String(), "private words", sharedSecret)
	Equal(t, "spans, which are off", len(collector.Spans()), 0)

	awaitNoBacklog(app)
	app = app.Restart(logsTo(collector))
	app.Client("editor").Call("whoami", `{}`)
	awaitEachOnce(app, collector)
}

func TestAnAnswerThatAcceptsNothingMovesNoCursor(t *testing.T) {
	t.Parallel()
	apps, collectors := map[string]*App{}, map[string]*Collector{}
	for cause, hook := range map[string]Hook{
		"HTTP 503":                answering(http.StatusServiceUnavailable),
		"HTTP 401":                answering(http.StatusUnauthorized),
		"HTTP 400":                answering(http.StatusBadRequest),
		"OTEL_LOGS_EXPORTER=none": answering(http.StatusNotFound),
		"HTTP 302": func(w http.ResponseWriter, r *http.Request, _ []byte) bool {
			http.Redirect(w, r, "/sign-in", http.StatusFound)
			return false
		},
		"not a collector's": func(w http.ResponseWriter, _ *http.Request, _ []byte) bool {
			w.Header().Set("Content-Type", "text/html; charset=utf-8")
			return false
		},
		"EOF": func(http.ResponseWriter, *http.Request, []byte) bool { panic(http.ErrAbortHandler) },
		"Timeout": func(_ http.ResponseWriter, r *http.Request, _ []byte) bool {
			<-r.Context().Done()
			return false
		},
	} {
		collector := NewCollector(t)
		collector.Use(hook)
		endpoint := collector.URL + "/v1/logs?key=" + collectorKey
		app := New(t, logsTo(collector, "OTEL_EXPORTER_OTLP_LOGS_ENDPOINT", endpoint, "OTEL_EXPORTER_OTLP_TIMEOUT",
			"1000"))
		Equal(t, "a call's error", app.Client("editor").Call("whoami", `{}`).Code(), "ok")
		apps[cause], collectors[cause] = app, collector
	}
	for cause, app := range apps {
		Eventually(t, cause+" is logged", func() bool { return strings.Contains(app.Log.String(), cause) })
		Contains(t, metricsOf(app), fmt.Sprintf("behalf_otlp_unsent_rows %d\n", len(refsInTrail(app))))
		collectors[cause].Use(nil)
	}
	for cause, app := range apps {
		awaitNoBacklog(app)
		Equal(t, "rows at the collector after "+cause, len(collectors[cause].Copies()), len(refsInTrail(app)))
		Lacks(t, app.Log.String(), collectorKey)
	}
}

func TestACollectorIsLeftAloneForAsLongAsItAsks(t *testing.T) {
	t.Parallel()
	collector := NewCollector(t)
	var refusedAt, waited atomic.Int64
	collector.Use(func(w http.ResponseWriter, _ *http.Request, _ []byte) bool {
		if refusedAt.CompareAndSwap(0, time.Now().UnixNano()) {
			w.Header().Set("Retry-After", "2")
			w.WriteHeader(http.StatusTooManyRequests)
			return false
		}
		waited.CompareAndSwap(0, time.Now().UnixNano()-refusedAt.Load())
		return true
	})
	awaitEachOnce(New(t, logsTo(collector)), collector)
	Equal(t, "it waited", time.Duration(waited.Load()) >= 2*time.Second, true)
}

func TestARunningCallHoldsUpNoOtherRowAndGoesOutWhenItEnds(t *testing.T) {
	t.Parallel()
	collector, held := NewCollector(t), NewHeld(t)
	app := New(t, logsTo(collector))
	app.Connect("up", "url: "+held.URL)
	editor := app.Client("editor")
	answered := editor.Start(t.Context(), "up_echo", `{"held":true}`)
	held.Await(t, 1)
	slow := app.LastAction().Ref
	editor.Call("up_echo", `{}`)
	collector.Record(app.LastAction().Ref)
	awaitNoBacklog(app)
	Equal(t, "copies of the running call", collector.Copies()[slow], 0)

	held.Release()
	<-answered
	Equal(t, "its status", collector.Record(slow).Values["behalf.status"], "auto_run")
	awaitEachOnce(app, collector)
}

func TestABatchThatIsTooLargeIsSplit(t *testing.T) {
	t.Parallel()
	collector := NewCollector(t)
	collector.Use(func(w http.ResponseWriter, _ *http.Request, body []byte) bool {
		if len(body) > 20_000 {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		}
		return len(body) <= 20_000
	})
	app := New(t, logsTo(collector))
	addNotes(app, 100, "small")
	addNotes(app, 1, strings.Repeat("large ", 5000))
	addNotes(app, 100, "small")
	awaitEachOnce(app, collector)
	awaitNoBacklog(app)
	bare := slices.DeleteFunc(collector.Records(), func(r Record) bool { return r.Body != nil })
	Equal(t, "records without a body", len(bare), 1)
	Equal(t, "why", bare[0].Values["behalf.omitted"], "too_large")
	Contains(t, app.Log.String(), "went without its body", "ref="+bare[0].Values["behalf.ref"])
	Contains(t, metricsOf(app), "behalf_otlp_incomplete_rows_total 1\n")
}

func TestRowsThatACollectorRejectsAreReportedAndNotSentAgain(t *testing.T) {
	t.Parallel()
	collector := NewCollector(t)
	collector.Use(func(w http.ResponseWriter, _ *http.Request, body []byte) bool {
		if bytes.Contains(body, []byte("behalf.actions")) {
			_, _ = w.Write([]byte("\x0a\x07\x08\x01\x12\x03old")) // partial_success {rejected: 1, error_message: "old"}
		}
		return true
	})
	app := New(t, logsTo(collector))
	app.Client("editor").Call("whoami", `{}`)
	awaitNoBacklog(app)
	id := app.LastAction().ID
	Contains(t, app.Log.String(), "rejected some rows", fmt.Sprintf("log=actions after=%d through=%d", id-1, id))
	Contains(t, metricsOf(app), "behalf_otlp_incomplete_rows_total 1\n")
	awaitEachOnce(app, collector)
}

func TestAPurgeKeepsTheRowsThatWaitForTheCollector(t *testing.T) {
	t.Parallel()
	collector := NewCollector(t)
	app := New(t, logsTo(collector))
	app.Apply("retention: {rows: 2d, payloads: 1d}")
	editor := app.Client("editor")
	purge := func() { Must(t, app.Chain.Purge(t.Context(), models.Now().Add(3*day))) }
	editor.Call("whoami", `{}`)
	awaitNoBacklog(app)

	collector.Use(answering(http.StatusServiceUnavailable))
	editor.Call("made_up", `{"note":"private words"}`)
	unsent := app.LastAction().Ref
	purge()
	Equal(t, "what is left", fmt.Sprint(len(app.Actions()), app.LastAction().Ref, app.LastAction().InputsJSON),
		fmt.Sprint(1, unsent, ""))
	collector.Use(nil)
	collector.Record(unsent)
	awaitNoBacklog(app)
	purge()
	Equal(t, "rows once it is sent", len(app.Actions()), 0)

	app = app.Restart(logsTo(collector))
	Lacks(t, app.Log.String(), "never reached the collector")
	app = app.Restart()
	app.Client("editor").Call("whoami", `{}`)
	purge()
	Equal(t, "rows with logs off", len(app.Actions()), 0)
	Contains(t, app.Restart(logsTo(collector)).Log.String(), "never reached the collector", "log=actions")
}

func TestOnlyTheReplicaWithTheTurnSends(t *testing.T) {
	t.Parallel()
	collector := NewCollector(t)
	app := New(t, logsTo(collector))
	awaitNoBacklog(app)

	app.Exec("INSERT INTO replicas (id, seen_at) SELECT 'other', MAX(seen_at) FROM replicas")
	app.Exec("UPDATE log_sender SET replica_id = 'other'")
	app.Client("editor").Call("whoami", `{}`)
	Eventually(t, "a row has waited for two rounds", func() bool {
		return !strings.Contains(metricsOf(app), "behalf_otlp_lag_seconds 0\n")
	})
	Equal(t, "copies of it", collector.Copies()[app.LastAction().Ref], 0)
	app.Exec("DELETE FROM replicas WHERE id = 'other'") // as a heartbeat does after its silence
	awaitEachOnce(app, collector)
}

func TestTwoReplicasSendEachRowOnce(t *testing.T) {
	t.Parallel()
	NeedPostgres(t)
	collector := NewCollector(t)
	first := New(t, logsTo(collector))
	second := Serve(t, first.Storage(), logsTo(collector))
	second.WorkspaceID = first.WorkspaceID
	var callers sync.WaitGroup
	for _, replica := range []*App{first, second, first, second} {
		editor := replica.Client("editor")
		callers.Go(func() {
			for range 50 {
				Equal(t, "a call's error", editor.Call("whoami", `{}`).Code(), "ok")
			}
		})
	}
	callers.Wait()
	awaitEachOnce(first, collector)

	first.Stop()
	second.Client("editor").Call("whoami", `{}`)
	collector.Record(second.LastAction().Ref)
}
