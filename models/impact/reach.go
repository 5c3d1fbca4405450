package impact

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

// When the shift of a member who is kept out takes effect.
const (
	afterBan        = "once their ban ends"
	afterSuspension = "once their suspension ends"
)

// class is the members whom the gates cannot tell apart, before and after.
type class struct{ before, after, when string }

// shifts decides once for each class, and for one whose own standing is unchanged, only on the tools that changed.
func (c *comparison) shifts() []*Shift {
	every, changed := c.toolNames()
	before, after := c.standings(c.before), c.standings(c.after)
	paused := [2]map[string]bool{c.pausedTools(c.before), c.pausedTools(c.after)}
	byClass, byEffect := map[class]*Shift{}, map[string]*Shift{}
	var shifts []*Shift
	for _, user := range c.everyone() {
		class := class{before[user.ID], after[user.ID], c.when(user.ID)}
		if byClass[class] == nil {
			tools := every
			if class.before == class.after {
				tools = changed
			}
			shift := &Shift{When: class.when}
			c.shiftRights(shift, user.ID)
			c.shiftTools(shift, user.ID, tools, paused)
			effect := shift.key()
			if byEffect[effect] == nil {
				byEffect[effect] = shift
				shifts = append(shifts, shift)
			}
			byClass[class] = byEffect[effect]
		}
		byClass[class].Members = append(byClass[class].Members, user.Email)
		byClass[class].Size++
	}
	shifts = slices.DeleteFunc(shifts, func(shift *Shift) bool { return shift.Gains.isEmpty() && shift.Losses.isEmpty() })
	slices.SortStableFunc(shifts, func(a, b *Shift) int { return b.Size - a.Size })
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

func (c *comparison) when(userID string) string {
	member := c.trial.After.Members[userID]
	switch {
	case member == nil || !c.reader.seesBans():
		return ""
	case c.trial.After.ActiveBan(userID, c.now) != nil:
		return afterBan
	case member.Suspended:
		return afterSuspension
	}
	return ""
}

// standings is all that listing asks about each member, by user id.
func (c *comparison) standings(state *policy.State) map[string]string {
	named := map[string]string{}
	for _, connection := range state.Connections {
		for _, entry := range connection.Access {
			named[entry.SubjectID] += connection.ID + string(entry.Level)
		}
		if connection.Identity.Mode != models.IdentityHeader {
			continue
		}
		for id, member := range state.Members {
			_, problem := connection.Identity.Assert(member.User)
			named[id] += connection.ID + problem
		}
	}
	standings := make(map[string]string, len(state.Members))
	for id, member := range state.Members {
		list := member.List()
		standings[id] = fmt.Sprintln(models.RoleNames(member.Roles), member.Permissions, list.Scope, list.ExpiredAt(c.now),
			named[id], state.Workspace.Plan == models.PlanNone)
	}
	return standings
}

// toolNames returns the tools of either state, and those of them that the gates may see differently.
func (c *comparison) toolNames() (every, changed []string) {
	before, after := toolStandings(c.before), toolStandings(c.after)
	every = keysOfBoth(before, after)
	return every, slices.DeleteFunc(slices.Clone(every), func(name string) bool { return before[name] == after[name] })
}

func keysOfBoth[V string | models.Level](before, after map[string]V) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(keys)
	return slices.Compact(keys)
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

// pausedTools returns the names of those that a pause holds. That is the same for every member.
func (c *comparison) pausedTools(state *policy.State) map[string]bool {
	paused := map[string]bool{}
	isPaused := func(connection *policy.Connection) bool { return connection.Pause != models.PauseNone }
	hasPause := state.Workspace.Pause != models.PauseNone || slices.ContainsFunc(state.Connections, isPaused)
	if !hasPause || len(state.Roster) == 0 {
		return paused
	}
	state = new(*state)
	state.MemberPauses = nil // or the one member who is asked about could stand for all
	for _, surface := range policy.MemberSurfaces {
		facts := c.facts(state, state.AnyClient(state.Roster[0].User.ID, surface, c.now))
		facts.Unpaused = false
		for _, tool := range state.Tools {
			if policy.Decide(facts.AboutTool(tool.Name)).Code == policy.CodeWorkspacePaused {
				paused[tool.Name] = true
			}
		}
	}
	return paused
}

// nonMember has no rights.
var nonMember = &policy.Member{Member: new(models.Member)}

// shiftRights fills in the roles, permissions and levels.
func (c *comparison) shiftRights(shift *Shift, userID string) {
	was, is := cmp.Or(c.before.Members[userID], nonMember), cmp.Or(c.after.Members[userID], nonMember)
	shift.Gains.Roles, shift.Losses.Roles = rolesBeyond(is, was), rolesBeyond(was, is)
	gained := c.after.Workspace.Offered(models.Without(is.Permissions, was.Permissions))
	lost := c.before.Workspace.Offered(models.Without(was.Permissions, is.Permissions))
	shift.Gains.Permissions = slices.Sorted(slices.Values(gained))
	shift.Losses.Permissions = slices.Sorted(slices.Values(lost))
	had, has := levelsOf(c.before, userID, was.Roles), levelsOf(c.after, userID, is.Roles)
	for _, name := range keysOfBoth(had, has) {
		switch level := (Level{name, had[name], has[name]}); {
		case level.Before == level.After:
		case level.After.Includes(level.Before):
			shift.Gains.Levels = append(shift.Gains.Levels, level)
		default:
			shift.Losses.Levels = append(shift.Losses.Levels, level)
		}
	}
}

func rolesBeyond(member, other *policy.Member) (names []string) {
	for _, role := range member.Roles {
		if !other.Holds(role.ID) {
			names = append(names, role.Name)
		}
	}
	return names
}

// levelsOf is, by connection, what a user with these roles has. With no user it is what the roles alone give.
func levelsOf(state *policy.State, userID string, roles []*models.Role) map[string]models.Level {
	levels := map[string]models.Level{}
	for _, connection := range state.Connections {
		if entry := connection.Access.Best(userID, roles); entry != nil {
			levels[connection.Name] = entry.Level
		}
	}
	return levels
}

func (c *comparison) shiftTools(shift *Shift, userID string, tools []string, paused [2]map[string]bool) {
	var states [2][2]policy.Facts // before and after, by surface
	for i, state := range []*policy.State{c.before, c.after} {
		for j, surface := range policy.MemberSurfaces {
			states[i][j] = c.facts(state, state.AnyClient(userID, surface, c.now))
		}
	}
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
			shift.Gains.Tools = append(shift.Gains.Tools, Access{tool, gained, paused[1][tool]})
		}
		if lost != nil {
			shift.Losses.Tools = append(shift.Losses.Tools, Access{tool, lost, paused[0][tool]})
		}
	}
}
