package impact

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models"
)

// Shift is a group of members who gain and lose the same.
type Shift struct {
	Size    int
	Members []string // their addresses, sorted, if the reader may know them
	// When is "" for at once, or else says what keeps them out until then.
	When          string
	Gains, Losses Rights
}

// Rights is what members gain, or lose.
type Rights struct {
	Roles       []string
	Permissions models.PermissionSet
	Levels      []Level
	Tools       []Access

	unnamedLevels, unnamedTools int
}

// Level is a change of level on a connection.
type Level struct {
	Connection    string
	Before, After models.Level
}

func (l Level) String() string {
	switch {
	case l.Before == models.LevelNone:
		return string(l.After) + " on " + l.Connection
	case l.After == models.LevelNone:
		return string(l.Before) + " on " + l.Connection
	case l.After.Includes(l.Before):
		return fmt.Sprintf("%s on %s (had %s)", l.After, l.Connection, l.Before)
	}
	return fmt.Sprintf("%s on %s (keeps %s)", l.Before, l.Connection, l.After)
}

// Access is a tool on some surfaces.
type Access struct {
	Tool     string
	Surfaces []models.Surface
	// Paused is true if a pause holds its calls for now.
	Paused bool
}

const onceResumed = "once the pause ends"

func (a Access) String() string { return a.Tool + " " + a.where() }

func (a Access) where() string {
	if a.Paused {
		return "on " + models.SurfaceNames(a.Surfaces) + ", " + onceResumed
	}
	return "on " + models.SurfaceNames(a.Surfaces)
}

// Group is the rights of one kind.
type Group struct {
	noun  string
	Items []Item
	// Unnamed counts those that the reader may not know of.
	Unnamed int
}

// Item is one right.
type Item struct{ Name, Detail string }

// Groups returns the rights by kind, leaving out a kind that has none.
func (r Rights) Groups() []Group {
	roles, permissions := Group{noun: "role"}, Group{noun: "permission"}
	levels, tools := Group{noun: "connection", Unnamed: r.unnamedLevels}, Group{noun: "tool", Unnamed: r.unnamedTools}
	for _, role := range r.Roles {
		roles.Items = append(roles.Items, Item{Name: role})
	}
	for _, info := range models.Permissions {
		if r.Permissions.Has(info.Permission) {
			permissions.Items = append(permissions.Items, Item{string(info.Permission), info.Description})
		}
	}
	for _, level := range r.Levels {
		levels.Items = append(levels.Items, Item{Name: level.String()})
	}
	for _, access := range r.Tools {
		tools.Items = append(tools.Items, Item{access.Tool, access.where()})
	}
	return slices.DeleteFunc([]Group{roles, permissions, levels, tools}, func(group Group) bool { return group.size() == 0 })
}

// Title counts the group's rights in words.
func (g Group) Title() string {
	if g.noun == "connection" {
		return "rights on " + models.Plural(g.size(), g.noun)
	}
	if g.noun == "tool" {
		names := make([]string, g.size()) // those that are not named count as tools
		for i, item := range g.Items {
			names[i] = item.Name
		}
		return models.CountNames(names)
	}
	return models.Plural(g.size(), g.noun)
}

// size counts the group's rights, named or not.
func (g Group) size() int { return len(g.Items) + g.Unnamed }

func (r Rights) isEmpty() bool {
	return len(r.Roles)+len(r.Permissions)+len(r.Levels)+len(r.Tools) == 0
}

func (r Rights) lines() (lines []string) {
	for _, role := range r.Roles {
		lines = append(lines, "the role "+role)
	}
	for _, permission := range r.Permissions {
		lines = append(lines, "the permission "+string(permission))
	}
	for _, level := range r.Levels {
		lines = append(lines, level.String())
	}
	for _, access := range r.Tools {
		lines = append(lines, access.String())
	}
	if r.unnamedLevels+r.unnamedTools > 0 {
		connections := models.Plural(r.unnamedLevels, "other connection")
		lines = append(lines, connections+" and "+models.Plural(r.unnamedTools, "other tool"))
	}
	return lines
}

func (s *Shift) key() string {
	return s.When + "\n" + strings.Join(s.Gains.lines(), "\n") + "\n\n" + strings.Join(s.Losses.lines(), "\n")
}

// tallies sums the shifts up for the headline, with clauses for each moment.
func tallies(shifts []*Shift) (clauses []string) {
	for _, when := range []string{"", afterBan, afterSuspension} {
		then := slices.DeleteFunc(slices.Clone(shifts), func(shift *Shift) bool { return shift.When != when })
		for _, clause := range tally(then) {
			clauses = append(clauses, strings.TrimSpace(clause+" "+when))
		}
	}
	return clauses
}

func tally(shifts []*Shift) (clauses []string) {
	losers, lost := sum(shifts, func(shift *Shift) Rights { return shift.Losses })
	gainers, gained := sum(shifts, func(shift *Shift) Rights { return shift.Gains })
	isOneSided := func(shift *Shift) bool { return shift.Gains.isEmpty() || shift.Losses.isEmpty() }
	if losers > 0 && !slices.ContainsFunc(shifts, isOneSided) {
		return []string{counted(losers, "member", "loses "+lost+", and gains ", "lose "+lost+", and gain ") + gained}
	}
	if losers > 0 {
		clauses = append(clauses, counted(losers, "member", "loses ", "lose ")+lost)
	}
	if gainers > 0 {
		clauses = append(clauses, counted(gainers, "member", "gains ", "gain ")+gained)
	}
	return clauses
}

// sum counts the members who have anything on one side, and says what.
func sum(shifts []*Shift, side func(*Shift) Rights) (members int, what string) {
	allPaused := true
	roles, connections, tools := map[string]bool{}, map[string]bool{}, map[string]bool{}
	permissions := map[models.Permission]bool{}
	for _, shift := range shifts {
		rights := side(shift)
		if !rights.isEmpty() {
			members += shift.Size
		}
		for _, role := range rights.Roles {
			roles[role] = true
		}
		for _, permission := range rights.Permissions {
			permissions[permission] = true
		}
		for _, level := range rights.Levels {
			connections[level.Connection] = true
		}
		for _, access := range rights.Tools {
			tools[access.Tool], allPaused = true, allPaused && access.Paused
		}
	}
	var parts []string
	if len(tools) > 0 {
		parts = models.CountsByKind(slices.Collect(maps.Keys(tools)))
	}
	if len(tools) > 0 && allPaused {
		parts = []string{models.JoinWords(parts) + " (" + onceResumed + ")"}
	}
	if len(permissions) > 0 {
		parts = append(parts, models.Plural(len(permissions), "permission"))
	}
	if len(connections) > 0 {
		parts = append(parts, "rights on "+models.Plural(len(connections), "connection"))
	}
	if parts == nil {
		parts = []string{models.Plural(len(roles), "role")}
	}
	// The counts are of all that anyone gains or loses, which some may get only a part of.
	hasLess := func(shift *Shift) bool {
		rights := side(shift)
		hasAll := len(rights.Tools) == len(tools) && len(rights.Permissions) == len(permissions) && len(rights.Levels) == len(connections)
		return !rights.isEmpty() && !hasAll
	}
	if slices.ContainsFunc(shifts, hasLess) {
		return members, "up to " + models.JoinWords(parts)
	}
	return members, models.JoinWords(parts)
}

// counted writes a count with its noun, and the verb that agrees with it.
func counted(count int, noun, one, many string) string {
	if count == 1 {
		return "1 " + noun + " " + one
	}
	return models.Plural(count, noun) + " " + many
}
