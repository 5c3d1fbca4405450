package policy

import (
	"slices"
	"strconv"
	"time"

	"github.com/behalf-gateway/behalf/models"
)

// Progress is how far a card's approvals have come, counted in people. One person counts for each role that they hold.
type Progress struct {
	// Have is the people whose approval counts now.
	Have int
	// Left is the fewest further people who could complete it.
	Left int
	// Missing has one need for each role that is still short, with the number that it lacks.
	Missing []models.Need
}

// Want is the people that it takes in all.
func (p Progress) Want() int { return p.Have + p.Left }

// Places adds up what each role lacks. Unlike Left, it depends only on the approvals that were given.
func (p Progress) Places() (places int) {
	for _, need := range p.Missing {
		places += need.Count
	}
	return places
}

// Who says who is still needed. Where one person could count for several roles, it says how few would do.
func (p Progress) Who() string {
	if p.Left == p.Places() {
		return Who(p.Missing)
	}
	return Who(p.Missing) + ", who can be as few as " + strconv.Itoa(p.Left) + " in all"
}

// Progress counts a clearance's approvals as they hold now.
func (s *State) Progress(c Clearance, requesterID string, now time.Time) Progress {
	progress := Progress{Missing: s.missing(c, requesterID, now)}
	for _, id := range c.Approvers {
		if s.MayDecide(id, c.Needs, requesterID, now) {
			progress.Have++
		}
	}
	lacking := make([]int, len(progress.Missing))
	for i, need := range progress.Missing {
		lacking[i] = need.Count
	}
	progress.Left = fewestPeople(lacking, s.overlaps(progress.Missing, c.Approvers, requesterID, now))
	return progress
}

// IsMet reports whether the approvals that hold now meet every need of the clearance.
func (s *State) IsMet(c Clearance, requesterID string, now time.Time) bool {
	return len(c.Needs) > 0 && len(s.missing(c, requesterID, now)) == 0
}

func (s *State) missing(c Clearance, requesterID string, now time.Time) (missing []models.Need) {
	for _, need := range byRole(c.Needs) {
		for _, id := range c.Approvers {
			if s.Qualifies(id, need, requesterID, now) {
				need.Count--
			}
		}
		if need.Count > 0 {
			missing = append(missing, need)
		}
	}
	return missing
}

// StillToApprove returns the members who count towards a need, and have not approved.
func (s *State) StillToApprove(need models.Need, c Clearance, requesterID string, now time.Time) []*Member {
	hasApproved := func(member *Member) bool { return slices.Contains(c.Approvers, member.User.ID) }
	return slices.DeleteFunc(s.Approvers(need, requesterID, now), hasApproved)
}

// byRole keeps the largest need of each role, since whoever meets it has met the others.
func byRole(needs []models.Need) (largest []models.Need) {
	for _, need := range needs {
		i := slices.IndexFunc(largest, func(other models.Need) bool { return other.RoleID == need.RoleID })
		if i < 0 {
			largest = append(largest, need)
		} else if need.Count > largest[i].Count {
			largest[i] = need
		}
	}
	return largest
}

// overlap is the members who would each count towards the same two or more needs.
type overlap struct {
	needs  []int // indexes
	people int
}

func (s *State) overlaps(needs []models.Need, approvers []string, requesterID string, now time.Time) (found []overlap) {
	if len(needs) < 2 {
		return nil
	}
	for _, member := range s.Roster {
		var counts []int
		for i, need := range needs {
			if s.Qualifies(member.User.ID, need, requesterID, now) {
				counts = append(counts, i)
			}
		}
		if len(counts) < 2 || slices.Contains(approvers, member.User.ID) {
			continue
		}
		if i := slices.IndexFunc(found, func(o overlap) bool { return slices.Equal(o.needs, counts) }); i >= 0 {
			found[i].people++
		} else {
			found = append(found, overlap{counts, 1})
		}
	}
	return found
}

// fewestPeople tries each useful number of people from each overlap. What is then left takes one person a place.
func fewestPeople(lacking []int, overlaps []overlap) (fewest int) {
	if len(overlaps) == 0 {
		for _, count := range lacking {
			fewest += count
		}
		return fewest
	}
	first, rest := overlaps[0], overlaps[1:]
	fewest = fewestPeople(lacking, rest)
	lacking = slices.Clone(lacking)
	for taken := 1; taken <= first.people; taken++ {
		filled := 0
		for _, i := range first.needs {
			if lacking[i] > 0 {
				lacking[i]--
				filled++
			}
		}
		if filled < 2 {
			break
		}
		fewest = min(fewest, taken+fewestPeople(lacking, rest))
	}
	return fewest
}

// Who says whose approval the needs ask for.
func Who(needs []models.Need) string {
	var parts []string
	for _, need := range byRole(needs) {
		parts = append(parts, need.Who())
	}
	return models.JoinWords(parts)
}
