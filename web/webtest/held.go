package webtest

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
)

// Held is a scripted server whose calls with the argument "held" wait until the test releases them.
type Held struct {
	*upstreamtest.HTTPServer
	// URL is the address to connect.
	URL string
	// Release lets those calls through, now and later.
	Release func()

	arrived atomic.Int64
}

// NewHeld starts one.
func NewHeld(t testing.TB) *Held {
	released := make(chan struct{})
	h := &Held{HTTPServer: upstreamtest.NewHTTP(t, upstreamtest.Options{Modern: true}), Release: sync.OnceFunc(func() { close(released) })}
	forward := upstreamtest.ProxyTo(t, h.HTTPServer.URL)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // the server behind refuses half a body
		if bytes.Contains(body, []byte(`"held"`)) {
			h.arrived.Add(1)
			select {
			case <-released:
			case <-r.Context().Done():
				return
			}
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(func() { h.Release(); front.Close() })
	h.URL = front.URL
	return h
}

// Await waits until this many held calls have arrived in all.
func (h *Held) Await(t T, count int) {
	t.Helper()
	Eventually(t, "the held calls arrive", func() bool { return h.arrived.Load() == int64(count) })
}
