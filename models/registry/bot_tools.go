package registry

import (
	"context"
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models"
)

// AllReads is the entry of a bot's list that takes in every tool that reads.
const AllReads = "*/reads"

// BuiltInEntry names the built-in tools as a source in a bot's list. No connection can have this name.
const BuiltInEntry = "_builtin"

// reachSuffixes follow a source's name in a bot's list, as in crm/reads.
var reachSuffixes = map[models.Reach]string{models.ReachAll: "/*", models.ReachReads: "/reads"}

// Catalogue translates between a bot's list and its entries as people write them. Unlike a state, it also knows the
// tools that are away for now, so a list is not changed by being read and written back.
type Catalogue struct {
	toolIDs, sourceIDs map[string]string // by name
	unlisted           []*models.Connection
}

// LoadCatalogue reads the workspace's.
func LoadCatalogue(ctx context.Context, q models.Querier, workspaceID string) (*Catalogue, error) {
	c := &Catalogue{toolIDs: map[string]string{}, sourceIDs: map[string]string{}}
	for _, builtIn := range Tools {
		c.toolIDs[builtIn.Name] = builtIn.Name
	}
	var tools []*models.Tool
	err := q.NewSelect().Model(&tools).Column("id", "name").Where("workspace_id = ?", workspaceID).Scan(ctx)
	if err != nil {
		return nil, err
	}
	for _, tool := range tools {
		c.toolIDs[tool.Name] = tool.ID
	}
	c.sourceIDs[BuiltInEntry] = models.BuiltInSource
	connections, err := models.ListConnections(ctx, q, workspaceID)
	for _, connection := range connections {
		c.sourceIDs[connection.Name] = connection.ID
		if connection.DiscoveredAt.IsZero() {
			c.unlisted = append(c.unlisted, connection)
		}
	}
	return c, err
}

// Parse returns the list with exactly these entries.
func (c *Catalogue) Parse(entries []string) (models.BotTools, error) {
	tools, unknown := c.resolve(entries)
	return tools, errUnknownEntry(slices.Concat(unknown, tools.Awaited))
}

// ParseAwaiting is Parse for a file, which may name tools of the connections that it adds.
func (c *Catalogue) ParseAwaiting(entries []string) (models.BotTools, error) {
	tools, unknown := c.resolve(entries)
	return tools, errUnknownEntry(unknown)
}

func errUnknownEntry(unknown []string) error {
	if len(unknown) == 0 {
		return nil
	}
	const problem = "there is no tool named %q in this workspace: " +
		"name a tool as agents see it, or write CONNECTION/reads or CONNECTION/*"
	return models.Invalid("tools", problem, models.Clip(unknown[0], 80))
}

func (c *Catalogue) resolve(entries []string) (tools models.BotTools, unknown []string) {
	scope := &tools.Scope
	scope.Sources = map[string]models.Reach{}
	for _, entry := range entries {
		entry = strings.TrimSpace(entry)
		switch sourceID, reach := c.sourceOf(entry); {
		case entry == AllReads:
			scope.Reads = true
		case sourceID != "" && scope.Sources[sourceID] == models.ReachAll:
		case sourceID != "":
			scope.Sources[sourceID] = reach
		case c.toolIDs[entry] != "":
			scope.Tools = append(scope.Tools, c.toolIDs[entry])
		case c.mayArrive(entry):
			tools.Awaited = append(tools.Awaited, entry)
		default:
			unknown = append(unknown, entry)
		}
	}
	scope.Tools = slices.Compact(slices.Sorted(slices.Values(scope.Tools)))
	tools.Awaited = slices.Compact(slices.Sorted(slices.Values(tools.Awaited)))
	return tools, unknown
}

// sourceOf returns no id unless the entry stands for a source's tools.
func (c *Catalogue) sourceOf(entry string) (string, models.Reach) {
	for reach, suffix := range reachSuffixes {
		if name, found := strings.CutSuffix(entry, suffix); found {
			return c.sourceIDs[name], reach
		}
	}
	return "", ""
}

// mayArrive reports whether a connection that has not been listed could bring a tool of this name.
func (c *Catalogue) mayArrive(name string) bool {
	if kind := models.KindOfName(name); kind != models.OfferTool {
		name = strings.TrimPrefix(name, kind.Name(""))
	}
	if name == "" || len(name) > maxNameLength || unsafeInName.MatchString(name) {
		return false
	}
	safe := func(text string) string { return unsafeInName.ReplaceAllString(text, "_") }
	return slices.ContainsFunc(c.unlisted, func(from *models.Connection) bool {
		return from.Prefix == "" || strings.HasPrefix(name, safe(from.Prefix)+"_") || name == safe(from.Name)
	})
}

// Entries writes a list as Parse reads it, in order. What has been deleted is left out.
func (c *Catalogue) Entries(tools models.BotTools) []string {
	entries := []string{}
	if tools.Scope.Reads {
		entries = append(entries, AllReads)
	}
	for name, id := range c.sourceIDs {
		if reach := tools.Scope.Sources[id]; reach != "" {
			entries = append(entries, name+reachSuffixes[reach])
		}
	}
	for name, id := range c.toolIDs {
		if _, named := slices.BinarySearch(tools.Scope.Tools, id); named {
			entries = append(entries, name)
		}
	}
	for _, name := range tools.Awaited {
		if c.mayArrive(name) {
			entries = append(entries, name)
		}
	}
	slices.Sort(entries)
	return entries
}

// Fields describes a list for the trail.
func (c *Catalogue) Fields(tools models.BotTools) models.Fields {
	entries := c.Entries(tools)
	if len(entries) == 0 {
		return models.Fields{"tools": "nothing"}
	}
	return models.Fields{"tools": strings.Join(entries, ", ")}
}

// settleAwaitedTools follows a connection's listing. Bots get the tools that they awaited, and stop awaiting
// those that did not come.
func settleAwaitedTools(ctx context.Context, c *models.Change) error {
	bots, err := models.ListBots(ctx, c, c.Workspace.ID)
	bots = slices.DeleteFunc(bots, func(bot *models.Bot) bool { return len(bot.Awaited) == 0 })
	if err != nil || len(bots) == 0 {
		return err
	}
	catalogue, err := LoadCatalogue(ctx, c, c.Workspace.ID)
	if err != nil {
		return err
	}
	for _, bot := range bots {
		entries := slices.Concat(catalogue.Entries(bot.BotTools), bot.Awaited)
		settled, absent := catalogue.resolve(entries)
		if err := c.StoreBotTools(ctx, bot, settled); err != nil {
			return err
		}
		if len(absent) == 0 {
			continue
		}
		dropped := models.Fields{"not found": strings.Join(absent, ", ")}
		if err := c.Record(ctx, "bot.tools", bot.Name, nil, dropped); err != nil {
			return err
		}
	}
	return nil
}
