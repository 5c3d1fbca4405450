package mcpserver

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// metadataPath, with a resource's path after it, is where a client that gets a 401 learns about that resource.
const metadataPath = "/.well-known/oauth-protected-resource"

// refusesRequest reports whether the failure is answered with an HTTP status, as those of gates 1 to 4 are.
func refusesRequest(failure *guard.Failure) bool {
	return failure != nil && failure.Gate.JudgesCaller()
}

func (h *Handler) writeFailure(w http.ResponseWriter, r *http.Request, failure *guard.Failure) {
	status := http.StatusForbidden
	switch failure.Code {
	case policy.CodeInvalidToken:
		status = http.StatusUnauthorized
		origin := h.BaseURL
		if h.Tokens.IsAlias("http://" + r.Host) {
			origin = "http://" + r.Host
		}
		challenge := fmt.Sprintf("Bearer resource_metadata=%q", origin+metadataPath+strings.TrimSuffix(r.URL.Path, "/"))
		if r.Header.Get("Authorization") != "" {
			challenge += `, error="invalid_token"`
		}
		w.Header().Set("WWW-Authenticate", challenge)
	case policy.CodeRateLimited:
		status = http.StatusTooManyRequests
	}
	writeJSON(w, status, rawjson.Must(failure))
}

// rpcError is a JSON-RPC error, with the HTTP status that carries it.
type rpcError struct {
	status  int
	code    int64
	message string
	data    jsontext.Value
}

func badRequest(code int64, message string) *rpcError {
	return &rpcError{status: http.StatusBadRequest, code: code, message: message}
}

// errorStatus is the status of an error in a request's params.
func errorStatus(modern bool) int {
	if modern {
		return http.StatusBadRequest
	}
	return http.StatusOK
}

func (e *rpcError) responseTo(id jsontext.Value) jsontext.Value {
	members := rawjson.Object{
		{Key: "code", Value: rawjson.Must(e.code)},
		{Key: "message", Value: rawjson.String(e.message)},
	}
	if e.data != nil {
		members = members.With("data", e.data)
	}
	return response(id, "error", members.JSON())
}

// response is the JSON-RPC message that holds a result or an error under this key.
func response(id jsontext.Value, key string, value jsontext.Value) jsontext.Value {
	return rawjson.Object{
		{Key: "jsonrpc", Value: jsontext.Value(`"2.0"`)},
		{Key: "id", Value: idOrNull(id)},
		{Key: key, Value: value},
	}.JSON()
}

func idOrNull(id jsontext.Value) jsontext.Value {
	if id == nil {
		return jsontext.Value("null")
	}
	return id
}

func writeRPCError(
	w http.ResponseWriter, status int, id jsontext.Value, code int64, message string, failure *guard.Failure,
) {
	fault := rpcError{code: code, message: message}
	if failure != nil {
		fault.data = rawjson.Must(failure)
	}
	writeJSON(w, status, fault.responseTo(id))
}

func writeJSON(w http.ResponseWriter, status int, body jsontext.Value) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(body) // the client may have left
}
