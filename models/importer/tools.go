package importer

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/mcpconfig"
	"github.com/behalf-gateway/behalf/models/registry"
)

// toolSettings is by upstream name.
type toolSettings map[string]models.ToolSettings

func hidden() models.ToolSettings { return models.ToolSettings{Surfaces: &[]models.Surface{}} }

func (s toolSettings) hides(tool string) bool {
	settings, isNamed := s[tool]
	if !isNamed {
		settings = s[models.OtherTools]
	}
	return settings.Surfaces != nil && len(*settings.Surfaces) == 0
}

// settingsOf hides what the filter denies. Settings have no patterns, so with one, all is hidden until showAllowed.
func settingsOf(filter mcpconfig.ToolFilter) toolSettings {
	settings := toolSettings{}
	if filter.HasPatterns() || !filter.Allows(models.OtherTools) {
		settings[models.OtherTools] = hidden()
		// A filter is only about tools.
		settings[registry.OtherResources] = models.ToolSettings{}
		settings[registry.OtherPrompts] = models.ToolSettings{}
		settings[registry.Instructions] = models.ToolSettings{}
	}
	if filter.HasPatterns() {
		return settings
	}
	for _, rule := range filter {
		if allowed := filter.Allows(rule.Name); allowed && settings.hides(rule.Name) {
			settings[rule.Name] = models.ToolSettings{}
		} else if !allowed && !settings.hides(rule.Name) {
			settings[rule.Name] = hidden()
		}
	}
	return settings
}

func checkFilter(filter mcpconfig.ToolFilter) error {
	for name, settings := range settingsOf(filter) {
		if err := registry.CheckSettings(name, &settings); err != nil {
			return err
		}
	}
	return nil
}

// toolsOf returns what a connection offers, and the settings for it.
func toolsOf(ctx context.Context, c *models.Change, connection *models.Connection) ([]*models.Tool, toolSettings, error) {
	tools, err := models.ListTools(ctx, c, c.Workspace.ID)
	if err != nil {
		return nil, nil, err
	}
	isOther := func(tool *models.Tool) bool {
		return tool.ConnectionID != connection.ID || tool.State == models.ToolGone
	}
	settings, err := models.ListToolSettings(ctx, c, c.Workspace.ID)
	return slices.DeleteFunc(tools, isOther), settings[connection.ID], err
}

// showsDeniedTools reports whether agents get, or will get, a tool that the config denies.
func showsDeniedTools(
	ctx context.Context, c *models.Change, connection *models.Connection, filter mcpconfig.ToolFilter,
) (bool, error) {
	if len(filter) == 0 {
		return false, nil
	}
	tools, settings, err := toolsOf(ctx, c, connection)
	if connection.DiscoveredAt.IsZero() {
		wanted := settingsOf(filter)
		names := slices.AppendSeq(slices.Collect(maps.Keys(wanted)), maps.Keys(settings))
		return slices.ContainsFunc(names, func(name string) bool { return wanted.hides(name) && !settings.hides(name) }), err
	}
	return slices.ContainsFunc(tools, func(tool *models.Tool) bool {
		return tool.Kind == models.OfferTool && !filter.Allows(tool.UpstreamName) && !settings.hides(tool.UpstreamName)
	}), err
}

// finish puts into the report what the contacts found.
func finish(ctx context.Context, c *models.Change, entries []*Entry) error {
	for _, e := range entries {
		if !e.Exists() {
			continue
		}
		connection, err := models.FindConnection(ctx, c, c.Workspace.ID, e.Name)
		if models.HasCode(err, models.CodeNotFound) {
			e.connection, e.Outcome, e.Reason = nil, Skipped, "it was deleted meanwhile"
			continue
		} else if err != nil {
			return err
		}
		e.connection = connection
		if err := e.showAllowed(ctx, c); err != nil {
			return err
		}
		if err := e.countTools(ctx, c); err != nil {
			return err
		}
	}
	return nil
}

// awaitsPicking reports whether the tools are listed, and still all hidden for the sake of a filter with patterns.
func (e *Entry) awaitsPicking(ctx context.Context, c *models.Change) (bool, error) {
	if !e.isOurs || !e.server.Tools.HasPatterns() || !e.IsListed() {
		return false, nil
	}
	isOurs, err := isAsImported(ctx, c, e.connection)
	if err != nil || !isOurs {
		return false, err
	}
	settings, err := models.ListToolSettings(ctx, c, c.Workspace.ID)
	return len(settings[e.connection.ID]) == len(settingsOf(e.server.Tools)), err
}

// showAllowed shows, once, the tools that a filter with patterns lets through.
func (e *Entry) showAllowed(ctx context.Context, c *models.Change) error {
	if e.isOurs && e.server.Tools.HasPatterns() && !e.IsListed() {
		e.note("The config picks its tools by a pattern, so all are hidden. Once they are listed, import it again.")
	}
	if awaits, err := e.awaitsPicking(ctx, c); err != nil || !awaits {
		return err
	}
	tools, _, err := toolsOf(ctx, c, e.connection)
	if err != nil {
		return err
	}
	shown := toolSettings{}
	for _, tool := range tools {
		isNamedTool := tool.Kind == models.OfferTool && tool.UpstreamName != models.OtherTools
		if isNamedTool && e.server.Tools.Allows(tool.UpstreamName) {
			shown[tool.UpstreamName] = models.ToolSettings{}
		}
	}
	if err := registry.SaveSettings(ctx, c, e.connection.ID, e.Name, shown, false); err != nil {
		return err
	}
	return markAsImported(ctx, c, e.connection)
}

func (e *Entry) countTools(ctx context.Context, c *models.Change) error {
	tools, settings, err := toolsOf(ctx, c, e.connection)
	for _, tool := range tools {
		if tool.State != models.ToolAccepted {
			e.withheld = append(e.withheld, tool.Name)
			continue
		}
		e.accepted = append(e.accepted, tool.Name)
		switch {
		case tool.Kind != models.OfferTool:
		case settings.hides(tool.UpstreamName):
			e.hidden++
		default:
			e.Tools = append(e.Tools, tool.Name)
		}
	}
	return err
}

// ToolCount says what was accepted, as in "13 tools and 4 prompts accepted."
func (e *Entry) ToolCount() string {
	text := models.CountNames(e.accepted) + " accepted"
	if e.hidden > 0 {
		text += fmt.Sprintf("; %s hidden", models.Plural(e.hidden, "tool"))
	}
	if len(e.withheld) > 0 {
		text += fmt.Sprintf("; %s withheld, for which its page gives the reason", models.CountNames(e.withheld))
	}
	return text + "."
}
