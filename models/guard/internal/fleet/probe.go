package fleet

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector/mcp"
	"github.com/behalf-gateway/behalf/models/guard/internal/snapshot"
	"github.com/behalf-gateway/behalf/models/netguard"
	"github.com/behalf-gateway/behalf/models/policy"
)

// Probe lists a connection's tools as Discover does, and keeps nothing. The fleet's database must be read-only.
func (u *Upkeep) Probe(ctx context.Context, snap *snapshot.Snapshot, connection *policy.Connection) models.Probe {
	if u.isTokenDue(ctx, snap, connection) {
		return models.Probe{Outcome: models.ProbeTokenStale}
	}
	probe := u.listOnce(ctx, snap, connection)
	if ctx.Err() != nil && probe.Outcome == models.ProbeFailed {
		probe = models.Probe{Outcome: models.ProbeUnanswered}
	}
	probe.Hindrances = hindrancesOf(u.sandboxIn(snap, connection))
	return probe
}

// Hindrances is what is in the way of the connection's processes on this replica.
func (u *Upkeep) Hindrances(ctx context.Context, connection *models.Connection) models.Hindrances {
	found, _ := u.Sandbox(ctx, connection) // a database that is down has a finding of its own
	return hindrancesOf(found)
}

func hindrancesOf(found mcp.Sandbox) models.Hindrances {
	hindrances := models.Hindrances{Warnings: found.Warnings()}
	if denial := found.Denial; denial != nil {
		hindrances.Denied = &models.DeniedPath{Path: denial.Path, Allow: denial.Allow, Caution: denial.Caution}
	}
	return hindrances
}

func accountForListing(snap *snapshot.Snapshot, connection *policy.Connection) *models.PersonalCredential {
	if lister := snap.Lister(connection); lister != nil {
		return connection.AccountFor(lister.ID)
	}
	return connection.AccountFor("")
}

// isTokenDue relies on a renewal beginning with a write, before the provider is asked.
func (u *Upkeep) isTokenDue(ctx context.Context, snap *snapshot.Snapshot, connection *policy.Connection) bool {
	account := accountForListing(snap, connection)
	if account == nil || !connection.Identity.SignsIn() {
		return false
	}
	_, err := u.fleet.config.Personal.Open(ctx, connection.Connection, account.ID)
	return errors.Is(err, models.ErrReadOnly)
}

func (u *Upkeep) listOnce(ctx context.Context, snap *snapshot.Snapshot, connection *policy.Connection) models.Probe {
	system, isKnown := u.fleet.connectors[connection.Kind]
	if !isKnown {
		return failedProbe("this release does not know its kind")
	}
	lister, err := u.openForListing(ctx, snap, connection)
	if err != nil {
		return failedProbe(detailOf(connector.Target{}, u.fleet.openFailure(ctx, connection.Connection, err)))
	}
	offer, err := system.List(ctx, lister.Target)
	hasDocument := connection.Kind.Traits().HasDocument
	if err == nil && hasDocument {
		err = reachAPI(ctx, lister.Target)
	}
	failure := connector.AsError(err)
	probe := models.Probe{Problem: detailOf(lister.Target, failure), Tools: len(offer.Tools)}
	// A process may exit for want of a member's variable. A URL that is down is so for everyone.
	mayLackAccount := failure == nil || failure.Unauthorized || len(connection.Command) > 0
	switch isPersonal := connection.Identity.IsPersonal(); {
	case isPersonal && mayLackAccount && !accountForListing(snap, connection).IsUsable():
		probe.Outcome = models.ProbeNoAccount
	case failure == nil && hasDocument:
		probe.Outcome = models.ProbeReached
	case failure == nil:
		probe.Outcome = models.ProbeAnswered
	case failure.Unauthorized && connection.Identity.SignsIn():
		probe.Outcome = models.ProbeTokenStale
	case failure.Unauthorized && isPersonal:
		probe.Outcome = models.ProbeAccountRefused
	default:
		probe.Outcome = models.ProbeFailed
	}
	return probe
}

func failedProbe(problem string) models.Probe {
	return models.Probe{Outcome: models.ProbeFailed, Problem: problem}
}

// reachAPI asks for the head of an API's base URL without its headers, since listing a document asks the API nothing.
func reachAPI(ctx context.Context, target connector.Target) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodHead, target.URL, nil)
	if err != nil {
		return &connector.Error{Message: "its URL is malformed"}
	}
	response, err := netguard.OnlyAt(target.Dialling(target.ByOperator), target.URL).RoundTrip(request)
	if err != nil {
		return &connector.Error{Message: netguard.ExplainConnection(err)}
	}
	_ = response.Body.Close() // a head has none
	if status := response.StatusCode; status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout {
		return &connector.Error{Message: fmt.Sprintf("the API answered HTTP %d: check that it is running", status)}
	}
	return nil
}
