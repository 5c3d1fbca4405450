package config

import (
	"bytes"
	"context"
	"errors"
	"strings"

	"github.com/uptrace/bun"
	"go.yaml.in/yaml/v3"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/notify"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/provider"
	"github.com/behalf-gateway/behalf/models/registry"
)

// Export writes the workspace as a file that Apply reads. Applied to the same workspace, even with prune, it changes nothing.
func Export(ctx context.Context, db *models.DB, tools *registry.Registry, workspaceID string, reader models.Actor) ([]byte, error) {
	if err := reader.RequireExport(); err != nil {
		return nil, err
	}
	var file *File
	err := db.Read(ctx, func(ctx context.Context, tx bun.Tx) error {
		state, err := tools.Load(ctx, tx, workspaceID)
		if err != nil {
			return err
		}
		settings, err := models.ListToolSettings(ctx, tx, workspaceID)
		if err != nil {
			return err
		}
		file = describe(state, settings)
		model, err := provider.Load(ctx, tx, workspaceID)
		if err != nil {
			return err
		}
		file.Assistant = describeAssistant(model)
		channels, err := notify.Channels(ctx, tx, workspaceID)
		if err != nil {
			return err
		}
		for _, rule := range state.Rules {
			file.Rules = append(file.Rules, describeRule(rule, channels))
		}
		file.PausedMembers = describeMemberPauses(state)
		if file.Bots, err = describeBots(ctx, tx, workspaceID, state.Bots); err != nil {
			return err
		}
		file.Webhooks, err = describeWebhooks(ctx, tx, workspaceID)
		return err
	})
	if err != nil {
		return nil, err
	}
	var document yaml.Node
	if err := document.Encode(file); err != nil {
		return nil, err
	}
	escapeVariables(&document)
	document.HeadComment = "Secrets are not exported: " + registry.KeepSecret + " keeps the stored value, and so does a missing spec or client_secret."
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err = errors.Join(encoder.Encode(&document), encoder.Close())
	return text.Bytes(), err
}

func escapeVariables(node *yaml.Node) {
	node.Value = strings.ReplaceAll(node.Value, "${", "$${")
	for _, child := range node.Content {
		escapeVariables(child)
	}
}

func describe(state *policy.State, settings map[string]map[string]models.ToolSettings) *File {
	switches := Settings{Pages: &state.Workspace.PagesOn, RequirePasskey: &state.Workspace.RequirePasskey}
	file := &File{Plan: state.Workspace.Plan, Settings: switches, BuiltInTools: settings[models.BuiltInSource]}
	file.Site = state.Workspace.Site.Spec()
	file.Retention = Retention{state.Workspace.KeepRows.String(), state.Workspace.KeepPayloads.String()}
	for _, role := range state.Roles {
		if !role.BuiltIn {
			file.Roles = append(file.Roles, Role{role.Name, role.Description, role.Permissions})
		}
	}
	for _, member := range state.Roster {
		file.Members = append(file.Members, describeMember(member.Member))
	}
	for _, c := range state.Connections {
		entry := Connection{
			Name: c.Name, Kind: c.Kind, Environment: c.Environment, Env: kept(c.EnvNames), Headers: kept(c.HeaderNames),
			Plain: c.Masking.Plain, Secret: c.Masking.Secret, Redact: c.Redact,
			Prefix: &c.Prefix, AcceptTools: &c.AcceptTools, Disabled: &c.Disabled, Untrusted: &c.Untrusted, Record: c.Record, Access: describeAccess(c.Access), Tools: settings[c.ID],
		}
		entry.MaxCalls, entry.Requests = &c.MaxCalls, describeRequests(c.Connection, state.Roles)
		if c.Kind.Traits().IsDatabase {
			entry.DSN, entry.ReadOnly = registry.KeepSecret, &c.ReadOnly
		} else {
			entry.URL = registry.Editable(c.URL)
			for _, word := range c.Command {
				entry.Command = append(entry.Command, registry.Editable(word))
			}
		}
		if c.Kind.Traits().HasDocument {
			entry.Operations = &c.Operations
		}
		if c.FetchesSpec() {
			entry.Spec = registry.Editable(c.Spec)
		}
		if c.CA != "" {
			entry.CA = &c.CA
		}
		if !c.Identity.IsDefault() {
			entry.Identity = &c.Identity
		}
		entry.describeIsolation(c.Connection)
		file.Connections = append(file.Connections, entry)
	}
	return file
}

func (c *Connection) describeIsolation(stored *models.Connection) {
	if stored.Kind.Traits().KeepsSessions {
		c.Sharing = stored.Sharing
	}
	if stored.Kind.Traits().IsDatabase {
		c.Superuser = &stored.AllowSuperuser
	}
	if stored.IsLocal() {
		c.Sandbox = new(!stored.Unconfined)
	}
	if !stored.Paths.IsEmpty() {
		c.Paths = &stored.Paths
	}
}

func kept(names []string) map[string]string {
	values := map[string]string{}
	for _, name := range names {
		values[name] = registry.KeepSecret
	}
	return values
}
