package upstreamtest

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"io"
	"net/http"
	"strings"
)

const sessionHeader = "Mcp-Session-Id"

// exchange serves one HTTP request.
type exchange struct {
	*HTTPServer
	life      context.Context // ends when the server goes down
	w         http.ResponseWriter
	r         *http.Request
	streaming bool
}

func (e *exchange) serve() {
	session := e.r.Header.Get(sessionHeader)
	e.mu.Lock()
	e.requests++
	known := e.sessions[session]
	if e.r.Method == http.MethodDelete {
		delete(e.sessions, session)
	}
	e.mu.Unlock()

	switch {
	case e.onlySSE:
		e.serveSSE()
		return
	case e.r.Method == http.MethodDelete && known:
		e.w.WriteHeader(http.StatusNoContent)
		return
	case e.r.Method != http.MethodPost:
		e.w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	body, err := io.ReadAll(e.r.Body)
	if err != nil {
		return
	}
	r, err := parseRequest(body)
	if err != nil {
		e.respond(http.StatusBadRequest, new(request).error(codeParseError, err.Error()))
		return
	}
	r.header = e.r.Header
	if e.server.options.Modern {
		e.serveModern(r)
	} else {
		e.serveLegacy(r, session, known)
	}
}

func (e *exchange) serveModern(r *request) {
	if refusal := e.server.wrongEra(r); refusal != "" {
		e.respond(http.StatusBadRequest, refusal)
		return
	}
	name := r.header.Get("Mcp-Name")
	if r.header.Get("Mcp-Protocol-Version") != modernVersion || r.header.Get("Mcp-Method") != r.Method ||
		(name != r.Params.Name && name != "=?base64?"+base64.StdEncoding.EncodeToString([]byte(r.Params.Name))+"?=") {
		e.respond(http.StatusBadRequest, r.error(codeHeaderMismatch, "the headers do not match the body"))
		return
	}
	e.answer(e.r.Context(), r)
}

func (e *exchange) serveLegacy(r *request, session string, known bool) {
	switch {
	case r.Method == "initialize":
		session = rand.Text()
		e.mu.Lock()
		e.sessions[session] = true
		e.mu.Unlock()
		e.w.Header().Set(sessionHeader, session)
	case session == "":
		e.respond(http.StatusBadRequest, new(request).error(-32000, "Bad Request: No valid session ID provided"))
		return
	case !known:
		http.Error(e.w, "session not found", http.StatusNotFound)
		return
	case len(r.ID) == 0 || r.Method == "":
		if r.Method == "notifications/cancelled" {
			e.server.cancel(session + string(r.Params.RequestID))
		}
		e.w.WriteHeader(http.StatusAccepted)
		return
	}
	// In this era a disconnect is not a cancellation, so the request's context is not used.
	ctx, done := e.server.track(e.life, session+string(r.ID))
	defer done()
	e.answer(ctx, r)
}

func (e *exchange) answer(ctx context.Context, r *request) {
	response := e.server.answer(ctx, r, e)
	switch {
	case response == "":
		e.crash()
	case e.streaming || e.server.options.SSE:
		e.notify(response)
	default:
		e.respond(http.StatusOK, response)
	}
}

func (e *exchange) respond(status int, body string) {
	e.w.Header().Set("Content-Type", "application/json")
	e.w.WriteHeader(status)
	_, _ = io.WriteString(e.w, body)
}

func (e *exchange) notify(message string) {
	if !e.streaming {
		e.streaming = true
		e.w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(e.w, ": keep-alive\n\n")
	}
	_, _ = io.WriteString(e.w, "event: message\ndata: "+strings.ReplaceAll(message, "\n", "\ndata: ")+"\n\n")
	_ = http.NewResponseController(e.w).Flush()
}

func (e *exchange) record(call Received) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.calls = append(e.calls, call)
}

func (e *exchange) recordCancel() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.life.Err() == nil {
		e.cancelled++
	}
}

func (e *exchange) environment() string {
	var text strings.Builder
	_ = e.r.Header.Write(&text)
	return text.String()
}

func (e *exchange) crash() { panic(http.ErrAbortHandler) }
