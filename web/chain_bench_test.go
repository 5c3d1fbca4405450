package web_test

import (
	"testing"

	"github.com/behalf-gateway/behalf/models/chain"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// BenchmarkSealing reports what sealing costs a row.
func BenchmarkSealing(b *testing.B) {
	const rows = 2000
	app := New(b)
	app.Apply("plan: unlimited")
	client := app.Client("editor")
	for range rows {
		client.Call("whoami", `{}`)
	}
	for b.Loop() {
		b.StopTimer()
		app.Exec("DELETE FROM seals")
		keeper, err := chain.Open(b.Context(), app.DB, app.Key)
		Must(b, err)
		b.StartTimer()
		Must(b, keeper.Seal(b.Context()))
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows), "ns/row")
}
