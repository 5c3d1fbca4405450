package registry

import (
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models"
)

// The names whose settings hold for all of a connection's resources, or prompts, that have none of their own.
const (
	OtherResources = "resource *"
	OtherPrompts   = "prompt *"
)

// Instructions is the name of the settings for a server's instructions.
const Instructions = ofServer + string(models.OfferInstructions)

const ofServer = "server "

// StandsForOthers reports whether settings under this name are for all that have none of their own.
func StandsForOthers(name string) bool {
	return name == models.OtherTools || name == OtherResources || name == OtherPrompts
}

func settingsFor(row *models.Tool, settings map[string]models.ToolSettings) models.ToolSettings {
	ofItsKind := models.OtherTools
	if row.Kind.IsResource() {
		ofItsKind = OtherResources
	} else if row.Kind == models.OfferPrompt {
		ofItsKind = OtherPrompts
	}
	for _, name := range [...]string{row.UpstreamName, ofItsKind} {
		if chosen, named := settings[name]; named {
			return chosen
		}
	}
	return settings[models.OtherTools]
}

// kindOfSettings is the kind that settings under this name are for.
func kindOfSettings(name string) models.OfferKind {
	for _, kind := range models.OfferKinds[1:] {
		if keyField[kind] == "" && name == ofServer+string(kind) || keyField[kind] != "" && strings.HasPrefix(name, string(kind)+" ") {
			return kind
		}
	}
	return models.OfferTool
}

// checkFitsKind refuses for a resource or a prompt the settings that only a tool can have.
func checkFitsKind(name string, settings *models.ToolSettings) error {
	switch {
	case kindOfSettings(name) == models.OfferTool:
	case settings.Effect != "" && settings.Effect != models.EffectRead, settings.Confirm != nil, settings.Exempt != "", settings.Before != nil:
		return models.Invalid("tools", "%q only reads, so it has no effect, confirm, exempt or before: use a rule to hold or deny it", name)
	case settings.Surfaces != nil && slices.Contains(*settings.Surfaces, models.SurfaceAssistant):
		return models.Invalid("surfaces", "%q can be only on mcp: the assistant uses only tools", name)
	}
	return nil
}

func onlyMCP(surfaces []models.Surface) []models.Surface {
	if slices.Contains(surfaces, models.SurfaceMCP) {
		return []models.Surface{models.SurfaceMCP}
	}
	return []models.Surface{}
}
