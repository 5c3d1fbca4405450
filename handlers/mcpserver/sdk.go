package mcpserver

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

const instructions = "These tools act as your user, with their rights, and every call is recorded. " +
	"A refusal is JSON whose message says what to do next; give its ref to your user if they need help."

func (h *Handler) sdkHandlers() (plain, streaming http.Handler) {
	server := mcp.NewServer(&mcp.Implementation{Name: "behalf", Title: "Behalf", Version: h.Version}, &mcp.ServerOptions{
		Instructions: instructions, Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
	})
	server.AddReceivingMiddleware(h.answerTools)
	handler := func(plain bool) http.Handler {
		return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{
			Stateless: true, JSONResponse: plain, PropagateRequestCancellation: true,
			// The app checks Host itself, and the body was bounded when it was read.
			DisableLocalhostProtection: true, MaxRequestBodyBytes: -1,
		})
	}
	return handler(true), handler(false)
}

// answerTools takes lists and calls away from the SDK's own tool table, which is the same for everyone.
func (h *Handler) answerTools(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		exchange := ctx.Value(exchangeKey{}).(*exchange)
		switch request := request.(type) {
		case *mcp.ListToolsRequest:
			return h.list(ctx, exchange)
		case *mcp.CallToolRequest:
			return h.call(ctx, exchange, request)
		}
		return next(ctx, method, request)
	}
}

func (h *Handler) list(ctx context.Context, e *exchange) (mcp.Result, error) {
	if e.message.params.Text("cursor") != "" {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "invalid cursor: the list has one page"}
	}
	tools, err := h.Guard.List(ctx, e.caller)
	if err != nil {
		h.Log.Error("tools could not be listed", "error", err)
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: "the gateway cannot reach its database; try again shortly"}
	}
	return &rawResult{members: rawjson.Object{
		{Key: "tools", Value: rawjson.Array(tools)},
		{Key: "ttlMs", Value: jsontext.Value("0")},
		{Key: "cacheScope", Value: jsontext.Value(`"private"`)},
	}}, nil
}

func (h *Handler) call(ctx context.Context, e *exchange, sdkRequest *mcp.CallToolRequest) (mcp.Result, error) {
	e.reachedGuard.Store(true)
	ctx, done := h.cancellable.track(ctx, callKey(e.request, e.caller, e.message.id))
	defer done()
	request := guard.Request{Caller: e.caller, Tool: e.message.tool, Arguments: e.message.arguments}
	if token := e.message.progressToken; token != nil {
		request.OnProgress = func(p guard.Progress) {
			// A client that stopped listening still gets its call recorded.
			_ = sdkRequest.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{
				ProgressToken: json.RawMessage(token), Progress: p.Progress, Total: p.Total, Message: p.Message,
			})
		}
	}
	reply := h.Guard.Call(ctx, request)
	if refusesRequest(reply.Failure) {
		e.refusal.Store(reply.Failure)
	} else if reply.Failure != nil && reply.Failure.Code == policy.CodeUnknownTool {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: reply.Failure.Message, Data: json.RawMessage(rawjson.Must(reply.Failure))}
	}
	if reply.Result.Get("content").Kind() != '[' {
		reply.Result = reply.Result.With("content", jsontext.Value("[]"))
	}
	return &rawResult{members: reply.Result}, nil
}

// rawResult is a result that is written as it is, with no typed decoding to round its numbers or drop its fields.
type rawResult struct {
	mcp.ResultBase
	members rawjson.Object
}

// MarshalJSON replaces what the upstream said of its own protocol and identity by the gateway's.
func (r *rawResult) MarshalJSON() ([]byte, error) {
	result := r.members.Without("resultType", "_meta")
	meta := r.members.Object("_meta").Without(mcp.MetaKeyServerInfo)
	// The SDK names the server only for a client of 2026-07-28.
	if server, modern := r.Meta[mcp.MetaKeyServerInfo]; modern {
		info, err := json.Marshal(server)
		if err != nil {
			return nil, err
		}
		result, meta = result.With("resultType", jsontext.Value(`"complete"`)), meta.With(mcp.MetaKeyServerInfo, info)
	}
	if len(meta) > 0 {
		result = result.With("_meta", meta.JSON())
	}
	return result.JSON(), nil
}
