package mcpserver

import (
	"fmt"
	"math"
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// MetadataPath is where a client that gets a 401 learns about this resource.
const MetadataPath = "/.well-known/oauth-protected-resource"

// ServeMetadata answers with the protected resource metadata of RFC 9728.
func (h *Handler) ServeMetadata(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Access-Control-Allow-Origin", "*")
	writeJSON(w, http.StatusOK, rawjson.Must(oauthex.ProtectedResourceMetadata{
		Resource: h.Tokens.Resource(), ResourceName: "Behalf", BearerMethodsSupported: []string{"header"}, ResourceDocumentation: h.BaseURL + "/connect",
	}))
}

// refusesRequest reports whether the failure is answered with an HTTP status, as those of gates 1 to 4 are.
func refusesRequest(failure *guard.Failure) bool {
	return failure != nil && failure.Gate >= policy.GateToken && failure.Gate <= policy.GatePlan
}

func (h *Handler) writeFailure(w http.ResponseWriter, r *http.Request, failure *guard.Failure) {
	status := http.StatusForbidden
	switch failure.Code {
	case policy.CodeInvalidToken:
		status = http.StatusUnauthorized
		challenge := fmt.Sprintf("Bearer resource_metadata=%q", h.BaseURL+MetadataPath+"/mcp")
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
