package metrics_test

import (
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/metrics"
)

// BenchmarkCall is the most that metrics add to a call: its own count, and two commits that it shares with no other.
func BenchmarkCall(b *testing.B) {
	m, started := metrics.New(), time.Now()
	b.ReportAllocs()
	for b.Loop() {
		m.Commit(1, nil)
		m.Commit(1, nil)
		m.Call(models.SurfaceMCP, models.StatusAutoRun, "", started)
	}
}
