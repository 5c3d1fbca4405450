package guard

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

func (g *Guard) listAnnounced(ctx context.Context) (err error) {
	var connections []*models.Connection
	for id := range g.announced.due.Range {
		if connections == nil {
			if connections, err = models.EnabledConnections(ctx, g.config.DB); err != nil {
				return err
			}
		}
		if _, busy := g.announced.listing.LoadOrStore(id, true); busy {
			continue
		}
		g.announced.due.Delete(id)
		if i := slices.IndexFunc(connections, func(c *models.Connection) bool { return c.ID == id }); i >= 0 {
			connection := connections[i]
			g.background.Go(func() {
				defer g.announced.listing.Delete(id)
				g.rediscover(ctx, connection)
			})
		} else {
			g.announced.listing.Delete(id)
		}
	}
	return nil
}
