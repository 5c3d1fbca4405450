package guard

import (
	"context"
	"sync"
	"time"

	"github.com/behalf-gateway/behalf/models"
)

// turnWait is how long a call waits for one of its connection's places.
const turnWait = 10 * time.Second

// turns caps the calls that each connection has at once, on this replica.
type turns struct {
	places sync.Map // turnKey → chan struct{}
}

type turnKey struct {
	connectionID string
	limit        int
}

// take returns how to give the place back, or nil if none came free.
func (t *turns) take(ctx context.Context, connection *models.Connection) (release func()) {
	key := turnKey{connection.ID, connection.MaxCalls}
	stored, known := t.places.Load(key)
	if !known {
		stored, _ = t.places.LoadOrStore(key, make(chan struct{}, key.limit))
	}
	places := stored.(chan struct{})
	select {
	case places <- struct{}{}: // the usual case needs no timer
		return func() { <-places }
	default:
	}
	select {
	case places <- struct{}{}:
		return func() { <-places }
	case <-ctx.Done():
	case <-time.After(turnWait):
	}
	return nil
}
