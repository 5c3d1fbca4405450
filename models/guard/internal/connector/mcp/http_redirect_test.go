package mcp_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/behalf-gateway/behalf/models/guard/internal/connector/mcp"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
)

func TestTheHandshakeFindsWhereARedirectLeads(t *testing.T) {
	onEveryHTTPKind(t, func(t *testing.T, kind upstreamtest.Options) {
		for _, status := range []int{http.StatusTemporaryRedirect, http.StatusPermanentRedirect, http.StatusMovedPermanently} {
			behind := newBehind(t, kind)
			var sent atomic.Int32
			c := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
				if peek(r).Method == "tools/call" {
					sent.Add(1)
				}
				path, hasSlash := strings.CutSuffix(r.URL.Path, "/")
				if r.URL.Path = path; hasSlash || kind.OnlySSE && path != "/mcp" && status == http.StatusMovedPermanently {
					behind.pass(w, r)
					return
				}
				http.Redirect(w, r, path+"/?"+r.URL.RawQuery, status)
			})
			c.text("write", "")
			equal(t, fmt.Sprint("times sent, after ", status), sent.Load(), 1)
			equal(t, "calls", len(behind.Calls()), 1)
		}
	})
}

func TestARedirectToAnotherOriginIsNotFollowed(t *testing.T) {
	t.Parallel()
	elsewhere := upstreamtest.NewHTTP(t, upstreamtest.Options{})
	for _, status := range []int{301, 302, 303, 307, 308} {
		c := clientOf(t, http.RedirectHandler(elsewhere.URL+"?token=hush", status).ServeHTTP)
		detail := c.fails("echo", "", "redirect").Detail
		contains(t, detail, elsewhere.URL+", which is another origin", "set the connection's URL")
	}
	equal(t, "requests elsewhere", elsewhere.Requests(), 0)
}

func TestAWriteThatIsRedirectedIsNotSentAgain(t *testing.T) {
	onEveryHTTPKind(t, func(t *testing.T, kind upstreamtest.Options) {
		for _, status := range []int{301, 302, 303, 307, 308} {
			behind := newBehind(t, kind)
			var sent atomic.Int32
			c := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
				if peek(r).Method == "tools/call" && sent.Add(1) == 1 {
					http.Redirect(w, r, r.URL.String(), status)
					return
				}
				behind.pass(w, r)
			})
			equal(t, fmt.Sprint("MayHaveRun after ", status), c.fails("write", "", "redirect").MayHaveRun, true)
			equal(t, "times sent", sent.Load(), 1)
			c.text("write", "")
		}
	})
}

func TestAServerThatMovesIsFoundAgain(t *testing.T) {
	t.Parallel()
	behind := newBehind(t, upstreamtest.Options{})
	var moved atomic.Bool
	c := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		if moved.Load() && r.URL.Path == "/mcp" {
			http.Redirect(w, r, "/v2", http.StatusTemporaryRedirect)
			return
		}
		behind.pass(w, r)
	})
	c.text("write", "")
	moved.Store(true)
	_, err := c.Call(t.Context(), c.target, mcp.Call{Tool: "echo", ReadOnly: true})
	equal(t, "a read's error", err, nil)
	c.fails("write", "", "redirect")
	c.text("write", "")
	equal(t, "calls", len(behind.Calls()), 3)
}
