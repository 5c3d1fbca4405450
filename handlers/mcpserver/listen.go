package mcpserver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/jobs"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

const methodListen = "subscriptions/listen"

// listen follows the caller's lists, or answers why it cannot and returns nil.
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

// serveStream is a legacy client's GET stream. It carries only news of the lists, and of the resources that it follows.
func (h *Handler) serveStream(w http.ResponseWriter, r *http.Request, caller guard.Caller) {
	listener := h.listen(w, r, caller, nil)
	if listener == nil {
		return
	}
	defer listener.Close()
	subscriptions, release := h.subscribers.hold(h.Guard, r, caller)
	defer release()
	begin(w, eventStream)
	keepAlive := time.NewTicker(h.Limits.KeepAlive)
	defer keepAlive.Stop()
	for frame := []byte(comment); push(w, frame) == nil; {
		select {
		case <-listener.Tools:
			frame = listChanged("tools")
		case <-listener.Prompts:
			frame = listChanged("prompts")
		case <-listener.Resources:
			frame = listChanged("resources")
		case <-subscriptions.Updated:
			frame = resourcesUpdated(subscriptions.TakeUpdated())
		case <-keepAlive.C:
			frame = []byte(comment)
		case <-listener.Ended:
			return
		case <-r.Context().Done():
			return
		}
	}
}

func listChanged(list string) []byte {
	return event([]byte(`{"jsonrpc":"2.0","method":"notifications/` + list + `/list_changed"}`))
}

func resourcesUpdated(uris []string) (frames []byte) {
	for _, uri := range uris {
		message := fmt.Appendf(nil, `{"jsonrpc":"2.0","method":"notifications/resources/updated","params":{"uri":%s}}`, rawjson.String(uri))
		frames = append(frames, event(message)...)
	}
	return frames
}

// serveSubscription hands a modern client's subscriptions/listen to the SDK.
func (h *Handler) serveSubscription(e *exchange) {
	listener := h.listen(e.response, e.request, e.caller, e.message.id)
	if listener == nil {
		return
	}
	defer listener.Close()
	request := sdkRequest{request: e.request, caller: e.caller, message: e.message, listener: listener, exchange: e}
	h.serveBySDK(&lateErrors{ResponseWriter: e.response, exchange: e}, request)
}

// serveListen feeds a modern client's subscription, which the SDK serves until its context ends.
func (h *Handler) serveListen(ctx context.Context, s sdkRequest, request *mcp.SubscriptionsListenRequest, serve mcp.MethodHandler) (mcp.Result, error) {
	subscriptions := h.Guard.NewSubscriptions()
	defer subscriptions.Close()
	if request.Params != nil && request.Params.Notifications != nil {
		// The SDK's own keep-alives begin only with its acknowledgment, and a server may be slow to agree.
		s.exchange.keepAlive(h.Limits.KeepAlive, true)
		err := follow(ctx, subscriptions, s.caller, request.Params.Notifications)
		s.exchange.endEvents()
		if err != nil {
			return nil, err
		}
	}
	ctx, end := context.WithCancel(ctx)
	var feeding jobs.Group
	defer feeding.Wait()
	defer end()
	feeding.Go(func() {
		defer end()
		feed(ctx, request.Session, s.listener, subscriptions)
	})
	return serve(ctx, methodListen, request)
}

// follow subscribes to the resources that are wanted, and takes out those that it cannot. It fails if nothing is left.
func follow(ctx context.Context, subscriptions *guard.Subscriptions, caller guard.Caller, wanted *mcp.NotificationSubscriptions) error {
	if len(wanted.ResourceSubscriptions) > guard.MaxSubscriptions {
		return &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: fmt.Sprintf("a user may follow at most %d resources", guard.MaxSubscriptions)}
	}
	var refusal *guard.Failure
	wanted.ResourceSubscriptions = slices.DeleteFunc(wanted.ResourceSubscriptions, func(uri string) bool {
		failure := subscriptions.Add(ctx, caller, uri).Failure
		refusal = cmp.Or(refusal, failure)
		return failure != nil
	})
	wantsLists := wanted.ToolsListChanged || wanted.PromptsListChanged || wanted.ResourcesListChanged
	if refusal == nil || wantsLists || len(wanted.ResourceSubscriptions) > 0 {
		return nil
	}
	return &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: refusal.Message, Data: json.RawMessage(rawjson.Must(refusal))}
}

// feed ignores the errors of its notifications: the client may have left.
func feed(ctx context.Context, session *mcp.ServerSession, listener *guard.Listener, subscriptions *guard.Subscriptions) {
	for {
		select {
		case <-listener.Tools:
			_ = session.NotifyToolListChanged(ctx, nil)
		case <-listener.Prompts:
			_ = session.NotifyPromptListChanged(ctx, nil)
		case <-listener.Resources:
			_ = session.NotifyResourceListChanged(ctx, nil)
		case <-subscriptions.Updated:
			for _, uri := range subscriptions.TakeUpdated() {
				_ = session.NotifyResourceUpdated(ctx, &mcp.ResourceUpdatedNotificationParams{URI: uri})
			}
		case <-listener.Ended:
			return
		case <-ctx.Done():
			return
		}
	}
}
