package mcp

import (
	"cmp"
	"context"
	"net/http"
	"time"
)

const (
	// resumeDelay is the wait before a stream is resumed, unless the server names one.
	resumeDelay = 250 * time.Millisecond
	// The least waits, whatever it names: for a call's stream, and for the session's own.
	minResumeDelay     = 20 * time.Millisecond
	minStandaloneDelay = time.Second
	// maxFailedResumes is how often in a row a stream may fail to open. The wait doubles each time.
	maxFailedResumes = 5
)

// readResuming reads a request's stream, and those that continue it. It never sends the request again.
func (e *exchange) readResuming(ctx context.Context, response *http.Response) (*message, *failure) {
	for {
		m, f := e.readEvents(response)
		if f == nil {
			e.answered = response
			return m, nil
		}
		_ = response.Body.Close()
		if f.fault != faultBroken || e.position.lastID == "" || e.request.modern() {
			return nil, f
		}
		if response = e.resume(ctx); response == nil {
			f.detail = e.client.url.Host + ": the server closed the stream, and did not let it be resumed: see its log"
			return nil, f
		}
	}
}

// resume returns the rest of the stream, or nil if it cannot be had.
func (e *exchange) resume(ctx context.Context) *http.Response {
	delay := max(cmp.Or(e.position.retry, resumeDelay), minResumeDelay)
	for range maxFailedResumes {
		if !sleep(ctx, delay) {
			return nil
		}
		response, mayOpenLater := e.openStream(ctx)
		if !mayOpenLater {
			return response
		}
		delay = max(2*delay, resumeDelay)
	}
	return nil
}

// openStream asks for what follows e.position. It returns a stream, or else whether to ask again.
func (e *exchange) openStream(ctx context.Context) (_ *http.Response, mayOpenLater bool) {
	header := e.client.streamHeader(e.request.dialect, e.position)
	response, f := e.client.do(ctx, httpRequest{method: http.MethodGet, header: header, jar: e.jar})
	if f != nil {
		return nil, true
	}
	status := response.StatusCode
	if status == http.StatusOK && isEventStream(response) {
		return response, false
	}
	_ = response.Body.Close()
	switch status {
	case http.StatusConflict, http.StatusTooManyRequests: // a conflict: it has yet to notice the end of the last stream
		return nil, true
	case http.StatusUnauthorized:
		return nil, e.client.token != nil // another call may renew it
	}
	return nil, status >= http.StatusInternalServerError
}

// readStandalone reads a legacy session's GET stream to its end, and reports whether it is worth opening again.
// The requests on it belong to no call, so they are declined.
func (h *httpTransport) readStandalone(ctx context.Context, d dialect) bool {
	const noResponse = -1 // has this id
	e := &exchange{httpTransport: h, request: &request{dialect: d}, id: noResponse, jar: h.client.cookies.link}
	e.position = h.standalone
	defer func() { h.standalone = e.position }()
	for {
		response, mayOpenLater := e.openStream(ctx)
		if response == nil {
			if mayOpenLater || e.position.lastID == "" {
				return mayOpenLater
			}
			e.position.lastID = "" // the server may have forgotten only the event
			return true
		}
		_, f := e.readEvents(response)
		_ = response.Body.Close()
		if f != nil && f.fault != faultBroken {
			e.position.lastID = "" // or the event that is too large would come again
		}
		// A server that names a delay closes its streams on purpose, which is no reason to back off.
		if e.position.retry == 0 || !sleep(ctx, max(e.position.retry, minStandaloneDelay)) {
			return true
		}
	}
}

// sleep reports whether it slept to the end.
func sleep(ctx context.Context, delay time.Duration) bool {
	select {
	case <-time.After(delay):
		return true
	case <-ctx.Done():
		return false
	}
}
