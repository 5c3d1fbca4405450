package mcpserver

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

// writePatience bounds how long a client that has stopped reading holds up an event.
const writePatience = 10 * time.Second

// format is the type of a response that begins before its answer is known.
type format string

const (
	eventStream format = "text/event-stream"
	paddedJSON  format = "application/json"
)

func accepts(r *http.Request, mediaType string) bool {
	names := func(accept string) bool { return strings.Contains(accept, mediaType) }
	return slices.ContainsFunc(r.Header.Values("Accept"), names)
}

func namesEvents(r *http.Request) bool { return accepts(r, string(eventStream)) }

func acceptsEvents(r *http.Request) bool { return namesEvents(r) || accepts(r, "*/*") }

func begin(w http.ResponseWriter, as format) {
	w.Header().Set("Content-Type", string(as))
	w.Header().Set("Cache-Control", "no-cache, no-transform")
	w.Header().Set("X-Accel-Buffering", "no")
	w.WriteHeader(http.StatusOK)
}

// What stands around the message of an event.
const eventStart, eventEnd = "event: message\ndata: ", "\n\n"

func event(message []byte) []byte {
	return slices.Concat([]byte(eventStart), oneLine(message), []byte(eventEnd))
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
	e.writing.Lock()
	defer e.writing.Unlock()
	return e.takesEvents && e.pushAs(eventStream, event(message.JSON()))
}

// pushAs writes ahead of the answer, and reports whether that worked. The caller holds e.writing.
func (e *exchange) pushAs(as format, frame []byte) bool {
	if e.eventsEnded || e.request.Context().Err() != nil {
		return false
	}
	if e.begunAs == "" {
		e.begunAs = as
		begin(e.response, as)
	}
	return e.begunAs == as && push(e.response, frame) == nil
}

// endEvents leaves the response to the answer alone. It reports whether the status has been sent.
func (e *exchange) endEvents() bool {
	e.writing.Lock()
	defer e.writing.Unlock()
	e.eventsEnded = true
	if e.nextSign != nil {
		e.nextSign.Stop()
	}
	return e.begunAs != ""
}
