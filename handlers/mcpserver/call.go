package mcpserver

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/jobs"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// serveCall answers tools/call.
func (h *Handler) serveCall(e *exchange) {
	if fault := checkProtocol(e.request.Header, e.message); fault != nil {
		h.refuseCall(e, fault)
		return
	}
	h.writeReply(e, h.call(e))
}

// refuseCall puts a call that breaks the protocol on the record, and answers it.
func (h *Handler) refuseCall(e *exchange, fault *rpcError) {
	if fault.code == jsonrpc.CodeInvalidRequest {
		m := e.message
		m.fault, m.status, m.code = errors.New(fault.message), fault.status, fault.code
		h.refuseMalformed(e.response, e.request, e.caller, m)
		return
	}
	h.Guard.Call(e.request.Context(), guard.Request{Caller: e.caller, Tool: e.message.tool, Malformed: fault.message})
	e.fail(fault)
}

func (h *Handler) call(e *exchange) guard.Reply {
	ctx, done := h.cancellable.track(e.context(), callKey(e.request, e.caller, e.message.id))
	defer done()
	request := guard.Request{Caller: e.caller, Tool: e.message.tool, Arguments: e.message.arguments}
	if !isReader(e.caller) {
		request.Relay = h.relay(e)
		request.OnProgress = progressSender(e)
	}
	if request.OnProgress != nil || request.Ask != nil {
		open, stop := context.WithCancel(ctx)
		var keeping jobs.Group
		keeping.Go(func() { e.keepOpen(open) })
		defer keeping.Wait()
		defer stop()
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

// writeReply answers with a result, but for the few failures that the protocol wants as a status or as an error.
func (h *Handler) writeReply(e *exchange, reply guard.Reply) {
	failure := reply.Failure
	statusSent := e.endEvents()
	switch {
	case failure == nil:
		h.writeToolResult(e, reply)
	case failure.HeaderMismatch && !statusSent:
		fault := badRequest(mcp.CodeHeaderMismatch, failure.Message)
		fault.data = rawjson.Must(failure)
		e.fail(fault)
	case refusesRequest(failure) && !statusSent:
		h.writeFailure(e.response, e.request, failure)
	case failure.Code == policy.CodeUnknownTool || failure.Code == policy.CodeInvalidRequest:
		e.fail(&rpcError{errorStatus(e.modern), jsonrpc.CodeInvalidParams, failure.Message, rawjson.Must(failure)})
	case reply.Lacking != nil:
		members, _ := rawjson.ParseObject(rawjson.Must(failure)) // it was just written
		data := members.With("requiredCapabilities", reply.Lacking).JSON()
		e.fail(&rpcError{errorStatus(e.modern), mcp.CodeMissingRequiredClientCapabilities, failure.Message, data})
	default:
		h.writeToolResult(e, reply)
	}
}

func (h *Handler) writeToolResult(e *exchange, reply guard.Reply) {
	switch {
	case reply.AsksForInput():
		h.writeResult(e, resultInputRequired, reply.Result)
	case reply.Result.Get("content").Kind() != '[':
		h.writeResult(e, resultComplete, reply.Result.With("content", jsontext.Value("[]")))
	default:
		h.writeResult(e, resultComplete, reply.Result)
	}
}
