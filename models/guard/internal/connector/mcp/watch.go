package mcp

import (
	"context"
	"net/http"
	"time"
)

const (
	methodToolsChanged = "notifications/tools/list_changed"
	methodListen       = "subscriptions/listen"

	maxWatchDelay = 5 * time.Minute
)

// watch keeps open the stream on which an upstream says that its tools changed. That is no use of the instance, which still goes idle.
func (l *link) watch(ctx context.Context) {
	for delay := time.Second; ; delay = min(2*delay, maxWatchDelay) {
		opened := time.Now()
		if l.dialect.modern() {
			l.send(ctx, &request{dialect: l.dialect, method: methodListen, params: []byte(`"notifications":{"toolsListChanged":true}`)})
		} else if h, isHTTP := l.transport.(*httpTransport); !isHTTP || !h.readStandalone(ctx, l.dialect) {
			return
		}
		if time.Since(opened) > delay {
			delay = time.Second
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
		}
	}
}

// readStandalone reads a legacy session's GET stream to its end, and reports whether it is worth opening again.
// The requests on it belong to no call, so they are declined.
func (h *httpTransport) readStandalone(ctx context.Context, d dialect) bool {
	header := h.dialectHeader(d)
	header.Del("Content-Type")
	header.Set("Accept", "text/event-stream")
	response, f := h.roundTrip(ctx, http.MethodGet, header, nil)
	if f != nil {
		return true
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK || !isEventStream(response) {
		return response.StatusCode >= http.StatusInternalServerError || response.StatusCode == http.StatusConflict
	}
	_, _ = h.readEvents(response, &request{dialect: d}, -1) // no response has this id
	return true
}
