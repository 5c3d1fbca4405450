package fleet

import (
	"context"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/policy"
)

// rejects reports whether a failure shows that the account itself is no good.
func (a access) rejects(failure *connector.Error) bool {
	// An API may answer 401 for one operation alone. That must not let one member lock all the others out.
	mayBeOfOperation := a.Identity.IsShared() && a.isRenewed && a.Kind.Traits().HasDocument
	return isRefused(failure) && !mayBeOfOperation && a.Identity.Mode != models.IdentityClient
}

// explainRefusal says what to do about a 401 to an account or token.
func explainRefusal(used access, failure *connector.Error) *connector.Error {
	switch {
	case used.Identity.IsPersonal():
		return &connector.Error{
			Code: policy.CodeNotConnected, Message: policy.AccountRejected(used.Name), Detail: failure.Detail,
			Summary: "The member's own account was rejected by " + used.Name + ". They must reconnect it",
		}
	case used.rejects(failure):
		lost := sharedAccountLost(used.Connection)
		lost.Unauthorized = true
		return lost
	}
	message := used.Name + " refused a token that its provider had just issued, so nothing ran: " +
		"check the connection's scopes and resource, and what its account may do"
	return &connector.Error{Message: message, Detail: message, Unauthorized: true}
}

// noteAccount stores what a system has made of an account, if one was used.
func (f *Fleet) noteAccount(used access, worked bool, failure *connector.Error) {
	rejected := used.rejects(failure)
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
	offer, err := withRenewal(ctx, f, &lister, func(target connector.Target) (connector.Offer, error) {
		return f.connectors[lister.Kind].List(ctx, target)
	})
	failure := connector.AsError(err)
	f.noteAccount(lister, err == nil && offer.Account != "", failure)
	if lister.token != nil && lister.Identity.IsShared() && isRefused(failure) {
		return offer, explainRefusal(lister, failure)
	}
	return offer, err
}

// TryAccount shows the account that a member has just connected to its system, and lists the tools if that is due.
// What the system made of the account is then in the workspace's state. The error says that the listing failed.
func (u *Upkeep) TryAccount(ctx context.Context, connection *policy.Connection, member models.Actor) error {
	if connection.Identity.IsShared() {
		return u.Discover(ctx, connection.Connection, member)
	}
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
