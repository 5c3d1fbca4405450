package registry

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/passkey"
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
	if state.RegisteredClients, err = models.RegisteredClients(ctx, q, workspaceID); err != nil {
		return nil, err
	}
	if state.Bots, err = models.ListBots(ctx, q, workspaceID); err != nil {
		return nil, err
	}
	settings, err := models.ListToolSettings(ctx, q, workspaceID)
	if err != nil {
		return nil, err
	}
	gone, err := loadConnections(ctx, q, state, settings)
	if err != nil {
		return nil, err
	}
	if err := loadSigners(ctx, q, state); err != nil {
		return nil, err
	}
	for _, builtIn := range r.builtIns {
		if builtIn.ofPages && !workspace.PagesOn {
			state.Unoffered = append(state.Unoffered, builtIn.Name)
		} else if !builtIn.Searches {
			state.Tools = append(state.Tools, builtIn.tool(settings[models.BuiltInSource][builtIn.Name]))
		}
	}
	var unshown []*policy.Tool
	for _, connection := range state.Connections {
		withSettings, others := dormantEntries(connection, gone[connection.ID], settings[connection.ID])
		connection.Tools = append(connection.Tools, withSettings...)
		unshown = append(unshown, others...)
		slices.SortStableFunc(connection.Tools, func(a, b *policy.Tool) int { return a.Kind.Compare(b.Kind) })
		connection.IndexResources(others...)
		state.Tools = append(state.Tools, connection.Tools...)
	}
	all := slices.Concat(state.Tools, unshown)
	setRedaction(all)
	// Should a later release add a built-in tool under a name in use, the name stays with its tool.
	for _, tool := range all {
		state.ToolsByName[tool.Name] = tool
	}
	state.Tools = slices.DeleteFunc(state.Tools, func(tool *policy.Tool) bool { return state.ToolsByName[tool.Name] != tool })
	state.Search = r.search(state)
	state.Until = firstEnd(state)
	return state, nil
}

// Within returns the state as it is in a change that has yet to alter it. That is the known one, if it still holds.
func (r *Registry) Within(ctx context.Context, c *models.Change, known *policy.State) (*policy.State, error) {
	if c.Workspace.Version == known.Workspace.Version && known.HoldsAt(c.Now) {
		return known, nil
	}
	return r.Load(ctx, c, c.Workspace.ID)
}

func firstEnd(state *policy.State) (first time.Time) {
	for _, member := range state.Roster {
		for _, role := range member.Roles {
			first = models.Earliest(first, member.RoleEnds[role.ID])
		}
	}
	for _, connection := range state.Connections {
		for _, entry := range connection.Access {
			first = models.Earliest(first, entry.EndsAt)
		}
	}
	return first
}

func loadSigners(ctx context.Context, q models.Querier, state *policy.State) (err error) {
	ofRule := slices.ContainsFunc(state.Rules, func(rule *policy.Rule) bool { return rule.Passkey })
	if !ofRule && !slices.ContainsFunc(state.Connections, func(c *policy.Connection) bool { return c.Requests.Passkey }) {
		return nil
	}
	if state.Signers.Obstacle, err = passkey.LastObstacle(ctx, q); err != nil {
		return err
	}
	state.Signers.HasKey, err = passkey.Holders(ctx, q, slices.Collect(maps.Keys(state.Members)))
	return err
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
	if state.MemberPauses, err = models.ListMemberPauses(ctx, q, state.Workspace.ID); err != nil {
		return err
	}
	bans, err := models.ListBans(ctx, q, state.Workspace.ID)
	state.Bans = map[string][]*models.Ban{}
	for _, ban := range bans {
		state.Bans[ban.UserID] = append(state.Bans[ban.UserID], ban)
	}
	return err
}

// loadConnections returns, by connection id, the rows of what is no longer offered.
func loadConnections(
	ctx context.Context, q models.Querier, state *policy.State, settings map[string]map[string]models.ToolSettings,
) (map[string][]*models.Tool, error) {
	connections, err := models.ListConnections(ctx, q, state.Workspace.ID)
	if err != nil {
		return nil, err
	}
	access, err := models.ListAccess(ctx, q, state.Workspace.ID)
	if err != nil {
		return nil, err
	}
	byID := make(map[string]*policy.Connection, len(connections))
	for _, row := range connections {
		byID[row.ID] = &policy.Connection{Connection: row, Access: access[row.ID], Accounts: map[string]*models.PersonalCredential{}}
		state.Connections = append(state.Connections, byID[row.ID])
	}
	accounts, err := models.ListPersonalCredentials(ctx, q, state.Workspace.ID)
	if err != nil {
		return nil, err
	}
	for _, account := range accounts {
		if connection := byID[account.ConnectionID]; connection != nil {
			connection.Accounts[account.UserID] = account
		}
	}
	tools, err := models.ListTools(ctx, q, state.Workspace.ID)
	gone := map[string][]*models.Tool{}
	for _, row := range tools {
		switch connection := byID[row.ConnectionID]; {
		case connection == nil || !connection.Kind.IsKnown():
			// No connector serves an unknown kind, so its tools can be neither listed nor called.
		case row.State == models.ToolGone:
			gone[connection.ID] = append(gone[connection.ID], row)
		default:
			connection.Tools = append(connection.Tools, connectionTool(connection, row, settings[connection.ID]))
		}
	}
	return gone, err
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
