package mcp_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/behalf-gateway/behalf/models/guard/internal/connector/mcp"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
)

// serve runs a handler until the test ends, and returns its URL.
func serve(t *testing.T, handle http.HandlerFunc) string {
	t.Helper()
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server.URL
}

// clientOf connects to a handler, at /mcp.
func clientOf(t *testing.T, handle http.HandlerFunc) *client {
	t.Helper()
	return newClient(t, mcp.Target{URL: serve(t, handle) + "/mcp"}, mcp.Options{})
}

// behind is an upstream that a test's handler stands in front of.
type behind struct {
	*upstreamtest.HTTPServer
	pass http.HandlerFunc
}

func newBehind(t *testing.T, o upstreamtest.Options) behind {
	t.Helper()
	server := upstreamtest.NewHTTP(t, o)
	target, _ := url.Parse(server.URL)
	return behind{server, upstreamtest.Proxy(func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme = target.Scheme
		r.Out.URL.Host = target.Host
	}).ServeHTTP}
}

// httpKinds is every kind of server that has a URL.
var httpKinds = map[string]upstreamtest.Options{"legacy": {}, "modern": {Modern: true}, "HTTP+SSE": {OnlySSE: true}}

func onEveryHTTPKind(t *testing.T, test func(*testing.T, upstreamtest.Options)) {
	t.Parallel()
	for name, kind := range httpKinds {
		t.Run(name, func(t *testing.T) { test(t, kind) })
	}
}

// peek reads a request's message, and leaves it to be read again.
func peek(r *http.Request) posted {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	p := posted{body: string(body)}
	_ = json.Unmarshal(body, &p) // a GET has none
	return p
}

func stream(w http.ResponseWriter, events string) {
	w.Header().Set("Content-Type", "text/event-stream")
	_, _ = io.WriteString(w, events)
	_ = http.NewResponseController(w).Flush()
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in %q", part, text)
		}
	}
}
