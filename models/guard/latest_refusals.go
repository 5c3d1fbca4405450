package guard

import (
	"context"
	"slices"
	"strconv"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/grants"
	"github.com/behalf-gateway/behalf/models/policy"
)

// RefusalDays is how far back LatestRefusals looks.
const RefusalDays = 7

// maxRefusals is of how many grants, and of how many clients without one, it looks for the last.
const maxRefusals = 8

// Refusals is what has lately stood in the way of a member's clients, newest first.
type Refusals struct {
	Calls []*PastCall
	// Failures is from before a client had a token.
	Failures []*grants.Failure
}

// LatestRefusals returns each client's last refusal, as far as the reader may see, unless it has connected again since.
func (g *Guard) LatestRefusals(ctx context.Context, workspaceID string, reader models.Actor, user *models.User) (latest Refusals, err error) {
	db, since := g.config.DB, models.Now().AddDate(0, 0, -RefusalDays)
	search := audit.Search{WorkspaceID: workspaceID, Reader: reader, Query: audit.RefusalsOf(user.Email).During(audit.Span{Since: since})}
	refused, err := search.LatestOfEachGrant(ctx, db, maxRefusals)
	if err != nil {
		return latest, err
	}
	theirs, err := models.GrantsOf(ctx, db, workspaceID, user.ID)
	if err != nil {
		return latest, err
	}
	for _, call := range slices.DeleteFunc(refused, func(c *audit.Call) bool { return isReplaced(theirs, c.GrantID) }) {
		row, err := audit.FindAction(ctx, db, workspaceID, reader, call.LastRef)
		if err != nil {
			return latest, err
		}
		past, err := g.Recall(ctx, reader, row, false)
		if err != nil {
			return latest, err
		}
		latest.Calls = append(latest.Calls, past)
	}
	failures, err := grants.LatestFailures(ctx, db, workspaceID, reader, user.Email, since, maxRefusals)
	if err != nil {
		return latest, err
	}
	for _, failure := range failures {
		search.Query = admittedSince(failure)
		if later, err := search.Newest(ctx, db, 1); err != nil {
			return latest, err
		} else if len(later) == 0 {
			latest.Failures = append(latest.Failures, failure)
		}
	}
	return latest, nil
}

// isReplaced reports whether a grant has ended, and a client of its name has a newer one. Theirs is newest first.
func isReplaced(theirs []*models.Grant, id string) bool {
	i := slices.IndexFunc(theirs, func(grant *models.Grant) bool { return grant.ID == id })
	if i < 0 || theirs[i].IsLiveAt(models.Now()) {
		return false
	}
	return slices.ContainsFunc(theirs[:i], func(newer *models.Grant) bool { return newer.Client == theirs[i].Client })
}

// admittedSince is the query for the client's later calls whose token was good.
func admittedSince(failure *grants.Failure) audit.Query {
	goodToken := audit.Term{Key: "gate", Value: strconv.Itoa(int(policy.GateToken)), Negated: true}
	query := audit.Query{audit.Exactly("user", failure.UserEmail), audit.Exactly("client", failure.Client), goodToken}
	return query.During(audit.Span{Since: failure.CreatedAt})
}
