package mcp

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/guard/internal/sandbox"
	"github.com/behalf-gateway/behalf/models/jobs"
)

const (
	// noticeTimeout bounds the messages that no caller waits for.
	noticeTimeout = 5 * time.Second
	// lingerTimeout bounds tidying up: reading a stream to its end, or ending a session.
	lingerTimeout = time.Second
)

// httpTransport speaks Streamable HTTP.
type httpTransport struct {
	noProcess
	client    *httpClient
	maxResult int
	lastID    atomic.Int64
	announced func(*message)
	// standalone is how far the session's own stream has been read. Only its one reader uses it.
	standalone position
}

// exchange is one request, and the streams on which its answer may come.
type exchange struct {
	*httpTransport
	request  *request
	id       int64
	jar      *cookieJar
	position position
	// answered is the stream that brought the answer. It is still open.
	answered *http.Response
}

// Each call has a response stream of its own.
func (h *httpTransport) tellsCallers() bool { return true }

// Only a process has paths.
func (h *httpTransport) hasRoots() bool { return false }

func (h *httpTransport) send(ctx context.Context, r *request) (reply, *failure) {
	if ctx.Err() != nil {
		return reply{}, interrupted(ctx, false)
	}
	e := &exchange{httpTransport: h, request: r, id: h.lastID.Add(1), jar: h.client.cookies.jarFor(ctx)}
	// The stream has a context of its own, to outlive the caller's once the answer is in.
	stream, closeStream := context.WithCancel(context.Background())
	detach := context.AfterFunc(ctx, closeStream)

	var answer reply
	post := r.asPost(e.id, e.jar)
	post.header = h.client.requestHeader(r)
	response, f := h.client.do(stream, post) //nolint:bodyclose // receive closes it, or leaves it to drain.
	if f == nil {
		answer, f = e.receive(stream, post, response)
	}
	detach()
	if e.answered == nil {
		closeStream()
	} else {
		jobs.Go(func() { drain(e.answered, closeStream) })
	}

	if f != nil && ctx.Err() != nil && (f.fault == faultBroken || f.fault == faultUnreachable) {
		// To a legacy server, a closed stream is not a cancellation.
		if f.mayHaveRun && !r.modern() && r.cancellable() {
			jobs.Go(func() { e.notifyDetached(cancelledNotice(e.id)) })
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

func (h *httpTransport) notify(ctx context.Context, d dialect, frame []byte) *failure {
	return h.client.post(ctx, httpRequest{body: frame, jar: h.client.cookies.jarFor(ctx)}, d)
}

// notifyDetached sends a message whose loss nobody could act on.
func (e *exchange) notifyDetached(frame []byte) {
	ctx, cancel := context.WithTimeout(context.Background(), noticeTimeout)
	defer cancel()
	e.client.post(ctx, httpRequest{body: frame, jar: e.jar}, e.request.dialect)
}

// A session is found to have ended only by using it.
func (h *httpTransport) exited() <-chan struct{} { return nil }
func (h *httpTransport) exitFailure() *failure   { return nil }

func (h *httpTransport) close(d dialect) {
	defer h.client.close()
	if d.session == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), lingerTimeout)
	defer cancel()
	end := httpRequest{method: http.MethodDelete, header: h.client.dialectHeader(d), jar: h.client.cookies.link}
	if response, f := h.client.do(ctx, end); f == nil {
		_ = response.Body.Close()
	}
}

// noProcess is the part of a transport that a URL does not have.
type noProcess struct{}

func (noProcess) pid() int                                        { return 0 }
func (noProcess) denied(jsontext.Value, *failure) *sandbox.Denial { return nil }
