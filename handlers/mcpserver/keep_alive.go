package mcpserver

import (
	"net/http"
	"time"

	"github.com/behalf-gateway/behalf/models/jobs"
)

// What a quiet response gets, so that proxies leave it open. Clients skip both.
const (
	comment = ":\n\n"
	padding = "\n" // before a JSON body
)

// keepAlive writes something after each interval, until endEvents. The first write settles the status and the type.
// A timer has no goroutine until it fires, so a quick answer pays next to nothing.
func (e *exchange) keepAlive(interval time.Duration, asEvents bool) {
	as, filler := paddedJSON, padding
	if asEvents {
		as, filler = eventStream, comment
	}
	e.writing.Lock()
	defer e.writing.Unlock()
	e.nextSign = time.AfterFunc(interval, jobs.Contained(func() {
		e.writing.Lock()
		defer e.writing.Unlock()
		if e.pushAs(as, []byte(filler)) {
			e.nextSign.Reset(interval)
		}
	}))
}

// lateErrors is the SDK's writer for a stream that may have begun before the SDK knows. An error that it would
// send as a body with a status then becomes an event.
type lateErrors struct {
	http.ResponseWriter
	exchange *exchange
	failed   bool
}

func (l *lateErrors) WriteHeader(status int) {
	if l.exchange.endEvents() {
		l.failed = status >= http.StatusBadRequest
		return
	}
	l.ResponseWriter.WriteHeader(status)
}

func (l *lateErrors) Write(data []byte) (int, error) {
	if !l.failed {
		return l.ResponseWriter.Write(data)
	}
	_, err := l.ResponseWriter.Write(event(data))
	return len(data), err
}

// Unwrap lets the SDK flush.
func (l *lateErrors) Unwrap() http.ResponseWriter { return l.ResponseWriter }
