package firstrun

import (
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

// Approvers is the rule that is nearest to having other people decide a card.
type Approvers struct {
	// Rule is nil if no rule asks for approval. It has no role if its requester approves.
	Rule      *policy.Rule
	AreEnough bool
}

func approversOf(state *policy.State, now time.Time) (nearest Approvers) {
	for _, rule := range state.Rules {
		switch {
		case rule.Verdict != models.VerdictApprove || rule.Err != nil:
		case rule.Role != nil && canBeMet(state, rule, now):
			return Approvers{rule, true}
		case nearest.Rule == nil || nearest.Rule.Role == nil && rule.Role != nil:
			nearest.Rule = rule
		}
	}
	return nearest
}

// canBeMet reports whether some member's card could get its approvals. A requester never counts.
func canBeMet(state *policy.State, rule *policy.Rule, now time.Time) bool {
	able := len(state.Approvers(rule.Need(), "", now))
	return able >= rule.Approvals && countActive(state, now) > rule.Approvals
}
