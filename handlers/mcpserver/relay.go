package mcpserver

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

const (
	modernVersion = "2026-07-28"
	// maxLogLevels bounds the legacy sessions whose log level a replica remembers.
	maxLogLevels = 4096
)

var logLevels = []string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}

func isModern(r *http.Request) bool { return r.Header.Get(versionHeader) >= modernVersion }

// newSessionID is a legacy client's session. Nothing is stored under it: it tells apart clients that share a token, and
// carries what the client said it can be asked, which it says only once. A client that edits that misleads only itself.
func newSessionID(capabilities rawjson.Object) string {
	id := rand.Text()
	elicitation := capabilities.Object("elicitation")
	if capabilities.Get("elicitation").Kind() == '{' && (elicitation.Get("form") != nil || elicitation.Get("url") == nil) {
		id += ".elicitation"
	}
	if capabilities.Get("sampling").Kind() == '{' {
		id += ".sampling"
	}
	return id
}

// relay is what the caller of e can be asked and told.
func (h *Handler) relay(e *exchange) (relay guard.Relay) {
	var capabilities rawjson.Object
	m, modern, session := e.message, e.modern, e.request.Header.Get(sessionHeader)
	if modern {
		relay = guard.Relay{Rounds: true, RequestState: m.params.Text("requestState"), Responses: m.params.Get("inputResponses")}
		relay.LogLevel = m.meta.Text(mcp.MetaKeyLogLevel) //nolint:staticcheck // Upstreams still log.
		relay.Mirrored = e.request.Header
		// An extension, such as tasks, would need methods that the gateway does not serve.
		capabilities = slices.DeleteFunc(m.meta.Object(mcp.MetaKeyClientCapabilities), func(c rawjson.Member) bool {
			return c.Key != "elicitation" && c.Key != "sampling" && c.Key != "roots"
		})
	} else if e.takesEvents && session != "" {
		relay.LogLevel = h.levels.get(e.request, e.caller)
		for _, name := range []string{"elicitation", "sampling"} {
			if strings.Contains(session, name) {
				capabilities = append(capabilities, rawjson.Member{Key: name, Value: jsontext.Value("{}")})
			}
		}
	}
	if len(capabilities) > 0 {
		if relay.Capabilities = capabilities.JSON(); !modern {
			relay.Ask = h.asker(e, capabilities)
		}
	}
	if least := slices.Index(logLevels, relay.LogLevel); least >= 0 {
		relay.OnLog = func(params jsontext.Value) {
			if log, _ := rawjson.ParseObject(params); slices.Index(logLevels, log.Text("level")) >= least {
				e.send(nil, "notifications/message", params)
			}
		}
	}
	return relay
}

// asker puts requests on a legacy call's own stream, and waits for each answer to arrive as a POST.
func (h *Handler) asker(e *exchange, capabilities rawjson.Object) func(context.Context, string, jsontext.Value) guard.Answer {
	return func(ctx context.Context, method string, params jsontext.Value) (answer guard.Answer) {
		capability, _, _ := strings.Cut(method, "/")
		if question, _ := rawjson.ParseObject(params); capabilities.Get(capability) == nil || cmp.Or(question.Text("mode"), "form") != "form" {
			return answer
		}
		id, answered := rawjson.String(rand.Text()), make(chan guard.Answer, 1)
		key := callKey(e.request, e.caller, id)
		h.asked.Store(key, answered)
		defer h.asked.Delete(key)
		if !e.send(id, method, params) {
			return answer
		}
		select {
		case answer = <-answered:
		case <-e.request.Context().Done():
		case <-ctx.Done():
			e.send(nil, "notifications/cancelled", rawjson.Object{{Key: "requestId", Value: id}}.JSON())
		}
		return answer
	}
}

// takeAnswer accepts a legacy client's response, once, and only from the grant and session that were asked.
func (h *Handler) takeAnswer(w http.ResponseWriter, r *http.Request, caller guard.Caller, m message) {
	answer := guard.Answer{Result: m.envelope.Get("result"), Error: m.envelope.Get("error")}
	if (answer.Result.Kind() != '{' || answer.Error != nil) && (answer.Error.Kind() != '{' || answer.Result != nil) {
		writeRPCError(w, http.StatusBadRequest, nil, jsonrpc.CodeInvalidRequest, "a response needs either a result or an error, as an object", nil)
	} else if answered, waits := h.asked.LoadAndDelete(callKey(r, caller, m.id)); waits {
		answered.(chan guard.Answer) <- answer
		w.WriteHeader(http.StatusAccepted)
	} else {
		writeRPCError(w, http.StatusBadRequest, nil, jsonrpc.CodeInvalidRequest, "no request of this session waits for this response: it has ended, or runs on another replica", nil)
	}
}

// sessionLevels remembers the log levels that legacy sessions have set on this replica.
type sessionLevels struct {
	mu     sync.RWMutex
	levels map[string]string
}

func (s *sessionLevels) get(r *http.Request, caller guard.Caller) string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.levels == nil {
		return ""
	}
	return s.levels[sessionKey(r, caller)]
}

func (s *sessionLevels) set(r *http.Request, caller guard.Caller, level string) error {
	known := slices.Index(logLevels, level)
	if known < 0 {
		return &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "the level must be one of " + strings.Join(logLevels, ", ")}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.levels == nil {
		s.levels = map[string]string{}
	}
	for key := range s.levels {
		if len(s.levels) < maxLogLevels {
			break
		}
		delete(s.levels, key)
	}
	s.levels[sessionKey(r, caller)] = logLevels[known]
	return nil
}
