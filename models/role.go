package models

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/uptrace/bun"
)

// RoleAdmin is the built-in role that holds every permission.
const RoleAdmin = "admin"

// Role is a named set of permissions.
type Role struct {
	bun.BaseModel `bun:"table:roles"`

	ID          string `bun:",pk"`
	WorkspaceID string
	Name        string
	Description string
	Permissions PermissionSet `bun:",notnull"`
	BuiltIn     bool
}

// builtInRoles are defined here, not in their rows, so that they follow new permissions.
var builtInRoles = []Role{
	{Name: RoleAdmin, Description: "Everything in this workspace", Permissions: AllPermissions()},
	{Name: "editor", Description: "All of Pages", Permissions: PermissionSet{PagesRead, PagesWrite, PagesApprove, PagesPublish, PagesDelete, CampaignsWrite}},
	{Name: "viewer", Description: "Reads Pages", Permissions: PermissionSet{PagesRead}},
	{Name: "approver", Description: "A viewer whom rules can name to decide cards", Permissions: PermissionSet{PagesRead}},
	{Name: "support", Description: "Reads members, access and everyone's calls, without payloads", Permissions: PermissionSet{MembersRead, AccessRead, AuditRead}},
}

func (c *Change) createBuiltInRoles(ctx context.Context) error {
	rows := make([]Role, len(builtInRoles))
	for i, role := range builtInRoles {
		rows[i] = Role{ID: NewID("r"), WorkspaceID: c.Workspace.ID, Name: role.Name, BuiltIn: true}
	}
	_, err := c.NewInsert().Model(&rows).Exec(ctx)
	return err
}

// ListRoles returns the built-in roles, then the workspace's own by name.
func ListRoles(ctx context.Context, q Querier, workspaceID string) ([]*Role, error) {
	var stored []*Role
	if err := q.NewSelect().Model(&stored).Where("workspace_id = ?", workspaceID).Order("name").Scan(ctx); err != nil {
		return nil, err
	}
	roles := make([]*Role, 0, len(stored))
	for _, definition := range builtInRoles {
		if role := RoleNamed(stored, definition.Name); role != nil {
			role.Description, role.Permissions = definition.Description, definition.Permissions
			roles = append(roles, role)
		}
	}
	return append(roles, slices.DeleteFunc(stored, func(role *Role) bool { return role.BuiltIn })...), nil
}

// RoleNamed returns the role with this name, in any case, or nil.
func RoleNamed(roles []*Role, name string) *Role {
	for _, role := range roles {
		if strings.EqualFold(role.Name, name) {
			return role
		}
	}
	return nil
}

// FindRole is RoleNamed for a name that was typed into a field.
func FindRole(field string, roles []*Role, name string) (*Role, error) {
	if role := RoleNamed(roles, name); role != nil {
		return role, nil
	}
	return nil, Invalid(field, "there is no role %q: the roles are %s", Clip(name, 60), RoleNames(roles))
}

// RoleNames lists the roles' names, separated by commas.
func RoleNames(roles []*Role) string { return strings.Join(NamesOf(roles), ", ") }

// NamesOf returns the roles' names.
func NamesOf(roles []*Role) []string {
	names := make([]string, len(roles))
	for i, role := range roles {
		names[i] = role.Name
	}
	return names
}

// Fields describes the role for the trail.
func (r *Role) Fields() Fields {
	return Fields{"name": r.Name, "description": r.Description, "permissions": r.Permissions.String()}
}

// Warning says what a member who has no other role cannot do for the lack of a prerequisite, or returns "".
func (r *Role) Warning() string {
	gaps := r.Permissions.Gaps()
	if len(gaps) == 0 {
		return ""
	}
	return "In the role " + r.Name + ", " + strings.Join(gaps, "; ") + ". Another of a member's roles can supply that."
}

// RequireUnused refuses a role that cannot be deleted: members hold it, or a rule or a connection names it.
func (r *Role) RequireUnused(holders int, rules []*Rule, connections []*Connection) error {
	if holders > 0 {
		return Conflict("the role %s is held by %s: give them another role first", r.Name, Plural(holders, "member"))
	}
	if i := slices.IndexFunc(rules, func(rule *Rule) bool { return rule.RoleID == r.ID }); i >= 0 {
		return Conflict("the rule %q names the role %s as its approvers: change the rule first", rules[i].Name, r.Name)
	}
	if i := slices.IndexFunc(connections, func(c *Connection) bool { return c.Requests.RoleID == r.ID }); i >= 0 {
		return Conflict("the role %s decides requests for access to %s: change that first", r.Name, connections[i].Name)
	}
	return nil
}

// SaveRole creates a custom role, or updates the one with the role's id.
func (c *Change) SaveRole(ctx context.Context, role *Role) error {
	if err := c.Actor.Require(RolesManage); err != nil {
		return err
	}
	if err := role.clean(); err != nil {
		return err
	}
	roles, err := ListRoles(ctx, c, c.Workspace.ID)
	if err != nil {
		return err
	}
	if other := RoleNamed(roles, role.Name); other != nil && other.ID != role.ID {
		return Invalid("name", "a role named %s already exists", other.Name)
	}
	if err := c.requireHeld(role.Permissions); err != nil {
		return err
	}
	role.WorkspaceID = c.Workspace.ID
	if role.ID == "" {
		role.ID = NewID("r")
		if _, err := c.NewInsert().Model(role).Exec(ctx); err != nil {
			return err
		}
		return c.Record(ctx, "role.create", role.Name, nil, role.Fields())
	}
	old, err := c.editableRole(roles, role.ID)
	if err != nil || maps.Equal(old.Fields(), role.Fields()) {
		return err
	}
	// Those who hold the role keep what it gains.
	if err := c.Actor.MayGiveUntil(time.Time{}, Without(role.Permissions, old.Permissions)); err != nil {
		return err
	}
	if _, err := c.NewUpdate().Model(role).WherePK().Exec(ctx); err != nil {
		return err
	}
	return c.Record(ctx, "role.update", role.Name, old.Fields(), role.Fields())
}

func (r *Role) clean() (err error) {
	if err := CheckName("role", r.Name); err != nil {
		return err
	}
	if r.Description, err = CleanText("description", r.Description, 200); err != nil {
		return err
	}
	known := AllPermissions()
	for _, permission := range r.Permissions {
		if err := OneOf("permissions", permission, known...); err != nil {
			return err
		}
	}
	r.Permissions = slices.DeleteFunc(known, func(p Permission) bool { return !r.Permissions.Has(p) })
	return nil
}

func (c *Change) editableRole(roles []*Role, id string) (*Role, error) {
	i := slices.IndexFunc(roles, func(role *Role) bool { return role.ID == id })
	if i < 0 {
		return nil, NotFound("no such role")
	}
	if roles[i].BuiltIn {
		return nil, Invalid("name", "%s is a built-in role and cannot be changed: copy it instead", roles[i].Name)
	}
	return roles[i], c.requireHeld(roles[i].Permissions)
}

// requireHeld keeps an actor from granting, or taking from others, what they lack themselves.
func (c *Change) requireHeld(permissions PermissionSet) error {
	missing := c.Actor.Lacks(permissions)
	if offered := c.Workspace.Offered(missing); len(offered) > 0 || len(missing) == 0 {
		return c.Actor.requireHeld(offered)
	}
	// What is not offered now counts too, since it may be later.
	return Forbidden("this involves %s, which you do not hold yourself", c.Workspace.NameLacking(missing))
}

func (a Actor) requireHeld(permissions PermissionSet) error {
	if missing := a.Lacks(permissions); len(missing) > 0 {
		return Forbidden("this involves the %s permission, which you do not hold yourself", missing[0])
	}
	return nil
}

// DeleteRole removes a custom role that nobody holds, and takes it off access lists.
func (c *Change) DeleteRole(ctx context.Context, id string) error {
	if err := c.Actor.Require(RolesManage); err != nil {
		return err
	}
	roles, err := ListRoles(ctx, c, c.Workspace.ID)
	if err != nil {
		return err
	}
	role, err := c.editableRole(roles, id)
	if err != nil {
		return err
	}
	if _, err := c.ExecContext(ctx, "DELETE FROM member_roles WHERE role_id = ? AND ends_at <= ?", id, c.Now); err != nil {
		return err
	}
	holders, err := c.NewSelect().Model((*memberRole)(nil)).Where("role_id = ?", id).Count(ctx)
	if err != nil {
		return err
	}
	rules, err := ListRules(ctx, c, c.Workspace.ID)
	if err != nil {
		return err
	}
	connections, err := ListConnections(ctx, c, c.Workspace.ID)
	if err != nil {
		return err
	}
	if err := role.RequireUnused(int(holders), rules, connections); err != nil {
		return err
	}
	lost, err := c.dropAccessOfAll(ctx, []string{id})
	if err != nil {
		return err
	}
	if _, err := c.NewDelete().Model(role).WherePK().Exec(ctx); err != nil {
		return err
	}
	return c.Record(ctx, "role.delete", role.Name, withLost(role.Fields(), lost[id]), nil)
}
