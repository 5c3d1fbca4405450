package policy

import (
	"fmt"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models"
)

func TestProgressCountsPeople(t *testing.T) {
	// A role is a letter, and a member is named by their roles. A need is a count and a role, or 1- for the requester.
	for _, test := range []struct{ members, needs, approvers, want string }{
		{"a1 a2 b1", "2a 2a 1b", "", "0 of 3: 2a 1b"},
		{"a1 a2 b1", "2a 1a 1b", "a1 b1", "2 of 3: 1a"},
		{"a1 a2 b1", "2a 1a 1b", "a1 a2 b1", "3 of 3:"},
		{"a1", "1a 1-", "ana", "1 of 2: 1a"},
		{"a1 ab1", "1a 1b", "", "0 of 1: 1a 1b"},
		{"a1 ab1", "1a 1b", "a1", "1 of 2: 1b"},
		{"a1 b1 ab1", "2a 2b", "ab1", "1 of 3: 1a 1b"},
		{"abcd1 abe1 cdf1", "1a 1b 1c 1d 1e 1f", "", "0 of 2: 1a 1b 1c 1d 1e 1f"}, // the first does most, and is no help
		{"a1", "3a", "a1", "1 of 3: 2a"},
		{"a1 b1", "1a", "b1 gone", "0 of 1: 1a"},
	} {
		s := newScene()
		for name := range strings.FieldsSeq(test.members) {
			member := s.addMember(name, new(models.Role))
			for _, role := range name[:len(name)-1] {
				member.Roles = append(member.Roles, &models.Role{ID: string(role)})
			}
		}
		clearance := Clearance{Approvers: strings.Fields(test.approvers)}
		for need := range strings.FieldsSeq(test.needs) {
			clearance.Needs = append(clearance.Needs, models.Need{Count: int(need[0] - '0'), RoleID: strings.Trim(need[1:], "-")})
		}
		progress := s.state.Progress(clearance, "ana", noon)
		got := fmt.Sprintf("%d of %d:", progress.Have, progress.Want())
		for _, need := range progress.Missing {
			got += fmt.Sprint(" ", need.Count, need.RoleID)
		}
		if isFewer := progress.Left < progress.Places(); strings.Contains(progress.Who(), "as few as") != isFewer {
			t.Errorf("%+v: who is %q", test, progress.Who())
		}
		if got != test.want || s.state.IsMet(clearance, "ana", noon) != (progress.Left == 0) {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}
