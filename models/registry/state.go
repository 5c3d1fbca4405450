package registry

import (
	"context"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

// Load reads the workspace's state. q should be a transaction, so that the state is of one version.
func (r *Registry) Load(ctx context.Context, q models.Querier, workspaceID string) (*policy.State, error) {
	workspace, err := models.GetWorkspace(ctx, q, workspaceID)
	if err != nil {
		return nil, err
	}
	state := &policy.State{Workspace: workspace, ToolsByName: map[string]*policy.Tool{}}
	if err := loadPeople(ctx, q, state); err != nil {
		return nil, err
	}
	if err := loadRules(ctx, q, state); err != nil {
		return nil, err
	}
	settings, err := models.ListToolSettings(ctx, q, workspaceID)
	if err != nil {
		return nil, err
	}
	if err := loadConnections(ctx, q, state, settings); err != nil {
		return nil, err
	}
	for _, builtIn := range r.builtIns {
		if workspace.PagesOn || !builtIn.ofPages {
			state.Tools = append(state.Tools, builtIn.tool(settings[models.BuiltInSource][builtIn.Name]))
		}
	}
	for _, connection := range state.Connections {
		slices.SortStableFunc(connection.Tools, func(a, b *policy.Tool) int { return a.Kind.Compare(b.Kind) })
		connection.IndexResources()
		state.Tools = append(state.Tools, connection.Tools...)
	}
	setRedaction(state.Tools)
	// Should a later release add a built-in tool under a name in use, the name stays with its tool.
	for _, tool := range state.Tools {
		state.ToolsByName[tool.Name] = tool
	}
	state.Tools = slices.DeleteFunc(state.Tools, func(tool *policy.Tool) bool { return state.ToolsByName[tool.Name] != tool })
	return state, nil
}

func loadPeople(ctx context.Context, q models.Querier, state *policy.State) error {
	members, err := models.ListMembers(ctx, q, state.Workspace.ID)
	if err != nil {
		return err
	}
	if state.Roles, err = models.ListRoles(ctx, q, state.Workspace.ID); err != nil {
		return err
	}
	state.Members = make(map[string]*policy.Member, len(members))
	for _, member := range members {
		state.Members[member.User.ID] = &policy.Member{Member: member, Permissions: member.Permissions()}
		state.Roster = append(state.Roster, state.Members[member.User.ID])
	}
	delegations, err := models.ListDelegations(ctx, q, state.Workspace.ID)
	if err != nil {
		return err
	}
	for _, delegation := range delegations {
		if member := state.Members[delegation.UserID]; member != nil {
			member.Delegation = delegation
		}
	}
	bans, err := models.ListBans(ctx, q, state.Workspace.ID)
	state.Bans = map[string][]*models.Ban{}
	for _, ban := range bans {
		state.Bans[ban.UserID] = append(state.Bans[ban.UserID], ban)
	}
	return err
}

func loadConnections(ctx context.Context, q models.Querier, state *policy.State, settings map[string]map[string]models.ToolSettings) error {
	connections, err := models.ListConnections(ctx, q, state.Workspace.ID)
	if err != nil {
		return err
	}
	access, err := models.ListAccess(ctx, q, state.Workspace.ID)
	if err != nil {
		return err
	}
	byID := make(map[string]*policy.Connection, len(connections))
	for _, row := range connections {
		byID[row.ID] = &policy.Connection{Connection: row, Access: access[row.ID], Accounts: map[string]*models.PersonalCredential{}}
		state.Connections = append(state.Connections, byID[row.ID])
	}
	accounts, err := models.ListPersonalCredentials(ctx, q, state.Workspace.ID)
	if err != nil {
		return err
	}
	for _, account := range accounts {
		if connection := byID[account.ConnectionID]; connection != nil {
			connection.Accounts[account.UserID] = account
		}
	}
	tools, err := models.ListTools(ctx, q, state.Workspace.ID)
	for _, row := range tools {
		connection := byID[row.ConnectionID]
		// No connector serves an unknown kind, so its tools can be neither listed nor called.
		if connection != nil && connection.Kind.IsKnown() && row.State != models.ToolGone {
			connection.Tools = append(connection.Tools, connectionTool(connection, row, settings[connection.ID]))
		}
	}
	return err
}

func connectionTool(connection *policy.Connection, row *models.Tool, settings map[string]models.ToolSettings) *policy.Tool {
	served := row.Offered // shown to the admin who reviews it
	if row.State == models.ToolAccepted {
		served = row.Accepted
	}
	if row.Kind != models.OfferTool {
		return offeredTool(connection, row, served, settings)
	}
	definition := parseDefinition(served)
	tool := &policy.Tool{
		ID: row.ID, Name: row.Name, UpstreamName: row.UpstreamName, Connection: connection, State: row.State,
		Title: definition.title(), Description: definition.Text("description"), Schema: policy.NewSchema(definition.Get("inputSchema")),
	}
	if connection.Kind.Traits().HasDocument {
		tool.Operation = definition.JSON()
	}
	chosen := settingsFor(row, settings)
	applyToConnectionTool(tool, definition.proposedEffect(), chosen)
	tool.Masked = maskedNames(chosen.Mask, tool.Schema.JSON, definition.Get("outputSchema"))
	tool.Listing = sync.OnceValue(func() jsontext.Value { return definition.listing(tool) })
	tool.Mended = sync.OnceValue(func() []string { return Mended(served) })
	return tool
}
