package guard

import (
	"context"
	"errors"
	"time"

	"github.com/behalf-gateway/behalf/models"
)

const (
	// firstContactGrace leaves a new connection to whoever saved it, who is contacting it too.
	firstContactGrace = 3 * time.Second
	maxContactDelay   = 5 * time.Minute
	// How old the list of a server that is in use, and of a document at a URL, may grow.
	serverListAge   = 10 * time.Minute
	documentListAge = time.Hour
	tidyInterval    = 30 * time.Second
)

// tender stops what should no longer run, and lists the tools of connections that never answered, have restarted, or were last listed long ago.
type tender struct {
	*Guard
	attempts map[revision]*contactAttempt
	tidied   time.Time
}

type revision struct {
	connectionID string
	number       int64
}

type contactAttempt struct {
	due   time.Time
	delay time.Duration
}

func newTender(g *Guard) *tender { return &tender{Guard: g} }

func (t *tender) tend(ctx context.Context) error {
	// Asked before the rows are read, which then show what any other contact found.
	underWay := t.contacts.underWay()
	connections, err := models.EnabledConnections(ctx, t.config.DB)
	if err != nil {
		return err
	}
	attempts := map[revision]*contactAttempt{}
	for _, connection := range connections {
		key := revision{connection.ID, connection.Revision}
		switch due := t.isDue(connection); {
		case due && underWay[connection.ID] > 0:
			attempts[key] = t.attempts[key]
		case due:
			attempts[key] = t.retry(ctx, connection, t.attempts[key])
		case t.restarted(connection.ID):
			t.background.Go(func() { t.rediscover(ctx, connection) })
		}
	}
	t.attempts = attempts
	t.stopUnwanted(ctx)
	if time.Since(t.tidied) < tidyInterval {
		return nil
	}
	t.tidied = time.Now()
	return errors.Join(t.host.RemoveOrphans(), t.removeHomes(ctx))
}

func (t *tender) isDue(connection *models.Connection) bool {
	age := time.Since(connection.DiscoveredAt)
	if connection.DiscoveredAt.IsZero() || connection.FetchesSpec() && age > documentListAge {
		return true
	}
	if age <= serverListAge {
		return false
	}
	state := t.pool.State(connection.ID)
	return state.Running || state.Members > 0
}

func (t *tender) retry(ctx context.Context, connection *models.Connection, attempt *contactAttempt) *contactAttempt {
	if attempt == nil {
		return &contactAttempt{due: time.Now().Add(firstContactGrace), delay: firstContactGrace}
	}
	if time.Now().Before(attempt.due) {
		return attempt
	}
	attempt.due = time.Now().Add(attempt.delay)
	attempt.delay = min(2*attempt.delay, maxContactDelay)
	t.background.Go(func() { t.rediscover(ctx, connection) })
	return attempt
}

// restarted reports, once, that a process or session is newer than its list of tools. It may be a newer program.
func (t *tender) restarted(connectionID string) bool {
	state := t.pool.State(connectionID)
	if state.Since.IsZero() {
		return false
	}
	listed, _ := t.listedSince.Swap(connectionID, state.Since)
	return listed != state.Since
}
