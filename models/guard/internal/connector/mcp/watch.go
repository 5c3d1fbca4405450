package mcp

import (
	"context"
	"time"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

const (
	methodToolsChanged     = "notifications/tools/list_changed"
	methodPromptsChanged   = "notifications/prompts/list_changed"
	methodResourcesChanged = "notifications/resources/list_changed"
	methodUpdated          = "notifications/resources/updated"
	methodAcknowledged     = "notifications/subscriptions/acknowledged"
	methodListen           = "subscriptions/listen"

	listChanges = `"notifications":{"toolsListChanged":true,"promptsListChanged":true,"resourcesListChanged":true}`

	maxWatchDelay = 5 * time.Minute
)

// isAnnouncement reports whether a message is news of the upstream as a whole, and not of one call.
func (m *message) isAnnouncement() bool {
	switch m.Method {
	case methodToolsChanged, methodPromptsChanged, methodResourcesChanged, methodUpdated, methodAcknowledged:
		return true
	}
	return false
}

func (p *Pool) hearAnnouncement(in *instance, m *message) {
	params, _ := rawjson.ParseObject(m.Params) // anything else names no resource
	switch m.Method {
	case methodUpdated:
		p.tellSubscribers(in, params.Text("uri"))
	case methodAcknowledged:
		p.acknowledge(in, rawjson.Elements(params.Object("notifications").Get("resourceSubscriptions")))
	default:
		p.locked(in.markLatest)
		p.options.OnToolsChanged(in.target.ID)
	}
}

// isWorthWatching is always true of a legacy session that may send anything, or a request on its GET stream would wait in vain.
func (d dialect) isWorthWatching(ownCredentials bool) bool {
	if d.modern() {
		return d.announces && !ownCredentials
	}
	return d.announces || d.subscribes
}

// watch keeps open the stream on which an upstream says that its lists changed. That is no use of the instance, which still goes idle.
func (l *link) watch(ctx context.Context) {
	for delay := time.Second; ; delay = min(2*delay, maxWatchDelay) {
		opened := time.Now()
		if l.dialect.modern() {
			l.send(ctx, &request{dialect: l.dialect, method: methodListen, params: []byte(listChanges)})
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
