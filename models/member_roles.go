package models

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"
)

// RoleTerm is a role, by name, and its end, if it has one.
type RoleTerm struct {
	Role  string
	Until time.Time
}

// DescribeRoles lists roles with their ends, as in "admin until 2030-01-15T18:00:00Z, viewer".
func DescribeRoles(roles []*Role, ends map[string]time.Time) string {
	parts := make([]string, len(roles))
	for i, role := range roles {
		parts[i] = WithEnd(role.Name, ends[role.ID])
	}
	return strings.Join(parts, ", ")
}

// Terms returns the roles that the member holds.
func (m *Member) Terms() []RoleTerm {
	terms := make([]RoleTerm, len(m.Roles))
	for i, role := range m.Roles {
		terms[i] = RoleTerm{role.Name, m.RoleEnds[role.ID]}
	}
	return terms
}

// LastRoleEnd is when the member lapses. It is zero if they have a standing role, or none.
func (m *Member) LastRoleEnd() (last time.Time) {
	for i, role := range m.Roles {
		if end := m.RoleEnds[role.ID]; i == 0 || Outlasts(end, last) {
			last = end
		}
	}
	return last
}

// StandingRoles names the member's roles that have no end.
func (m *Member) StandingRoles() (names []string) {
	for _, term := range m.Terms() {
		if term.Until.IsZero() {
			names = append(names, term.Role)
		}
	}
	return names
}

// SetMember gives the user exactly these standing roles, adding them to the workspace if need be.
// Other roles that they have for a time stay.
func (c *Change) SetMember(ctx context.Context, user *User, roleNames []string) error {
	batch, err := c.openUsers(ctx, user)
	if err != nil {
		return err
	}
	err = batch.reviseRoles(ctx, user, func(old *Member) []RoleTerm {
		terms := slices.DeleteFunc(old.Terms(), func(term RoleTerm) bool { return term.Until.IsZero() })
		for _, name := range roleNames {
			terms = RoleGive.apply(terms, RoleTerm{Role: name})
		}
		return terms
	})
	if err != nil {
		return err
	}
	return batch.Store(ctx)
}

// SetRoles gives the user exactly these roles, adding them to the workspace if need be. If all of them end,
// a standing role that the member had stays, provided that it allows no more than they do.
func (b *MemberBatch) SetRoles(ctx context.Context, user *User, terms []RoleTerm) error {
	return b.reviseRoles(ctx, user, func(old *Member) []RoleTerm {
		var timed []*Role
		for _, term := range terms {
			role := RoleNamed(b.people.roles, term.Role)
			if role == nil || term.Until.IsZero() {
				return terms
			}
			timed = append(timed, role)
		}
		withEarlier := slices.Clone(terms)
		for _, name := range old.StandingRoles() {
			role := RoleNamed(b.people.roles, name)
			isLesser := timed != nil && Without(role.Permissions, permissionsOf(timed)) == nil
			if isLesser && !slices.Contains(timed, role) {
				withEarlier = append(withEarlier, RoleTerm{Role: name})
			}
		}
		return withEarlier
	})
}

// Lapse makes the user a member whose roles have all ended, as an export has one.
func (b *MemberBatch) Lapse(user *User) error {
	return b.revise(user, func(old *Member) (*Member, error) { return &Member{User: old.User}, nil })
}

// reviseRoles gives the member, who has no roles if they are new, the terms that revise makes of them.
func (b *MemberBatch) reviseRoles(ctx context.Context, user *User, revise func(old *Member) []RoleTerm) error {
	return b.revise(user, func(old *Member) (*Member, error) {
		return b.change.withRoles(ctx, old, b.people.roles, revise(old))
	})
}

// withRoles returns the member with these terms, and refuses what the actor may not hand out.
func (c *Change) withRoles(ctx context.Context, old *Member, all []*Role, terms []RoleTerm) (*Member, error) {
	isLapsedAlready := old.HasLapsed() && !old.JoinedAt.IsZero()
	if len(terms) == 0 && !isLapsedAlready {
		return nil, Invalid("roles", "a member needs at least one role")
	}
	given, err := endsByRole(all, terms)
	if err != nil {
		return nil, err
	}
	next := &Member{User: old.User, RoleEnds: map[string]time.Time{}}
	for _, role := range all {
		switch end, isGiven := given[role]; {
		case !isGiven:
		case HasEnded(end, c.Now):
			ended := Fact{Kind: FactRole, OwnerID: old.User.ID, SubjectID: role.ID, EndsAt: end.UnixMicro()}
			err = c.requireGivenBefore(ctx, "roles", "the role "+role.Name, ended)
		default:
			err = c.mayGive(old, role, end)
			next.Roles, next.RoleEnds[role.ID] = append(next.Roles, role), end
		}
		if err != nil {
			return nil, err
		}
	}
	return next, nil
}

func endsByRole(all []*Role, terms []RoleTerm) (map[*Role]time.Time, error) {
	ends := map[*Role]time.Time{}
	for _, term := range terms {
		role, err := FindRole("roles", all, term.Role)
		if err != nil {
			return nil, err
		}
		end := term.Until.UTC().Truncate(time.Second)
		if earlier, isRepeated := ends[role]; isRepeated && !earlier.Equal(end) {
			return nil, Invalid("roles", "the role %s is listed twice, with different ends", role.Name)
		}
		ends[role] = end
	}
	return ends, nil
}

func (c *Change) mayGive(to *Member, role *Role, end time.Time) error {
	if err := c.requireHeld(role.Permissions); err != nil {
		return err
	}
	if RoleNamed(to.Roles, role.Name) != nil && !Outlasts(end, to.RoleEnds[role.ID]) {
		return nil
	}
	return c.Actor.MayGiveUntil(end, role.Permissions, PermissionSet{MembersManage})
}

// GrantableRoles resolves role names, and refuses roles that the actor may not hand out for good.
func (c *Change) GrantableRoles(ctx context.Context, names []string) ([]*Role, error) {
	if err := c.Actor.Require(MembersManage); err != nil {
		return nil, err
	}
	all, err := ListRoles(ctx, c, c.Workspace.ID)
	if err != nil {
		return nil, err
	}
	terms := make([]RoleTerm, len(names))
	for i, name := range names {
		terms[i].Role = name
	}
	newcomer, err := c.withRoles(ctx, new(Member), all, terms)
	if err != nil {
		return nil, err
	}
	return newcomer.Roles, nil
}

// RoleEdit is what a change for many members does with one role.
type RoleEdit string

// The edits of roles.
const (
	RoleGive RoleEdit = "give"
	RoleTake RoleEdit = "take"
	RoleOnly RoleEdit = "only" // gives it, and takes every other
)

// EditRoles makes one edit to the roles of each member. A refusal names the member whom it is about.
func (c *Change) EditRoles(ctx context.Context, members []*Member, edit RoleEdit, term RoleTerm) error {
	if err := OneOf("edit", edit, RoleGive, RoleTake, RoleOnly); err != nil {
		return err
	}
	if len(members) == 0 {
		return Invalid("pick", "select at least one member")
	}
	if term.Role == "" {
		return Invalid("roles", "choose a role")
	}
	users := make([]*User, len(members))
	for i, member := range members {
		users[i] = member.User
	}
	batch, err := c.openUsers(ctx, users...)
	if err != nil {
		return err
	}
	for _, member := range members {
		err := batch.reviseRoles(ctx, member.User, func(old *Member) []RoleTerm {
			if RoleNamed(batch.people.roles, term.Role) == nil {
				return []RoleTerm{term} // refused by its name, also where there is nothing to take
			}
			return edit.apply(old.Terms(), term)
		})
		if refusal, ok := errors.AsType[*Error](err); ok {
			return &Error{Code: refusal.Code, Field: refusal.Field, Message: member.User.Email + ": " + refusal.Message}
		} else if err != nil {
			return err
		}
	}
	return batch.Store(ctx)
}

func (e RoleEdit) apply(held []RoleTerm, term RoleTerm) []RoleTerm {
	if e == RoleOnly {
		return []RoleTerm{term}
	}
	others := slices.DeleteFunc(held, func(other RoleTerm) bool { return strings.EqualFold(other.Role, term.Role) })
	if e == RoleTake {
		return others
	}
	return append(others, term)
}
