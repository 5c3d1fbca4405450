package webtest

import (
	"bytes"
	"context"
	"net"
	"net/url"
	"os"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

// NeedPostgres skips a test unless the tests run on PostgreSQL.
func NeedPostgres(t T) {
	t.Helper()
	if os.Getenv("BEHALF_TEST_DATABASE_URL") == "" {
		t.Skipf("BEHALF_TEST_DATABASE_URL is not set")
	}
}

// Break is what a Wire does to a commit.
type Break int

const (
	// LoseCommit drops the connection before the server gets the commit.
	LoseCommit Break = iota
	// LoseAnswer drops it once the server has committed, so the client cannot know.
	LoseAnswer
	// Vanish withholds the commit and leaves the server waiting, as when the client's machine loses power.
	Vanish
	// Delay drops the connection, and hands the server the commit only on Deliver, as a network that heals may.
	Delay
)

// Wire stands between a client and the tests' PostgreSQL.
type Wire struct {
	// URL is the database's address through the wire.
	URL string

	armed     atomic.Pointer[trap]
	delivered chan struct{}
}

type trap struct {
	text []byte
	how  Break
}

// NewWire forwards to the database at address until the test ends.
func NewWire(t testing.TB, address string) *Wire {
	config, err := pgconn.ParseConfig(address)
	Must(t, err)
	network, target := pgconn.NetworkAddress(config.Host, config.Port)
	life, end := context.WithCancel(context.Background())
	listener, err := new(net.ListenConfig).Listen(life, "tcp", "127.0.0.1:0")
	Must(t, err)
	t.Cleanup(func() { end(); _ = listener.Close() })
	through := url.URL{Scheme: "postgres", User: url.UserPassword(config.User, config.Password), Host: listener.Addr().String(), Path: config.Database, RawQuery: "sslmode=disable"}
	w := &Wire{URL: through.String(), delivered: make(chan struct{})}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if server, err := new(net.Dialer).DialContext(life, network, target); err == nil {
				go w.carry(life, client, server)
			} else {
				_ = client.Close()
			}
		}
	}()
	return w
}

// Break breaks the commit of the next transaction that sends this text.
func (w *Wire) Break(text string, how Break) { w.armed.Store(&trap{[]byte(text), how}) }

// Deliver sends the delayed commit on, and returns once the server has answered it.
func (w *Wire) Deliver() {
	w.delivered <- struct{}{}
	<-w.delivered
}

func (w *Wire) carry(life context.Context, client, server net.Conn) {
	defer func() { _, _ = client.Close(), server.Close() }()
	var deaf atomic.Bool
	answered := make(chan struct{})
	go func() {
		pump(server, client, func([]byte) bool { return !deaf.Load() })
		close(answered)
		_ = client.Close()
	}()
	var caught *trap
	isInTransaction := false
	pump(client, server, func(data []byte) bool {
		if bytes.Contains(data, []byte("BEGIN")) {
			caught, isInTransaction = nil, true // a read that sent the text earlier was no part of this transaction
		}
		isCommit := bytes.HasSuffix(data, []byte("commit\x00"))
		if !isInTransaction {
			caught, isCommit = nil, bytes.Contains(data, []byte("write_trail("))
		}
		if isCommit || bytes.HasSuffix(data, []byte("rollback\x00")) {
			isInTransaction = false
		}
		if armed := w.armed.Load(); armed != nil && bytes.Contains(data, armed.text) {
			caught = armed
		}
		if caught == nil || !isCommit || !w.armed.CompareAndSwap(caught, nil) {
			return true
		}
		deaf.Store(true)
		switch caught.how {
		case Vanish:
			_ = client.Close()
			<-life.Done()
		case Delay:
			_ = client.Close()
			<-w.delivered
			_, _ = server.Write(data) // the test looks at what became of it
			<-answered
			w.delivered <- struct{}{}
		}
		return caught.how == LoseAnswer
	})
}

// pump copies until an end closes or passes says no.
func pump(from, to net.Conn, passes func([]byte) bool) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil || !passes(buffer[:n]) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
