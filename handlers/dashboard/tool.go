package dashboard

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/views"
)

func (v *Visit) tool() (*policy.Tool, error) {
	if tool := v.State.ToolsByName[v.Param("name")]; tool != nil {
		return tool, nil
	}
	return nil, models.NotFound("there is no such tool in this workspace")
}

// Tool shows one tool, and what its cards say.
func Tool(v *Visit) error { return v.showTool(views.Form{}) }

func (v *Visit) showTool(form views.Form) error {
	tool, err := v.tool()
	if err != nil {
		return err
	}
	if settings := tool.Settings; form.Values == nil {
		before := cmp.Or(settings.Before, new(models.BeforeRead))
		var lines []string
		for _, name := range slices.Sorted(maps.Keys(before.Args)) {
			lines = append(lines, name+" = "+before.Args[name])
		}
		form = formOf("untrusted", strconv.FormatBool(settings.Untrusted), "headline", settings.Headline, "before", before.Tool, "args", strings.Join(lines, "\n"), "after", before.After,
			"mask", strings.Join(settings.Mask, ", "))
		fillRedaction(form, settings.Redact)
	}
	return v.render(views.Tool(v.shell(), tool, form))
}

// SaveTool saves what a tool's cards say, what is masked or redacted, and whether its results are untrusted.
func SaveTool(v *Visit) error {
	return v.propose(proposal{"Change a tool", "/tools/named/" + v.Param("name"), "The tool is saved.", func(c *models.Change, _ *policy.State) error {
		tool, err := v.tool()
		if err != nil {
			return err
		}
		mapping, err := v.pairs("args", "=")
		if err := cmp.Or(v.unchanged(tool.Name, tool.Settings.Fields()), err); err != nil {
			return err
		}
		card := models.ToolSettings{Untrusted: v.FormValue("untrusted") == "true", Headline: v.FormValue("headline")}
		card.Redact = v.typedRedaction(tool.Settings.Redact)
		if card.Redact == nil {
			card.Redact = tool.Settings.Redact
		}
		for name := range strings.SplitSeq(v.FormValue("mask"), ",") {
			if name = strings.TrimSpace(name); name != "" {
				card.Mask = append(card.Mask, name)
			}
		}
		if read := v.FormValue("before"); read != "" {
			card.Before = &models.BeforeRead{Tool: read, Args: mapping, After: strings.TrimSpace(v.FormValue("after"))}
		}
		return v.Registry.SaveCard(v.ctx, c, tool, card)
	}, v.showTool})
}
