package policy

import (
	"slices"
	"time"

	"github.com/behalf-gateway/behalf/models"
)

// Counts reports whether the allowance can still stand in for a card. It asks what the approval gate asks,
// of the rules that hold every call of its tool and of those under which it was given.
func (s *State) Counts(a *models.Allowance, now time.Time) bool {
	tool, given := s.ToolsByName[a.ToolName], Clearance{a.Needs, a.Approvers}
	if tool == nil || tool.Binding() != a.Binding || s.Members[a.UserID] == nil || !now.Before(a.ExpiresAt) {
		return false
	}
	if have, want := s.Tally(given, a.UserID, now); have < want {
		return false
	}
	covers := func(rule *Rule) bool { return rule.AllowHour && given.Unseen([]models.Need{rule.Need()}) == nil }
	asking := slices.DeleteFunc(slices.Clone(s.Rules), func(rule *Rule) bool {
		return rule.Verdict == models.VerdictDeny || s.MatchOf(rule, tool) == MatchesNone
	})
	overrides := func(rule *Rule) bool { return !covers(rule) && s.MatchOf(rule, tool) == MatchesAll }
	return slices.ContainsFunc(asking, covers) && !slices.ContainsFunc(asking, overrides)
}
