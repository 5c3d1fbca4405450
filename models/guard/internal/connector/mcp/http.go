package mcp

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/guard/internal/sandbox"
	"github.com/behalf-gateway/behalf/models/jobs"
	"github.com/behalf-gateway/behalf/models/netguard"
)

const (
	// noticeTimeout bounds the messages that no caller waits for.
	noticeTimeout = 5 * time.Second
	// lingerTimeout bounds tidying up: reading a stream to its end, or ending a session.
	lingerTimeout = time.Second
)

// httpTransport speaks Streamable HTTP. It uses no http.Client, so nothing follows a redirect.
type httpTransport struct {
	url         *url.URL
	header      http.Header
	connections *http.Transport
	maxResult   int
	lastID      atomic.Int64
	announced   func(*message)
}

func newHTTPTransport(t Target, maxResult int, announced func(*message)) (*httpTransport, *failure) {
	u, err := url.Parse(t.URL)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" {
		return nil, &failure{summary: "the connection's address is not a valid HTTP URL"}
	}
	return &httpTransport{url: u, header: baseHeader(u, t.Headers), connections: newConnectionPool(t), maxResult: maxResult, announced: announced}, nil
}

// Each call has a response stream of its own.
func (h *httpTransport) tellsCallers() bool { return true }

func (h *httpTransport) send(ctx context.Context, r *request) (reply, *failure) {
	if ctx.Err() != nil {
		return reply{}, interrupted(ctx, false)
	}
	id := h.lastID.Add(1)
	// The stream has a context of its own, to outlive the caller's once the answer is in.
	stream, closeStream := context.WithCancel(context.Background())
	detach := context.AfterFunc(ctx, closeStream)

	var answer reply
	response, f := h.roundTrip(stream, http.MethodPost, h.requestHeader(r), r.encode(id))
	if f == nil {
		answer, f = h.receive(response, r, id)
	}
	detach()
	switch {
	case response == nil:
		closeStream()
	case f == nil && isEventStream(response):
		jobs.Go(func() { drain(response, closeStream) })
	default:
		_ = response.Body.Close()
		closeStream()
	}

	if f != nil && ctx.Err() != nil && (f.fault == faultBroken || f.fault == faultUnreachable) {
		// To a legacy server, a closed stream is not a cancellation.
		if f.mayHaveRun && !r.modern() && r.cancellable() {
			jobs.Go(func() { h.notifyDetached(r.dialect, cancelledNotice(id)) })
		}
		return reply{}, interrupted(ctx, f.mayHaveRun)
	}
	return answer, f
}

// drain reads a stream to its end, which is what lets its connection be used again.
func drain(response *http.Response, closeStream context.CancelFunc) {
	defer closeStream()
	defer time.AfterFunc(lingerTimeout, closeStream).Stop()
	discard(response)
}

func discard(response *http.Response) {
	_, _ = io.CopyN(io.Discard, response.Body, envelopeBytes)
	_ = response.Body.Close()
}

func (h *httpTransport) notify(ctx context.Context, d dialect, frame []byte) *failure {
	response, f := h.roundTrip(ctx, http.MethodPost, h.dialectHeader(d), frame)
	if f != nil {
		if ctx.Err() != nil {
			return interrupted(ctx, false)
		}
		return f
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode >= http.StatusMultipleChoices {
		return h.refusal(response, d)
	}
	return nil
}

// notifyDetached sends a message whose loss nobody could act on.
func (h *httpTransport) notifyDetached(d dialect, frame []byte) {
	ctx, cancel := context.WithTimeout(context.Background(), noticeTimeout)
	defer cancel()
	h.notify(ctx, d, frame)
}

// roundTrip sends one request. It tries again only when a kept-alive connection turned out to be
// dead before a byte was written.
func (h *httpTransport) roundTrip(ctx context.Context, method string, header http.Header, body []byte) (*http.Response, *failure) {
	for {
		var use connectionUse
		// Without GetBody, net/http cannot replay the request, whatever its headers say.
		r := &http.Request{Method: method, URL: h.url, Host: header.Get("Host"), Header: header}
		if body != nil {
			r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		}
		response, err := h.connections.RoundTrip(r.WithContext(use.trace(ctx)))
		switch {
		case err == nil:
			return response, nil
		case netguard.Refusal(err) != nil:
			return nil, &failure{fault: faultUnreachable, summary: netguard.Refusal(err).Error()}
		case use.conn != nil && (ctx.Err() != nil || use.wrote()):
			return nil, h.broken(err)
		case !use.reused:
			return nil, &failure{fault: faultUnreachable, summary: "the upstream could not be reached", detail: h.url.Host + ": " + err.Error()}
		}
	}
}

func (h *httpTransport) broken(err error) *failure {
	return &failure{
		fault:      faultBroken,
		summary:    "the connection to the upstream broke before it answered",
		detail:     h.url.Host + ": " + err.Error(),
		mayHaveRun: true,
	}
}

// A URL has no process to exit.
func (h *httpTransport) exited() <-chan struct{} { return nil }
func (h *httpTransport) exitFailure() *failure   { return nil }
func (h *httpTransport) pid() int                { return 0 }

func (h *httpTransport) denied(jsontext.Value, *failure) *sandbox.Denial { return nil }

func (h *httpTransport) close(d dialect) {
	defer h.connections.CloseIdleConnections()
	if d.session == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), lingerTimeout)
	defer cancel()
	if response, f := h.roundTrip(ctx, http.MethodDelete, h.dialectHeader(d), nil); f == nil {
		_ = response.Body.Close()
	}
}

// readStandalone reads a legacy session's GET stream to its end, and reports whether it is worth opening again.
// The requests on it belong to no call, so they are declined.
func (h *httpTransport) readStandalone(ctx context.Context, d dialect) bool {
	header := h.dialectHeader(d)
	header.Del("Content-Type")
	header.Set("Accept", "text/event-stream")
	response, f := h.roundTrip(ctx, http.MethodGet, header, nil)
	if f != nil {
		return true
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK || !isEventStream(response) {
		return response.StatusCode >= http.StatusInternalServerError || response.StatusCode == http.StatusConflict
	}
	_, _ = h.readEvents(response, &request{dialect: d}, -1) // no response has this id
	return true
}
