package metrics

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

const readTimeout = 3 * time.Second

// Report gives a gauge's value for one set of labels.
type Report func(value int64, labels ...string)

type gauge struct {
	description *prometheus.Desc
	read        func(context.Context, Report) error
}

// Gauge adds a figure that is read at each scrape. If reading fails, the figure is left out rather than shown as zero.
func (m *Metrics) Gauge(name, help string, labels []string, read func(context.Context, Report) error) {
	m.MustRegister(gauge{prometheus.NewDesc(name, help, labels, nil), read})
}

// Count is Gauge for a single number.
func (m *Metrics) Count(name, help string, read func(context.Context) (int64, error)) {
	m.Gauge(name, help, nil, func(ctx context.Context, report Report) error {
		count, err := read(ctx)
		if err == nil {
			report(count)
		}
		return err
	})
}

// Total adds a counter that its owner keeps.
func (m *Metrics) Total(name, help string, read func() int64) {
	options := prometheus.CounterOpts{Name: name, Help: help}
	m.MustRegister(prometheus.NewCounterFunc(options, func() float64 { return float64(read()) }))
}

func (g gauge) Describe(into chan<- *prometheus.Desc) { into <- g.description }

func (g gauge) Collect(into chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	err := g.read(ctx, func(value int64, labels ...string) {
		into <- prometheus.MustNewConstMetric(g.description, prometheus.GaugeValue, float64(value), labels...)
	})
	if err != nil {
		into <- prometheus.NewInvalidMetric(g.description, err)
	}
}
