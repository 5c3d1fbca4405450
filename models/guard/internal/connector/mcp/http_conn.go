package mcp

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"
)

const dialTimeout = 10 * time.Second

// newConnectionPool speaks HTTP/1.1 only, and through no proxy. With one request at a time on a
// connection, its byte count shows whether a failed request ever left.
func newConnectionPool(t Target) *http.Transport {
	dialer := &net.Dialer{Timeout: dialTimeout, Control: t.Control}
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	return &http.Transport{
		Protocols:              &protocols,
		MaxIdleConnsPerHost:    256,
		IdleConnTimeout:        30 * time.Second,
		TLSHandshakeTimeout:    dialTimeout,
		MaxResponseHeaderBytes: 1 << 20,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return &countedConn{Conn: conn}, nil
		},
	}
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

// connectionUse records which connection one request was given.
type connectionUse struct {
	conn          *countedConn // nil if it got none
	reused        bool
	writtenBefore int64
}

func (u *connectionUse) trace(ctx context.Context) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
		conn := info.Conn
		if secured, ok := conn.(*tls.Conn); ok {
			conn = secured.NetConn()
		}
		counted := conn.(*countedConn) //nolint:errcheck,forcetypeassert // The pool's dialer makes no other kind.
		// net/http notices a closed connection only when its reader is next scheduled. By then a
		// write would be out, and its fate unknown.
		if info.Reused && peerClosed(counted.Conn) {
			_ = counted.Close()
		}
		u.conn, u.reused, u.writtenBefore = counted, info.Reused, counted.written.Load()
	}})
}

func (u *connectionUse) wrote() bool { return u.conn.written.Load() != u.writtenBefore }
