package registry

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

// memberSurfaces are the only surfaces that a connection's tool may be on.
var memberSurfaces = policy.MemberSurfaces

// applyToConnectionTool fills in a connection's tool from an admin's settings and, where those are silent, the cautious defaults.
func applyToConnectionTool(tool *policy.Tool, proposed models.Effect, settings models.ToolSettings) {
	tool.Settings, tool.Possible = settings, memberSurfaces
	tool.Effect = cmp.Or(settings.Effect, proposed)
	tool.Risk = models.RiskHigh
	if tool.Effect == models.EffectRead {
		tool.Risk = models.RiskLow
	}
	tool.Risk = cmp.Or(settings.Risk, tool.Risk)
	tool.Surfaces = memberSurfaces
	if settings.Surfaces != nil {
		tool.Surfaces = *settings.Surfaces
	}
	if settings.Confirm != nil && *settings.Confirm || tool.Effect == models.EffectDestructive && settings.Exempt == "" {
		tool.Confirm = policy.ConfirmLocal
	} else {
		tool.Exempt = settings.Exempt
	}
}

// CheckSettings vets the settings of a connection's tool and tidies the exemption.
func CheckSettings(tool string, settings *models.ToolSettings) (err error) {
	if models.Storable(tool) != tool {
		return models.Invalid("tools", "a tool's name holds a NUL")
	}
	if err := checkFitsKind(tool, settings); err != nil {
		return err
	}
	if settings.Effect != "" {
		if err := models.OneOf("effect", settings.Effect, models.Effects...); err != nil {
			return err
		}
	}
	if settings.Risk != "" {
		if err := models.OneOf("risk", settings.Risk, models.RiskLow, models.RiskHigh); err != nil {
			return err
		}
	}
	surfaces := memberSurfaces
	if settings.Surfaces != nil {
		surfaces = *settings.Surfaces
	}
	for _, surface := range surfaces {
		if err := models.OneOf("surfaces", surface, memberSurfaces...); err != nil {
			return err
		}
	}
	if settings.Exempt, err = models.CleanText("exempt", settings.Exempt, 200); err != nil {
		return err
	}
	if settings.Headline, err = models.CleanText("headline", settings.Headline, 200); err != nil {
		return err
	}
	if err := cmp.Or(checkMask(settings.Mask), checkRedaction(settings.Redact)); err != nil {
		return err
	}
	if settings.Before != nil && settings.Before.Tool == "" {
		return models.Invalid("before", "before needs the tool that reads")
	}
	// With no effect given, the upstream's hints decide, and they may say destructive.
	mayDestroy := cmp.Or(settings.Effect, models.EffectDestructive) == models.EffectDestructive
	unconfirmed := settings.Confirm != nil && !*settings.Confirm
	if mayDestroy && unconfirmed && settings.Exempt == "" && slices.Contains(surfaces, models.SurfaceMCP) {
		return models.Invalid("confirm", "%q may be destructive, so on mcp it needs confirmation or a written exemption: add exempt with the reason", tool)
	}
	return nil
}

// SaveSettings stores settings for tools of one source, by upstream name. With replace, it drops the source's others.
func SaveSettings(ctx context.Context, c *models.Change, sourceID, sourceName string, wanted map[string]models.ToolSettings, replace bool) error {
	if err := c.Actor.Require(models.ToolsManage); err != nil {
		return err
	}
	stored, err := models.ListToolSettings(ctx, c, c.Workspace.ID)
	if err != nil {
		return err
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(wanted)), maps.Keys(stored[sourceID]))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		old, had := stored[sourceID][name]
		settings, keep := wanted[name]
		if !keep && !replace || had && keep && maps.Equal(old.Fields(), settings.Fields()) {
			continue
		}
		row := &models.ToolSettingsRow{WorkspaceID: c.Workspace.ID, SourceID: sourceID, Tool: name, Settings: settings}
		if keep {
			err = storeSettings(ctx, c, row)
		} else {
			_, err = c.NewDelete().Model(row).WherePK().Exec(ctx)
		}
		if err != nil {
			return err
		}
		if err := c.Record(ctx, "tool.settings", sourceName+"/"+name, old.Fields(), settings.Fields()); err != nil {
			return err
		}
	}
	return nil
}

func storeSettings(ctx context.Context, c *models.Change, row *models.ToolSettingsRow) error {
	_, err := c.NewInsert().Model(row).On("CONFLICT (workspace_id, source_id, tool) DO UPDATE").Set("settings = EXCLUDED.settings").Exec(ctx)
	return err
}
