package web_test

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestMonitoringShowsADatabaseThatFails(t *testing.T) {
	t.Parallel()
	app := New(t, func(c *web.Config) { c.Metrics = true })
	server := httptest.NewServer(app.Monitor)
	defer server.Close()
	monitor, editor := &Visitor{T: t, URL: server.URL, HTTP: server.Client()}, app.Client("editor")

	restore := app.FailWrites("INSERT", "ai_actions")
	ref := editor.Call("whoami", `{}`).Refusal().Text("ref")
	restore()
	Contains(t, app.Log.String(), `could not be recorded" ref=`+ref, "the disk is full")
	Contains(t, monitor.Get("/metrics").Body, `behalf_calls_total{error="audit_unavailable",status="errored",surface="mcp"} 1`, "behalf_audit_commit_failures_total 1")

	restore = app.FailWrites("INSERT", "replicas")
	Eventually(t, "a heartbeat fails", func() bool {
		return strings.Contains(monitor.Get("/metrics").Body, `behalf_job_failures_total{job_name="heartbeat"}`)
	})
	health := monitor.Get("/healthz")
	Equal(t, health.Body, health.Status, http.StatusServiceUnavailable)
	Contains(t, health.Body, "takes no writes")
	Contains(t, monitor.Get("/metrics").Body, "behalf_healthy 0")
	restore()
	Eventually(t, "it recovers", func() bool { return monitor.Get("/healthz").Status == http.StatusOK })
}

func TestTheLogKeepsNoArgumentsOrSecrets(t *testing.T) {
	t.Parallel()
	var log Buffer
	app := New(t, func(c *web.Config) {
		c.Log = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	})
	app.ConnectHTTP("up", upstreamtest.Options{}, "headers: {X-Key: "+sharedSecret+"}")
	editor := app.Client("editor")
	for _, tool := range []string{"up_echo", "up_env", "up_fail", "up_crash", sharedSecret} {
		editor.Call(tool, `{"note":"private words"}`)
		Contains(t, log.String(), "ref="+app.LastAction().Ref)
	}
	Lacks(t, log.String(), "private words", sharedSecret, editor.Token)
}
