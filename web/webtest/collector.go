package webtest

import (
	"compress/gzip"
	"encoding/hex"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	logspb "go.opentelemetry.io/proto/otlp/logs/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/behalf-gateway/behalf/models/telemetry"
	"github.com/behalf-gateway/behalf/web"
)

// Collector receives OTLP over HTTP.
type Collector struct {
	URL string
	// Raw is the body of every request that was stored.
	Raw Buffer

	t       testing.TB
	mu      sync.Mutex
	header  http.Header
	spans   []Span
	records []Record
	hook    Hook
}

// Hook sees a request's body first. If it returns false, the request is not stored.
type Hook func(w http.ResponseWriter, r *http.Request, body []byte) bool

// Span is a span as it arrived. Its attributes include its resource's.
type Span struct {
	*tracepb.Span
	Trace, ID, Parent string
	Values            map[string]string
}

// Traceparent is what names the span to a child, up to its flags.
func (s Span) Traceparent() string { return "00-" + s.Trace + "-" + s.ID + "-" }

// Record is a log record as it arrived. Its attributes include its resource's.
type Record struct {
	*logspb.LogRecord
	Values map[string]string
}

// NewCollector starts a collector that accepts everything.
func NewCollector(t testing.TB) *Collector {
	c := &Collector{t: t}
	server := httptest.NewServer(http.HandlerFunc(c.serve))
	t.Cleanup(server.Close)
	c.URL = server.URL
	return c
}

// Option points an app at the collector. More variables come as names and values.
func (c *Collector) Option(more ...string) func(*web.Config) {
	variables := map[string]string{"OTEL_EXPORTER_OTLP_ENDPOINT": c.URL, "OTEL_BSP_SCHEDULE_DELAY": "10"}
	for pair := range slices.Chunk(more, 2) {
		variables[pair[0]] = pair[1]
	}
	return func(config *web.Config) {
		var err error
		config.Telemetry, err = telemetry.ReadConfig(func(name string) string { return variables[name] }, "test")
		Must(c.t, err)
	}
}

// Use sets the hook, or with nil removes it.
func (c *Collector) Use(hook Hook) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hook = hook
}

func (c *Collector) serve(w http.ResponseWriter, r *http.Request) {
	body, err := readBody(r)
	if err != nil {
		return // the sender has gone
	}
	c.mu.Lock()
	hook := c.hook
	c.mu.Unlock()
	w.Header().Set("Content-Type", "application/x-protobuf")
	if hook != nil && !hook(w, r, body) {
		return
	}
	_, _ = c.Raw.Write(body)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.header = r.Header
	switch kind := r.Header.Get("Content-Type") + " " + r.URL.Path; kind {
	case "application/x-protobuf /v1/traces":
		err = c.takeSpans(body)
	case "application/x-protobuf /v1/logs":
		err = c.takeRecords(body)
	default:
		c.t.Errorf("the collector was sent %s", kind)
	}
	if err != nil {
		c.t.Errorf("the collector cannot decode a request: %v", err)
	}
}

func readBody(r *http.Request) ([]byte, error) {
	if r.Header.Get("Content-Encoding") != "gzip" {
		return io.ReadAll(r.Body)
	}
	unpacked, err := gzip.NewReader(r.Body)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(unpacked)
}

func (c *Collector) takeSpans(body []byte) error {
	var data tracepb.TracesData
	err := proto.Unmarshal(body, &data)
	for _, resource := range data.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			for _, s := range scope.Spans {
				c.spans = append(c.spans, Span{
					Span: s, Values: valuesOf(resource.Resource.Attributes, s.Attributes),
					Trace: hex.EncodeToString(s.TraceId), ID: hex.EncodeToString(s.SpanId),
					Parent: hex.EncodeToString(s.ParentSpanId),
				})
			}
		}
	}
	return err
}

func (c *Collector) takeRecords(body []byte) error {
	var data logspb.LogsData
	err := proto.Unmarshal(body, &data)
	for _, resource := range data.ResourceLogs {
		for _, scope := range resource.ScopeLogs {
			for _, record := range scope.LogRecords {
				c.records = append(c.records, Record{record, valuesOf(resource.Resource.Attributes, record.Attributes)})
			}
		}
	}
	return err
}

func valuesOf(lists ...[]*commonpb.KeyValue) map[string]string {
	values := map[string]string{}
	for _, pair := range slices.Concat(lists...) {
		values[pair.Key] = pair.Value.GetStringValue()
		if number, ok := pair.Value.Value.(*commonpb.AnyValue_IntValue); ok {
			values[pair.Key] = strconv.FormatInt(number.IntValue, 10)
		}
	}
	return values
}

// Header is that of the last request that was stored.
func (c *Collector) Header() http.Header {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.header)
}

// Spans returns the spans so far, in the order in which they ended.
func (c *Collector) Spans() []Span {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.spans)
}

// Records returns the log records so far.
func (c *Collector) Records() []Record {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.records)
}

// Copies counts the records of each ref.
func (c *Collector) Copies() map[string]int {
	copies := map[string]int{}
	for _, record := range c.Records() {
		copies[record.Values["behalf.ref"]]++
	}
	return copies
}

// Record waits for the record of a row.
func (c *Collector) Record(ref string) (found Record) {
	c.t.Helper()
	Eventually(c.t, "the collector has the row "+ref, func() bool {
		for _, found = range c.Records() {
			if found.Values["behalf.ref"] == ref {
				return true
			}
		}
		return false
	})
	return found
}

// Call waits for the span of a call, and returns it with those of its stages.
func (c *Collector) Call(ref string) (call Span, stages []Span) {
	c.t.Helper()
	Eventually(c.t, "the collector has the span of "+ref, func() bool {
		for _, call = range c.Spans() {
			if call.Values["behalf.ref"] == ref && call.Values["behalf.surface"] != "" {
				return true
			}
		}
		return false
	})
	return call, slices.DeleteFunc(c.Spans(), func(s Span) bool {
		return s.Parent != call.ID || s.Values["behalf.surface"] != ""
	})
}
