package web_test

import (
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

const (
	clientTrace       = "0af7651916cd43dd8448eb211c80319c"
	clientSpan        = "b7ad6b7169203331"
	clientTraceparent = "00-" + clientTrace + "-" + clientSpan + "-01"
	everyStage        = "decide, record intent, run, filter, record outcome"
	noRunStages       = "decide, record outcome"
)

func traced(t *testing.T, variables ...string) (*App, *Collector) {
	collector := NewCollector(t)
	return New(t, collector.Option(append(variables, "OTEL_LOGS_EXPORTER", "none")...), withMetrics), collector
}

func withMetrics(config *web.Config) { config.Metrics = true }

func metricsOf(app *App) string {
	recorder := httptest.NewRecorder()
	app.Monitor.ServeHTTP(recorder, httptest.NewRequestWithContext(app.T.Context(), http.MethodGet, "/metrics", nil))
	return recorder.Body.String()
}

// stagesOf lists the stages after the last decision, since a call on a stale snapshot is decided twice.
func stagesOf(stages []Span) string {
	var names []string
	for _, stage := range stages {
		if stage.Name == "decide" {
			names = nil
		}
		names = append(names, stage.Name)
	}
	return strings.Join(names, ", ")
}

func runOf(stages []Span) Span {
	return stages[slices.IndexFunc(stages, func(s Span) bool { return s.Name == "run" })]
}

func describeSpan(s Span, keys ...string) string {
	words := []string{s.Name}
	for _, key := range keys {
		words = append(words, s.Values[key])
	}
	return strings.Join(words, "|")
}

func callWithMeta(client *Client, tool, meta string) Answer {
	answer, err := client.Request(context.Background(), "tools/call", tool, `"name":"`+tool+`","_meta":`+meta)
	Must(client.T, err)
	return answer
}

func TestATraceGoesFromTheClientToEveryKindOfUpstream(t *testing.T) {
	t.Parallel()
	app, collector := traced(t, "OTEL_SERVICE_NAME", "gate", "OTEL_RESOURCE_ATTRIBUTES", "team=a%20b",
		"OTEL_EXPORTER_OTLP_COMPRESSION", "gzip", "OTEL_EXPORTER_OTLP_HEADERS", "Authorization=Bearer%20key")
	upstreams := map[string]func() []upstreamtest.Received{
		"legacy": app.ConnectHTTP("legacy", upstreamtest.Options{}).Calls,
		"modern": app.ConnectHTTP("modern", upstreamtest.Options{Modern: true}).Calls,
		"sse":    app.ConnectHTTP("sse", upstreamtest.Options{OnlySSE: true}).Calls,
		"stdio":  app.ConnectStdio("stdio", upstreamtest.Options{}).Calls,
	}
	editor := app.Client("editor")
	editor.Header = http.Header{"Traceparent": {clientTraceparent}, "Tracestate": {"a=smuggled"},
		"Baggage": {"b=smuggled"}}
	for name, received := range upstreams {
		Equal(t, "the result", editor.Call(name+"_echo", `{"a":1}`).Text(), `{"a":1}`)
		ref := app.LastAction().Ref
		call, stages := collector.Call(ref)
		Equal(t, "the parent", call.Trace+call.Parent, clientTrace+clientSpan)
		Equal(t, "its kind and status", fmt.Sprint(call.Kind, call.Status.GetCode()),
			"SPAN_KIND_SERVER STATUS_CODE_UNSET")
		Equal(t, "the call", describeSpan(call, "behalf.connection", "behalf.step", "behalf.status", "service.name",
			"team"),
			"tools/call "+name+"_echo|"+name+"|run|auto_run|gate|a b")
		Equal(t, "its stages", stagesOf(stages), everyStage)
		for _, stage := range stages {
			Equal(t, "the ref of "+stage.Name, stage.Values["behalf.ref"], ref)
		}
		sent := received()[0]
		Equal(t, name+"'s _meta", sent.Traceparent, runOf(stages).Traceparent()+"01")
		if name != "stdio" {
			Equal(t, name+"'s header", sent.Header.Get("Traceparent"), sent.Traceparent)
		}
		Lacks(t, fmt.Sprint(sent), "smuggled")
	}
	Lacks(t, collector.Raw.String(), "smuggled")
	Equal(t, "the collector's header", collector.Header().Get("Authorization"), "Bearer key")
	Equal(t, "its encoding", collector.Header().Get("Content-Encoding"), "gzip")
	Equal(t, "log records, which are off", len(collector.Records()), 0)

	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/spec.yaml" {
			_, _ = io.WriteString(w, shelvesDocument)
			return
		}
		_, _ = io.WriteString(w, r.Header.Get("Traceparent"))
	}))
	defer api.Close()
	app.Connect("api", "kind: openapi", "url: "+api.URL, "spec: "+api.URL+"/spec.yaml")
	seen := editor.Call("api_getShelf", `{"name":"a"}`).Text()
	_, stages := collector.Call(app.LastAction().Ref)
	Equal(t, "the API's header", seen, runOf(stages).Traceparent()+"01")
}

func TestWhichTraceparentACallJoins(t *testing.T) {
	t.Parallel()
	app, collector := traced(t)
	up, editor := app.ConnectHTTP("up", upstreamtest.Options{}), app.Client("editor")
	const proxyTrace = "11111111111111111111111111111111"
	const fromProxy = "00-" + proxyTrace + "-2222222222222222-01"
	for _, c := range []struct{ header, meta, trace, link string }{
		{"", `"` + clientTraceparent + `"`, clientTrace, ""},
		{clientTraceparent, `"` + clientTraceparent + `"`, clientTrace, ""},
		{fromProxy, `"` + clientTraceparent + `"`, clientTrace, proxyTrace},
		{fromProxy, `"00-nonsense"`, proxyTrace, ""},
		{fromProxy, `{"a":1}`, proxyTrace, ""},
		{clientTraceparent + `","x":"y`, `null`, "", ""},
		{"00-" + strings.Repeat("0", 32) + "-" + clientSpan + "-01", `"` + strings.Repeat("f", 100_000) + `"`, "", ""},
	} {
		editor.Header.Set("Traceparent", c.header)
		Equal(t, "the result", callWithMeta(editor, "up_echo", `{"traceparent":`+c.meta+`}`).Text(), `{}`)
		call, _ := collector.Call(app.LastAction().Ref)
		joined, linked := "", ""
		if call.Parent != "" {
			joined = call.Trace
		}
		for _, link := range call.Links {
			linked += hex.EncodeToString(link.TraceId)
		}
		Equal(t, "the parent and the link under "+c.header, joined+" "+linked, c.trace+" "+c.link)
	}

	editor.Header.Set("Traceparent", "00-"+clientTrace+"-"+clientSpan+"-00")
	editor.Call("up_echo", `{}`)
	unsampled, sent := app.LastAction().Ref, up.Calls()[len(up.Calls())-1].Traceparent
	Equal(t, "an unsampled trace upstream", sent[3:35]+sent[52:], clientTrace+"-00")
	app.Stop()
	Lacks(t, collector.Raw.String(), unsampled)
}

func TestWithoutTracesNoTraceparentGoesUpstream(t *testing.T) {
	t.Parallel()
	withoutPropagators, _ := traced(t, "OTEL_PROPAGATORS", "none")
	for _, app := range []*App{New(t), withoutPropagators} {
		up, editor := app.ConnectHTTP("up", upstreamtest.Options{}), app.Client("editor")
		editor.Header.Set("Traceparent", clientTraceparent)
		callWithMeta(editor, "up_echo", `{"traceparent":"`+clientTraceparent+`"}`)
		Equal(t, "what arrived", up.Calls()[0].Traceparent+up.Calls()[0].Header.Get("Traceparent"), "")
	}
}

func TestSpansSayHowACallEndedAndHoldNoPayload(t *testing.T) {
	t.Parallel()
	app, collector := traced(t)
	app.ConnectHTTP("up", upstreamtest.Options{}, "headers: {X-Key: "+sharedSecret+"}")
	app.ConnectHTTP("sad",
		upstreamtest.Options{Result: `{"isError":true,"content":[{"type":"text","text":"private reason"}]}`})
	connectLibrary(app, "lib", Legacy)
	editor := app.Client("editor")
	for _, c := range []struct{ method, params, want, stages string }{
		{"tools/call", `"name":"up_env"`, "tools/call up_env|run|auto_run||", everyStage},
		{"tools/call", `"name":"sad_echo","arguments":{"a":"private"}`, "tools/call sad_echo|run|errored|tool_error|",
			everyStage},
		{"tools/call", `"name":"up_crash"`, "tools/call up_crash|run|unknown|upstream_error|", everyStage},
		{"tools/call", `"name":"private name"`, "tools/call|refuse|errored|unknown_tool|5", noRunStages},
		{"tools/call", `"name":"whoami","arguments":{"private":1}`,
			"tools/call whoami|refuse|errored|invalid_arguments|8", noRunStages},
		{"tools/call", `"name":"schedule_pages","arguments":` + schedule,
			"tools/call schedule_pages|preview|auto_run||", everyStage},
		{"resources/read", `"uri":"doc://shelf/private"`, "resources/read|run|auto_run||", everyStage},
		{"prompts/get", `"name":"lib_review","arguments":{"topic":"private"}`, "prompts/get lib_review|run|auto_run||",
			everyStage},
	} {
		_, err := editor.Request(t.Context(), c.method, "", c.params)
		Must(t, err)
		call, stages := collector.Call(app.LastAction().Ref)
		Equal(t, c.params, describeSpan(call, "behalf.step", "behalf.status", "error.type", "behalf.gate"), c.want)
		Equal(t, "its stages", stagesOf(stages), c.stages)
		Equal(t, "it failed", call.Status.GetCode() == tracepb.Status_STATUS_CODE_ERROR,
			call.Values["error.type"] != "")
	}

	restore := app.FailWrites("INSERT", "ai_actions")
	call, stages := collector.Call(editor.Call("up_echo", `{}`).Refusal().Text("ref"))
	restore()
	Equal(t, "an unrecorded call", call.Values["error.type"]+": "+stagesOf(stages),
		"audit_unavailable: decide, record intent")
	Lacks(t, collector.Raw.String(), "private", sharedSecret, editor.Token, "editor@", "the disk is full")
}

func TestACardsReadsAndRunAreInTheTraceOfItsCall(t *testing.T) {
	t.Parallel()
	app, collector := traced(t)
	p := &parked{App: app, up: app.ConnectHTTP("up", upstreamtest.Options{}), client: app.Client("editor")}
	app.Apply(writesNeedAnApprover + "\nconnections: [{name: up, tools: {write: {before: {tool: echo, args: {}}}}}]")
	p.client.Header.Set("Traceparent", clientTraceparent)
	p.ref = p.parks("up_write", `{"id":1}`)
	parking, stages := collector.Call(p.ref)
	Equal(t, "the parked call", describeSpan(parking, "behalf.step", "behalf.status", "error.type", "behalf.card"),
		"tools/call up_write|park|awaiting_user_approval||"+p.ref)
	Equal(t, "its stages", stagesOf(stages), noRunStages)

	p.approve("approver")
	Eventually(t, "the card runs", func() bool { return strings.HasSuffix(p.statuses(), "approved") })
	var children []string
	for _, row := range app.Actions() {
		if call, stages := collector.Call(row.Ref); call.Parent == parking.ID && stagesOf(stages) == everyStage {
			children = append(children, describeSpan(call, "behalf.status", "behalf.card"))
		}
	}
	read := "tools/call up_echo|auto_run|" + p.ref
	Equal(t, "its children", fmt.Sprint(children),
		fmt.Sprint([]string{read, read, "tools/call up_write|approved|" + p.ref}))
	Contains(t, p.up.Calls()[2].Traceparent, clientTrace)
}

func TestTheAssistantAndReadersAreTraced(t *testing.T) {
	t.Parallel()
	app, collector := traced(t)
	c := &chatting{app, NewModel(t), app.ConnectHTTP("up", upstreamtest.Options{}), app.SignIn("editor"), "/assistant"}
	app.Apply(c.model.Settings() + "\nsite: {access: public}")
	c.say("hello", Calls("up_echo", `{}`), Says("Done."))
	call, stages := collector.Call(app.LastAction().Ref)
	Equal(t, "the assistant's", describeSpan(call, "behalf.surface")+" "+stagesOf(stages),
		"tools/call up_echo|assistant "+everyStage)

	callWithMeta(docsClient(app, ""), "list_docs", `{"traceparent":"`+clientTraceparent+`"}`)
	var ref string
	Must(t, app.DB.NewRaw("SELECT ref FROM mcp_request_events").Scan(t.Context(), &ref))
	call, stages = collector.Call(ref)
	Equal(t, "a reader's", describeSpan(call, "behalf.surface")+" "+stagesOf(stages),
		"tools/call list_docs|reader "+everyStage)
	Equal(t, "its trace", call.Trace, clientTrace)
}

func TestSpansAreSentAgainOrCountedAsLost(t *testing.T) {
	t.Parallel()
	app, collector := traced(t, "OTEL_BSP_MAX_QUEUE_SIZE", "12")
	var isUp atomic.Bool
	var refusals atomic.Int64
	collector.Use(func(w http.ResponseWriter, _ *http.Request, _ []byte) bool {
		if isUp.Load() {
			return true
		}
		refusals.Add(1)
		w.WriteHeader(http.StatusServiceUnavailable)
		return false
	})
	editor := app.Client("editor")
	editor.List() // so that no call is decided twice
	for range 5 {
		Equal(t, "a call's error", editor.Call("whoami", `{}`).Code(), "ok")
	}
	Contains(t, metricsOf(app), "behalf_otlp_lost_spans_total 18\n")
	Contains(t, app.Log.String(), "spans are being lost")
	Eventually(t, "a batch is refused", func() bool { return refusals.Load() > 0 })
	isUp.Store(true)
	Eventually(t, "the spans that waited arrive", func() bool { return len(collector.Spans()) == 12 })
}
