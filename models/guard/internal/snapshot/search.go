package snapshot

import (
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/toolsearch"
)

// Searcher is all of a caller that their list depends on.
type Searcher struct {
	Surface         models.Surface
	UserID, GrantID string
}

type keptScope struct {
	scope *toolsearch.Scope
	until time.Time // zero for no end
}

// Searchable returns the tools that would be in the searcher's list. To decide on each is most of a search's work,
// so the answer is kept for as long as those decisions hold.
func (s *Snapshot) Searchable(searcher Searcher, facts policy.Facts) *toolsearch.Scope {
	stored, _ := s.scopes.Load(searcher)
	if kept, isKept := stored.(keptScope); isKept && (kept.until.IsZero() || time.Now().Before(kept.until)) {
		return kept.scope
	}
	shown, until := policy.List(facts.WithFreshToken())
	scope := s.toolIndex().Among(shown)
	s.scopes.Store(searcher, keptScope{scope, until})
	return scope
}
