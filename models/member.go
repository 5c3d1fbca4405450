package models

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/schema"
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
	roles, err := ListRoles(ctx, q, workspaceID)
	if err != nil {
		return nil, err
	}
	members, err := selectMembers(ctx, q, workspaceID, roles, everyMember)
	// Sorted here because the two databases collate differently.
	slices.SortFunc(members, func(a, b *Member) int { return strings.Compare(a.User.Email, b.User.Email) })
	return members, err
}

// GetMember returns the member with this user id.
func GetMember(ctx context.Context, q Querier, workspaceID, userID string) (*Member, error) {
	roles, err := ListRoles(ctx, q, workspaceID)
	if err != nil {
		return nil, err
	}
	members, err := selectMembers(ctx, q, workspaceID, roles, bun.SafeQuery("u.id = ?", Storable(userID)))
	if err != nil {
		return nil, err
	}
	if len(members) == 0 {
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
		return nil, errNoMember(email)
	}
	return member, err
}

func errNoMember(email string) error {
	message := strings.TrimSpace(email) + " is not a member of this workspace"
	return &Error{Code: CodeNotFound, Field: "email", Message: message}
}

var everyMember = bun.SafeQuery("1 = 1")

// selectMembers returns, in no order, those whose user u passes the filter. Every change has the server read all of
// them while calls wait, so it scans by hand.
func selectMembers(
	ctx context.Context, q Querier, workspaceID string, roles []*Role, filter schema.QueryWithArgs,
) (members []*Member, err error) {
	rows, err := q.QueryContext(ctx, `SELECT u.id, u.email, u.verified, u.operator, u.created_in, m.created_at,
		m.by_sign_on, COALESCE(r.role_id, ''), r.ends_at,
		u.id IN (SELECT user_id FROM sso_identities JOIN sso_provider USING (issuer) WHERE standing = 'gone')
		FROM members m JOIN users u ON u.id = m.user_id
		LEFT JOIN member_roles r ON r.workspace_id = m.workspace_id AND r.user_id = m.user_id
		WHERE m.workspace_id = ? AND ? ORDER BY m.user_id`, workspaceID, filter)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }() // Err reports its failures
	places := make(map[string]int, len(roles))
	for i, role := range roles {
		places[role.ID] = i
	}
	var user User
	var read Member
	var member *Member
	var roleID string
	var joined, end bun.NullTime
	for now := Now(); rows.Next(); {
		err := rows.Scan(&user.ID, &user.Email, &user.Verified, &user.Operator, &user.CreatedIn, &joined,
			&read.BySignOn, &roleID, &end, &read.Suspended)
		if err != nil {
			return nil, err
		}
		if member == nil || member.User.ID != user.ID {
			member = new(read)
			member.User, member.JoinedAt = new(user), joined.UTC()
			members = append(members, member)
		}
		if !end.IsZero() {
			if member.RoleEnds == nil {
				member.RoleEnds = map[string]time.Time{}
			}
			member.RoleEnds[roleID] = end.UTC()
		}
		if place, isKnown := places[roleID]; isKnown && !HasEnded(end.Time, now) {
			member.Roles = append(member.Roles, roles[place])
			slices.SortFunc(member.Roles, func(a, b *Role) int { return places[a.ID] - places[b.ID] })
		}
	}
	return members, rows.Err()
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
