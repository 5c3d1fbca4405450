package audit

import (
	"context"
	"time"

	"github.com/behalf-gateway/behalf/models"
)

// RefusalsOf is the query for what gates have refused a member's agents.
func RefusalsOf(email string) Query {
	return Query{Exactly("user", email), {Key: "gate", Value: "0", Negated: true}}
}

// LatestRefusals returns the last refusal of each of a member's grants since a moment, newest first.
// The assistant counts as one grant.
func LatestRefusals(ctx context.Context, db *models.DB, workspaceID string, reader models.Actor, email string, since time.Time, limit int) (latest []*Call, err error) {
	search := Search{workspaceID, reader, RefusalsOf(email).During(Span{Since: since})}
	for len(latest) < limit {
		calls, err := search.Newest(ctx, db, 1)
		if err != nil || len(calls) == 0 {
			return latest, err
		}
		latest = append(latest, calls[0])
		search.Query = search.Query.With(Term{Key: "grant", Value: calls[0].GrantID, Negated: true})
	}
	return latest, nil
}
