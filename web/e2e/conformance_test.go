package e2e

import (
	"fmt"
	"maps"
	"net"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// scenarioLine is a line of the suite's summary: a mark, a scenario, and its checks that passed and failed.
var scenarioLine = regexp.MustCompile(`(?m)^[✓✗] (\S+): (\d+) passed, (\d+) failed`)

func TestTheConformanceSuiteRunsThroughTheGateway(t *testing.T) {
	t.Parallel()
	suite, node := nodeFile(t, ".bin/conformance"), node22(t)
	fixture := filepath.Join(t.TempDir(), "everything-server")
	if output, err := exec.CommandContext(t.Context(), "go", "build", "-o", fixture, "github.com/modelcontextprotocol/go-sdk/conformance/everything-server").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	listed, err := os.ReadFile("testdata/conformance-failures.yaml")
	Must(t, err)
	var reasons map[string]map[string]string
	Must(t, yaml.Unmarshal(listed, &reasons))

	for revision, toolScenarios := range map[string]int{Legacy: 11, Modern: 8} {
		t.Run(revision, func(t *testing.T) {
			t.Parallel()
			run := exec.CommandContext(t.Context(), node, suite, "server", "--url", conformanceGateway(t, fixture, revision), "--requirements", revision)
			run.Dir, run.Env = t.TempDir(), append(os.Environ(), "NO_COLOR=1")
			output, _ := run.CombinedOutput() // any failure is a non-zero exit
			expected, tools := maps.Clone(reasons[revision]), 0
			for _, line := range scenarioLine.FindAllStringSubmatch(string(output), -1) {
				scenario, passed := line[1], line[3] == "0"
				if strings.HasPrefix(scenario, "tools-") && passed && line[2] != "0" {
					tools++
				}
				Equal(t, scenario+" passes", passed, expected[scenario] == "")
				delete(expected, scenario)
			}
			Equal(t, "tools-* scenarios that pass", tools, toolScenarios)
			Equal(t, "listed failures that did not run", fmt.Sprint(expected), "map[]")
			if t.Failed() {
				t.Log(string(output))
			}
		})
	}
}

// conformanceGateway puts the fixture behind the real binary, and that behind a proxy which adds the token that the suite cannot send.
func conformanceGateway(t *testing.T, fixture, revision string) (endpoint string) {
	t.Helper()
	free, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	Must(t, err)
	address := free.Addr().String()
	Must(t, free.Close())
	// Only with sessions does the fixture ask for input the legacy way, and only without does it speak 2026-07-28.
	upstream := exec.CommandContext(t.Context(), fixture, "-http="+address, fmt.Sprint("-stateless=", revision == Modern))
	Must(t, upstream.Start())
	t.Cleanup(func() { _ = upstream.Wait() }) // the test's context has killed it
	Eventually(t, "the fixture listens", func() bool {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
		return err == nil && conn.Close() == nil
	})

	s := install(t).demo()
	s.feed(fmt.Sprintf(`
plan: unlimited
connections:
  - name: everything
    environment: development
    url: http://%s/mcp
    prefix: ""
    accept_tools: true
    access: {"role:editor": edit}
    tools:
      "*": {confirm: false, exempt: conformance fixture}
`, address), "apply", "-")
	token := s.token("editor", "conformance")
	gateway, err := url.Parse(s.url)
	Must(t, err)
	proxy := httptest.NewServer(upstreamtest.Proxy(func(r *httputil.ProxyRequest) {
		r.SetURL(gateway)
		r.Out.Host = r.In.Host
		r.Out.Header.Set("Authorization", "Bearer "+token)
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL + "/mcp"
}
