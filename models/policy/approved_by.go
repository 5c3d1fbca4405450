package policy

import (
	"slices"
	"strings"
)

// How the approval gate begins its step when a call passes on people's word. Sealed traces hold these, so they never change.
const (
	approvedBy    = "Approved by "
	allowedOnCard = "Allowed for an hour on card "
)

// Approval is on whose word a call passed the approval gate.
type Approval struct {
	// OnAllowance is true if they approved an earlier call, and allowed its tool for an hour.
	OnAllowance bool
	// By is their addresses. It is empty in a trace that only counts them.
	By []string
}

// Approval returns nil unless the call passed on a card or an allowance.
func (t Trace) Approval() *Approval {
	i := slices.IndexFunc(t, func(step Step) bool { return step.Gate == GateApproval && step.Verdict == Passed })
	if i < 0 {
		return nil
	}
	approval := &Approval{OnAllowance: strings.HasPrefix(t[i].Detail, allowedOnCard)}
	if _, names, _ := strings.Cut(t[i].Detail, " by "); strings.Contains(names, "@") {
		approval.By = strings.Split(names, ", ")
	}
	return approval
}

// addresses names those of the users who are still members. The approval of any other no longer counts.
func (s *State) addresses(userIDs []string) string {
	var emails []string
	for _, id := range userIDs {
		if member := s.Members[id]; member != nil {
			emails = append(emails, member.User.Email)
		}
	}
	return strings.Join(emails, ", ")
}
