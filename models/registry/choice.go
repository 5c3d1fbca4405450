package registry

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

// Hurdle is what stands between a call on mcp and its run.
type Hurdle string

// The hurdles that an admin chooses from.
const (
	HurdleNone    Hurdle = "none"
	HurdlePreview Hurdle = "preview"
	HurdleExempt  Hurdle = "exempt"
)

// Choice is a tool's row of the matrix: its settings with every default filled in.
type Choice struct {
	Effect   models.Effect
	Surfaces []models.Surface
	Risk     models.Risk
	Hurdle   Hurdle
	Exempt   string
}

// ChoiceOf returns the tool's present row.
func ChoiceOf(tool *policy.Tool) Choice {
	choice := Choice{Effect: tool.Effect, Surfaces: tool.Surfaces, Risk: tool.Risk, Hurdle: HurdleNone}
	if tool.Confirm != policy.ConfirmNone {
		choice.Hurdle = HurdlePreview
	} else if tool.Exempt != "" {
		choice.Hurdle, choice.Exempt = HurdleExempt, tool.Exempt
	}
	return choice
}

// Fields describes the row for the trail.
func (c Choice) Fields() models.Fields {
	return models.Fields{"effect": string(c.Effect), "surfaces": models.SurfaceNames(c.Surfaces), "risk": string(c.Risk), "confirmation": string(c.Hurdle), "exempt": c.Exempt}
}

// WithEdit applies to the row what differs between two others.
func (c Choice) WithEdit(from, to Choice) Choice {
	if from.Effect != to.Effect {
		c.Effect = to.Effect
	}
	if from.Risk != to.Risk {
		c.Risk = to.Risk
	}
	if from.Hurdle != to.Hurdle || from.Exempt != to.Exempt {
		c.Hurdle, c.Exempt = to.Hurdle, to.Exempt
	}
	had := c.Surfaces
	c.Surfaces = slices.DeleteFunc(slices.Concat(had, to.Surfaces), func(s models.Surface) bool {
		if was, is := slices.Contains(from.Surfaces, s), slices.Contains(to.Surfaces, s); was != is {
			return was
		}
		return !slices.Contains(had, s)
	})
	return c
}

// Bulk applies one bulk edit, such as hide:mcp or risk:high. What is locked for this tool stays as it is.
func (c Choice) Bulk(tool *policy.Tool, edit string) (Choice, error) {
	verb, value, _ := strings.Cut(edit, ":")
	if err := models.OneOf("bulk", verb, "show", "hide", "risk", "effect", "confirm"); err != nil {
		return c, err
	}
	switch surface := models.Surface(value); {
	case verb == "show" && slices.Contains(tool.Possible, surface):
		c.Surfaces = append(slices.Clone(c.Surfaces), surface)
	case verb == "hide":
		c.Surfaces = slices.DeleteFunc(slices.Clone(c.Surfaces), func(s models.Surface) bool { return s == surface })
	case verb == "risk" && !tool.NeedsPerson:
		c.Risk = models.Risk(value)
	case verb == "effect" && tool.IsAdjustable():
		c.Effect = models.Effect(value)
	case verb == "confirm" && tool.IsAdjustable():
		c.Hurdle, c.Exempt = HurdlePreview, ""
	}
	return c, nil
}

// Choose stores a row of the matrix. Only what differs is pinned, so the rest keeps following its defaults.
func (r *Registry) Choose(ctx context.Context, c *models.Change, tool *policy.Tool, choice Choice) error {
	if err := c.Actor.Require(models.ToolsManage); err != nil {
		return err
	}
	old := ChoiceOf(tool)
	if choice.Effect == models.EffectDestructive && old.Effect != choice.Effect {
		// A tool found to be destructive gets the cautious defaults, unless they were chosen against in the same edit.
		if choice.Risk == old.Risk {
			choice.Risk = models.RiskHigh
		}
		if choice.Hurdle == HurdleNone {
			choice.Hurdle = HurdlePreview
		}
	}
	if maps.Equal(old.Fields(), choice.Fields()) {
		return nil
	}
	settings, err := choice.settings(tool, old)
	if err == nil {
		err = r.checkFor(tool, &settings)
	}
	if err != nil {
		return models.Invalid(tool.Name, "%s: %s", tool.Name, err)
	}
	return saveFor(ctx, c, tool, settings, old.Fields(), choice.Fields())
}

func (r *Registry) checkFor(tool *policy.Tool, settings *models.ToolSettings) error {
	if tool.Connection == nil {
		return r.CheckBuiltInSettings(tool.Name, *settings)
	}
	return CheckSettings(tool.UpstreamName, settings)
}

func saveFor(ctx context.Context, c *models.Change, tool *policy.Tool, settings models.ToolSettings, before, after models.Fields) error {
	if err := storeSettings(ctx, c, &models.ToolSettingsRow{WorkspaceID: c.Workspace.ID, SourceID: tool.SourceID(), Tool: tool.UpstreamName, Settings: settings}); err != nil {
		return err
	}
	return c.Record(ctx, "tool.settings", tool.Name, before, after)
}

func (c Choice) settings(tool *policy.Tool, old Choice) (models.ToolSettings, error) {
	settings, newEffect := tool.Settings, c.Effect != old.Effect
	if models.SurfaceNames(c.Surfaces) != models.SurfaceNames(old.Surfaces) {
		settings.Surfaces = new(append([]models.Surface{}, slices.Compact(slices.Sorted(slices.Values(c.Surfaces)))...))
	}
	if newEffect {
		settings.Effect = c.Effect
	}
	if newEffect || c.Risk != old.Risk {
		settings.Risk = c.Risk
	}
	switch {
	case !newEffect && c.Hurdle == old.Hurdle && c.Exempt == old.Exempt:
	case tool.Connection == nil:
		return settings, errors.New("only the surfaces and the risk of a built-in tool can be set")
	case !tool.IsAdjustable():
		return settings, errors.New("it only reads, so it has no other effect and no confirmation")
	case c.Hurdle == HurdlePreview:
		settings.Confirm, settings.Exempt = new(true), ""
	case c.Hurdle == HurdleExempt && c.Exempt != "":
		settings.Confirm, settings.Exempt = new(false), c.Exempt
	case c.Hurdle == HurdleExempt:
		return settings, errors.New("write down why it needs no confirmation")
	case c.Hurdle == HurdleNone && c.Effect != models.EffectDestructive:
		settings.Confirm, settings.Exempt = nil, ""
	default:
		return settings, errors.New("a destructive tool needs a preview or a written exemption")
	}
	return settings, nil
}
