package web

import (
	"context"
	"time"

	"github.com/behalf-gateway/behalf/models/metrics"
	"github.com/behalf-gateway/behalf/models/telemetry"
)

// farewellTime is how long a collector gets for the last spans and rows.
const farewellTime = 2 * time.Second

// buildTelemetry needs the trail and the chain. counts may be nil.
func (a *App) buildTelemetry(counts *metrics.Metrics) {
	a.tracer = telemetry.NewTracer(a.config.Telemetry, a.config.Log)
	a.logSender = telemetry.NewLogSender(a.config.Telemetry, a.trail.Cursors(), a.config.Log)
	if a.logSender != nil {
		a.Chain.SentThrough = a.logSender.Cursors.SentThrough
	}
	if counts != nil && a.tracer != nil {
		counts.Total("behalf_otlp_lost_spans_total", "Spans that never reached the collector.", a.tracer.Lost)
	}
	if counts != nil && a.logSender != nil {
		a.monitorLogSender(counts)
	}
}

func (a *App) monitorLogSender(m *metrics.Metrics) {
	m.Total("behalf_otlp_incomplete_rows_total", "Rows that the collector rejected, or got without their bodies.",
		a.logSender.Incomplete)
	m.Count("behalf_otlp_unsent_rows", "Rows that wait for the collector.", func(ctx context.Context) (int64, error) {
		backlog, err := a.logSender.Cursors.Backlog(ctx)
		return backlog.Rows, err
	})
	m.Count("behalf_otlp_lag_seconds", "Age of the oldest row that waits.", func(ctx context.Context) (int64, error) {
		backlog, err := a.logSender.Cursors.Backlog(ctx)
		return int64(backlog.Lag.Seconds()), err
	})
}

func (a *App) startTelemetry(ctx context.Context) error {
	if a.logSender == nil {
		return nil
	}
	if err := a.logSender.WarnOfGaps(ctx); err != nil {
		return err
	}
	a.Jobs.Every(telemetry.SendInterval, "send the trail to the collector", a.logSender.Send)
	a.Jobs.Every(telemetry.LagLimit, "watch the collector's lag", a.logSender.WarnOfLag)
	return nil
}

// closeTelemetry comes after the last call has ended.
func (a *App) closeTelemetry() {
	ctx, cancel := context.WithTimeout(context.Background(), farewellTime)
	defer cancel()
	a.tracer.Close(ctx)
	if a.started {
		a.logSender.Close(ctx)
	}
}
