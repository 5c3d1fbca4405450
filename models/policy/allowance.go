package policy

import (
	"slices"
	"time"

	"github.com/behalf-gateway/behalf/models"
)

// Honours reports whether the allowance was given under this rule as it now is.
func (r *Rule) Honours(a *models.Allowance) bool {
	return r.AllowHour && Clearance{Needs: a.Needs}.Unseen([]models.Need{r.Need()}) == nil
}

// Counts reports whether the allowance can still stand in for a card. It asks what the approval gate asks,
// of the rules that hold every call of its tool and of those under which it was given.
func (s *State) Counts(a *models.Allowance, now time.Time) bool {
	tool, given := s.ToolsByName[a.ToolName], Clearance{a.Needs, a.Approvers}
	if tool == nil || tool.Binding() != a.Binding || s.Members[a.UserID] == nil || !now.Before(a.ExpiresAt) {
		return false
	}
	if !s.IsMet(given, a.UserID, now) {
		return false
	}
	covers := func(rule *Rule) bool { return rule.Honours(a) }
	asking := slices.DeleteFunc(slices.Clone(s.Rules), func(rule *Rule) bool {
		return rule.Verdict == models.VerdictDeny || s.MatchOf(rule, tool) == MatchesNone
	})
	overrides := func(rule *Rule) bool {
		return !covers(rule) && !rule.Over.IsSet() && s.MatchOf(rule, tool) == MatchesAll
	}
	return slices.ContainsFunc(asking, covers) && !slices.ContainsFunc(asking, overrides)
}

// Covers reports whether the holder has an allowance that would let a call of the tool with these needs run.
func (s *State) Covers(holder, toolName string, needs []models.Need, now time.Time) bool {
	tool := s.ToolsByName[toolName]
	return tool != nil && s.allowanceFor(holder, tool, needs, now) != nil
}

func (s *State) allowanceFor(holder string, tool *Tool, needs []models.Need, now time.Time) *models.Allowance {
	if slices.ContainsFunc(needs, func(need models.Need) bool { return !need.AllowHour }) {
		return nil
	}
	for _, a := range s.Allowances {
		isForCall := a.Holder == holder && a.Binding == tool.Binding() && now.Before(a.ExpiresAt)
		if isForCall && s.clears(Clearance{a.Needs, a.Approvers}, needs, a.UserID, now) {
			return a
		}
	}
	return nil
}
