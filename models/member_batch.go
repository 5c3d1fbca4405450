package models

import (
	"context"
	"maps"
	"slices"

	"github.com/uptrace/bun"
)

// MemberBatch sets the roles of any number of members in a few statements. It reads when it is opened, checks each
// edit as it is made, and writes in Store. Nothing else may change roles or members in between.
type MemberBatch struct {
	change *Change
	people *people
	// edited is the members to be stored, and joining those of them who are new. Both are by user id.
	edited  map[string]*Member
	joining map[string]*User
	events  []*AdminEvent
}

// OpenMembers begins a batch for these addresses. Each that has no account gets one, without a password.
func (c *Change) OpenMembers(ctx context.Context, emails []string) (*MemberBatch, error) {
	if err := c.Actor.Require(MembersManage); err != nil {
		return nil, err
	}
	found, err := c.findPeople(ctx, emails)
	if err != nil {
		return nil, err
	}
	return c.newBatch(found), c.createUsers(ctx, found, emails)
}

func (c *Change) newBatch(found *people) *MemberBatch {
	return &MemberBatch{change: c, people: found, edited: map[string]*Member{}, joining: map[string]*User{}}
}

// openUsers begins a batch for these users.
func (c *Change) openUsers(ctx context.Context, users ...*User) (*MemberBatch, error) {
	if err := c.Actor.Require(MembersManage); err != nil {
		return nil, err
	}
	found, err := c.readMembers(ctx, byUserID, idsOf(users))
	if err != nil {
		return nil, err
	}
	return c.newBatch(found), nil
}

func idsOf(users []*User) []string {
	ids := make([]string, len(users))
	for i, user := range users {
		ids[i] = user.ID
	}
	return ids
}

// User returns the account for one of the batch's addresses, or says why that is no address.
func (b *MemberBatch) User(email string) (*User, error) { return b.people.user(email) }

// revise puts in place of the member, who has no roles if they are new, what next makes of them.
func (b *MemberBatch) revise(user *User, next func(old *Member) (*Member, error)) error {
	c := b.change
	old, isMember := b.people.members[user.ID]
	if !isMember {
		old = &Member{User: user}
	}
	member, err := next(old)
	if err != nil {
		return err
	}
	member.JoinedAt = old.JoinedAt
	switch {
	case isMember && old.hasSameRoles(member):
		return nil
	case isMember:
		if err := c.requireHeld(old.Permissions()); err != nil {
			return err
		}
		b.events = append(b.events, c.memberEvent("member.roles", user, old.Fields(), member.Fields()))
	case !user.Verified && user.CreatedIn != c.Workspace.ID:
		// Another workspace's admin may have made this account for an address that is not theirs.
		const unverified = "the address %s is not verified, so it cannot join a second workspace: " +
			"the operator verifies it with `behalf user verify`"
		return Conflict(unverified, user.Email)
	default:
		member.JoinedAt, b.joining[user.ID] = c.Now, user
		b.events = append(b.events, c.memberEvent("member.add", user, nil, member.Fields()))
	}
	b.people.members[user.ID], b.edited[user.ID] = member, member
	return nil
}

// hasSameRoles takes both members' roles to be of one list.
func (m *Member) hasSameRoles(other *Member) bool {
	endsOtherwise := func(role *Role) bool { return !m.RoleEnds[role.ID].Equal(other.RoleEnds[role.ID]) }
	return slices.Equal(m.Roles, other.Roles) && !slices.ContainsFunc(m.Roles, endsOtherwise)
}

// Store writes the edits with their events, which ends the batch. With none, it writes nothing.
func (b *MemberBatch) Store(ctx context.Context) error {
	c := b.change
	joining := slices.Sorted(maps.Keys(b.joining)) // an index takes rows faster in its own order
	if err := c.endEarlierMemberships(ctx, joining); err != nil {
		return err
	}
	members := bulkInsert{
		table: "members", shared: "workspace_id, created_at", own: "user_id",
		values: bun.SafeQuery("?, ?", c.Workspace.ID, c.Now),
	}
	if _, err := members.run(ctx, c, oneColumn(joining)); err != nil {
		return err
	}
	if err := b.storeRoles(ctx); err != nil {
		return err
	}
	return c.recordAll(ctx, b.events)
}

func (b *MemberBatch) storeRoles(ctx context.Context) error {
	c := b.change
	var earlier []string
	var standing [][]string
	var timed []memberRole
	for _, id := range slices.Sorted(maps.Keys(b.edited)) {
		if b.joining[id] == nil {
			earlier = append(earlier, id)
		}
		for _, role := range b.edited[id].Roles {
			if end := b.edited[id].RoleEnds[role.ID]; end.IsZero() {
				standing = append(standing, []string{id, role.ID})
			} else {
				timed = append(timed, memberRole{WorkspaceID: c.Workspace.ID, UserID: id, RoleID: role.ID, EndsAt: end})
			}
		}
	}
	if len(earlier) > 0 {
		const drop = "DELETE FROM member_roles WHERE workspace_id = ? AND user_id IN (?)"
		if _, err := c.ExecContext(ctx, drop, c.Workspace.ID, listOf(c, earlier)); err != nil {
			return err
		}
	}
	for batch := range slices.Chunk(timed, rowsPerStatement) {
		if _, err := c.NewInsert().Model(&batch).Returning("NULL").Exec(ctx); err != nil {
			return err
		}
	}
	roles := bulkInsert{
		table: "member_roles", shared: "workspace_id", own: "user_id, role_id",
		values: bun.SafeQuery("?", c.Workspace.ID),
	}
	_, err := roles.run(ctx, c, standing)
	return err
}
