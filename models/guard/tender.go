package guard

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/internal/upstream"
)

const (
	// firstContactGrace leaves a new connection to whoever saved it, who is contacting it too.
	firstContactGrace = 3 * time.Second
	maxContactDelay   = 5 * time.Minute
	// How old the list of a server that is in use, and of a document at a URL, may grow.
	serverListAge   = 10 * time.Minute
	documentListAge = time.Hour
)

// tender stops what should no longer run, and lists the tools of connections that never answered, have restarted, or were last listed long ago.
type tender struct {
	*Guard
	attempts map[revision]*contactAttempt
}

type revision struct {
	connectionID string
	number       int64
}

type contactAttempt struct {
	due   time.Time
	delay time.Duration
	busy  atomic.Bool
}

func newTender(g *Guard) *tender { return &tender{Guard: g} }

func (t *tender) tend(ctx context.Context) error {
	active := t.pool.Active() // read first: what starts later is newer than the list below
	connections, err := models.EnabledConnections(ctx, t.config.DB)
	if err != nil {
		return err
	}
	attempts := map[revision]*contactAttempt{}
	for _, connection := range connections {
		if number, running := active[connection.ID]; running && number == connection.Revision {
			delete(active, connection.ID)
		}
		if t.isDue(connection) {
			key := revision{connection.ID, connection.Revision}
			attempts[key] = t.retry(ctx, connection, t.attempts[key])
		} else if t.restarted(connection.ID) {
			t.background.Go(func() { t.rediscover(ctx, connection) })
		}
	}
	t.attempts = attempts
	t.stopPersonal(ctx)
	now := t.pool.Active()
	for id, number := range active {
		if now[id] == number {
			t.background.Go(func() { t.pool.Stop(id) })
		}
	}
	return nil
}

func (t *tender) isDue(connection *models.Connection) bool {
	age := time.Since(connection.DiscoveredAt)
	return connection.DiscoveredAt.IsZero() || connection.FetchesSpec() && age > documentListAge ||
		age > serverListAge && (t.pool.State(connection.ID).Running || t.pool.CountPersonal(connection.ID) > 0)
}

// stopPersonal ends the processes and sessions whose connection has changed or whose credential is erased. If that cannot be read, they stay.
func (t *tender) stopPersonal(ctx context.Context) {
	// Read on first use, and so after the pool has said what runs.
	wanted := sync.OnceValues(func() (map[string]bool, error) {
		connections, err := models.EnabledConnections(ctx, t.config.DB)
		credentials, idsErr := t.config.Personal.IDs(ctx)
		live := map[string]bool{"": true}
		for _, connection := range connections {
			live[fmt.Sprint(connection.ID, connection.Revision)] = true
		}
		for _, id := range credentials {
			live[id] = true
		}
		return live, cmp.Or(err, idsErr)
	})
	t.pool.StopPersonal(func(target upstream.Target) bool {
		live, err := wanted()
		credential, _, _ := strings.Cut(target.Stamp, " ")
		return err != nil || live[credential] && live[fmt.Sprint(target.ID, target.Revision)]
	})
}

func (t *tender) retry(ctx context.Context, connection *models.Connection, attempt *contactAttempt) *contactAttempt {
	if attempt == nil {
		return &contactAttempt{due: time.Now().Add(firstContactGrace), delay: firstContactGrace}
	}
	if time.Now().Before(attempt.due) || !attempt.busy.CompareAndSwap(false, true) {
		return attempt
	}
	attempt.due = time.Now().Add(attempt.delay)
	attempt.delay = min(2*attempt.delay, maxContactDelay)
	t.background.Go(func() {
		defer attempt.busy.Store(false)
		t.rediscover(ctx, connection)
	})
	return attempt
}

// restarted reports, once, that a process or session is newer than its list of tools. It may be a newer program.
func (t *tender) restarted(connectionID string) bool {
	state := t.pool.State(connectionID)
	if !state.Running {
		return false
	}
	listed, _ := t.listedSince.Swap(connectionID, state.Since)
	return listed != state.Since
}
