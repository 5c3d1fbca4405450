package e2e

import (
	"bytes"
	"net/http"
	"os"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/rawjson"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestAKilledServerMissesNoRowAtTheCollector(t *testing.T) {
	t.Parallel()
	collector, held := NewCollector(t), NewHeld(t)
	i := install(t).with("OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL, "OTEL_EXPORTER_OTLP_HEADERS=x-key=collector-key")
	Contains(t, i.with("OTEL_EXPORTER_OTLP_PROTOCOL=grpc").fail("", "serve", "--listen", "127.0.0.1:0"),
		`OTEL_EXPORTER_OTLP_PROTOCOL is "grpc", which is not supported: use http/protobuf`)
	command := rawjson.Must(upstreamtest.NewStdio(t, upstreamtest.Options{}).Command)
	const access = "environment: staging, accept_tools: true, access: {'role:editor': edit}"
	i.feed(`members: [{email: admin@example.com, roles: [admin]}, {email: editor@example.com, roles: [editor]}]
connections:
  - {name: up, url: "`+held.URL+`", `+access+`}
  - {name: local, command: `+string(command)+`, `+access+`}
`, "apply", "-")
	token, first := i.token("editor", "test"), i.start("serve")
	editor := first.client(token)
	editor.Start(t.Context(), "up_write", `{"held":true}`)
	held.Await(t, 1)
	environment := editor.Call("local_env", `{}`).Text()
	Contains(t, environment, "PATH=")
	Lacks(t, environment, "OTEL_")
	rows := i.export()
	collector.Record(rows[1].Text("ref")) // so the cursor passes the running call

	// The server dies while the collector holds a batch that it will never store.
	var isHolding atomic.Bool
	collector.Use(func(_ http.ResponseWriter, r *http.Request, body []byte) bool {
		if r.URL.Path != "/v1/logs" || !bytes.Contains(body, []byte("whoami")) {
			return true
		}
		isHolding.Store(true)
		<-r.Context().Done()
		return false
	})
	Equal(t, "a call's error", editor.Call("whoami", `{}`).Code(), "ok")
	Eventually(t, "the batch is on its way", isHolding.Load)
	Equal(t, "a call's error meanwhile", editor.Call("whoami", `{}`).Code(), "ok")
	_ = first.stop(os.Kill)
	collector.Use(nil)

	i.exec("DELETE FROM replicas") // on PostgreSQL, another's heartbeat would after 30 s
	second := i.start("serve")
	Equal(t, "the call that was cut off", collector.Record(rows[0].Text("ref")).Values["behalf.status"], "unknown")
	second.client(token).Call("whoami", `{}`)
	Must(t, second.stop(os.Interrupt))
	copies := collector.Copies()
	rows = i.export()
	Equal(t, "calls", len(rows), 5)
	for _, row := range slices.Concat(rows, i.export("--log", "admin", "--", "-action:audit.export")) {
		Equal(t, "copies of "+row.Text("ref"), copies[row.Text("ref")], 1)
	}
	collector.Call(rows[4].Text("ref")) // its spans left at the stop
	Lacks(t, first.log.String()+second.log.String(), "collector-key")
}
