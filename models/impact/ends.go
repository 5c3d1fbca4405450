package impact

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

// accessEndFacts says what the clock will do to the lines whose end is new, moved or gone.
func (c *comparison) accessEndFacts() (facts []Fact) {
	for _, connection := range c.after.Connections {
		var old map[string]models.AccessLine
		if before := c.before.Connection(connection.Name); before != nil {
			old = before.Access.Lines()
		}
		lines, name := connection.Access.Lines(), c.reader.connection(connection)
		for _, subject := range slices.Sorted(maps.Keys(lines)) {
			switch line := lines[subject]; {
			case line.String() == old[subject].String():
			case !line.Until.IsZero():
				const ends = "%s has %s on %s until %s, and then %s."
				then := cmp.Or(string(line.Lasting()), "no line on its list")
				facts = append(facts, Fact{Text: fmt.Sprintf(ends, subject, line.Level, name, models.FormatEnd(line.Until), then)})
			case !old[subject].Until.IsZero():
				facts = append(facts, Fact{Text: fmt.Sprintf("The access of %s to %s no longer ends.", subject, name)})
			}
		}
	}
	return facts
}

// roleEndFacts is accessEndFacts for roles. Members with the same change share a fact.
func (c *comparison) roleEndFacts() (facts []Fact) {
	emails := map[string][]string{}
	for _, member := range c.after.Roster {
		for _, text := range roleEndChanges(cmp.Or(c.before.Members[member.User.ID], nonMember), member) {
			emails[text] = append(emails[text], member.User.Email)
		}
	}
	for _, text := range slices.Sorted(maps.Keys(emails)) {
		whom := "For " + models.Plural(len(emails[text]), "member") + ", "
		facts = append(facts, Fact{Text: whom + text, Names: c.reader.members(emails[text])})
	}
	return facts
}

func roleEndChanges(was, is *policy.Member) (texts []string) {
	for _, role := range is.Roles {
		end, oldEnd := is.RoleEnds[role.ID], was.RoleEnds[role.ID]
		switch {
		case end.Equal(oldEnd):
		case !end.IsZero():
			texts = append(texts, "the role "+role.Name+" ends at "+models.FormatEnd(end)+".")
		case was.Holds(role.ID):
			texts = append(texts, "the role "+role.Name+" no longer ends.")
		}
	}
	if last := is.LastRoleEnd(); !last.IsZero() && !last.Equal(was.LastRoleEnd()) {
		texts = append(texts, "no role is left after "+models.FormatEnd(last)+", so they and their agents can then do nothing.")
	}
	return texts
}

func hasStandingOwner(state *policy.State, connection *policy.Connection) bool {
	// Only owners' entries are asked about, since a list may have one for every member.
	owners := slices.DeleteFunc(slices.Clone(connection.Access), func(entry *models.AccessEntry) bool {
		return entry.Level != models.LevelOwn || !entry.EndsAt.IsZero()
	})
	return len(owners) > 0 && slices.ContainsFunc(state.Roster, func(member *policy.Member) bool {
		end, held := owners.HeldUntil(member.Actor(models.SurfaceBrowser), models.LevelOwn)
		return held && end.IsZero() && member.LastRoleEnd().IsZero() && !member.HasLapsed()
	})
}
