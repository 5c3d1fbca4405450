package mcp_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models/guard/internal/connector/mcp"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
)

func TestAnSSEServerIsFoundHoweverItTurnsThePostAway(t *testing.T) {
	t.Parallel()
	for name, refuse := range map[string]http.HandlerFunc{
		"400":      func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "sessionid is missing", 400) },
		"405":      func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusMethodNotAllowed) },
		"a page":   func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("<html>Welcome")) },
		"a stream": func(w http.ResponseWriter, _ *http.Request) { stream(w, "event: endpoint\ndata: /messages\n\n") },
	} {
		t.Run(name, func(t *testing.T) {
			behind := newBehind(t, upstreamtest.Options{OnlySSE: true})
			c := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
				equal(t, "the credential of "+r.Method+" "+r.URL.Path, r.Header.Get("X-Key"), "k")
				if r.Method == http.MethodPost && r.URL.Path == "/mcp" {
					refuse(w, r)
					return
				}
				behind.pass(w, r)
			})
			c.target.Headers = map[string]string{"X-Key": "k"}
			equal(t, "the result", c.text("write", `{"a":1}`), `{"a":1}`)
			equal(t, "calls", len(behind.Calls()), 1)
			c.wantHealth("up")
		})
	}
}

func TestAnSSEEndpointStaysWithinTheOrigin(t *testing.T) {
	t.Parallel()
	elsewhere := upstreamtest.NewHTTP(t, upstreamtest.Options{OnlySSE: true})
	for _, endpoint := range []string{elsewhere.URL, strings.TrimPrefix(elsewhere.URL, "http:")} {
		c := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodGet {
				http.NotFound(w, r)
				return
			}
			stream(w, "event: endpoint\ndata: "+endpoint+"?token=hush\n\n")
		})
		detail := c.fails("write", "", "another origin").Detail
		contains(t, detail, "name a path as its endpoint", endpoint)
		equal(t, "the token is shown", strings.Contains(detail, "hush"), false)
	}
	equal(t, "requests elsewhere", elsewhere.Requests(), 0)
}

func TestAnSSESessionThatEndsIsOpenedAgain(t *testing.T) {
	t.Parallel()
	server := upstreamtest.NewHTTP(t, upstreamtest.Options{OnlySSE: true})
	c := newClient(t, mcp.Target{URL: server.URL}, mcp.Options{})
	c.text("write", "")
	server.ForgetSessions()
	c.text("write", "")
	equal(t, "calls after a forgotten session", len(server.Calls()), 2)

	equal(t, "a write that the stream's end cut off may have run", c.fails("crash", "", "broke").MayHaveRun, true)
	equal(t, "calls after a broken stream", len(server.Calls()), 3)
	c.text("write", "")
	c.wantHealth("up")
}

func TestEachMemberHasAnSSEStreamOfTheirOwn(t *testing.T) {
	t.Parallel()
	behind := newBehind(t, upstreamtest.Options{OnlySSE: true})
	c := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Session", r.URL.RawQuery)
		behind.pass(w, r)
	})
	for _, member := range []string{"ana", "bo", "ana"} {
		c.target.Owner = member
		c.text("write", "")
	}
	session := func(call int) string { return behind.Calls()[call].Header.Get("Session") }
	equal(t, "one member keeps theirs", session(0), session(2))
	equal(t, "two members share one", session(0) == session(1), false)
}
