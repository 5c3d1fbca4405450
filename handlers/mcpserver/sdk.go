package mcpserver

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/jobs"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

const instructions = "These tools act as your user, with their rights, and every call is recorded. " +
	"A refusal is JSON whose message says what to do next; give its ref to your user if they need help."

func (h *Handler) sdkHandler(instructions string, capabilities *mcp.ServerCapabilities) http.Handler {
	h.identity = fmt.Appendf(nil, `{"name":"behalf","title":"Behalf","version":%s}`, rawjson.String(h.Version))
	server := mcp.NewServer(&mcp.Implementation{Name: "behalf", Title: "Behalf", Version: h.Version}, &mcp.ServerOptions{
		Instructions: instructions, Capabilities: capabilities,
	})
	server.AddReceivingMiddleware(containPanics, h.answerTools)
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true, PropagateRequestCancellation: true,
		// The app checks Host itself, and the body was bounded when it was read.
		DisableLocalhostProtection: true, MaxRequestBodyBytes: -1,
	})
}

// containPanics answers a panic with an error. The SDK runs each request on a goroutine of its own, where one would end the server.
func containPanics(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (result mcp.Result, err error) {
		panicked := jobs.Run(func() { result, err = next(ctx, method, request) })
		if panicked != nil {
			return nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: panicked.Error()}
		}
		return result, err
	}
}

// answerTools takes lists and calls away from the SDK's own tool table, which is the same for everyone.
func (h *Handler) answerTools(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		exchange := ctx.Value(exchangeKey{}).(*exchange)
		switch request := request.(type) {
		case *mcp.ListToolsRequest:
			h.accepted.add(exchange.shape)
			return forSDK(h.list(ctx, exchange))
		case *mcp.CallToolRequest:
			h.accepted.add(exchange.shape)
			return forSDK(h.call(ctx, exchange))
		case *mcp.SubscriptionsListenRequest:
			return subscribe(ctx, exchange.listener, request, next)
		}
		// The SDK would answer with empty lists, although neither is advertised.
		if strings.HasPrefix(method, "resources/") || strings.HasPrefix(method, "prompts/") {
			return nil, &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "method not found: " + method}
		}
		if method == methodSetLevel {
			if err := h.levels.set(exchange.request, exchange.caller, exchange.message.params.Text("level")); err != nil {
				return nil, err
			}
		}
		return next(ctx, method, request)
	}
}

func forSDK(result *rawResult, failure *jsonrpc.Error) (mcp.Result, error) {
	if failure != nil {
		return nil, failure
	}
	return result, nil
}

func (h *Handler) list(ctx context.Context, e *exchange) (*rawResult, *jsonrpc.Error) {
	if e.message.params.Text("cursor") != "" {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "invalid cursor: the list has one page"}
	}
	tools, err := h.Guard.List(ctx, e.caller)
	if err != nil {
		h.Log.Error("tools could not be listed", "error", err)
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: "the gateway cannot reach its database; try again shortly"}
	}
	return &rawResult{members: rawjson.Object{
		{Key: "tools", Value: tools},
		{Key: "ttlMs", Value: jsontext.Value("0")},
		{Key: "cacheScope", Value: jsontext.Value(`"private"`)},
	}}, nil
}

func (h *Handler) call(ctx context.Context, e *exchange) (*rawResult, *jsonrpc.Error) {
	e.reachedGuard.Store(true)
	ctx, done := h.cancellable.track(ctx, callKey(e.request, e.caller, e.message.id))
	defer done()
	request := guard.Request{Caller: e.caller, Tool: e.message.tool, Arguments: e.message.arguments}
	if !isReader(e.caller) {
		request.Relay = h.relay(e)
	}
	if token := e.message.meta.Get("progressToken"); token != nil && !isReader(e.caller) {
		request.OnProgress = func(p guard.Progress) {
			params, err := json.Marshal(&mcp.ProgressNotificationParams{ProgressToken: json.RawMessage(token), Progress: p.Progress, Total: p.Total, Message: p.Message})
			if err == nil {
				e.send(nil, "notifications/progress", params)
			}
		}
	}
	if request.OnProgress != nil || request.Ask != nil {
		open, stop := context.WithCancel(ctx)
		var keeping jobs.Group
		keeping.Go(func() { e.keepOpen(open) })
		defer keeping.Wait()
		defer stop()
	}
	reply := h.Guard.Call(ctx, request)
	if refusesRequest(reply.Failure) || reply.Failure != nil && reply.Failure.HeaderMismatch {
		e.refusal.Store(reply.Failure)
	} else if err := protocolError(reply); err != nil {
		return nil, err
	}
	if reply.AsksForInput() {
		return &rawResult{members: reply.Result, asksForInput: true}, nil
	}
	if reply.Result.Get("content").Kind() != '[' {
		reply.Result = reply.Result.With("content", jsontext.Value("[]"))
	}
	return &rawResult{members: reply.Result}, nil
}

// protocolError is the failure as a JSON-RPC error, if it is one of the few that the protocol wants as such.
func protocolError(reply guard.Reply) *jsonrpc.Error {
	switch failure := reply.Failure; {
	case failure == nil:
	case failure.Code == policy.CodeUnknownTool || failure.Code == policy.CodeInvalidRequest:
		return &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: failure.Message, Data: json.RawMessage(rawjson.Must(failure))}
	case reply.Lacking != nil:
		data, _ := rawjson.ParseObject(rawjson.Must(failure)) // it was just written
		return &jsonrpc.Error{Code: mcp.CodeMissingRequiredClientCapabilities, Message: failure.Message, Data: json.RawMessage(data.With("requiredCapabilities", reply.Lacking).JSON())}
	}
	return nil
}

// rawResult is a result that is written as it is, with no typed decoding to round its numbers or drop its fields.
type rawResult struct {
	mcp.ResultBase
	members      rawjson.Object
	asksForInput bool
}

// MarshalJSON is how the SDK writes the result. It names the server only to a client of 2026-07-28.
func (r *rawResult) MarshalJSON() ([]byte, error) {
	server, modern := r.Meta[mcp.MetaKeyServerInfo]
	if !modern {
		return r.encode(nil), nil
	}
	info, err := json.Marshal(server)
	return r.encode(info), err
}

// encode replaces what the upstream said of its own protocol and identity by the gateway's, which is nil for a legacy client.
func (r *rawResult) encode(info jsontext.Value) jsontext.Value {
	result := r.members.Without("resultType", "_meta")
	meta := r.members.Object("_meta").Without(mcp.MetaKeyServerInfo)
	if info != nil {
		resultType := jsontext.Value(`"complete"`)
		if r.asksForInput {
			resultType = jsontext.Value(`"input_required"`)
		}
		result, meta = result.With("resultType", resultType), meta.With(mcp.MetaKeyServerInfo, info)
	}
	if len(meta) > 0 {
		result = result.With("_meta", meta.JSON())
	}
	return result.JSON()
}
