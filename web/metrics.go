package web

import (
	"context"
	"log/slog"
	"net/http"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/chain"
	"github.com/behalf-gateway/behalf/models/metrics"
)

// monitor adds the figures that are read at each scrape, and serves them with /healthz.
func (a *App) monitor(m *metrics.Metrics) http.Handler {
	m.Gauge("behalf_build_info", "Always 1.", []string{"version"}, func(_ context.Context, report metrics.Report) error {
		report(1, Version())
		return nil
	})
	m.Count("behalf_healthy", "1 if /healthz answers 200.", func(ctx context.Context) (int64, error) {
		if a.problem(ctx) != "" {
			return 0, nil
		}
		return 1, nil
	})
	m.Count("behalf_running_calls", "Calls of this process between intent and outcome.", func(context.Context) (int64, error) {
		return int64(a.Guard.Running()), nil
	})
	m.Gauge("behalf_in_flight_bytes", "Large requests and results, by where they are.", []string{"place"}, a.inFlight)
	m.Count("behalf_in_flight_waiting", "Calls that wait for memory.", func(context.Context) (int64, error) {
		return a.Guard.InFlight.Usage().Waiting, nil
	})
	m.Count("behalf_open_cards", "Cards that wait for a decision.", func(ctx context.Context) (int64, error) { return approval.CountAllOpen(ctx, a.DB) })
	m.Gauge("behalf_connections", "Enabled connections, by how their last contact went.", []string{"health"}, a.counted(models.CountByHealth))
	m.Gauge("behalf_unsealed_rows", "Rows of the trail that are newer than the chain.", []string{"log"}, a.counted(chain.Unsealed))

	routes := http.NewServeMux()
	routes.HandleFunc("GET "+healthPath, a.health)
	routes.Handle("GET /metrics", promhttp.HandlerFor(m, promhttp.HandlerOpts{
		// The process's own figures matter most when the database is down.
		ErrorHandling: promhttp.ContinueOnError, ErrorLog: slog.NewLogLogger(a.config.Log.Handler(), slog.LevelWarn), MaxRequestsInFlight: 4,
	}))
	return routes
}

func (a *App) inFlight(_ context.Context, report metrics.Report) error {
	usage := a.Guard.InFlight.Usage()
	report(usage.InMemory, "memory")
	report(usage.OnDisk, "disk")
	return nil
}

func (a *App) counted(count func(context.Context, models.Querier) (map[string]int64, error)) func(context.Context, metrics.Report) error {
	return func(ctx context.Context, report metrics.Report) error {
		counts, err := count(ctx, a.DB)
		for label, count := range counts {
			report(count, label)
		}
		return err
	}
}
