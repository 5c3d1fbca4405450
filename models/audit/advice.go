package audit

import (
	"context"
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models"
)

// maxAdvised is of how many terms Advise tries a change, since each is a search.
const maxAdvised = 6

// Advice is why a query finds nothing in a log, and the queries near it that find something.
type Advice struct {
	// Unmatched is the terms that nothing matches even by themselves, at any time.
	Unmatched []Term
	// Wider is patterns to use in place of some of those.
	Wider []Change
	// Dropped is the terms without any one of which there are matches.
	Dropped []Change
	// AtOtherTimes is true if there are matches outside the query's span.
	AtOtherTimes bool
}

// Change is a query that has matches, and the term that it gained or lost.
type Change struct {
	Term  Term
	Query Query
}

// Advise is for a search that has no match in a log. It tells the reader only of rows that they may see.
func (s Search) Advise(ctx context.Context, db *models.DB, log Log) (Advice, error) {
	a := adviser{Search: s, db: db, log: log}
	var advice Advice
	timeless := s.Query.WithoutKey("since", "until")
	advice.AtOtherTimes = len(timeless) < len(s.Query) && a.finds(ctx, timeless)
	for _, term := range timeless[:min(len(timeless), maxAdvised)] {
		rest := s.Query.Without(term)
		if !term.Negated && !advice.AtOtherTimes && !a.finds(ctx, Query{term}) {
			advice.Unmatched = append(advice.Unmatched, term)
			advice.Wider = append(advice.Wider, a.widened(ctx, rest, term)...)
		}
		if len(rest) > 0 && a.finds(ctx, rest) {
			advice.Dropped = append(advice.Dropped, Change{term, rest})
		}
	}
	return advice, a.err
}

// adviser keeps the first error of its searches, after which they find nothing.
type adviser struct {
	Search
	db  *models.DB
	log Log
	err error
}

func (a *adviser) finds(ctx context.Context, query Query) bool {
	if a.err != nil || slices.Equal(query, a.Query) {
		return false
	}
	switch a.log {
	case LogAdmin:
		events, err := SearchEvents(ctx, a.db, a.WorkspaceID, a.Reader, query, Page{Size: 1})
		a.err = err
		return len(events) > 0
	case LogReaders:
		events, err := SearchReaders(ctx, a.db, a.WorkspaceID, a.Reader, query, Page{Size: 1})
		a.err = err
		return len(events) > 0
	}
	calls, err := Search{a.WorkspaceID, a.Reader, query}.Newest(ctx, a.db, 1)
	a.err = err
	return len(calls) > 0
}

// widened is the narrowest pattern that a term's value may have been meant as, with as much of the query as has matches.
func (a *adviser) widened(ctx context.Context, rest Query, term Term) []Change {
	isPattern := strings.Contains(term.Value, "*")
	if isPattern || term.Value == "" || closedValues[term.Key] != nil || slices.Contains([]string{"ref", "card", "gate"}, term.Key) {
		return nil
	}
	patterns := []string{term.Value + "*"}
	if term.Key != "" { // no index finds the end of a word
		patterns = append(patterns, "*"+term.Value+"*")
	}
	for _, others := range []Query{rest, rest.WithoutKey("since", "until"), nil} {
		for _, pattern := range patterns {
			wider := Term{Key: term.Key, Value: pattern}
			if query := others.With(wider); a.finds(ctx, query) {
				return []Change{{wider, query}}
			}
		}
	}
	return nil
}
