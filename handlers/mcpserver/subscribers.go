package mcpserver

import (
	"net/http"
	"sync"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard"
)

// subscriberPatience is how long a legacy session's subscriptions wait for it to open a stream.
const subscriberPatience = 10 * time.Minute

// legacySubscribers joins a legacy session's subscribe requests to its GET stream, if they reach the same replica.
type legacySubscribers struct {
	mu       sync.Mutex
	sessions map[string]*subscriber
}

type subscriber struct {
	*guard.Subscriptions
	requests int // that hold it
	expiry   *time.Timer
}

func sessionKey(r *http.Request, caller guard.Caller) string {
	return models.Digest(callKey(r, caller, nil))
}

// hold returns the subscriptions of the request's session, which last at least until they are released.
func (l *legacySubscribers) hold(g *guard.Guard, r *http.Request, caller guard.Caller) (_ *guard.Subscriptions, release func()) {
	key := sessionKey(r, caller)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.sessions == nil {
		l.sessions = map[string]*subscriber{}
	}
	s := l.sessions[key]
	if s == nil {
		s = &subscriber{Subscriptions: g.NewSubscriptions()}
		s.expiry = time.AfterFunc(subscriberPatience, func() { l.expire(key, s) })
		l.sessions[key] = s
	}
	s.requests++
	return s.Subscriptions, func() { l.release(key, s) }
}

func (l *legacySubscribers) release(key string, s *subscriber) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s.requests--
	s.expiry.Reset(subscriberPatience)
	if s.requests == 0 && s.IsEmpty() {
		l.end(key, s)
	}
}

func (l *legacySubscribers) expire(key string, s *subscriber) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if s.requests == 0 {
		l.end(key, s)
	}
}

// drop ends the subscriptions of a session that its client has ended.
func (l *legacySubscribers) drop(r *http.Request, caller guard.Caller) {
	key := sessionKey(r, caller)
	l.mu.Lock()
	defer l.mu.Unlock()
	if s := l.sessions[key]; s != nil {
		l.end(key, s)
	}
}

// end needs the lock.
func (l *legacySubscribers) end(key string, s *subscriber) {
	s.expiry.Stop()
	s.Close()
	if l.sessions[key] == s {
		delete(l.sessions, key)
	}
}

// serveUnsubscribe needs no gate: it only takes away.
func (h *Handler) serveUnsubscribe(e *exchange) {
	if fault := checkProtocol(e.request.Header, e.message); fault != nil {
		e.fail(fault)
		return
	}
	subscriptions, release := h.subscribers.hold(h.Guard, e.request, e.caller)
	defer release()
	subscriptions.Remove(e.message.params.Text("uri"))
	h.writeResult(e, resultComplete, nil)
}
