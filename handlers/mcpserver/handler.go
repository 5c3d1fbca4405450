// Package mcpserver serves /mcp: Streamable HTTP for 2026-07-28 and legacy clients.
//
// The handler verifies the token and vets the message. It answers lists and calls itself,
// from the guard, and leaves the other methods to the official SDK. No protocol session is kept,
// so any replica can answer any request. Only what a legacy client sends about a running
// call, its log level and its subscriptions stay with the replica that they reach.
package mcpserver

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/grants"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/ratelimit"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/telemetry"
)

const (
	sessionHeader  = "Mcp-Session-Id"
	methodSetLevel = "logging/setLevel"
	noDatabase     = "the gateway cannot reach its database; try again shortly"
)

// Config is what the handler needs.
type Config struct {
	Guard   *guard.Guard
	Tokens  *grants.Tokens
	Limits  models.Limits
	BaseURL string
	Version string
	Log     *slog.Logger
	Tracer  *telemetry.Tracer // nil if traces are off
}

// Handler is the /mcp endpoint.
type Handler struct {
	Config
	sdk         http.Handler
	identity    jsontext.Value // the server's, as a result names it
	cancellable cancellable
	asked       sync.Map // callKey of a request for input → chan guard.Answer
	levels      sessionLevels
	subscribers legacySubscribers
	room        *ratelimit.Shares // bytes of large requests, by user
}

func newHandler(config Config) *Handler {
	return &Handler{
		Config:   config,
		identity: rawjson.Must(serverInfo(config.Version)),
		room:     ratelimit.NewShares(largestAtOnce * int64(config.Limits.RequestBytes)),
	}
}

// New returns the endpoint.
func New(config Config) *Handler {
	h := newHandler(config)
	h.sdk = h.sdkHandler(instructions, &mcp.ServerCapabilities{
		Tools:       &mcp.ToolCapabilities{ListChanged: true},
		Prompts:     &mcp.PromptCapabilities{ListChanged: true},
		Resources:   &mcp.ResourceCapabilities{ListChanged: true, Subscribe: true},
		Completions: &mcp.CompletionCapabilities{},
		Logging:     &mcp.LoggingCapabilities{}, //nolint:staticcheck // Upstreams still log.
	})
	return h
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !h.allowsOrigin(w, r) {
		return
	}
	caller, err := h.identify(r)
	if err != nil {
		h.writeFailure(w, r, &guard.Failure{Code: policy.CodeInvalidToken, Message: models.Sentence(err.Error()), URL: h.BaseURL + "/connect"})
		return
	}
	h.serve(w, r, caller)
}

func (h *Handler) serve(w http.ResponseWriter, r *http.Request, caller guard.Caller) {
	if r.Method != http.MethodPost {
		switch {
		case !h.admit(w, r, caller):
		case r.Method == http.MethodGet && !isModern(r) && !isReader(caller) && strings.Contains(r.Header.Get("Accept"), "text/event-stream"):
			h.serveStream(w, r, caller)
		default:
			if r.Method == http.MethodDelete {
				h.subscribers.drop(r, caller)
			}
			h.sdk.ServeHTTP(w, r)
		}
		return
	}
	message, release := h.read(w, r, caller)
	defer release()
	r = h.Tracer.JoinMessage(r, message.meta)
	switch {
	case message.fault != nil:
		h.refuseMalformed(w, r, caller, message)
	case message.isCall(caller, isModern(r)):
		serveExchange(w, r, caller, message, h.serveCall)
	case !h.admit(w, r, caller):
	case message.isList(caller):
		serveExchange(w, r, caller, message, h.serveList)
	case message.method == methodUnsubscribe && !isModern(r) && !isReader(caller):
		serveExchange(w, r, caller, message, h.serveUnsubscribe)
	default:
		h.serveOther(w, r, caller, message)
	}
}

// allowsOrigin keeps other sites' scripts out. Clients that are not browsers send no Origin.
func (h *Handler) allowsOrigin(w http.ResponseWriter, r *http.Request) bool {
	origin := r.Header.Get("Origin")
	if origin == "" || origin == h.BaseURL {
		return true
	}
	if parsed, err := url.Parse(origin); err == nil && parsed.Host == r.Host {
		return true
	}
	writeRPCError(w, http.StatusForbidden, nil, jsonrpc.CodeInvalidRequest, "requests from this Origin are not allowed", nil)
	return false
}

// bearer returns the request's token, or "".
func bearer(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

func (h *Handler) identify(r *http.Request) (guard.Caller, error) {
	token := bearer(r)
	if token == "" {
		return guard.Caller{}, errors.New("send a token in the Authorization header, after the word Bearer")
	}
	session, err := h.Tokens.Verify(token)
	return guard.Caller{
		WorkspaceID: session.WorkspaceID, UserID: session.UserID, Surface: models.SurfaceMCP,
		GrantID: session.GrantID, SessionID: session.ID, TokenExpiresAt: session.ExpiresAt,
	}, err
}

// admit answers a request that gates 1 to 4 refuse, and reports whether to go on.
func (h *Handler) admit(w http.ResponseWriter, r *http.Request, caller guard.Caller) bool {
	failure, err := h.Guard.Admit(r.Context(), caller)
	if err != nil {
		h.Log.Error("a request could not be decided", "error", err)
		writeRPCError(w, http.StatusServiceUnavailable, nil, jsonrpc.CodeInternalError, noDatabase, nil)
	} else if failure != nil {
		h.writeFailure(w, r, failure)
	}
	return err == nil && failure == nil
}

// refuseMalformed goes through the guard like any call, so that the refusal is on record under its caller.
func (h *Handler) refuseMalformed(w http.ResponseWriter, r *http.Request, caller guard.Caller, m message) {
	failure := h.Guard.Call(r.Context(), m.malformed(caller, m.fault.Error())).Failure
	if refusesRequest(failure) {
		h.writeFailure(w, r, failure)
		return
	}
	writeRPCError(w, m.status, m.id, m.code, m.fault.Error(), failure)
}

func (h *Handler) serveOther(w http.ResponseWriter, r *http.Request, caller guard.Caller, m message) {
	request := sdkRequest{request: r, caller: caller, message: m}
	switch method := m.method; {
	case isReader(caller) && (method == methodListen || method == methodSetLevel):
		writeRPCError(w, http.StatusOK, m.id, jsonrpc.CodeMethodNotFound, "method not found: "+method, nil)
		return
	case isReader(caller) && method != "":
	case method == "":
		h.takeAnswer(w, r, caller, m)
		return
	case method == methodListen:
		serveExchange(w, r, caller, m, h.serveSubscription)
		return
	case method == "initialize":
		w.Header().Set(sessionHeader, newSessionID(m.params.Object("capabilities")))
	case method == "notifications/cancelled":
		h.cancellable.cancel(callKey(r, caller, m.params.Get("requestId")), context.Canceled)
	}
	h.serveBySDK(w, request)
}
