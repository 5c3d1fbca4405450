package telemetry

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"golang.org/x/time/rate"

	"github.com/behalf-gateway/behalf/models/jobs"
)

var (
	errQueueFull     = errors.New("the collector is not keeping up, and OTEL_BSP_MAX_QUEUE_SIZE spans wait")
	errSpansRejected = errors.New("the collector rejected them; its own log says why")
)

// spanQueue is the SDK's batching, with a count of the spans that are lost. No call ever waits for it.
type spanQueue struct {
	sdktrace.SpanProcessor
	to  *collector
	log *slog.Logger
	// life ends the batch that is being sent, which the SDK would wait for.
	life context.Context
	end  context.CancelFunc

	// room is how many more spans may wait. The SDK would drop the others without a word.
	room, lost atomic.Int64
	warning    rate.Sometimes
}

func newSpanQueue(to *collector, limits batching, log *slog.Logger) *spanQueue {
	q := &spanQueue{to: to, log: log, warning: rate.Sometimes{Interval: time.Minute}}
	q.life, q.end = context.WithCancel(context.Background())
	q.room.Store(int64(limits.queue))
	q.SpanProcessor = sdktrace.NewBatchSpanProcessor(otlptrace.NewUnstarted(q),
		sdktrace.WithMaxQueueSize(limits.queue), sdktrace.WithMaxExportBatchSize(limits.batch),
		sdktrace.WithBatchTimeout(limits.delay), sdktrace.WithExportTimeout(limits.timeout))
	return q
}

func (q *spanQueue) OnEnd(span sdktrace.ReadOnlySpan) {
	if q.room.Add(-1) < 0 {
		q.room.Add(1)
		q.lose(1, errQueueFull)
		return
	}
	q.SpanProcessor.OnEnd(span)
}

func (q *spanQueue) Shutdown(ctx context.Context) error {
	defer q.end()
	return q.SpanProcessor.Shutdown(ctx)
}

func (q *spanQueue) lose(spans int64, why error) {
	lost := q.lost.Add(spans)
	q.warning.Do(func() { q.log.Warn("spans are being lost", "total", lost, "error", why) })
}

// Start and Stop complete otlptrace.Client.
func (q *spanQueue) Start(context.Context) error { return nil }
func (q *spanQueue) Stop(context.Context) error  { return nil }

// UploadTraces returns no error, which the SDK would only print.
func (q *spanQueue) UploadTraces(ctx context.Context, resources []*tracepb.ResourceSpans) error {
	var spans int64
	for _, resource := range resources {
		for _, scope := range resource.ScopeSpans {
			spans += int64(len(scope.Spans))
		}
	}
	defer q.room.Add(spans)
	rejected, err := q.send(ctx, &tracepb.TracesData{ResourceSpans: resources})
	if err != nil {
		q.lose(spans, err)
	} else if rejected > 0 {
		q.lose(min(rejected, spans), errSpansRejected)
	}
	return nil
}

// send tries again after a transient failure, until the batch's time is up.
func (q *spanQueue) send(ctx context.Context, data *tracepb.TracesData) (rejected int64, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(q.life, cancel)()
	for failures := 1; ; failures++ {
		rejected, err = q.to.post(ctx, data)
		if err == nil || !isTransient(err) || !jobs.Sleep(ctx, pauseAfter(failures, err)) {
			return rejected, err
		}
	}
}
