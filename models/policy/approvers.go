package policy

import (
	"slices"
	"strconv"
	"time"

	"github.com/behalf-gateway/behalf/models"
)

// Clearance is what people have approved: the needs that they were shown, and who they were.
type Clearance struct {
	Needs     []models.Need
	Approvers []string // user ids
}

// highRisk is the need of a high-risk call of the assistant that no rule has marked.
var highRisk = models.Need{Count: 1, Lifetime: models.CardLifetime}

// Qualifies reports whether a member counts, now, towards one need of a requester's card. Admins are no exception.
func (s *State) Qualifies(userID string, need models.Need, requesterID string, now time.Time) bool {
	member := s.Members[userID]
	switch {
	case member == nil || member.Suspended || s.ActiveBan(userID, now) != nil:
		return false
	case need.IsOfRequester():
		return userID == requesterID
	case userID == requesterID || need.RoleID != "" && !member.Holds(need.RoleID):
		return false
	case need.Holds.Level == models.LevelNone:
		return true
	}
	_, held := s.HeldUntil(member, need.Holds)
	return held
}

// MayDecide reports whether a member counts towards any of the needs.
func (s *State) MayDecide(userID string, needs []models.Need, requesterID string, now time.Time) bool {
	return slices.ContainsFunc(needs, func(need models.Need) bool { return s.Qualifies(userID, need, requesterID, now) })
}

// Approvers returns the members who count towards a need.
func (s *State) Approvers(need models.Need, requesterID string, now time.Time) []*Member {
	return slices.DeleteFunc(slices.Clone(s.Roster), func(m *Member) bool { return !s.Qualifies(m.User.ID, need, requesterID, now) })
}

// Unseen returns the first of the needs that the clearance's approvers were not shown, or nil.
func (c Clearance) Unseen(needs []models.Need) *models.Need {
	for _, need := range needs {
		if !slices.ContainsFunc(c.Needs, func(seen models.Need) bool {
			isSameRule := seen.Rule == need.Rule && seen.Expression == need.Expression
			return isSameRule && seen.RoleID == need.RoleID && seen.Count == need.Count && (seen.Passkey || !need.Passkey)
		}) {
			return &need
		}
	}
	return nil
}

// clears reports whether the approvals meet all that their givers were shown, and that was all of these needs.
func (s *State) clears(c Clearance, needs []models.Need, requesterID string, now time.Time) bool {
	return s.IsMet(c, requesterID, now) && c.Unseen(needs) == nil
}

func checkApproval(e *evaluation) {
	card := e.History.Card
	if card == nil && e.decision.Needs != nil && !e.History.Rejected {
		e.decision.Allowance = e.state.allowanceFor(e.caller.Holder, e.decision.Tool, e.decision.Needs, e.now)
	}
	isCleared := card != nil && e.state.clears(*card, e.decision.Needs, e.caller.UserID, e.now)
	switch allowance := e.decision.Allowance; {
	case isCleared && e.decision.Denial() != nil:
		awaitLimit(e)
	case isCleared:
		e.note(Passed, approvedBy, e.state.addresses(card.Approvers))
	case card == nil && e.decision.Needs == nil:
		e.note(Skipped, "None needed")
	case allowance != nil:
		e.changesAt(allowance.ExpiresAt)
		e.note(Passed, allowedOnCard, allowance.Ref, " by ", e.state.addresses(allowance.Approvers))
	case e.History.CardLimit > 0:
		limit := strconv.Itoa(e.History.CardLimit)
		e.refuse(CodeTooManyCards, EndCards, "The user has too many open cards.").
			tell("Your user has reached the limit of ", limit, " open cards. Some must be decided or withdrawn first.")
	default:
		e.decision.Outcome = Approve
		if e.decision.Needs == nil {
			e.decision.Needs = card.Needs // a card outlasts the rule that opened it
		}
		if !e.Untraced {
			e.note(Held, "Waits for ", WhoAndHow(e.decision.Needs...))
		}
	}
}
