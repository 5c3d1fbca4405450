// Package metrics counts what one process does, for Prometheus. Every label's values come
// from a fixed set in the code: never a workspace, a person, a client, a tool or a connection.
package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/behalf-gateway/behalf/models"
)

// Metrics is one process's figures. A nil one counts nothing.
type Metrics struct {
	*prometheus.Registry
	calls          *prometheus.CounterVec
	durations      *prometheus.HistogramVec
	batches        prometheus.Histogram
	commitFailures prometheus.Counter
	jobFailures    *prometheus.CounterVec
}

// New returns metrics that already hold those of Go and of the process.
func New() *Metrics {
	m := &Metrics{
		Registry: prometheus.NewRegistry(),
		calls: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "behalf_calls_total", Help: "Calls answered, by surface, status and error code.",
		}, []string{"surface", "status", "error"}),
		durations: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "behalf_call_duration_seconds", Help: "Time from the first gate to the reply, the tool's own included.",
			Buckets: []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 120},
		}, []string{"surface"}),
		batches: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "behalf_audit_batch_size", Help: "Writes that shared one commit of the trail.", Buckets: prometheus.ExponentialBuckets(1, 2, 9),
		}),
		commitFailures: prometheus.NewCounter(prometheus.CounterOpts{Name: "behalf_audit_commit_failures_total", Help: "Commits of the trail that failed."}),
		jobFailures: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "behalf_job_failures_total", Help: "Rounds of a background job that failed.",
		}, []string{"job_name"}),
	}
	m.MustRegister(m.calls, m.durations, m.batches, m.commitFailures, m.jobFailures,
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

// Call counts an answered call.
func (m *Metrics) Call(surface models.Surface, status models.Status, code string, started time.Time) {
	if m != nil {
		m.calls.WithLabelValues(string(surface), string(status), code).Inc()
		m.durations.WithLabelValues(string(surface)).Observe(time.Since(started).Seconds())
	}
}

// Commit counts one commit of the trail.
func (m *Metrics) Commit(writes int, err error) {
	switch {
	case m == nil:
	case err != nil:
		m.commitFailures.Inc()
	default:
		m.batches.Observe(float64(writes))
	}
}

// JobFailed counts a failed round of a background job.
func (m *Metrics) JobFailed(name string) {
	if m != nil {
		m.jobFailures.WithLabelValues(name).Inc()
	}
}
