package models

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/uptrace/bun"
)

// Member is a user in a workspace.
type Member struct {
	User     *User
	Roles    []*Role
	JoinedAt time.Time
	BySignOn bool // sign-on made this member, so their groups decide their roles
	// Suspended is true from when the sign-on provider stops vouching for the user until they sign on again.
	Suspended bool
}

type memberRole struct {
	bun.BaseModel `bun:"table:member_roles"`

	WorkspaceID, UserID, RoleID string
}

// Permissions returns what the member's roles allow together.
func (m *Member) Permissions() PermissionSet { return permissionsOf(m.Roles) }

// Fields describes the membership for the trail.
func (m *Member) Fields() Fields { return Fields{"roles": RoleNames(m.Roles)} }

func permissionsOf(roles []*Role) PermissionSet {
	if len(roles) == 1 {
		return roles[0].Permissions
	}
	var all PermissionSet
	for _, role := range roles {
		all = append(all, role.Permissions...)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// ListMembers returns the workspace's members, by address.
func ListMembers(ctx context.Context, q Querier, workspaceID string) ([]*Member, error) {
	return selectMembers(ctx, q, workspaceID, "")
}

// GetMember returns the member with this user id.
func GetMember(ctx context.Context, q Querier, workspaceID, userID string) (*Member, error) {
	members, err := selectMembers(ctx, q, workspaceID, Storable(userID))
	if err != nil {
		return nil, err
	}
	if userID == "" || len(members) == 0 {
		return nil, NotFound("no such member")
	}
	return members[0], nil
}

// FindMember returns the member with this address. It does not reveal whether a non-member has an account.
func FindMember(ctx context.Context, q Querier, workspaceID, email string) (*Member, error) {
	user, err := FindUser(ctx, q, email)
	var member *Member
	if err == nil {
		member, err = GetMember(ctx, q, workspaceID, user.ID)
	}
	if HasCode(err, CodeNotFound) {
		return nil, &Error{Code: CodeNotFound, Field: "email", Message: strings.TrimSpace(email) + " is not a member of this workspace"}
	}
	return member, err
}

func selectMembers(ctx context.Context, q Querier, workspaceID, onlyUserID string) ([]*Member, error) {
	roles, err := ListRoles(ctx, q, workspaceID)
	if err != nil {
		return nil, err
	}
	var rows []struct {
		User     `bun:",extend"`
		JoinedAt time.Time
		BySignOn bool
		RoleIDs  string `bun:"role_ids"`

		Suspended bool
	}
	query := q.NewSelect().Model(&rows).ColumnExpr("u.id, u.email, u.verified, u.operator, u.created_in, m.created_at AS joined_at, m.by_sign_on").
		ColumnExpr("(SELECT string_agg(role_id, ' ') FROM member_roles r WHERE r.workspace_id = m.workspace_id AND r.user_id = u.id) AS role_ids").
		ColumnExpr("u.id IN (SELECT user_id FROM sso_identities JOIN sso_provider USING (issuer) WHERE standing = 'gone') AS suspended").
		Join("JOIN members m ON m.user_id = u.id").Where("m.workspace_id = ?", workspaceID)
	if onlyUserID != "" {
		query = query.Where("u.id = ?", onlyUserID)
	}
	if err := query.Scan(ctx); err != nil {
		return nil, err
	}
	members := make([]*Member, len(rows))
	for i := range rows {
		members[i] = &Member{User: &rows[i].User, JoinedAt: rows[i].JoinedAt, BySignOn: rows[i].BySignOn, Suspended: rows[i].Suspended}
		held := strings.Fields(rows[i].RoleIDs)
		for _, role := range roles {
			if slices.Contains(held, role.ID) {
				members[i].Roles = append(members[i].Roles, role)
			}
		}
	}
	// Sorted here because the two databases collate differently.
	slices.SortFunc(members, func(a, b *Member) int { return strings.Compare(a.User.Email, b.User.Email) })
	return members, nil
}

// SetMember gives the user exactly these roles, adding them to the workspace if need be.
func (c *Change) SetMember(ctx context.Context, user *User, roleNames []string) error {
	roles, err := c.GrantableRoles(ctx, roleNames)
	if err != nil {
		return err
	}
	old, err := GetMember(ctx, c, c.Workspace.ID, user.ID)
	if HasCode(err, CodeNotFound) {
		return c.addMember(ctx, user, roles)
	} else if err != nil || RoleNames(old.Roles) == RoleNames(roles) {
		return err
	}
	if err := c.requireHeld(old.Permissions()); err != nil {
		return err
	}
	if err := c.assignRoles(ctx, user.ID, roles); err != nil {
		return err
	}
	return c.Record(ctx, "member.roles", user.Email, old.Fields(), Fields{"roles": RoleNames(roles)})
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
func (c *Change) EditRoles(ctx context.Context, members []*Member, edit RoleEdit, roleName string) error {
	if err := OneOf("edit", edit, RoleGive, RoleTake, RoleOnly); err != nil {
		return err
	}
	if len(members) == 0 {
		return Invalid("pick", "select at least one member")
	}
	if roleName == "" {
		return Invalid("roles", "choose a role")
	}
	named, err := c.GrantableRoles(ctx, []string{roleName})
	if err != nil {
		return err
	}
	for _, member := range members {
		before := NamesOf(member.Roles)
		after := edit.apply(before, named[0].Name)
		if slices.Equal(before, after) {
			continue
		}
		err := c.SetMember(ctx, member.User, after)
		if refusal, ok := errors.AsType[*Error](err); ok {
			return &Error{Code: refusal.Code, Field: refusal.Field, Message: member.User.Email + ": " + refusal.Message}
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (e RoleEdit) apply(held []string, role string) []string {
	switch {
	case e == RoleOnly:
		return []string{role}
	case e == RoleTake:
		return slices.DeleteFunc(slices.Clone(held), func(name string) bool { return name == role })
	case slices.Contains(held, role):
		return held
	}
	return append(slices.Clone(held), role)
}

// GrantableRoles resolves role names, and refuses roles that the actor may not hand out.
func (c *Change) GrantableRoles(ctx context.Context, names []string) ([]*Role, error) {
	if err := c.Actor.Require(MembersManage); err != nil {
		return nil, err
	}
	if len(names) == 0 {
		return nil, Invalid("roles", "a member needs at least one role")
	}
	all, err := ListRoles(ctx, c, c.Workspace.ID)
	if err != nil {
		return nil, err
	}
	chosen := map[*Role]bool{}
	for _, name := range names {
		role := RoleNamed(all, name)
		if role == nil {
			return nil, Invalid("roles", "there is no role %q: the roles are %s", Clip(name, 60), RoleNames(all))
		}
		chosen[role] = true
	}
	roles := slices.DeleteFunc(all, func(role *Role) bool { return !chosen[role] })
	return roles, c.requireHeld(permissionsOf(roles))
}

func (c *Change) addMember(ctx context.Context, user *User, roles []*Role) error {
	// Another workspace's admin may have made this account for an address that is not theirs.
	if !user.Verified && user.CreatedIn != c.Workspace.ID {
		return Conflict("the address %s is not verified, so it cannot join a second workspace: the operator verifies it with `behalf user verify`", user.Email)
	}
	if err := c.endEarlierMembership(ctx, user); err != nil {
		return err
	}
	if _, err := c.ExecContext(ctx, "INSERT INTO members (workspace_id, user_id, created_at) VALUES (?, ?, ?)", c.Workspace.ID, user.ID, c.Now); err != nil {
		return err
	}
	if err := c.assignRoles(ctx, user.ID, roles); err != nil {
		return err
	}
	return c.Record(ctx, "member.add", user.Email, nil, Fields{"roles": RoleNames(roles)})
}

func (c *Change) assignRoles(ctx context.Context, userID string, roles []*Role) error {
	if _, err := c.ExecContext(ctx, "DELETE FROM member_roles WHERE workspace_id = ? AND user_id = ?", c.Workspace.ID, userID); err != nil {
		return err
	}
	rows := make([]memberRole, len(roles))
	for i, role := range roles {
		rows[i] = memberRole{WorkspaceID: c.Workspace.ID, UserID: userID, RoleID: role.ID}
	}
	_, err := c.NewInsert().Model(&rows).Exec(ctx)
	return err
}

// RemoveMember takes the user out of the workspace and off its access lists.
// Their grants stay live, so their agents learn why they are refused, until endEarlierMembership.
func (c *Change) RemoveMember(ctx context.Context, member *Member) error {
	if err := c.Actor.Require(MembersManage); err != nil {
		return err
	}
	if err := c.requireHeld(member.Permissions()); err != nil {
		return err
	}
	if _, err := c.ExecContext(ctx, "DELETE FROM members WHERE workspace_id = ? AND user_id = ?", c.Workspace.ID, member.User.ID); err != nil {
		return err
	}
	if _, err := c.ExecContext(ctx, "DELETE FROM invites WHERE workspace_id = ? AND email = ?", c.Workspace.ID, member.User.Email); err != nil {
		return err
	}
	if _, err := c.ExecContext(ctx, "INSERT INTO removed_members (workspace_id, user_id) VALUES (?, ?) ON CONFLICT DO NOTHING", c.Workspace.ID, member.User.ID); err != nil {
		return err
	}
	lost, err := c.dropAccessOf(ctx, member.User.ID, member.Fields())
	if err != nil {
		return err
	}
	if err := c.Record(ctx, "member.remove", member.User.Email, lost, nil); err != nil {
		return err
	}
	return c.orphanBots(ctx, member.User)
}

// WasRemoved reports whether the user was removed from the workspace, and has not been added since.
func (c *Change) WasRemoved(ctx context.Context, userID string) (bool, error) {
	return c.NewSelect().Table("removed_members").Where("workspace_id = ? AND user_id = ?", c.Workspace.ID, userID).Exists(ctx)
}

// MarkBySignOn says whether the member's roles are sign-on's to set.
func (c *Change) MarkBySignOn(ctx context.Context, userID string, bySignOn bool) error {
	_, err := c.ExecContext(ctx, "UPDATE members SET by_sign_on = ? WHERE workspace_id = ? AND user_id = ?", bySignOn, c.Workspace.ID, userID)
	return err
}

func (c *Change) hasAdmin(ctx context.Context) (bool, error) { return c.HasAdminBesides(ctx, "") }

// HasAdminBesides looks for another admin than this user. It counts a banned one only for the command line, which can always lift the ban.
func (c *Change) HasAdminBesides(ctx context.Context, userID string) (bool, error) {
	admins := c.NewSelect().TableExpr("member_roles m").Join("JOIN roles r ON r.id = m.role_id").Where("m.workspace_id = ? AND r.name = ?", c.Workspace.ID, RoleAdmin)
	if c.Actor.Surface != SurfaceCLI {
		admins.Where(`m.user_id NOT IN (SELECT user_id FROM bans WHERE (workspace_id = ? OR workspace_id IS NULL)
			AND lifted_at IS NULL AND (expires_at IS NULL OR expires_at > ?))`, c.Workspace.ID, c.Now)
	}
	return admins.Where("m.user_id <> ?", userID).Exists(ctx)
}

// KeepsAdmin refuses a change that has so far taken away the last admin. Every commit asks it; a dry run must ask too.
func (c *Change) KeepsAdmin(ctx context.Context) error {
	has, err := c.hasAdmin(ctx)
	if err == nil && c.hadAdmin && !has {
		return Conflict("the last admin must stay: make someone else an admin first")
	}
	return err
}
