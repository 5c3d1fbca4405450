package registry

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

// ScopeOfTools returns the scope that holds exactly the named tools.
func ScopeOfTools(state *policy.State, names []string) (models.Scope, error) {
	var scope models.Scope
	for _, name := range names {
		tool := state.ToolsByName[name]
		if tool == nil {
			return scope, models.Invalid("tools", "there is no tool named %q in this workspace", models.Clip(name, 80))
		}
		scope.Tools = append(scope.Tools, tool.ID)
	}
	slices.Sort(scope.Tools)
	scope.Tools = slices.Compact(scope.Tools)
	return scope, nil
}

// DescribeScope says in words what a scope takes in.
func DescribeScope(state *policy.State, scope models.Scope) string {
	if scope.All {
		return "everything"
	}
	var parts []string
	if scope.Reads {
		parts = append(parts, "every tool that reads")
	}
	describe := func(sourceID, name string) {
		switch scope.Sources[sourceID] {
		case models.ReachAll:
			parts = append(parts, "all of "+name)
		case models.ReachReads:
			parts = append(parts, "reads of "+name)
		}
	}
	describe(models.BuiltInSource, "the built-in tools")
	for _, connection := range state.Connections {
		describe(connection.ID, connection.Name)
	}
	for _, tool := range state.Tools {
		if _, named := slices.BinarySearch(scope.Tools, tool.ID); named {
			parts = append(parts, tool.Name)
		}
	}
	if len(parts) == 0 {
		return "nothing"
	}
	return strings.Join(parts, ", ")
}

// DelegationFields describes a list for the trail.
func DelegationFields(state *policy.State, list *models.Delegation) models.Fields {
	fields := models.Fields{"tools": DescribeScope(state, list.Scope)}
	if !list.ExpiresAt.IsZero() {
		fields["expires"] = list.ExpiresAt.UTC().Format(time.RFC3339)
	}
	if list.Locked {
		fields["locked"] = "true"
	}
	return fields
}

// SetDelegation replaces a member's list.
func SetDelegation(ctx context.Context, c *models.Change, state *policy.State, list *models.Delegation) error {
	member := state.Members[list.UserID]
	if member == nil {
		return models.NotFound("no such member")
	}
	old, err := models.GetDelegation(ctx, c, c.Workspace.ID, list.UserID)
	if err != nil {
		return err
	}
	if err := mayDelegate(c, state, old, list); err != nil {
		return err
	}
	before, after := DelegationFields(state, old), DelegationFields(state, list)
	if maps.Equal(before, after) && slices.Equal(old.Scope.Tools, list.Scope.Tools) {
		return nil
	}
	list.WorkspaceID = c.Workspace.ID
	_, err = c.NewInsert().Model(list).On("CONFLICT (workspace_id, user_id) DO UPDATE").
		Set("scope = EXCLUDED.scope, expires_at = EXCLUDED.expires_at, locked = EXCLUDED.locked").Exec(ctx)
	if err != nil {
		return err
	}
	return c.Record(ctx, "delegation.set", member.User.Email, before, after)
}

// mayDelegate holds that a list belongs to its user: others may only narrow it, and a locked one only narrows.
func mayDelegate(c *models.Change, state *policy.State, old, list *models.Delegation) error {
	own := list.UserID == c.Actor.UserID
	if !own || list.Locked != old.Locked {
		if err := c.Actor.Require(models.DelegationManage); err != nil {
			return err
		}
	}
	switch {
	case c.Actor.Surface == models.SurfaceCLI || own && !old.Locked || narrows(state, old, list, c.Now):
		return nil
	case own:
		return models.Forbidden("an admin has locked your list: you can narrow it, but not widen it")
	}
	return models.Forbidden("you can narrow another member's list, but only they can widen it")
}

// narrows reports whether list delegates nothing that old does not, now or when more tools arrive.
func narrows(state *policy.State, old, list *models.Delegation, now time.Time) bool {
	switch {
	case list.Scope.IsEmpty() || list.ExpiredAt(now):
		return true
	case !old.ExpiresAt.IsZero() && (list.ExpiresAt.IsZero() || list.ExpiresAt.After(old.ExpiresAt)):
		return false
	case old.Scope.All || list.Scope.All:
		return old.Scope.All
	}
	if list.Scope.Reads && !old.Scope.Reads {
		return false
	}
	for sourceID, reach := range list.Scope.Sources {
		if had := old.Scope.Sources[sourceID]; had != models.ReachAll && had != reach && (reach != models.ReachReads || !old.Scope.Reads) {
			return false
		}
	}
	return !slices.ContainsFunc(state.Tools, func(tool *policy.Tool) bool {
		return list.Scope.Covers(tool.SourceID(), tool.ID, tool.Effect) && !old.Scope.Covers(tool.SourceID(), tool.ID, tool.Effect)
	})
}

// NarrowGrant lets a member take tools or time from one of their own grants. More takes a new consent.
func NarrowGrant(ctx context.Context, c *models.Change, state *policy.State, id string, scope models.Scope, expiresAt time.Time) error {
	grant, err := models.OwnGrant(ctx, c, c.Workspace.ID, c.Actor, id)
	if err != nil {
		return err
	}
	old, list := &models.Delegation{Scope: grant.Scope, ExpiresAt: grant.ExpiresAt}, &models.Delegation{Scope: scope, ExpiresAt: cmp.Or(expiresAt, grant.ExpiresAt)}
	if list.ExpiresAt.After(old.ExpiresAt) {
		const problem = "the grant ends sooner than that, on %s: to give the client more time, connect it again"
		return models.Invalid("expires", problem, old.ExpiresAt.UTC().Format(time.RFC3339))
	}
	if !narrows(state, old, list, c.Now) {
		return models.Forbidden("a grant can only be narrowed: to give the client more, connect it again")
	}
	before, after := DelegationFields(state, old), DelegationFields(state, list)
	if maps.Equal(before, after) {
		return nil
	}
	grant.Scope, grant.ExpiresAt, before["grant"], after["grant"] = list.Scope, list.ExpiresAt, grant.ID, grant.ID
	if _, err := c.NewUpdate().Model(grant).Column("scope", "expires_at").WherePK().Exec(ctx); err != nil {
		return err
	}
	return c.Record(ctx, "grant.narrow", grant.Email+" / "+grant.Client, before, after)
}
