package config

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/passkey"
	"github.com/behalf-gateway/behalf/models/registry"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// application is one file being applied.
type application struct {
	*File
	change *models.Change
	key    *secrets.Key
	prune  bool
}

// Apply creates or updates what the file names. With prune, it also removes the members, roles,
// connections, rules, webhooks, bots and tool settings that it does not name. Any error leaves the change to be rolled back.
// The file takes on nothing of the workspace, so it can be applied again after the workspace has changed.
func (f *File) Apply(ctx context.Context, c *models.Change, key *secrets.Key, tools *registry.Registry, prune bool) error {
	a := application{f, c, key, prune}
	if f.Plan != "" {
		if err := c.SetPlan(ctx, f.Plan); err != nil {
			return f.locate("/plan", err)
		}
	}
	if f.Settings.Pages != nil {
		if err := c.SetPages(ctx, *f.Settings.Pages); err != nil {
			return err
		}
	}
	if f.Settings.RequirePasskey != nil {
		if err := passkey.SetRequired(ctx, c, *f.Settings.RequirePasskey); err != nil {
			return f.locate("/settings/require_passkey", err)
		}
	}
	if err := c.SetSite(ctx, f.Site); err != nil {
		return f.locate("/site", err)
	}
	// Not reset by prune: leaving a key out must not erase the trail.
	if err := c.SetRetention(ctx, f.Retention.Rows, f.Retention.Payloads); err != nil {
		return f.locate("/retention", err)
	}
	if err := a.builtInTools(ctx, tools); err != nil {
		return err
	}
	if err := cmp.Or(a.assistant(ctx), a.webhooks(ctx)); err != nil {
		return err
	}
	if err := applyEach(ctx, f, "roles", f.Roles, func(r Role) string { return r.Name }, a.role); err != nil {
		return err
	}
	if err := a.members(ctx); err != nil {
		return err
	}
	if err := a.rules(ctx); err != nil {
		return err
	}
	if err := a.memberPauses(ctx); err != nil {
		return err
	}
	if prune {
		// Before connections, so that an access list cannot name someone who is leaving.
		if err := a.removeUnnamed(ctx); err != nil {
			return err
		}
	}
	err := applyEach(ctx, f, "connections", f.Connections, func(c Connection) string { return c.Name }, a.connection)
	if err != nil {
		return err
	}
	return a.bots(ctx)
}

func applyEach[T Role | Member | Connection | Webhook | Rule | Bot](ctx context.Context, f *File, key string, entries []T, nameOf func(T) string, apply func(context.Context, string, T) error) error {
	seen := map[string]string{}
	for i, entry := range entries {
		path, name := fmt.Sprintf("/%s/%d", key, i), strings.TrimSpace(nameOf(entry))
		// Earlier versions let connections differ only in case. The registry refuses a new such pair.
		if key != "connections" {
			name = strings.ToLower(name)
		}
		if first, repeated := seen[name]; repeated {
			return f.locate(path, models.Invalid("", "%s is already listed on line %d", name, f.lines[first]))
		}
		seen[name] = path
		if err := apply(ctx, path, entry); err != nil {
			return f.locate(path, err)
		}
	}
	return nil
}

func (a application) builtInTools(ctx context.Context, tools *registry.Registry) error {
	stored, err := models.ListToolSettings(ctx, a.change, a.change.Workspace.ID)
	if err != nil {
		return err
	}
	wanted := map[string]models.ToolSettings{}
	for _, name := range slices.Sorted(maps.Keys(a.BuiltInTools)) {
		settings := a.BuiltInTools[name]
		settings.Redact = a.toolRedaction(settings.Redact, stored[models.BuiltInSource][name].Redact)
		if err := tools.CheckBuiltInSettings(name, settings); err != nil {
			return a.locate("/builtin_tools/"+name, err)
		}
		wanted[name] = settings
	}
	return registry.SaveSettings(ctx, a.change, models.BuiltInSource, models.BuiltInSource, wanted, a.prune)
}

// toolRedaction keeps a list that is left out, so that an entry about something else shows agents nothing new.
func (a application) toolRedaction(given, stored models.Redaction) models.Redaction {
	if given == nil && !a.prune {
		return stored
	}
	return given
}

func (a application) role(ctx context.Context, _ string, entry Role) error {
	roles, err := models.ListRoles(ctx, a.change, a.change.Workspace.ID)
	if err != nil {
		return err
	}
	role := &models.Role{Name: entry.Name, Description: entry.Description, Permissions: entry.Permissions}
	if old := models.RoleNamed(roles, entry.Name); old != nil {
		role.ID = old.ID
		if entry.Description == "" && !a.prune {
			role.Description = old.Description
		}
		if entry.Permissions == nil && !a.prune {
			role.Permissions = old.Permissions
		}
	}
	return a.change.SaveRole(ctx, role)
}

func (a application) connection(ctx context.Context, path string, entry Connection) error {
	if a.prune {
		entry.fillDefaults()
	}
	connection, err := registry.SaveConnection(ctx, a.change, a.key, registry.ConnectionSpec{
		Name: entry.Name, Kind: entry.Kind, Environment: entry.Environment, Prefix: entry.Prefix, URL: entry.URL, Command: entry.Command,
		Credentials: registry.Credentials{Env: entry.Env, Headers: entry.Headers, DSN: entry.DSN}, AcceptTools: entry.AcceptTools, Disabled: entry.Disabled, Untrusted: entry.Untrusted,
		Record: entry.Record, Spec: entry.Spec, Document: entry.document, Operations: entry.Operations, ReadOnly: entry.ReadOnly, Identity: entry.Identity, MaxCalls: entry.MaxCalls,
		Plain: entry.Plain, Secret: entry.Secret, Redact: entry.Redact, CA: entry.CA,
		Isolation: registry.Isolation{Sharing: entry.Sharing, Paths: entry.Paths, Sandbox: entry.Sandbox, AllowSuperuser: entry.Superuser},
	})
	if err != nil {
		return err
	}
	if err := a.access(ctx, connection, entry.Access); err != nil {
		return err
	}
	if err := a.requests(ctx, connection, entry.Requests); err != nil {
		return a.locate(path+"/requests", err)
	}
	stored, err := models.ListToolSettings(ctx, a.change, connection.WorkspaceID)
	if err != nil {
		return err
	}
	wanted := map[string]models.ToolSettings{}
	for _, name := range slices.Sorted(maps.Keys(entry.Tools)) {
		settings := entry.Tools[name]
		if settings.Surfaces == nil && !a.prune {
			settings.Surfaces = stored[connection.ID][name].Surfaces // a hidden tool is not shown again by omission
		}
		held, named := stored[connection.ID][name]
		if !named {
			held = stored[connection.ID][models.OtherTools]
		}
		settings.Redact = a.toolRedaction(settings.Redact, held.Redact)
		if err := registry.CheckSettings(name, &settings); err != nil {
			return a.locate(path+"/tools/"+name, err)
		}
		wanted[name] = settings
	}
	return registry.SaveSettings(ctx, a.change, connection.ID, connection.Name, wanted, a.prune)
}

// fillDefaults makes the entry say everything, for a file that is the whole truth.
// Identity, read_only, secret and redact stay, as the address does: leaving a key out must not erase members'
// accounts, open a database to writes or unmask a value.
func (c *Connection) fillDefaults() {
	if c.Environment == "" {
		c.Environment = models.Production
	}
	if c.Record == "" {
		c.Record = models.RecordEverything
	}
	if c.Prefix == nil {
		c.Prefix = &c.Name
	}
	if c.AcceptTools == nil {
		c.AcceptTools = new(false)
	}
	if c.Untrusted == nil {
		c.Untrusted = new(false)
	}
	c.Operations, c.MaxCalls = cmp.Or(c.Operations, new(models.Operations)), cmp.Or(c.MaxCalls, new(registry.DefaultMaxCalls(c.Kind)))
	c.Sharing = cmp.Or(c.Sharing, models.SharingMember)
	c.Paths = cmp.Or(c.Paths, new(models.Paths))
	c.CA = cmp.Or(c.CA, new(""))
	c.Sandbox = cmp.Or(c.Sandbox, new(true))
	c.Superuser = cmp.Or(c.Superuser, new(false))
	if c.Plain == nil {
		c.Plain = []string{}
	}
	if c.Access == nil {
		c.Access = map[string]AccessLine{}
	}
	if c.Env == nil {
		c.Env = map[string]string{}
	}
	if c.Headers == nil {
		c.Headers = map[string]string{}
	}
}

func (a application) removeUnnamed(ctx context.Context) error {
	c := a.change
	connections, err := models.ListConnections(ctx, c, c.Workspace.ID)
	if err != nil {
		return err
	}
	for _, connection := range connections {
		if !slices.ContainsFunc(a.Connections, func(entry Connection) bool { return entry.Name == connection.Name }) {
			if err := registry.DeleteConnection(ctx, c, connection); err != nil {
				return err
			}
		} else if err := a.freeRequestRole(ctx, connection); err != nil {
			return err
		}
	}
	if err := a.removeUnnamedMembers(ctx); err != nil {
		return err
	}
	roles, err := models.ListRoles(ctx, c, c.Workspace.ID)
	if err != nil {
		return err
	}
	for _, role := range roles {
		if !role.BuiltIn && !slices.ContainsFunc(a.Roles, func(entry Role) bool { return entry.Name == role.Name }) {
			if err := c.DeleteRole(ctx, role.ID); err != nil {
				return err
			}
		}
	}
	return nil
}
