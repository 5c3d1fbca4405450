package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"time"

	logspb "go.opentelemetry.io/proto/otlp/logs/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

// spansPerCall is the call's own and those of its five stages.
const spansPerCall = 6

type otelCommand struct{}

// Run compares a gateway that sends nothing with one that traces every call, and one that sends the trail.
func (otelCommand) Run(ctx context.Context, l *lab) error {
	upstream, _, err := l.echo(ctx, anyPort, small)
	if err != nil {
		return err
	}
	var received collector
	server := httptest.NewServer(&received)
	defer server.Close()
	off, err := l.behalf(ctx, setup{name: "off", upstream: upstream})
	if err != nil {
		return err
	}
	traces, err := l.sending(ctx, setup{name: "traces", upstream: upstream}, "TRACES", server.URL+"/v1/traces")
	if err != nil {
		return err
	}
	logs, err := l.sending(ctx, setup{name: "logs", upstream: upstream}, "LOGS", server.URL+"/v1/logs")
	if err != nil {
		return err
	}
	if err := l.compare(ctx, (*client).call, off, traces, logs); err != nil {
		return err
	}
	return errors.Join(
		awaitCount("spans", &received.spans, spansPerCall*traces.answered.Load()),
		awaitCount("rows of calls", &received.actions, logs.answered.Load()))
}

// sending starts a gateway with one signal on. It inherits the variable.
func (l *lab) sending(ctx context.Context, s setup, signal, endpoint string) (*target, error) {
	name := "OTEL_EXPORTER_OTLP_" + signal + "_ENDPOINT"
	if err := os.Setenv(name, endpoint); err != nil {
		return nil, err
	}
	gateway, err := l.behalf(ctx, s)
	return gateway, errors.Join(err, os.Unsetenv(name))
}

// awaitCount fails if any are missing, since a gateway that drops them would look cheap.
func awaitCount(what string, count *atomic.Int64, want int64) error {
	for start := time.Now(); count.Load() < want; time.Sleep(100 * time.Millisecond) {
		if time.Since(start) > 15*time.Second {
			return fmt.Errorf("the collector has %d %s of %d", count.Load(), what, want)
		}
	}
	fmt.Printf("the collector has all %d %s\n", want, what)
	return nil
}

// collector decodes and counts what it is sent.
type collector struct{ spans, actions atomic.Int64 }

func (c *collector) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	count := c.countSpans
	if r.URL.Path == "/v1/logs" {
		count = c.countActions
	}
	body, err := io.ReadAll(r.Body)
	if err == nil {
		err = count(body)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
	}
}

func (c *collector) countSpans(body []byte) error {
	var data tracepb.TracesData
	err := proto.Unmarshal(body, &data)
	for _, resource := range data.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			c.spans.Add(int64(len(scope.Spans)))
		}
	}
	return err
}

func (c *collector) countActions(body []byte) error {
	var data logspb.LogsData
	err := proto.Unmarshal(body, &data)
	for _, resource := range data.ResourceLogs {
		for _, scope := range resource.ScopeLogs {
			for _, record := range scope.LogRecords {
				if record.EventName == "behalf.actions" {
					c.actions.Add(1)
				}
			}
		}
	}
	return err
}
