package guard

import (
	"cmp"
	"context"
	"errors"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/internal/sqldb"
	"github.com/behalf-gateway/behalf/models/personal"
	"github.com/behalf-gateway/behalf/models/registry"
)

// offer is what a contact with a connection found.
type offer struct {
	tools   []jsontext.Value
	account string // a database's
}

// Discover contacts a connection, records its health, and stores the tools that it offers.
// A failure to reach it is a Conflict that says why, for those who manage it.
func (g *Guard) Discover(ctx context.Context, row *models.Connection, actor models.Actor) error {
	snap, err := g.current(ctx, row.WorkspaceID)
	if err := cmp.Or(actor.Require(models.ConnectionsManage), err); err != nil {
		return err
	}
	connection := snap.Connection(row.Name)
	if connection == nil || connection.Disabled {
		return models.Conflict("%s is disabled: enable it first", row.Name)
	}
	g.contacts.begin(connection.ID)
	defer g.contacts.end(connection.ID)
	lister := snap.Lister(connection)
	if connection.Kind == models.KindOpenAPI && !connection.FetchesSpec() {
		lister = nil // nothing is asked of the API
	}
	r, err := g.open(ctx, connection, snap.maskers[connection.ID], lister)
	if errors.Is(err, personal.ErrNotConnected) {
		lister = nil
		r, err = g.open(ctx, connection, snap.maskers[connection.ID], nil)
	}
	if err != nil {
		return err
	}
	found, err := g.list(ctx, r)
	switch err = r.masked(err); {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil && lister == nil && connection.Identity.IsPersonal() && connection.Kind == models.KindMCP:
		return models.Conflict("its tools are listed once %s has connected their account. Without one: %s", cmp.Or(connection.Identity.ListAs, "a member"), asFault(err).Detail)
	case g.serving.Load() || row.DiscoveredAt.IsZero():
		// A command has its own folder and PATH. Past the first contact, only the server knows the health.
		g.saveHealth(connection.ID, err)
	}
	if g.listedSince.Store(connection.ID, g.pool.State(connection.ID).Since); err != nil {
		return models.Conflict("%s", asFault(err).Detail)
	}
	if found.account != "" {
		err = g.config.DB.SaveAccount(ctx, connection.ID, found.account)
	}
	return cmp.Or(err, g.recordOffer(ctx, r, actor, found.tools))
}

func (g *Guard) list(ctx context.Context, r *reach) (found offer, err error) {
	switch r.Kind {
	case models.KindMCP:
		found.tools, err = g.pool.ListTools(ctx, g.mcpTarget(r))
	case models.KindOpenAPI:
		found.tools, err = g.importOperations(ctx, r)
	case models.KindSQL:
		if found.tools = sqldb.Tools(r.ReadOnly); r.owner == unnamed {
			return found, nil
		}
		options, target, err := g.database(r, "behalf test")
		if err == nil {
			found.account, err = sqldb.Account(ctx, options, target)
		}
		return found, err
	}
	return found, err
}

func (g *Guard) recordOffer(ctx context.Context, r *reach, actor models.Actor, tools []jsontext.Value) error {
	for i, definition := range tools {
		tools[i] = registry.MaskWording(definition, r.masker)
	}
	return g.config.DB.Change(ctx, r.WorkspaceID, actor, func(c *models.Change) error { return registry.RecordOffer(ctx, c, r.Connection, tools) })
}

// rediscover is Discover as the server's own upkeep.
func (g *Guard) rediscover(ctx context.Context, connection *models.Connection) {
	// A failure to reach it is already in the connection's health.
	if err := g.Discover(ctx, connection, models.Operator(models.SurfaceServer)); err != nil && !models.HasCode(err, models.CodeConflict) && ctx.Err() == nil {
		g.config.Log.Error("a connection's tools could not be stored", "connection", connection.Name, "error", err)
	}
}
