package upstreamtest

import (
	"context"
	"net"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"
)

// HTTPServer is an upstream on a loopback port. It is stopped when the test ends.
type HTTPServer struct {
	URL string

	t       testing.TB
	address string
	server  server
	onlySSE bool

	mu        sync.Mutex
	shutDown  func() // nil while down
	sessions  map[string]bool
	streams   map[string]*sseStream // by session, with OnlySSE
	calls     []Received
	requests  int
	cancelled int
}

// NewHTTP starts a server of Streamable HTTP, or of HTTP+SSE.
func NewHTTP(t testing.TB, o Options) *HTTPServer {
	t.Helper()
	s := &HTTPServer{t: t, address: "127.0.0.1:0", server: server{options: o}, sessions: map[string]bool{}}
	s.onlySSE = o.OnlySSE
	s.streams = map[string]*sseStream{}
	s.Up()
	s.URL = "http://" + s.address + "/mcp"
	t.Cleanup(s.Down)
	return s
}

// Up starts the server again on the same port.
func (s *HTTPServer) Up() {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.shutDown != nil {
		return
	}
	life, end := context.WithCancel(context.Background())
	listener, err := new(net.ListenConfig).Listen(life, "tcp", s.address)
	if err != nil {
		end()
		s.t.Fatalf("upstreamtest: %v", err)
	}
	s.address = listener.Addr().String()
	web := &http.Server{
		ReadHeaderTimeout: time.Minute,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			(&exchange{HTTPServer: s, life: life, w: w, r: r}).serve()
		}),
	}
	go func() { _ = web.Serve(listener) }()
	s.shutDown = func() {
		end()
		_ = web.Close()
		_ = listener.Close() // Serve may not have taken it yet
	}
}

// Down stops the server as a crash would: connections drop and sessions are lost.
func (s *HTTPServer) Down() {
	s.mu.Lock()
	shutDown := s.shutDown
	s.shutDown = nil
	clear(s.sessions)
	s.mu.Unlock()
	if shutDown != nil {
		shutDown()
	}
}

// ForgetSessions makes the server answer 404 for every session so far.
func (s *HTTPServer) ForgetSessions() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.sessions)
}

// SetTools replaces the listed tools; nil restores the standard ones.
func (s *HTTPServer) SetTools(tools []string) {
	s.server.mu.Lock()
	defer s.server.mu.Unlock()
	s.server.options.Tools = slices.Clone(tools)
}

// Calls returns every call that reached a tool, oldest first.
func (s *HTTPServer) Calls() []Received {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}

// Requests counts HTTP requests of every kind.
func (s *HTTPServer) Requests() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests
}

// Cancelled counts the calls that a client cancelled in the way its era prescribes.
func (s *HTTPServer) Cancelled() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.cancelled
}
