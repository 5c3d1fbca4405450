package mcpserver

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/jobs"
)

const instructions = "These tools act as your user, with their rights, and every call is recorded. " +
	"A refusal is JSON whose message says what to do next; give its ref to your user if they need help."

func serverInfo(version string) *mcp.Implementation {
	return &mcp.Implementation{Name: "behalf", Title: "Behalf", Version: version}
}

// sdkHandler serves the methods that are neither lists nor calls.
func (h *Handler) sdkHandler(instructions string, capabilities *mcp.ServerCapabilities) http.Handler {
	server := mcp.NewServer(serverInfo(h.Version), &mcp.ServerOptions{
		Instructions: instructions, Capabilities: capabilities,
		// The guard has made the subscriptions by the time that the SDK asks.
		SubscribeHandler:   func(context.Context, *mcp.SubscribeRequest) error { return nil },
		UnsubscribeHandler: func(context.Context, *mcp.UnsubscribeRequest) error { return nil },
	})
	server.AddReceivingMiddleware(containPanics, h.adaptMethods)
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true, PropagateRequestCancellation: true, StreamKeepAlive: h.Limits.KeepAlive,
		// The app checks Host itself, and the body was bounded when it was read.
		DisableLocalhostProtection: true, MaxRequestBodyBytes: -1,
	})
}

// sdkRequest is what adaptMethods needs to know of a request.
type sdkRequest struct {
	request *http.Request
	caller  guard.Caller
	message message
	// Only a subscription has these.
	listener *guard.Listener
	exchange *exchange
}

type sdkRequestKey struct{}

func (h *Handler) serveBySDK(w http.ResponseWriter, s sdkRequest) {
	m := s.message
	request := s.request.WithContext(context.WithValue(s.request.Context(), sdkRequestKey{}, s))
	request.Body = io.NopCloser(bytes.NewReader(m.envelope.JSON()))
	// The answer can be JSON, so the SDK need not insist on both.
	request.Header.Add("Accept", "application/json, text/event-stream")
	held := &rejectionHolder{ResponseWriter: w}
	h.sdk.ServeHTTP(held, request)
	switch rejection := strings.TrimSpace(string(held.text)); {
	case held.status == 0:
	case !strings.Contains(rejection, "not handled"):
		writeRPCError(w, held.status, m.id, jsonrpc.CodeInvalidRequest, rejection, nil)
	case m.id == nil:
		w.WriteHeader(http.StatusAccepted) // an unknown notification is ignored
	default:
		problem := "method not found: " + models.Clip(m.method, 80)
		writeRPCError(w, http.StatusOK, m.id, jsonrpc.CodeMethodNotFound, problem, nil)
	}
}

// rejectionHolder holds back what the SDK rejects in plain text, to be sent as JSON-RPC.
type rejectionHolder struct {
	http.ResponseWriter
	status int
	text   []byte
}

func (r *rejectionHolder) WriteHeader(status int) {
	if status >= http.StatusBadRequest && strings.HasPrefix(r.Header().Get("Content-Type"), "text/plain") {
		r.status = status
		return
	}
	r.ResponseWriter.WriteHeader(status)
}

func (r *rejectionHolder) Write(data []byte) (int, error) {
	if r.status == 0 {
		return r.ResponseWriter.Write(data)
	}
	r.text = append(r.text, data...)
	return len(data), nil
}

// Unwrap lets the SDK flush.
func (r *rejectionHolder) Unwrap() http.ResponseWriter { return r.ResponseWriter }

// containPanics answers a panic with an error.
// The SDK runs each request on a goroutine of its own, where one would end the server.
func containPanics(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (result mcp.Result, err error) {
		panicked := jobs.Run(func() { result, err = next(ctx, method, request) })
		if panicked != nil {
			return nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: panicked.Error()}
		}
		return result, err
	}
}

// adaptMethods steps in where a stateless SDK server's own answer would be wrong for the gateway.
func (h *Handler) adaptMethods(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		s := ctx.Value(sdkRequestKey{}).(sdkRequest)
		if listen, ok := request.(*mcp.SubscriptionsListenRequest); ok {
			return h.serveListen(ctx, s, listen, next)
		}
		// What reaches the SDK of these is not of the caller's revision, or was sent to a site.
		if strings.HasPrefix(method, "resources/") || strings.HasPrefix(method, "prompts/") {
			return nil, &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "method not found: " + method}
		}
		if method == methodSetLevel {
			if err := h.levels.set(s.request, s.caller, s.message.params.Text("level")); err != nil {
				return nil, err
			}
		}
		result, err := next(ctx, method, request)
		if err == nil && !isReader(s.caller) {
			err = h.addInstructions(ctx, s.caller, result)
		}
		return result, err
	}
}

// addInstructions adds those of the caller's servers to the answer of a handshake.
func (h *Handler) addInstructions(ctx context.Context, caller guard.Caller, result mcp.Result) error {
	var text *string
	switch handshake := result.(type) {
	case *mcp.InitializeResult:
		text = &handshake.Instructions
	case *mcp.DiscoverResult:
		text, handshake.CacheScope = &handshake.Instructions, "private"
	default:
		return nil
	}
	added, err := h.Guard.Instructions(ctx, caller)
	if err != nil {
		h.Log.Error("instructions could not be read", "error", err)
		return &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: noDatabase}
	}
	*text += added
	return nil
}
