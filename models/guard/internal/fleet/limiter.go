package fleet

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/behalf-gateway/behalf/models"
)

// placeWait is how long a call waits for one of its connection's places.
const placeWait = 10 * time.Second

// callLimiter caps the calls that each connection has at once, on this replica.
type callLimiter struct {
	places sync.Map // connection id → *places
}

// places are one connection's. A call cannot be made to give its place up, so some are always kept for other users.
type places struct {
	mu      sync.Mutex
	limit   int
	taken   int
	held    map[string]int // by user
	waiting []*waiter      // oldest first
}

type waiter struct {
	userID string
	given  chan struct{}
}

// mayTake gives any free place to a user who holds none. Others leave the last one, and a third as many as they hold.
func mayTake(held, free int) bool {
	if held == 0 {
		return free > 0
	}
	return free > 1 && held < 3*free
}

// take returns how to give the place back, or nil if none came free.
func (l *callLimiter) take(ctx context.Context, connection *models.Connection, userID string) (release func()) {
	stored, known := l.places.Load(connection.ID)
	if !known {
		stored, _ = l.places.LoadOrStore(connection.ID, &places{held: map[string]int{}})
	}
	p := stored.(*places)
	release = func() { p.release(userID) }
	waiting := p.takeOrQueue(userID, connection.MaxCalls)
	if waiting == nil {
		return release
	}
	select {
	case <-waiting.given:
		return release
	case <-ctx.Done():
	case <-time.After(placeWait):
	}
	if !p.leaveQueue(waiting) {
		release() // it was given at that very moment
	}
	return nil
}

func (p *places) takeOrQueue(userID string, limit int) *waiter {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.limit != limit {
		p.limit = limit
		p.serveQueue()
	}
	if mayTake(p.held[userID], p.limit-p.taken) {
		p.give(userID)
		return nil
	}
	waiting := &waiter{userID: userID, given: make(chan struct{})}
	p.waiting = append(p.waiting, waiting)
	return waiting
}

func (p *places) leaveQueue(waiting *waiter) (wasQueued bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.Index(p.waiting, waiting)
	if i >= 0 {
		p.waiting = slices.Delete(p.waiting, i, i+1)
	}
	return i >= 0
}

func (p *places) give(userID string) {
	p.taken++
	p.held[userID]++
}

func (p *places) release(userID string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.taken--
	p.held[userID]--
	if p.held[userID] == 0 {
		delete(p.held, userID)
	}
	p.serveQueue()
}

// serveQueue gives each free place to the oldest call of the user who holds fewest.
func (p *places) serveQueue() {
	for len(p.waiting) > 0 {
		next := slices.MinFunc(p.waiting, func(a, b *waiter) int { return p.held[a.userID] - p.held[b.userID] })
		if !mayTake(p.held[next.userID], p.limit-p.taken) {
			return
		}
		p.waiting = slices.DeleteFunc(p.waiting, func(waiting *waiter) bool { return waiting == next })
		p.give(next.userID)
		close(next.given)
	}
}
