package telemetry

import (
	"context"
	"log/slog"
	"net/http"

	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

// Traceparent is W3C's name for the HTTP header, and MCP's for the key in _meta.
//
// It is all that is taken from a client. tracestate and baggage are text of the agent's choosing, which would reach
// the collector and the upstream past every gate.
const Traceparent = "traceparent"

const scopeName = "behalf"

// Tracer makes the spans of calls. A nil one makes none, and allocates nothing.
type Tracer struct {
	provider   *sdktrace.TracerProvider
	tracer     trace.Tracer
	queue      *spanQueue
	propagates bool
}

// NewTracer returns nil if traces are off.
func NewTracer(config Config, log *slog.Logger) *Tracer {
	if config.traces == nil {
		return nil
	}
	queue := newSpanQueue(config.traces, config.batching, log)
	provider := sdktrace.NewTracerProvider(
		sdktrace.WithResource(config.resource), sdktrace.WithSampler(config.sampler), sdktrace.WithSpanProcessor(queue))
	return &Tracer{provider, provider.Tracer(scopeName), queue, config.propagates}
}

// Close sends the spans that wait, until ctx ends.
func (t *Tracer) Close(ctx context.Context) {
	if t != nil {
		_ = t.provider.Shutdown(ctx) // the queue logs what it loses
	}
}

// Lost counts the spans that found the queue full, or that the collector did not take.
func (t *Tracer) Lost() int64 { return t.queue.lost.Load() }

// Join makes a traceparent the parent of the calls that are made under ctx. A malformed one is ignored.
func (t *Tracer) Join(ctx context.Context, traceparent string) context.Context {
	if t == nil || !t.propagates || traceparent == "" {
		return ctx
	}
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{Traceparent: traceparent})
}

// JoinHeaders joins each request's calls to its header.
func (t *Tracer) JoinHeaders(next http.Handler) http.Handler {
	if t == nil {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if sent := r.Header.Values("Traceparent"); len(sent) == 1 { // W3C has two count as none
			r = r.WithContext(t.Join(r.Context(), sent[0]))
		}
		next.ServeHTTP(w, r)
	})
}

// transportKey holds the span that a request's header named, if its message named another.
type transportKey struct{}

// JoinMessage joins a request's call to its MCP _meta. That is then the parent, and the header's span only a link.
func (t *Tracer) JoinMessage(r *http.Request, meta rawjson.Object) *http.Request {
	if t == nil {
		return r
	}
	sent := meta.Get(Traceparent)
	if sent.Kind() != '"' {
		return r
	}
	transport := trace.SpanContextFromContext(r.Context())
	ctx := t.Join(r.Context(), rawjson.Plain(sent))
	if transport.IsValid() && !transport.Equal(trace.SpanContextFromContext(ctx)) {
		ctx = context.WithValue(ctx, transportKey{}, transport)
	}
	return r.WithContext(ctx)
}
