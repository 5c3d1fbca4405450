package mcp

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/behalf-gateway/behalf/models/netguard"
)

// newConnectionPool speaks HTTP/1.1 only. With one request at a time on a
// connection, its byte count shows whether a failed request ever left.
func newConnectionPool(policy netguard.Policy, target *url.URL) *http.Transport {
	pool := policy.Transport()
	pool.Protocols = new(http.Protocols)
	pool.Protocols.SetHTTP1(true)
	pool.MaxIdleConnsPerHost = 256
	pool.IdleConnTimeout = 30 * time.Second
	// A proxy may close a plain connection after each answer without saying so. The next write's fate would be unknown.
	pool.DisableKeepAlives = target.Scheme == "http" && netguard.Proxied(target)
	dial := pool.DialContext
	pool.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &countedConn{Conn: conn}, nil
	}
	return pool
}

type countedConn struct {
	net.Conn
	written atomic.Int64
}

// Write counts bytes before they go, so the count is never too low while a write is under way.
func (c *countedConn) Write(b []byte) (int, error) {
	c.written.Add(int64(len(b)))
	n, err := c.Conn.Write(b)
	c.written.Add(int64(n - len(b)))
	return n, err
}

// connectionUse records which connection one request was given. A proxy's tunnel is open by then, so it does not count.
type connectionUse struct {
	conn          *countedConn // nil if it got none
	reused        bool
	writtenBefore int64
}

func (u *connectionUse) trace(ctx context.Context) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
		counted := beneathTLS(info.Conn).(*countedConn) //nolint:errcheck,forcetypeassert // The pool dials no other kind.
		// net/http notices a closed connection only when its reader is next scheduled. By then a
		// write would be out, and its fate unknown.
		if info.Reused && peerClosed(counted.Conn) {
			_ = counted.Close()
		}
		u.conn, u.reused, u.writtenBefore = counted, info.Reused, counted.written.Load()
	}})
}

// beneathTLS removes the server's layer of TLS, and the proxy's.
func beneathTLS(conn net.Conn) net.Conn {
	if secured, ok := conn.(*tls.Conn); ok {
		return beneathTLS(secured.NetConn())
	}
	return conn
}

func (u *connectionUse) wrote() bool { return u.conn.written.Load() != u.writtenBefore }
