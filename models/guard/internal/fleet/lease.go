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
		return nil, f.openFailure(connection.Name, err)
	}
	return lease, nil
}

func (f *Fleet) openFailure(connection string, err error) *connector.Error {
	switch {
	case errors.Is(err, personal.ErrNotConnected):
		return &connector.Error{
			Code: policy.CodeNotConnected, Message: policy.NotConnected(connection),
			Summary: "The member's own account on " + connection + " has ended",
		}
	case models.HasCode(err, models.CodeConflict):
		return &connector.Error{Message: err.Error()}
	}
	f.config.Log.Error("a connection's secrets cannot be read", "connection", connection, "error", err)
	return &connector.Error{Message: "The connection's secrets cannot be read. Ask an admin to enter them again."}
}

// Secrets recognises the credentials that the lease has opened.
func (l *Lease) Secrets() secrets.Masker { return l.access.Masker }

// Close gives the place back.
func (l *Lease) Close() { l.release() }

// Call runs the tool.
func (l *Lease) Call(ctx context.Context, request connector.Request) (connector.Result, error) {
	result, err := l.connector.Call(ctx, l.access.Target, request)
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

// observe notes what an answer says of the connection's health, and of the member's own account.
func (l *Lease) observe(ctx context.Context, result connector.Result, err error) error {
	target, failure := l.access.Target, connector.AsError(err)
	if target.Connection == nil {
		return err
	}
	if _, watches := l.connector.(connector.HealthWatcher); !watches && ctx.Err() == nil {
		l.fleet.health.observe(target, failure)
	}
	if l.access.account == nil {
		return err
	}
	l.fleet.noteAccount(l.access, failure == nil && !result.IsError(), failure)
	if failure != nil && failure.Unauthorized {
		return &connector.Error{
			Code: policy.CodeNotConnected, Message: policy.AccountRejected(target.Name), Detail: failure.Detail,
			Summary: "The member's own account was rejected by " + target.Name + ". They must reconnect it",
		}
	}
	return err
}
