package impact

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

// Shift is a group of members who gain and lose the same tools.
type Shift struct {
	Members       []string // their addresses, sorted
	Gains, Losses []Access
}

func (s *Shift) key() string {
	var key strings.Builder
	for _, list := range [][]Access{s.Gains, s.Losses} {
		for _, access := range list {
			key.WriteString(" " + access.Tool)
			for _, surface := range access.Surfaces {
				key.WriteString("," + string(surface))
			}
		}
		key.WriteByte(';')
	}
	return key.String()
}

// Access is a tool on some surfaces.
type Access struct {
	Tool     string
	Surfaces []models.Surface
}

func (a Access) String() string { return a.Tool + " on " + models.SurfaceNames(a.Surfaces) }

// shifts decides once for all the members whom the gates cannot tell apart, and for
// those whose own standing is unchanged, only on the tools that changed.
func (c *comparison) shifts() []*Shift {
	every, changed := c.toolNames()
	named := [2]map[string]string{personalAccess(c.before), personalAccess(c.after)}
	byClass, byEffect := map[[2]string]*Shift{}, map[string]*Shift{}
	var shifts []*Shift
	for _, user := range c.everyone() {
		class := [2]string{c.standing(c.before, user.ID) + named[0][user.ID], c.standing(c.after, user.ID) + named[1][user.ID]}
		shift, decided := byClass[class]
		if !decided {
			tools := every
			if class[0] == class[1] {
				tools = changed
			}
			shift = c.shiftOf(user.ID, tools)
			effect := shift.key()
			if same := byEffect[effect]; same != nil {
				shift = same
			} else if byEffect[effect] = shift; len(shift.Gains)+len(shift.Losses) > 0 {
				shifts = append(shifts, shift)
			}
			byClass[class] = shift
		}
		shift.Members = append(shift.Members, user.Email)
	}
	slices.SortStableFunc(shifts, func(a, b *Shift) int { return len(b.Members) - len(a.Members) })
	return shifts
}

func (c *comparison) everyone() []*models.User {
	var users []*models.User
	for _, member := range c.before.Roster {
		users = append(users, member.User)
	}
	for _, member := range c.after.Roster {
		if c.before.Members[member.User.ID] == nil {
			users = append(users, member.User)
		}
	}
	slices.SortFunc(users, func(a, b *models.User) int { return strings.Compare(a.Email, b.Email) })
	return users
}

// standing is all that listing asks about a member, besides their own entries on access lists.
func (c *comparison) standing(state *policy.State, userID string) string {
	member := state.Members[userID]
	if member == nil || member.Suspended || state.ActiveBan(userID, c.now) != nil || state.Workspace.Plan == models.PlanNone {
		return "refused"
	}
	return fmt.Sprint(models.RoleNames(member.Roles), member.Permissions, member.List().Scope, member.List().ExpiredAt(c.now))
}

func personalAccess(state *policy.State) map[string]string {
	entries := map[string]string{}
	for _, connection := range state.Connections {
		for _, entry := range connection.Access {
			entries[entry.SubjectID] += connection.ID + string(entry.Level)
		}
	}
	return entries
}

// toolNames returns the tools of either state, and those of them that the gates may see differently.
func (c *comparison) toolNames() (every, changed []string) {
	before, after := toolStandings(c.before), toolStandings(c.after)
	every = slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after)))))
	return every, slices.DeleteFunc(slices.Clone(every), func(name string) bool { return before[name] == after[name] })
}

func toolStandings(state *policy.State) map[string]string {
	sources := map[string]string{}
	for _, connection := range state.Connections {
		sources[connection.ID] = fmt.Sprint(connection.Disabled, connection.Access.Fields().Stamp())
	}
	standings := make(map[string]string, len(state.Tools))
	for _, tool := range state.Tools {
		standings[tool.Name] = fmt.Sprint(tool.ID, tool.State, tool.Effect, tool.Surfaces, sources[tool.SourceID()])
	}
	return standings
}

func (c *comparison) shiftOf(userID string, tools []string) *Shift {
	var states [2][2]policy.Facts // before and after, by surface
	for i, state := range []*policy.State{c.before, c.after} {
		for j, surface := range policy.MemberSurfaces {
			states[i][j] = c.facts(state, state.AnyClient(userID, surface, c.now))
		}
	}
	shift := new(Shift)
	for _, tool := range tools {
		var gained, lost []models.Surface
		for j, surface := range policy.MemberSurfaces {
			had := policy.Decide(states[0][j].AboutListing(tool)).Outcome == policy.Allow
			has := policy.Decide(states[1][j].AboutListing(tool)).Outcome == policy.Allow
			if has && !had {
				gained = append(gained, surface)
			} else if had && !has {
				lost = append(lost, surface)
			}
		}
		if gained != nil {
			shift.Gains = append(shift.Gains, Access{tool, gained})
		}
		if lost != nil {
			shift.Losses = append(shift.Losses, Access{tool, lost})
		}
	}
	return shift
}
