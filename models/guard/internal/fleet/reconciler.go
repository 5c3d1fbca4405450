package fleet

import (
	"context"
	"errors"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/jobs"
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

// reconciler stops what should no longer run, and lists the tools of connections that never answered, have restarted, or were last listed long ago.
type reconciler struct {
	upkeep   *Upkeep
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

// Schedule begins the upkeep that only a server does.
func (u *Upkeep) Schedule(runner *jobs.Runner) {
	u.serving.Store(true)
	runner.Every(time.Second, "list changed tools", u.listAnnounced)
	runner.Every(time.Second, "tend connections", (&reconciler{upkeep: u}).reconcile)
}

func (r *reconciler) reconcile(ctx context.Context) error {
	// Asked before the rows are read, which then show what any other contact found.
	underWay := r.upkeep.contacts.underWay()
	connections, err := models.EnabledConnections(ctx, r.upkeep.fleet.config.DB)
	if err != nil {
		return err
	}
	attempts := map[revision]*contactAttempt{}
	for _, connection := range connections {
		key := revision{connection.ID, connection.Revision}
		switch due := r.isDue(connection); {
		case due && underWay[connection.ID] > 0:
			attempts[key] = r.attempts[key]
		case due:
			attempts[key] = r.retry(ctx, connection, r.attempts[key])
		case r.restarted(connection.ID):
			r.upkeep.listings.Go(func() { r.upkeep.rediscover(ctx, connection) })
		}
	}
	r.attempts = attempts
	r.upkeep.stopUnwanted(ctx)
	if time.Since(r.tidied) < tidyInterval {
		return nil
	}
	r.tidied = time.Now()
	return errors.Join(r.upkeep.host.RemoveOrphans(), r.upkeep.removeHomes(ctx))
}

func (r *reconciler) isDue(connection *models.Connection) bool {
	age := time.Since(connection.DiscoveredAt)
	if connection.DiscoveredAt.IsZero() || connection.FetchesSpec() && age > documentListAge {
		return true
	}
	if age <= serverListAge {
		return false
	}
	state := r.upkeep.pool.State(connection.ID)
	return state.Running || state.Members > 0
}

func (r *reconciler) retry(ctx context.Context, connection *models.Connection, attempt *contactAttempt) *contactAttempt {
	if attempt == nil {
		return &contactAttempt{due: time.Now().Add(firstContactGrace), delay: firstContactGrace}
	}
	if time.Now().Before(attempt.due) {
		return attempt
	}
	attempt.due = time.Now().Add(attempt.delay)
	attempt.delay = min(2*attempt.delay, maxContactDelay)
	r.upkeep.listings.Go(func() { r.upkeep.rediscover(ctx, connection) })
	return attempt
}

// restarted reports, once, that a process or session is newer than its list of tools. It may be a newer program.
func (r *reconciler) restarted(connectionID string) bool {
	state := r.upkeep.pool.State(connectionID)
	if state.Since.IsZero() {
		return false
	}
	listed, _ := r.upkeep.listedSince.Swap(connectionID, state.Since)
	return listed != state.Since
}
