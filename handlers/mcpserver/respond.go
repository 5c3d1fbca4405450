package mcpserver

import (
	"fmt"
	"math"
	"net/http"
	"strconv"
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
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(failure.RetryAfter.Seconds()))))
	}
	writeJSON(w, status, rawjson.Must(failure))
}

func writeRPCError(w http.ResponseWriter, status int, id jsontext.Value, code int64, message string, data *guard.Failure) {
	type rpcError struct {
		Code    int64          `json:"code"`
		Message string         `json:"message"`
		Data    *guard.Failure `json:"data,omitzero"`
	}
	writeJSON(w, status, rawjson.Must(struct {
		Version string         `json:"jsonrpc"`
		ID      jsontext.Value `json:"id"`
		Error   rpcError       `json:"error"`
	}{"2.0", id, rpcError{code, message, data}}))
}

func writeJSON(w http.ResponseWriter, status int, body jsontext.Value) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(body) // the client may have left
}
