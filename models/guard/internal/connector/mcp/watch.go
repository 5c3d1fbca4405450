package mcp

import (
	"context"
	"time"
)

const (
	methodToolsChanged = "notifications/tools/list_changed"
	methodListen       = "subscriptions/listen"

	maxWatchDelay = 5 * time.Minute
)

// isAnnouncement reports whether a message is news of the upstream as a whole, and not of one call.
func (m *message) isAnnouncement() bool { return m.Method == methodToolsChanged }

// watch keeps open the stream on which an upstream says that its tools changed. That is no use of the instance, which still goes idle.
func (l *link) watch(ctx context.Context) {
	for delay := time.Second; ; delay = min(2*delay, maxWatchDelay) {
		opened := time.Now()
		if l.dialect.modern() {
			l.send(ctx, &request{dialect: l.dialect, method: methodListen, params: []byte(`"notifications":{"toolsListChanged":true}`)})
		} else if !l.readStandalone(ctx, l.dialect) {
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
