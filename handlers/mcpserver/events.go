package mcpserver

import (
	"bytes"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

const (
	// writePatience bounds how long a client that has stopped reading holds up an event.
	writePatience = 10 * time.Second
	// keepAlive is how often a quiet stream gets a comment, so that proxies leave it open.
	keepAlive = 25 * time.Second
	comment   = ":\n\n"
)

func acceptsEvents(r *http.Request) bool {
	return slices.ContainsFunc(r.Header.Values("Accept"), func(accept string) bool {
		return strings.Contains(accept, "text/event-stream") || strings.Contains(accept, "*/*")
	})
}

func beginEvents(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-cache, no-transform")
	w.Header().Set("X-Accel-Buffering", "no")
	w.WriteHeader(http.StatusOK)
}

// event frames a message. In JSON a raw line break is only whitespace, but here it would end the data.
func event(message []byte) []byte {
	message = bytes.ReplaceAll(bytes.ReplaceAll(message, []byte("\n"), nil), []byte("\r"), nil)
	return slices.Concat([]byte("event: message\ndata: "), message, []byte("\n\n"))
}

func push(w http.ResponseWriter, frame []byte) error {
	control := http.NewResponseController(w)
	_ = control.SetWriteDeadline(time.Now().Add(writePatience)) // not every writer has deadlines
	defer func() { _ = control.SetWriteDeadline(time.Time{}) }()
	if _, err := w.Write(frame); err != nil {
		return err
	}
	return control.Flush()
}

// send puts a request, or without an id a notification, on the call's own response, which becomes an event stream.
// It reports whether that worked. A client that stopped listening still gets its call recorded.
func (e *exchange) send(id jsontext.Value, method string, params jsontext.Value) bool {
	message := rawjson.Object{{Key: "jsonrpc", Value: jsontext.Value(`"2.0"`)}, {Key: "method", Value: rawjson.String(method)}, {Key: "params", Value: params}}
	if id != nil {
		message = message.With("id", id)
	}
	return e.sendFrame(event(message.JSON()))
}

// keepOpen writes comments until ctx ends.
func (e *exchange) keepOpen(ctx context.Context) {
	for {
		select {
		case <-time.After(keepAlive):
			e.sendFrame([]byte(comment))
		case <-ctx.Done():
			return
		}
	}
}

func (e *exchange) sendFrame(frame []byte) bool {
	e.writing.Lock()
	defer e.writing.Unlock()
	if !e.takesEvents || e.eventsEnded || e.request.Context().Err() != nil {
		return false
	}
	if !e.streaming {
		e.streaming = true
		beginEvents(e.response)
	}
	return push(e.response, frame) == nil
}

// endEvents leaves the response to the answer alone. It reports whether the response has become a stream.
func (e *exchange) endEvents() bool {
	e.writing.Lock()
	defer e.writing.Unlock()
	e.eventsEnded = true
	return e.streaming
}
