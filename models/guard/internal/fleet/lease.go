package fleet

import (
	"context"
	"errors"
	"fmt"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/guard/internal/snapshot"
	"github.com/behalf-gateway/behalf/models/personal"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// Lease is one call's use of its tool's system: a place among the connection's calls, and the credentials.
type Lease struct {
	fleet     *Fleet
	connector connector.Connector
	access    access
	release   func()
	isAside   bool // it has given up its place
	// opened and token know the secrets. A renewal, which changes access, leaves them alone.
	opened secrets.Masker
	token  *personal.LiveToken
}

// Open waits for a place and decrypts the credentials. Call it only once the call's intent is on record.
func (f *Fleet) Open(ctx context.Context, snap *snapshot.Snapshot, tool *policy.Tool, userID string) (*Lease, error) {
	lease := &Lease{fleet: f, connector: f.connectorOf(tool), release: func() {}}
	connection := tool.Connection
	if connection == nil {
		return lease, nil
	}
	if lease.release = f.limiter.take(ctx, connection.Connection, userID); lease.release == nil {
		const busy = "%s is at its limit of %s at once, or you are at your share of them, so nothing ran. Try again shortly."
		return nil, &connector.Error{Message: fmt.Sprintf(busy, connection.Name, models.Plural(connection.MaxCalls, "call"))}
	}
	var err error
	if lease.access, err = f.open(ctx, snap, connection, snap.Members[userID].User); err != nil {
		lease.release()
		return nil, f.openFailure(ctx, connection.Connection, err)
	}
	lease.opened, lease.token = lease.access.Masker, lease.access.token
	return lease, nil
}

// openFailure explains why a credential could not be had. If all members need it, the connection is failing.
func (f *Fleet) openFailure(ctx context.Context, connection *models.Connection, err error) (failure *connector.Error) {
	provider, isOfProvider := errors.AsType[*personal.ProviderError](err)
	switch {
	case ctx.Err() != nil:
		return &connector.Error{Message: "The call was cancelled.", Cause: context.Cause(ctx)}
	case errors.Is(err, personal.ErrNotConnected) && connection.Identity.IsShared():
		failure = sharedAccountLost(connection)
	case errors.Is(err, personal.ErrNotConnected):
		failure = &connector.Error{
			Code: policy.CodeNotConnected, Message: policy.NotConnected(connection.Name),
			Summary: "The member's own account on " + connection.Name + " has ended",
		}
	case isOfProvider:
		const none = "no token could be had for %s, so nothing ran: %s"
		failure = &connector.Error{
			Message: fmt.Sprintf(none, connection.Name, provider.Cause), Detail: "no token could be had: " + provider.Error(),
		}
	case models.HasCode(err, models.CodeConflict):
		failure = &connector.Error{Message: err.Error()}
	default:
		f.config.Log.Error("a connection's secrets cannot be read", "connection", connection.Name, "error", err)
		failure = &connector.Error{Message: "The connection's secrets cannot be read. Ask an admin to enter them again."}
	}
	f.health.observe(connector.Target{Connection: connection}, failure)
	return failure
}

func sharedAccountLost(connection *models.Connection) *connector.Error {
	problem := policy.SharedAccountProblem(connection.Name, true)
	return &connector.Error{
		Code: policy.CodeNotConnected, Message: problem + policy.SharedAccountAdvice,
		Summary: problem, Detail: problem + " Sign in to it again.",
	}
}

// Secrets recognises the credentials that the lease has opened, and a token that has been renewed since.
func (l *Lease) Secrets() secrets.Masker {
	if l.token == nil {
		return l.opened
	}
	return l.opened.With(l.token.Masker())
}

// Close gives the place back.
func (l *Lease) Close() { l.release() }

// Call runs the tool.
func (l *Lease) Call(ctx context.Context, request connector.Request) (connector.Result, error) {
	result, err := withRenewal(ctx, l.fleet, &l.access, func(target connector.Target) (connector.Result, error) {
		return l.connector.Call(ctx, target, request)
	})
	return result, l.observe(ctx, result, err)
}

// Preview asks what the tool would do.
func (l *Lease) Preview(ctx context.Context, request connector.Request) (connector.Result, error) {
	previewer, ok := l.connector.(connector.Previewer)
	if !ok {
		return connector.Result{}, &connector.Error{Message: "This tool has no dry run."}
	}
	result, err := previewer.Preview(ctx, l.access.Target, request)
	return result, l.observe(ctx, result, err)
}

// observe notes what an answer says of the connection's health, and of the account that was used.
func (l *Lease) observe(ctx context.Context, result connector.Result, err error) error {
	used, failure := l.access, connector.AsError(err)
	if used.Connection == nil {
		return err
	}
	if used.account != nil { // or a large result would be read for nothing
		l.fleet.noteAccount(used, failure == nil && !result.IsError(), failure)
	}
	if used.account != nil && isRefused(failure) {
		failure = explainRefusal(used, failure)
		err = failure
	}
	// A connector that watches health leaves to the fleet whether a shared token works.
	_, watches := l.connector.(connector.HealthWatcher)
	isOfToken := used.token != nil && used.Identity.IsShared() && (failure == nil || failure.Unauthorized)
	if (!watches || isOfToken) && ctx.Err() == nil {
		l.fleet.health.observe(used.Target, failure)
	}
	return err
}
