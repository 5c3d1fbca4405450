package registry

import (
	"maps"
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// dormantEntries stand for the resources and templates that a server does not list, but that have settings or were
// once accepted. Without them, a template or a link would lead round what an admin has hidden, or named in a rule.
// Only those with settings are worth a row on a page.
func dormantEntries(
	connection *policy.Connection, gone []*models.Tool, settings map[string]models.ToolSettings,
) (withSettings, others []*policy.Tool) {
	if !slices.ContainsFunc(connection.Tools, func(t *policy.Tool) bool { return t.Kind.IsResource() }) {
		return nil, nil
	}
	rows := map[string]*models.Tool{}
	for name := range settings {
		rows[name] = rowForSettings(connection, name)
	}
	for _, row := range gone {
		if row.Accepted != "" || rows[row.UpstreamName] != nil {
			rows[row.UpstreamName] = row
		}
	}
	for _, tool := range connection.Tools {
		if tool.State != models.ToolNew || !hasSettings(settings, tool.UpstreamName) {
			delete(rows, tool.UpstreamName)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(rows)) {
		switch row := rows[name]; {
		case row == nil || keyField[row.Kind] == "" || !row.Kind.IsResource():
		case hasSettings(settings, name) && !isOffered(connection, name):
			withSettings = append(withSettings, dormantEntry(connection, row, settings))
		case hasSettings(settings, name) || row.Accepted != "":
			others = append(others, dormantEntry(connection, row, settings))
		}
	}
	return withSettings, others
}

func hasSettings(settings map[string]models.ToolSettings, name string) bool {
	own, isNamed := settings[name]
	return isNamed && (own.Surfaces != nil || !maps.Equal(own.Fields(), models.ToolSettings{}.Fields()))
}

func isOffered(connection *policy.Connection, upstreamName string) bool {
	return slices.ContainsFunc(connection.Tools, func(tool *policy.Tool) bool { return tool.UpstreamName == upstreamName })
}

// rowForSettings makes up the row of what has only settings, or returns nil if they are for no one URI or template.
func rowForSettings(connection *policy.Connection, name string) *models.Tool {
	kind := kindOfSettings(name)
	if kind != models.OfferResource && kind != models.OfferTemplate || StandsForOthers(name) {
		return nil
	}
	// No stored name has a hyphen.
	own := connection.Name + "-" + models.Digest(name)[:10]
	return &models.Tool{ID: kind.Name(own), Name: kind.Name(own), Kind: kind, UpstreamName: name}
}

func dormantEntry(connection *policy.Connection, row *models.Tool, settings map[string]models.ToolSettings) *policy.Tool {
	_, key, _ := strings.Cut(row.UpstreamName, " ")
	definition := rawjson.Object{
		{Key: keyField[row.Kind], Value: rawjson.String(key)},
		{Key: "description", Value: rawjson.String("Behalf keeps no listing of it. Its settings hold where a template or a link leads to it.")},
	}
	tool := offeredTool(connection, row, string(definition.JSON()), settings)
	tool.State, tool.Dormant, tool.Unlisted = models.ToolAccepted, true, true
	return tool
}
