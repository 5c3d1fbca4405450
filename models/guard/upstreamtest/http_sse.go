package upstreamtest

import (
	"context"
	"crypto/rand"
	"io"
	"net/http"
	"strings"
)

const messagesPath = "/messages"

// sseStream is one session of HTTP+SSE.
type sseStream struct {
	life     context.Context
	end      context.CancelFunc
	messages chan string
}

func (e *exchange) serveSSE() {
	switch {
	case e.r.Method == http.MethodGet:
		e.serveStream()
	case e.r.URL.Path == messagesPath:
		e.acceptMessage()
	default:
		e.w.Header().Set("Content-Type", "text/html")
		e.w.WriteHeader(http.StatusNotFound)
		_, _ = io.WriteString(e.w, "<!DOCTYPE html>\n<title>Error</title>\n<pre>Cannot POST</pre>")
	}
}

func (e *exchange) serveStream() {
	session := rand.Text()
	stream := &sseStream{messages: make(chan string)}
	stream.life, stream.end = context.WithCancel(e.r.Context())
	defer stream.end()
	e.mu.Lock()
	e.sessions[session] = true
	e.streams[session] = stream
	e.mu.Unlock()

	e.w.Header().Set("Content-Type", "text/event-stream")
	text := "event: endpoint\ndata: " + messagesPath + "?session=" + session + "\n\n"
	for {
		_, _ = io.WriteString(e.w, text)
		_ = http.NewResponseController(e.w).Flush()
		select {
		case message := <-stream.messages:
			text = "event: message\ndata: " + strings.ReplaceAll(message, "\n", "\ndata: ") + "\n\n"
		case <-stream.life.Done():
			return
		}
	}
}

func (e *exchange) acceptMessage() {
	session := e.r.URL.Query().Get("session")
	e.mu.Lock()
	stream := e.streams[session]
	known := e.sessions[session] && stream.life.Err() == nil
	e.mu.Unlock()
	if !known {
		http.Error(e.w, "session not found", http.StatusNotFound)
		return
	}
	body, _ := io.ReadAll(e.r.Body) // a part of it is no JSON
	r, err := parseRequest(body)
	if err != nil {
		http.Error(e.w, err.Error(), http.StatusBadRequest)
		return
	}
	r.header = e.r.Header
	e.w.WriteHeader(http.StatusAccepted)
	if r.Method == "notifications/cancelled" {
		e.server.cancel(session + string(r.Params.RequestID))
	}
	if len(r.ID) == 0 || r.Method == "" {
		return
	}
	ctx, done := e.server.track(e.life, session+string(r.ID))
	go func() {
		defer done()
		from := ssePeer{e, stream}
		if response := e.server.answer(ctx, r, from); response != "" {
			from.notify(response)
		}
	}()
}

// ssePeer sends on the session's stream what an exchange would send in its response.
type ssePeer struct {
	*exchange
	stream *sseStream
}

func (p ssePeer) notify(message string) {
	select {
	case p.stream.messages <- message:
	case <-p.stream.life.Done():
	}
}

func (p ssePeer) crash() { p.stream.end() }
