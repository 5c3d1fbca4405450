package mcpserver

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

const (
	maxShapes     = 1024
	maxShapeBytes = 4096
	protocolMeta  = "io.modelcontextprotocol/"
)

// acceptedShapes spares a list or a call the SDK's session, which costs more than all the gates. A request's
// shape is all that the SDK judges of it. Once the SDK has passed a shape on, later requests of that shape go
// straight to the guard. So the SDK stays the only judge of the protocol, and a verdict is merely remembered.
type acceptedShapes struct {
	mu     sync.RWMutex
	shapes map[string]bool
}

func (a *acceptedShapes) has(shape string) bool {
	a.mu.RLock()
	defer a.mu.RUnlock()
	return a.shapes[shape]
}

func (a *acceptedShapes) add(shape string) {
	if shape == "" {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.shapes == nil || len(a.shapes) >= maxShapes {
		a.shapes = map[string]bool{}
	}
	a.shapes[shape] = true
}

// shapeOf is "" for a request with anything unusual in it, which always goes through the SDK.
func shapeOf(r *http.Request, m message) string {
	named := r.Header["Mcp-Name"]
	if m.id == nil || len(named) > 1 || len(named) == 1 && (named[0] != m.tool || m.tool == "" || m.tool[0] == '=') { // '=' begins an encoded name
		return ""
	}
	shape := append(append(make([]byte, 0, 256), m.method...), byte(len(named)), byte(m.envelope.Get("params").Kind()))
	for _, header := range []string{"Content-Type", "Mcp-Protocol-Version", "Mcp-Method", "Last-Event-Id"} {
		for _, value := range r.Header[header] {
			shape = append(append(shape, value...), '\r')
		}
		shape = append(shape, '\n')
	}
	for _, member := range m.envelope {
		if !slices.Contains([]string{"jsonrpc", "id", "method", "params"}, member.Key) {
			return ""
		}
	}
	for _, member := range m.params {
		isCalls := m.method == methodCall && (member.Key == "name" || member.Key == "arguments")
		if !isCalls && (member.Key != "_meta" || member.Value.Kind() != '{') {
			return ""
		}
	}
	for _, member := range m.meta {
		if strings.HasPrefix(member.Key, protocolMeta) { // the rest, such as a progress token, differs from call to call
			shape = append(append(shape, rawjson.String(member.Key)...), member.Value...)
		}
	}
	if len(shape) > maxShapeBytes {
		return ""
	}
	return string(shape)
}

// shortcut answers as the SDK would, if it has accepted the request's shape before. It reports whether it did.
func (h *Handler) shortcut(e *exchange, answer func(context.Context, *exchange) (*rawResult, *jsonrpc.Error)) bool {
	if e.shape = shapeOf(e.request, e.message); !h.accepted.has(e.shape) {
		return false
	}
	ctx, modern := e.request.Context(), isModern(e.request)
	if e.takesEvents = acceptsEvents(e.request); !modern {
		ctx = context.WithoutCancel(ctx) // to a legacy client, hanging up is no cancellation
	}
	result, failure := answer(ctx, e)
	status, outcome := http.StatusOK, rawjson.Member{Key: "result"}
	switch {
	case failure != nil:
		if outcome = (rawjson.Member{Key: "error", Value: wireError(failure)}); modern && failure.Code != jsonrpc.CodeInternalError {
			status = http.StatusBadRequest
		}
	case modern:
		outcome.Value = result.encode(h.identity)
	default:
		outcome.Value = result.encode(nil)
	}
	writeJSON(e, status, rawjson.Object{{Key: "jsonrpc", Value: jsontext.Value(`"2.0"`)}, {Key: "id", Value: e.message.id}, outcome}.JSON())
	return true
}

func wireError(failure *jsonrpc.Error) jsontext.Value {
	wire := rawjson.Object{{Key: "code", Value: rawjson.Must(failure.Code)}, {Key: "message", Value: rawjson.String(failure.Message)}}
	if failure.Data != nil {
		wire = wire.With("data", jsontext.Value(failure.Data))
	}
	return wire.JSON()
}
