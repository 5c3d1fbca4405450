package telemetry

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/sdk/resource"

	"github.com/behalf-gateway/behalf/models/audit"
)

const (
	// SendInterval is how often to call Send.
	SendInterval = 500 * time.Millisecond
	// LagLimit is how long a row may wait without a warning, and how often to call WarnOfLag.
	LagLimit = time.Minute

	maxBatchRows = 500
	// smallRow is a size that no collector refuses. If such a row is refused, its size is not the cause.
	smallRow = 8 << 10
)

// LogSender sends the trail's rows as log records, at least once each. Only one goroutine may send.
type LogSender struct {
	Cursors *audit.Cursors
	to      *collector
	service *resource.Resource
	log     *slog.Logger

	// batchRows halves when a batch is refused for its size or takes too long, and slowly grows back.
	batchRows int
	failures  int // in a row
	notBefore time.Time

	incomplete atomic.Int64
}

// NewLogSender returns nil if logs are off.
func NewLogSender(config Config, cursors *audit.Cursors, log *slog.Logger) *LogSender {
	if config.logs == nil {
		return nil
	}
	return &LogSender{Cursors: cursors, to: config.logs, service: config.resource, log: log, batchRows: maxBatchRows}
}

// Send sends the rows that wait, unless another replica does that or the collector has lately failed.
func (s *LogSender) Send(ctx context.Context) error {
	if time.Now().Before(s.notBefore) {
		return nil
	}
	err := s.catchUp(ctx)
	if err == nil || ctx.Err() != nil {
		return err
	}
	s.failures++
	s.notBefore = time.Now().Add(pauseAfter(s.failures, err))
	if refused, ok := errors.AsType[*refusal](err); ok && refused.status == http.StatusNotFound {
		err = fmt.Errorf("%w; if it takes only traces, set OTEL_LOGS_EXPORTER=none", err)
	}
	if isThrottled(err) {
		return err // keeping the turn keeps the other replicas from trying sooner
	}
	return errors.Join(err, s.Cursors.Release(ctx)) // another may have a way to the collector
}

func isThrottled(err error) bool {
	refused, ok := errors.AsType[*refusal](err)
	return ok && refused.retryAfter > 0
}

// catchUp gives every log of every workspace its turn, again and again, so that a long backlog holds up no other.
func (s *LogSender) catchUp(ctx context.Context) error {
	for hasMore := true; hasMore; {
		due, err := s.Cursors.Due(ctx)
		if err != nil {
			return err
		}
		for hasMore = false; len(due) > 0; {
			batch, err := s.Cursors.Read(ctx, due, s.batchRows)
			if err != nil {
				return err
			}
			err = s.deliver(ctx, batch.Rows)
			if mayBeTooLarge(err) && len(batch.Rows) > 1 {
				s.batchRows = len(batch.Rows) / 2
				continue
			}
			if errors.Is(err, context.DeadlineExceeded) { // a slow collector may manage fewer in time
				s.batchRows = max(len(batch.Rows)/2, 1)
			}
			if err != nil {
				return err
			}
			if hasTurn, err := s.Cursors.Advance(ctx, batch); err != nil || !hasTurn {
				return err
			}
			due, hasMore = batch.Rest, hasMore || batch.IsFull
		}
	}
	return nil
}

// deliver returns no error once the collector has answered for the rows.
func (s *LogSender) deliver(ctx context.Context, rows []audit.Row) error {
	if len(rows) == 0 {
		return nil
	}
	rejected, err := s.to.post(ctx, logsOf(s.service, rows))
	if mayBeTooLarge(err) && len(rows) == 1 && len(rows[0].Line) > smallRow {
		return s.deliverWithoutBody(ctx, rows[0])
	}
	if err != nil {
		return err
	}
	if rejected > 0 {
		s.reportRejected(rows, rejected)
	}
	if s.failures > 0 {
		s.log.Info("the collector takes the trail's rows again")
	}
	s.failures, s.batchRows = 0, min(s.batchRows+s.batchRows/8+1, maxBatchRows)
	return nil
}

func (s *LogSender) deliverWithoutBody(ctx context.Context, row audit.Row) error {
	size := len(row.Line)
	row.Line = nil
	err := s.deliver(ctx, []audit.Row{row})
	if err == nil {
		s.incomplete.Add(1)
		s.log.Error("a row was too large for the collector, and went without its body",
			"workspace", row.Workspace, "log", row.Log, "ref", row.Ref, "bytes", size)
	}
	return err
}

// reportRejected says where an export finds the batch's rows. OTLP forbids sending them again, and does not say which.
func (s *LogSender) reportRejected(rows []audit.Row, rejected int64) {
	s.incomplete.Add(min(rejected, int64(len(rows))))
	for len(rows) > 0 {
		first, count := rows[0], 1
		for count < len(rows) && rows[count].Log == first.Log && rows[count].WorkspaceID == first.WorkspaceID {
			count++
		}
		s.log.Error("the collector rejected some rows of a batch, which are not sent again", "rejected", rejected,
			"workspace", first.Workspace, "log", first.Log, "after", first.ID-1, "through", rows[count-1].ID)
		rows = rows[count:]
	}
}

// Incomplete counts the rows that the collector rejected, or got without their bodies.
func (s *LogSender) Incomplete() int64 { return s.incomplete.Load() }

// WarnOfLag logs the backlog if a row has waited for longer than LagLimit.
func (s *LogSender) WarnOfLag(ctx context.Context) error {
	backlog, err := s.Cursors.Backlog(ctx)
	if err == nil && backlog.Lag > LagLimit {
		s.log.Warn("the collector is behind the trail, and no purge removes the rows that wait",
			"rows", backlog.Rows, "lag", backlog.Lag.Round(time.Second))
	}
	return err
}

// WarnOfGaps logs the logs that lost rows to a purge while nothing was sent.
func (s *LogSender) WarnOfGaps(ctx context.Context) error {
	passed, err := s.Cursors.PassedByPurge(ctx)
	for _, cursor := range passed {
		s.log.Warn("rows were purged while logs were off, and never reached the collector",
			"workspace", cursor.Workspace, "log", cursor.Log, "after", cursor.SentID)
	}
	return err
}

// Close sends the last rows until ctx ends, and then leaves the turn to another replica. Stop calling Send first.
func (s *LogSender) Close(ctx context.Context) {
	if s == nil {
		return
	}
	_ = s.Send(ctx) // what is left goes at the next start
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = s.Cursors.Release(ctx) // or else the turn ends with this replica's heartbeat
}
