package fleet

import (
	"context"
	"slices"
	"sync"

	"github.com/behalf-gateway/behalf/models"
)

// announcements is the connections that have said that their tools changed. However often they say so,
// each is listed at most once a second, and once more if it speaks up during a listing.
type announcements struct {
	due, listing sync.Map // by connection id
}

func (a *announcements) add(connectionID string) { a.due.Store(connectionID, true) }

// listAnnounced lists again the connections that have announced a change.
func (u *Upkeep) listAnnounced(ctx context.Context) (err error) {
	var connections []*models.Connection
	for id := range u.announced.due.Range {
		if connections == nil {
			if connections, err = models.EnabledConnections(ctx, u.fleet.config.DB); err != nil {
				return err
			}
		}
		if _, busy := u.announced.listing.LoadOrStore(id, true); busy {
			continue
		}
		u.announced.due.Delete(id)
		i := slices.IndexFunc(connections, func(c *models.Connection) bool { return c.ID == id })
		if i < 0 {
			u.announced.listing.Delete(id)
			continue
		}
		u.listings.Go(func() {
			defer u.announced.listing.Delete(id)
			u.rediscover(ctx, connections[i])
		})
	}
	return nil
}
