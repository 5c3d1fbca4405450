package fleet

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector/mcp"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector/openapi"
	"github.com/behalf-gateway/behalf/models/guard/internal/sandbox"
	"github.com/behalf-gateway/behalf/models/guard/internal/snapshot"
	"github.com/behalf-gateway/behalf/models/jobs"
	"github.com/behalf-gateway/behalf/models/personal"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/registry"
)

// Upkeep keeps connections' tools, health and processes up to date.
type Upkeep struct {
	fleet *Fleet
	pool  *mcp.Pool
	host  *sandbox.Host

	serving   atomic.Bool
	contacts  contacts
	announced announcements
	// listedSince is, by connection id, when the process or session whose tools were last listed began.
	listedSince sync.Map
	listings    jobs.Group

	// open ends when the fleet closes, and with it the tests that no request waits for.
	open      context.Context
	stopTests context.CancelFunc
	tests     jobs.Group
}

// Discover contacts a connection, records its health, and stores the tools that it offers.
// A failure to reach it is a Conflict that says why, for those who manage it.
func (u *Upkeep) Discover(ctx context.Context, row *models.Connection, actor models.Actor) error {
	snap, err := u.fleet.config.States.Current(ctx, row.WorkspaceID)
	if err := cmp.Or(actor.Require(models.ConnectionsManage), err); err != nil {
		return err
	}
	connection := snap.Connection(row.Name)
	if connection == nil || connection.Disabled {
		return models.Conflict("%s is disabled: enable it first", row.Name)
	}
	u.contacts.begin(connection.ID)
	defer u.contacts.end(connection.ID)
	lister, err := u.openForListing(ctx, snap, connection)
	if err != nil {
		return err
	}
	offer, err := u.fleet.listAs(ctx, lister)
	problem := detailOf(lister.Target, connector.AsError(err))
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil && lister.Owner == connector.Nobody && connection.Identity.IsPersonal() && connection.Spec == "":
		member := cmp.Or(connection.Identity.ListAs, "a member")
		if connector.AsError(err).Unauthorized {
			return models.Conflict("its tools are listed once %s has connected their account", member)
		}
		return models.Conflict("its tools are listed once %s has connected their account. Without one: %s", member, problem)
	case u.serving.Load() || row.DiscoveredAt.IsZero():
		// A command has its own folder and PATH. Past the first contact, only the server knows the health.
		u.fleet.health.saveDetail(connection.ID, problem)
	}
	u.listedSince.Store(connection.ID, u.pool.State(connection.ID).Since)
	if err != nil {
		return models.Conflict("%s", problem)
	}
	return u.store(ctx, lister.Target, actor, offer)
}

// Foresee returns the tools that a connection would offer, if they are known without contacting it.
func (u *Upkeep) Foresee(ctx context.Context, q models.Querier, connection *models.Connection) ([]jsontext.Value, bool) {
	foreseer, ok := u.fleet.connectors[connection.Kind].(connector.Foreseer)
	if !ok {
		return nil, false
	}
	offer, isKnown := foreseer.Foresee(ctx, q, connection)
	return offer.Tools, isKnown
}

// openForListing opens a connection as the member who lists its tools, or else as nobody.
func (u *Upkeep) openForListing(ctx context.Context, snap *snapshot.Snapshot, connection *policy.Connection) (access, error) {
	if connection.SpecDigest != "" {
		return u.fleet.open(ctx, snap, connection, nil) // its document is stored, so nothing is asked of the system
	}
	lister, err := u.fleet.open(ctx, snap, connection, snap.Lister(connection))
	if errors.Is(err, personal.ErrNotConnected) {
		return u.fleet.open(ctx, snap, connection, nil)
	}
	return lister, err
}

func (u *Upkeep) store(ctx context.Context, target connector.Target, actor models.Actor, offer connector.Offer) error {
	db := u.fleet.config.DB
	var accountErr error
	if offer.Account != "" {
		accountErr = db.SaveAccount(ctx, target.ID, offer.Account)
	}
	for i, definition := range offer.Tools {
		offer.Tools[i] = registry.MaskWording(definition, target.Masker)
	}
	for i, offered := range offer.Others {
		offer.Others[i] = registry.MaskOffering(offered, target.Masker)
	}
	vetted := registry.VetOffer(offer.Tools, offer.Others...)
	return cmp.Or(accountErr, db.Change(ctx, target.WorkspaceID, actor, func(c *models.Change) error {
		return registry.RecordOffer(ctx, c, target.Connection, vetted)
	}))
}

// rediscover is Discover as the server's own upkeep.
func (u *Upkeep) rediscover(ctx context.Context, connection *models.Connection) {
	err := u.Discover(ctx, connection, models.Operator(models.SurfaceServer))
	// A failure to reach it is already in the connection's health.
	if err != nil && !models.HasCode(err, models.CodeConflict) && ctx.Err() == nil {
		u.fleet.config.Log.Error("a connection's tools could not be stored", "connection", connection.Name, "error", err)
	}
}

// ReadDocument reads an OpenAPI document from a file, and refuses one that cannot be imported.
func (u *Upkeep) ReadDocument(source io.Reader) ([]byte, error) {
	document, err := openapi.Read(source, u.fleet.config.Limits.DocumentBytes)
	if err == nil {
		err = openapi.Check(document)
	}
	if err != nil {
		return nil, models.Invalid("spec", "%s", err)
	}
	return document, nil
}
