package e2e

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/rawjson"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func get(t *testing.T, address string) Response {
	t.Helper()
	return (&Visitor{T: t, HTTP: http.DefaultClient}).Get(address)
}

// logged waits for the line of a JSON log that holds the text. Every line before it must be JSON too.
func (s *server) logged(text string) (entry rawjson.Object) {
	s.t.Helper()
	Eventually(s.t, "the log holds "+text, func() bool {
		for line := range strings.Lines(s.log.String()) {
			var err error
			entry, err = rawjson.ParseObject([]byte(line))
			if Must(s.t, err); strings.Contains(line, text) {
				return true
			}
		}
		return false
	})
	return entry
}

func TestMetricsAndLogsFollowTheCalls(t *testing.T) {
	t.Parallel()
	i, process := install(t), upstreamtest.NewStdio(t, upstreamtest.Options{})
	i.feed(processFile(process)+"rules: [{name: parks, when: 'has(args.park)', then: approve}]", "apply", "-")
	s := i.start("serve", "--metrics-listen", "127.0.0.1:0", "--log-format", "json", "--log-level", "debug")
	metrics, editor := s.logged("serving metrics").Text("url"), s.client(i.token("editor", "counted"))
	editor.Call("up_echo", `{}`)
	editor.Call("up_echo", `{}`)
	editor.Call("up_echo", `{"park":1}`)
	refused := s.logged(editor.Call("made_up", `{}`).Refusal().Text("ref"))
	Equal(t, "a refusal's line", refused.Text("level")+" "+refused.Text("code"), "DEBUG unknown_tool")
	editor.Start(t.Context(), "up_wait", `{"ms":600000}`)
	Eventually(t, "a call runs", func() bool { return len(process.Calls()) == 3 })

	scraped := get(t, metrics).Body
	Contains(t, scraped, `behalf_calls_total{error="",status="auto_run",surface="mcp"} 2`, `behalf_calls_total{error="unknown_tool",status="errored",surface="mcp"} 1`,
		`behalf_call_duration_seconds_count{surface="mcp"} 4`, "behalf_running_calls 1", "behalf_open_cards 1", `behalf_connections{health="healthy"} 1`,
		"behalf_healthy 1", `behalf_unsealed_rows{log="actions"}`, "behalf_audit_batch_size_count", "behalf_build_info{", "go_goroutines")
	Lacks(t, scraped, "editor", "up_echo", "made_up")
	Equal(t, "/metrics at the public address", get(t, s.url+"/metrics").Status, http.StatusNotFound)
	Equal(t, "/healthz beside the metrics", get(t, strings.Replace(metrics, "/metrics", "/healthz", 1)).Body, "ok\n")

	failed := s.logged(editor.Call("up_crash", `{}`).Refusal().Text("ref"))
	Equal(t, "a failure's line", failed.Text("level")+" "+failed.Text("tool")+" "+failed.Text("status"), "WARN up_crash unknown")
}

func TestByDefaultOnlyTroubleIsLoggedAndNoMetricsAreServed(t *testing.T) {
	t.Parallel()
	i := install(t)
	i.feed(processFile(upstreamtest.NewStdio(t, upstreamtest.Options{})), "apply", "-")
	s := i.start("serve")
	editor := s.client(i.token("editor", "quiet"))
	editor.Call("up_echo", `{}`)
	ref := editor.Call("up_crash", `{}`).Refusal().Text("ref")
	Equal(t, "/metrics", get(t, s.url+"/metrics").Status, http.StatusNotFound)
	Must(t, s.stop(syscall.SIGTERM))
	Contains(t, s.log.String(), `level=WARN msg="a call failed" ref=`+ref)
	Lacks(t, s.log.String(), i.export("up_echo")[0].Text("ref"), "metrics")

	for flags, cause := range map[string]string{"--log-format xml": "--log-format must be one of", "--log-level loud": "--log-level", "--metrics-listen 9090": "--metrics-listen"} {
		Contains(t, i.fail("", strings.Fields("serve --listen 127.0.0.1:0 "+flags)...), cause)
	}
}

func TestADrainingServerFailsItsHealthCheckAndStillServes(t *testing.T) {
	t.Parallel()
	i := install(t)
	i.feed("members: [{email: admin@example.com, roles: [admin]}]", "apply", "-")
	s, stopped := i.start("serve", "--drain-delay", "1h"), make(chan error)
	client := s.client(i.token("admin", "late"))
	go func() { stopped <- s.stop(syscall.SIGTERM) }()
	Eventually(t, "/healthz fails", func() bool { return get(t, s.url+"/healthz").Status == http.StatusServiceUnavailable })
	Equal(t, "a call meanwhile", client.Call("whoami", `{}`).Code(), "ok")
	_ = s.stop(os.Kill)
	<-stopped
}

func TestAnInstalledBinaryRunsFromAnyFolder(t *testing.T) {
	t.Parallel()
	i, bin := install(t), t.TempDir()
	command := exec.CommandContext(t.Context(), "go", "install", "-ldflags", "-X github.com/behalf-gateway/behalf/web.release=v9.8.7", "./cmd/behalf")
	command.Dir, command.Env = "../..", append(os.Environ(), "GOBIN="+bin, "CGO_ENABLED=0")
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	i.binary = filepath.Join(bin, "behalf")
	Contains(t, i.run("version"), "behalf v9.8.7 (", "schema ")
	s := i.demo()
	assets := regexp.MustCompile(`/static/[^"#]+`).FindAllString(get(t, s.url+"/login").Body, -1)
	Equal(t, "the page has assets", len(assets) > 1, true)
	for _, asset := range assets {
		Equal(t, asset, get(t, s.url+asset).Status, http.StatusOK)
	}
	Equal(t, "a call", s.client(i.token("editor", "anywhere")).Call("list_pages", `{}`).Code(), "ok")
}
