package mcpserver

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/behalf-gateway/behalf/models/guard"
)

// exchange carries one request through the SDK. It is also the SDK's response writer: gates 1 to 4 and a header
// mismatch answer with an HTTP status, which the SDK cannot give, so their refusal replaces its response.
type exchange struct {
	http.ResponseWriter
	handler  *Handler
	request  *http.Request
	caller   guard.Caller
	message  message
	listener *guard.Listener // of a subscription
	shape    string

	// A call is answered with one JSON body, unless something has to reach its caller first.
	takesEvents bool
	writing     sync.Mutex
	streaming   bool

	reachedGuard atomic.Bool
	refusal      atomic.Pointer[guard.Failure]
	refuseOnce   sync.Once
	// The SDK rejects some requests in plain text. That is held back, to be sent as JSON-RPC.
	rejectedWith int
	rejection    []byte
}

type exchangeKey struct{}

func (e *exchange) forSDK() *http.Request {
	request := e.request.WithContext(context.WithValue(e.request.Context(), exchangeKey{}, e))
	request.Body = io.NopCloser(bytes.NewReader(e.message.withoutArguments()))
	e.takesEvents = acceptsEvents(request)
	request.Header.Add("Accept", "application/json, text/event-stream") // the answer can be JSON, so the SDK need not insist on both
	return request
}

func (e *exchange) refused() bool {
	failure := e.refusal.Load()
	if failure != nil {
		e.refuseOnce.Do(func() {
			if failure.HeaderMismatch {
				writeRPCError(e.ResponseWriter, http.StatusBadRequest, e.message.id, mcp.CodeHeaderMismatch, failure.Message, failure)
			} else {
				e.handler.writeFailure(e.ResponseWriter, e.request, failure)
			}
		})
	}
	return failure != nil
}

func (e *exchange) WriteHeader(status int) {
	e.writing.Lock()
	defer e.writing.Unlock()
	if e.streaming {
		return
	}
	if status >= http.StatusBadRequest && strings.HasPrefix(e.Header().Get("Content-Type"), "text/plain") {
		e.rejectedWith = status
	} else if !e.refused() {
		e.ResponseWriter.WriteHeader(status)
	}
}

func (e *exchange) Write(data []byte) (int, error) {
	e.writing.Lock()
	defer e.writing.Unlock()
	if e.streaming {
		_, err := e.ResponseWriter.Write(event(data))
		return len(data), err
	}
	if e.rejectedWith != 0 {
		e.rejection = append(e.rejection, data...)
		return len(data), nil
	}
	if e.refused() {
		return len(data), nil
	}
	return e.ResponseWriter.Write(data)
}

// Unwrap lets the SDK flush.
func (e *exchange) Unwrap() http.ResponseWriter { return e.ResponseWriter }

// cancellable finds a legacy client's running call when its cancellation arrives as a request of its own.
type cancellable struct {
	calls sync.Map // callKey → *context.CancelCauseFunc
}

func callKey(r *http.Request, caller guard.Caller, id jsontext.Value) string {
	return caller.GrantID + "\n" + r.Header.Get(sessionHeader) + "\n" + string(id)
}

func (c *cancellable) track(ctx context.Context, key string) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	c.calls.Store(key, &cancel)
	return ctx, func() {
		c.calls.CompareAndDelete(key, &cancel)
		cancel(nil)
	}
}

func (c *cancellable) cancel(key string, cause error) {
	if cancel, running := c.calls.Load(key); running {
		(*cancel.(*context.CancelCauseFunc))(cause)
	}
}
