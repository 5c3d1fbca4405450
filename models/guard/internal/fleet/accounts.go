package fleet

import (
	"context"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/policy"
)

// noteAccount stores what a system has made of a member's own account, if one was used.
func (f *Fleet) noteAccount(used access, worked bool, failure *connector.Error) {
	rejected := failure != nil && failure.Unauthorized
	if used.account == nil || !worked && !rejected {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), saveTimeout)
	defer cancel()
	note := f.config.Personal.Accept
	if rejected {
		note = f.config.Personal.Reject
	}
	if err := note(ctx, used.Connection, *used.account); err != nil {
		f.config.Log.Error("the state of a member's account could not be saved", "connection", used.Name, "error", err)
	}
}

// listAs lists a connection's tools. Many servers do that for anyone, so it proves an account only if it names it.
func (f *Fleet) listAs(ctx context.Context, lister access) (connector.Offer, error) {
	offer, err := f.connectors[lister.Kind].List(ctx, lister.Target)
	f.noteAccount(lister, err == nil && offer.Account != "", connector.AsError(err))
	return offer, err
}

// TryAccount shows the account that a member has just connected to its system, and lists the tools if that is due.
// What the system made of the account is then in the workspace's state. The error says that the listing failed.
func (u *Upkeep) TryAccount(ctx context.Context, connection *policy.Connection, member models.Actor) error {
	snap, err := u.fleet.config.States.Current(ctx, connection.WorkspaceID)
	if err != nil {
		return err
	}
	now, user := snap.ConnectionByID(connection.ID), snap.Members[member.UserID]
	// Neither a process nor a document tells of the account.
	if now != nil && user != nil && !now.Disabled && len(now.Command) == 0 && now.Spec == "" {
		if own, err := u.fleet.open(ctx, snap, now, user.User); err == nil {
			_, _ = u.fleet.listAs(ctx, own) // a system that is down leaves the account untried
		}
	}
	if len(connection.Tools) > 0 && !strings.EqualFold(connection.Identity.ListAs, member.Email) {
		return nil
	}
	return u.Discover(ctx, connection.Connection, models.Operator(models.SurfaceServer))
}
