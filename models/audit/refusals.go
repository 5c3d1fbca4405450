package audit

import (
	"context"

	"github.com/behalf-gateway/behalf/models"
)

// RefusalsOf is the query for what gates have refused a member's agents.
func RefusalsOf(email string) Query {
	return Query{Exactly("user", email), {Key: "gate", Value: "0", Negated: true}}
}

// LatestOfEachGrant returns each grant's last match, newest first. The assistant counts as one grant.
func (s Search) LatestOfEachGrant(ctx context.Context, db *models.DB, limit int) (latest []*Call, err error) {
	for len(latest) < limit {
		calls, err := s.Newest(ctx, db, 1)
		if err != nil || len(calls) == 0 {
			return latest, err
		}
		latest = append(latest, calls[0])
		s.Query = s.Query.With(Term{Key: "grant", Value: calls[0].GrantID, Negated: true})
	}
	return latest, nil
}
