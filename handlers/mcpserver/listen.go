package mcpserver

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/jobs"
)

const methodListen = "subscriptions/listen"

// listen follows the caller's list, or answers why it cannot and returns nil.
func (h *Handler) listen(w http.ResponseWriter, r *http.Request, caller guard.Caller, id jsontext.Value) *guard.Listener {
	listener, err := h.Guard.Listen(r.Context(), caller)
	if errors.Is(err, guard.ErrTooManyListeners) {
		w.Header().Set("Retry-After", "60")
		writeRPCError(w, http.StatusTooManyRequests, id, jsonrpc.CodeInvalidRequest, err.Error(), nil)
	} else if err != nil {
		h.Log.Error("a stream could not be opened", "error", err)
		writeRPCError(w, http.StatusServiceUnavailable, id, jsonrpc.CodeInternalError, noDatabase, nil)
	}
	return listener
}

// serveStream is a legacy client's GET stream. It carries nothing but changes of the list.
func (h *Handler) serveStream(w http.ResponseWriter, r *http.Request, caller guard.Caller) {
	listener := h.listen(w, r, caller, nil)
	if listener == nil {
		return
	}
	defer listener.Close()
	beginEvents(w)
	for frame := []byte(comment); push(w, frame) == nil; {
		select {
		case <-listener.Changed:
			frame = event([]byte(`{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`))
		case <-time.After(keepAlive):
			frame = []byte(comment)
		case <-listener.Ended:
			return
		case <-r.Context().Done():
			return
		}
	}
}

// subscribe feeds a modern client's subscription, which the SDK serves until its context ends.
func subscribe(ctx context.Context, listener *guard.Listener, request *mcp.SubscriptionsListenRequest, serve mcp.MethodHandler) (mcp.Result, error) {
	ctx, end := context.WithCancel(ctx)
	var feeding jobs.Group
	defer feeding.Wait()
	defer end()
	feeding.Go(func() {
		defer end()
		for ctx.Err() == nil {
			select {
			case <-listener.Changed:
				_ = request.Session.NotifyToolListChanged(ctx, nil) // the client may have left
			case <-listener.Ended:
				end()
			case <-ctx.Done():
			}
		}
	})
	return serve(ctx, methodListen, request)
}
