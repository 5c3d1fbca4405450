package models

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/uptrace/bun"
)

// Member is a user in a workspace.
type Member struct {
	User  *User
	Roles []*Role // those that had not ended when the member was read
	// RoleEnds is by role id, and has only the roles that end.
	RoleEnds map[string]time.Time
	JoinedAt time.Time
	BySignOn bool // sign-on made this member, so their groups decide their roles
	// Suspended is true from when the sign-on provider stops vouching for the user until they sign on again.
	Suspended bool
}

type memberRole struct {
	bun.BaseModel `bun:"table:member_roles"`

	WorkspaceID, UserID, RoleID string
	EndsAt                      time.Time `bun:",nullzero"`
}

// Permissions returns what the member's roles allow together.
func (m *Member) Permissions() PermissionSet { return permissionsOf(m.Roles) }

// Fields describes the membership for the trail.
func (m *Member) Fields() Fields { return Fields{"roles": DescribeRoles(m.Roles, m.RoleEnds)} }

// HasLapsed reports whether all of the member's roles have ended. They may then do nothing.
func (m *Member) HasLapsed() bool { return len(m.Roles) == 0 }

// Actor is the member's rights. It does not ask whether they are banned or suspended.
func (m *Member) Actor(surface Surface) Actor {
	return Actor{
		UserID: m.User.ID, Email: m.User.Email, Surface: surface, Operator: m.User.Operator,
		Roles: m.Roles, RoleEnds: m.RoleEnds, Permissions: m.Permissions(),
	}
}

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

		HasEnds   bool
		Suspended bool
	}
	query := q.NewSelect().Model(&rows).ColumnExpr("u.id, u.email, u.verified, u.operator, u.created_in, m.created_at AS joined_at, m.by_sign_on").
		ColumnExpr("(SELECT string_agg(role_id, ' ') FROM member_roles r WHERE r.workspace_id = m.workspace_id AND r.user_id = u.id) AS role_ids").
		ColumnExpr(`EXISTS (SELECT 1 FROM member_roles r
			WHERE r.workspace_id = m.workspace_id AND r.user_id = u.id AND r.ends_at IS NOT NULL) AS has_ends`).
		ColumnExpr("u.id IN (SELECT user_id FROM sso_identities JOIN sso_provider USING (issuer) WHERE standing = 'gone') AS suspended").
		Join("JOIN members m ON m.user_id = u.id").Where("m.workspace_id = ?", workspaceID)
	if onlyUserID != "" {
		query = query.Where("u.id = ?", onlyUserID)
	}
	if err := query.Scan(ctx); err != nil {
		return nil, err
	}
	var ends map[string]map[string]time.Time
	members, now := make([]*Member, len(rows)), Now()
	for i := range rows {
		row := &rows[i]
		if row.HasEnds && ends == nil {
			if ends, err = selectRoleEnds(ctx, q, workspaceID, onlyUserID); err != nil {
				return nil, err
			}
		}
		members[i] = &Member{User: &row.User, JoinedAt: row.JoinedAt, BySignOn: row.BySignOn, Suspended: row.Suspended}
		members[i].RoleEnds = ends[row.ID]
		held := strings.Fields(row.RoleIDs)
		for _, role := range roles {
			if slices.Contains(held, role.ID) && !HasEnded(members[i].RoleEnds[role.ID], now) {
				members[i].Roles = append(members[i].Roles, role)
			}
		}
	}
	// Sorted here because the two databases collate differently.
	slices.SortFunc(members, func(a, b *Member) int { return strings.Compare(a.User.Email, b.User.Email) })
	return members, nil
}

// selectRoleEnds returns the ends by user id, then by role id.
func selectRoleEnds(ctx context.Context, q Querier, workspaceID, onlyUserID string) (map[string]map[string]time.Time, error) {
	var rows []memberRole
	query := q.NewSelect().Model(&rows).Where("workspace_id = ? AND ends_at IS NOT NULL", workspaceID)
	if onlyUserID != "" {
		query.Where("user_id = ?", onlyUserID)
	}
	err := query.Scan(ctx)
	ends := map[string]map[string]time.Time{}
	for _, row := range rows {
		if ends[row.UserID] == nil {
			ends[row.UserID] = map[string]time.Time{}
		}
		ends[row.UserID][row.RoleID] = row.EndsAt
	}
	return ends, err
}

func (c *Change) addMember(ctx context.Context, member *Member) error {
	user := member.User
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
	if err := c.assignRoles(ctx, member); err != nil {
		return err
	}
	return c.Record(ctx, "member.add", user.Email, nil, member.Fields())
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

// HasAdminBesides looks for another admin than this user, whose role has no end.
// It counts a banned one only for the command line, which can always lift the ban.
func (c *Change) HasAdminBesides(ctx context.Context, userID string) (bool, error) {
	admins := c.NewSelect().TableExpr("member_roles m").Join("JOIN roles r ON r.id = m.role_id").
		Where("m.workspace_id = ? AND r.name = ? AND m.ends_at IS NULL", c.Workspace.ID, RoleAdmin)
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
		return Conflict("the last admin must stay, and their role can have no end: make someone else an admin first")
	}
	return err
}
