package mcp_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/behalf-gateway/behalf/models/guard/internal/connector/mcp"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/secrets"
)

type renewable struct{ isRenewed atomic.Bool }

func (r *renewable) Authorization() string {
	if r.isRenewed.Load() {
		return "Bearer new"
	}
	return "Bearer old"
}

func (*renewable) Masker() secrets.Masker { return secrets.Masker{} }

func TestAStartThatAnOldTokenFailedIsMadeAgain(t *testing.T) {
	t.Parallel()
	server, token := upstreamtest.NewHTTP(t, upstreamtest.Options{}), new(renewable)
	forward := upstreamtest.ProxyTo(t, server.URL)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer new" {
			forward.ServeHTTP(w, r)
			return
		}
		// As if another call renewed it while the last request of this start is under way.
		body, _ := io.ReadAll(r.Body) // half a body renews nothing, which fails the test
		token.isRenewed.Store(bytes.Contains(body, []byte(`"initialize"`)))
		w.WriteHeader(http.StatusUnauthorized)
	}))
	t.Cleanup(front.Close)
	c := newClient(t, mcp.Target{URL: front.URL, Token: token}, mcp.Options{})
	c.text("echo", "")
	equal(t, "calls", len(server.Calls()), 1)
}
