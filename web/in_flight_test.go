package web_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/inflight"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// Under a budget of 1 MiB, one such text can arrive in memory, and a second beside it goes to disk.
var largeText = strings.Repeat("a line with \"quotes\" and é\n", 7000)

func tightBudget(c *web.Config) { c.Limits.InFlightBytes = 1 << 20 }

// useUpRoom leaves no room for a result of up to 1 MiB, until free is called.
func useUpRoom(t *testing.T, app *App) (free func()) {
	const size = 1 << 20
	first, second := app.Guard.InFlight.RoomFor("first"), app.Guard.InFlight.RoomFor("second")
	Must(t, first.Take(t.Context(), size))
	Must(t, second.Take(t.Context(), size))
	return func() {
		first.Release()
		second.Release()
	}
}

func awaitWaiting(t *testing.T, app *App, count int64) {
	t.Helper()
	Eventually(t, fmt.Sprint(count, " wait"), func() bool { return app.Guard.InFlight.Usage().Waiting == count })
}

func awaitNothingInFlight(t *testing.T, app *App) {
	t.Helper()
	Eventually(t, "all is given back", func() bool { return app.Guard.InFlight.Usage() == inflight.Usage{} })
}

func textArgument(text string) string { return `{"text":` + string(rawjson.String(text)) + "}" }

// connectTextAPI connects an API with one operation, api_post, which the handler answers.
func connectTextAPI(t *testing.T, app *App, handler http.HandlerFunc) {
	const document = `{"openapi":"3.0.0","info":{"title":"Text","version":"1"},` +
		`"paths":{"/text":{"post":{"operationId":"post","responses":{"200":{"description":"A text"}}}}}}`
	routes := http.NewServeMux()
	routes.HandleFunc("/spec", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, document) })
	routes.Handle("/text", handler)
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	app.Connect("api", "kind: openapi", "url: "+server.URL, "spec: "+server.URL+"/spec")
}

func TestLargeResultsOfEveryKindWaitTheirTurn(t *testing.T) {
	t.Parallel()
	const timeLimit = 2 * time.Second
	app := New(t, tightBudget, func(c *web.Config) { c.Limits.CallTimeout, c.Metrics = timeLimit, true })
	editor := app.Client("editor")
	large := `{"content":[{"type":"text","text":` + string(rawjson.String(largeText)) + `}]}`
	app.ConnectHTTP("json", upstreamtest.Options{Result: large})
	app.ConnectHTTP("events", upstreamtest.Options{Result: large, SSE: true})
	app.ConnectHTTP("stream", upstreamtest.Options{OnlySSE: true})
	process := app.ConnectStdio("local", upstreamtest.Options{}, "sharing: shared")
	connectTextAPI(t, app, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, largeText) })
	warehouse := newWarehouse(t)
	warehouse.connect(app, "db")
	page := editor.Call("create_page_draft", `{"title":"Long","body":"`+strings.Repeat("word ", 9000)+`"}`)
	Equal(t, page.Body, page.Code(), "ok")

	cell := strings.Repeat("c", 3000)
	calls := []struct{ tool, arguments, want string }{
		{"json_write", `{}`, largeText},
		{"events_write", `{}`, largeText},
		{"stream_big", `{"bytes":300000}`, strings.Repeat("x", 300000)},
		{"local_big", `{"bytes":300001}`, strings.Repeat("x", 300001)},
		{"local_big", `{"bytes":300002}`, strings.Repeat("x", 300002)},
		{"api_post", `{}`, largeText},
		{"db_query", statement("SELECT '" + cell + "' AS c FROM orders"), cell + `"}],"rowCount":50`},
		{"get_page", `{"pageId":"long"}`, strings.Repeat("word ", 8999)},
	}
	awaitNothingInFlight(t, app)
	free := useUpRoom(t, app)
	var answers []<-chan Answer
	for i, call := range calls {
		answers = append(answers, editor.Start(t.Context(), call.tool, call.arguments))
		awaitWaiting(t, app, int64(i+1))
	}
	metrics := httptest.NewRecorder()
	app.Monitor.ServeHTTP(metrics, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
	Contains(t, metrics.Body.String(), "behalf_in_flight_waiting 8", `behalf_in_flight_bytes{place="disk"}`)
	Equal(t, "some wait on disk", app.Guard.InFlight.Usage().OnDisk > 0, true)

	// Nothing else is held up: no small call, no stream that calls share, and no database.
	for _, tool := range []string{"stream_echo", "local_echo", "whoami"} {
		Equal(t, tool, editor.Call(tool, `{}`).Code(), "ok")
	}
	warehouse.exec(t, "ALTER TABLE orders ADD COLUMN note TEXT")

	time.Sleep(timeLimit) // which is not the upstreams' silence
	free()
	for i, call := range calls {
		answer := <-answers[i]
		Equal(t, call.tool, answer.Code(), "ok")
		Equal(t, call.tool+" is whole", strings.Contains(answer.Text(), call.want), true)
	}
	for _, action := range app.Actions() {
		Equal(t, action.ToolName, action.Status, models.StatusAutoRun)
	}
	Equal(t, "processes", len(process.PIDs()), 1)
	awaitNothingInFlight(t, app)
}

func TestResultsThatWaitLeaveTheirConnectionsPlacesToOthers(t *testing.T) {
	t.Parallel()
	app := New(t, tightBudget)
	up, editor := app.ConnectHTTP("up", upstreamtest.Options{}, "max_calls: 1"), app.Client("editor")
	free := useUpRoom(t, app)
	var answers []<-chan Answer
	startLarge := func() {
		answers = append(answers, editor.Start(t.Context(), "up_big", `{"bytes":400000}`))
		awaitWaiting(t, app, int64(len(answers)))
	}
	for range 8 {
		startLarge()
	}
	Equal(t, "a small call", editor.Call("up_echo", `{}`).Code(), "ok")

	startLarge() // one too many for its user, so it keeps the place
	answers = append(answers, editor.Start(t.Context(), "up_echo", `{}`))
	Eventually(t, "the next has its intent", func() bool { return len(app.Actions()) == 11 })
	time.Sleep(300 * time.Millisecond)
	Equal(t, "calls that reached the system", len(up.Calls()), 10)
	free()
	for _, answer := range answers {
		Equal(t, "once there is room", (<-answer).Code(), "ok")
	}
}

func TestACancelledCallStopsWaitingForRoom(t *testing.T) {
	t.Parallel()
	app := New(t, tightBudget)
	app.ConnectHTTP("web", upstreamtest.Options{})
	app.ConnectStdio("local", upstreamtest.Options{})
	editor := app.Client("editor")
	editor.Version = Modern
	free := useUpRoom(t, app)
	for _, tool := range []string{"web_big", "local_big"} {
		ctx, hangUp := context.WithCancel(t.Context())
		editor.Start(ctx, tool, `{"bytes":400000}`)
		awaitWaiting(t, app, 1)
		hangUp()
		Eventually(t, "it is cancelled", func() bool { return app.LastAction().Status == models.StatusCancelled })
	}

	// A write has run by then, and the trail says so.
	write := editor.Start(t.Context(), "local_write", textArgument(largeText))
	Eventually(t, "the result is on disk", func() bool { return app.Guard.InFlight.Usage().OnDisk > 0 })
	awaitWaiting(t, app, 1)
	app.Ban("editor")
	answer := <-write
	Equal(t, "the write", answer.Code(), "cancelled")
	Contains(t, answer.Text(), "its outcome is recorded")
	Equal(t, "its row", app.LastAction().Status, models.StatusAutoRun)
	free()
	awaitNothingInFlight(t, app)
}

func TestAnUpstreamThatStallsKeepsNobodyWaiting(t *testing.T) {
	t.Parallel()
	app := New(t, tightBudget)
	app.ConnectHTTP("web", upstreamtest.Options{})
	goOn := make(chan struct{})
	connectTextAPI(t, app, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, largeText)
		_ = http.NewResponseController(w).Flush()
		select {
		case <-goOn:
		case <-r.Context().Done():
		}
		_, _ = io.WriteString(w, largeText)
	})
	editor := app.Client("editor")
	var stalled []<-chan Answer
	for range 6 {
		stalled = append(stalled, editor.Start(t.Context(), "api_post", `{}`))
	}
	Eventually(t, "memory for arrivals is used up", func() bool { return app.Guard.InFlight.Usage().OnDisk > 0 })
	Equal(t, "another result", len(editor.Call("web_big", `{"bytes":2000000}`).Text()), 2000000)
	close(goOn)
	for _, answer := range stalled {
		Equal(t, "a stalled one is whole", (<-answer).Text() == largeText+largeText, true)
	}
	awaitNothingInFlight(t, app)
}

// callWithoutReading sends a call, and never reads its reply.
func callWithoutReading(t *testing.T, client *Client, tool, arguments string) {
	const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`
	body := fmt.Sprintf(call, tool, arguments)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, client.URL, strings.NewReader(body))
	Must(t, err)
	request.Header = http.Header{
		"Authorization": {"Bearer " + client.Token}, "Content-Type": {"application/json"}, "Accept": {"*/*"},
	}
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", request.URL.Host)
	Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	Must(t, conn.(*net.TCPConn).SetReadBuffer(4096))
	Must(t, request.Write(conn))
}

func TestAClientThatDoesNotReadKeepsOnlyItsOwnShare(t *testing.T) {
	t.Parallel()
	const size, arguments = 8_000_000, `{"bytes":8000000}` // more than the system's buffers take
	app := New(t, tightBudget)
	app.ConnectStdio("local", upstreamtest.Options{}, "sharing: shared")
	editor := app.Client("editor")
	for range 2 {
		callWithoutReading(t, editor, "local_big", arguments)
	}
	awaitWaiting(t, app, 1)
	Equal(t, "another user's result", len(app.Client("viewer").Call("local_big", `{"bytes":2000000}`).Text()), 2000000)
	usage := app.Guard.InFlight.Usage()
	Equal(t, "the first still holds its room, and the second waits", usage.InMemory > size && usage.Waiting == 1, true)
}

func TestAClientThatDoesNotReadIsGivenUpOn(t *testing.T) {
	t.Parallel()
	app := New(t, tightBudget, func(c *web.Config) { c.Limits.BodyTimeout = time.Second })
	app.ConnectHTTP("web", upstreamtest.Options{})
	editor := app.Client("editor")
	callWithoutReading(t, editor, "web_big", `{"bytes":8000000}`)
	Eventually(t, "it has room", func() bool { return app.Guard.InFlight.Usage().InMemory > 8000000 })
	Equal(t, "the user's next result", len(editor.Call("web_big", `{"bytes":2000000}`).Text()), 2000000)
	awaitNothingInFlight(t, app)
}

func TestLargeRequestsShareTheBudget(t *testing.T) {
	t.Parallel()
	app := New(t, tightBudget)
	server := app.ConnectHTTP("web", upstreamtest.Options{})
	var releases []func()
	for _, user := range []string{"first", "second"} {
		release, err := app.Guard.InFlight.TakeForRequest(t.Context(), user, 1<<20)
		Must(t, err)
		releases = append(releases, release)
	}
	editor := app.Client("editor")
	large := editor.Start(t.Context(), "web_echo", textArgument(largeText))
	awaitWaiting(t, app, 1)
	Equal(t, "a small one", editor.Call("web_echo", `{}`).Code(), "ok")
	Equal(t, "sent", len(server.Calls()), 1)
	releases[0]()
	Equal(t, "the large one", (<-large).Code(), "ok")
	releases[1]()
	awaitNothingInFlight(t, app)
}

func TestALargeResultIsMaskedAndCountedAfterWaitingOnDisk(t *testing.T) {
	t.Parallel()
	app := New(t, tightBudget)
	app.ConnectHTTP("web", upstreamtest.Options{}, "headers: {X-Key: "+sharedSecret+"}")
	rows := strings.Repeat(`{"note":"nothing to hide"},`, 9000)
	answer := app.Client("editor").Call("web_echo", `{"rows":[`+rows+`{"note":"`+sharedSecret+`"}]}`)
	Contains(t, answer.Text(), rows+`{"note":"[masked]"}`)
	Lacks(t, answer.Body, sharedSecret)
	Equal(t, "records", app.LastAction().RecordCount, 9001)
}

func TestAKeptResultWaitsForRoomAndIsThenDecidedAgain(t *testing.T) {
	t.Parallel()
	app := New(t, tightBudget)
	large := `{"content":[{"type":"text","text":` + string(rawjson.String(largeText)) + `}]}`
	app.ConnectHTTP("web", upstreamtest.Options{Result: large}, "tools: {write: {confirm: true}}")
	editor := app.Client("editor")
	Equal(t, "the first", editor.Call("web_write", `{}`).Code(), "preview")
	for _, what := range []string{"the run", "a replay"} {
		Equal(t, what, editor.Call("web_write", `{"confirm":true}`).Text() == largeText, true)
	}
	awaitNothingInFlight(t, app)
	free := useUpRoom(t, app)
	replay := editor.Start(t.Context(), "web_write", `{"confirm":true}`)
	awaitWaiting(t, app, 1)
	app.Ban("editor")
	free()
	Equal(t, "a replay after a ban", (<-replay).Status, http.StatusForbidden)
}
