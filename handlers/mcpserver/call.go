package mcpserver

import (
	"encoding/json"
	"errors"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/inflight"
)

// serveCall answers a request that the gates decide.
func (h *Handler) serveCall(e *exchange) {
	if fault := checkProtocol(e.request.Header, e.message); fault != nil {
		h.refuseCall(e, fault)
		return
	}
	room := h.Guard.RoomFor(e.caller)
	defer room.Release()
	reply := h.call(e, room)
	if room.Size() > 0 {
		e.pace = &pace{left: h.Limits.BodyTimeout, most: h.Limits.BodyTimeout}
	}
	h.writeReply(e, reply)
}

// refuseCall puts a call that breaks the protocol on the record, and answers it.
func (h *Handler) refuseCall(e *exchange, fault *rpcError) {
	if fault.code == jsonrpc.CodeInvalidRequest {
		m := e.message
		m.fault, m.status, m.code = errors.New(fault.message), fault.status, fault.code
		h.refuseMalformed(e.response, e.request, e.caller, m)
		return
	}
	h.Guard.Call(e.request.Context(), e.message.malformed(e.caller, fault.message))
	e.fail(fault)
}

func (h *Handler) call(e *exchange, room *inflight.Room) guard.Reply {
	ctx, done := h.cancellable.track(e.context(), callKey(e.request, e.caller, e.message.id))
	defer done()
	request := e.message.request(e.caller)
	request.Room = room
	if !isReader(e.caller) {
		request.Relay = h.relay(e)
		request.OnProgress = progressSender(e)
	}
	// A client that accepts anything, as curl does, gets a stream only if it has asked for events.
	wantsEvents := request.OnProgress != nil || request.OnLog != nil || request.Ask != nil
	e.keepAlive(h.Limits.KeepAlive, namesEvents(e.request) || e.takesEvents && wantsEvents)
	if request.Method == models.MethodSubscribe {
		subscriptions, release := h.subscribers.hold(h.Guard, e.request, e.caller)
		defer release()
		return subscriptions.Add(ctx, e.caller, request.URI)
	}
	return h.Guard.Call(ctx, request)
}

// progressSender is nil if the caller asked for no progress.
func progressSender(e *exchange) func(guard.Progress) {
	token := e.message.meta.Get("progressToken")
	if token == nil {
		return nil
	}
	return func(p guard.Progress) {
		params, err := json.Marshal(&mcp.ProgressNotificationParams{
			ProgressToken: json.RawMessage(token), Progress: p.Progress, Total: p.Total, Message: p.Message,
		})
		if err == nil {
			e.send(nil, "notifications/progress", params)
		}
	}
}
