package dashboard

import (
	"strings"
	"time"

	"github.com/a-h/templ"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/impact"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/registry"
	"github.com/behalf-gateway/behalf/views"
)

func (v *Visit) matchingTools() []*policy.Tool {
	return only(v.State.Tools, func(tool *policy.Tool) bool {
		return v.matches(tool.Name, tool.Title, tool.Description) && v.allows("source", tool.Source()) && v.allows("effect", string(tool.Effect)) && views.ToolIsIn(tool, v.QueryParam("show"))
	})
}

// Tools shows the matrix of tool by surface.
func Tools(v *Visit) error { return v.showTools(formOf()) }

func (v *Visit) showTools(form views.Form) (err error) {
	matrix := views.ToolMatrix{Paging: v.paging(), State: v.State, Form: form, Typed: map[string]registry.Choice{}}
	matrix.Tools = views.PageOf(&matrix.Paging, v.matchingTools())
	names := make([]string, len(matrix.Tools))
	for i, tool := range matrix.Tools {
		if choice, edited := v.typedChoice(tool); edited {
			matrix.Typed[tool.Name] = choice
		}
		names[i] = tool.Name
	}
	if matrix.Calls, err = audit.CallsByTool(v.ctx, v.DB, v.workspaceID(), names, time.Now().Add(-impact.Window)); err != nil {
		return err
	}
	return v.render(views.Tools(v.shell(), matrix))
}

// typedChoice reads a tool's row, and reports whether the visitor changed it from what they saw.
func (v *Visit) typedChoice(tool *policy.Tool) (choice registry.Choice, edited bool) {
	field := func(name string) string { return v.FormValue(tool.Name + "." + name) }
	if field("seen") == "" {
		return registry.ChoiceOf(tool), false
	}
	choice = registry.Choice{
		Effect: models.Effect(field("effect")), Risk: models.Risk(field("risk")), Hurdle: registry.Hurdle(field("confirm")),
		Surfaces: typed[models.Surface](v.values()[tool.Name+".surfaces"]),
	}
	if choice.Hurdle == registry.HurdleExempt {
		choice.Exempt = strings.TrimSpace(field("exempt"))
	}
	if choice.Fields().Stamp() == field("seen") {
		return registry.ChoiceOf(tool), false
	}
	return choice, true
}

// editTools stores the edited rows, with the bulk edit on top of the picked ones.
func (v *Visit) editTools(c *models.Change, state *policy.State) error {
	picked, bulk := map[string]bool{}, v.FormValue("bulk")
	for _, name := range v.values()["pick"] {
		picked[name] = true
	}
	if picked["*"] {
		for _, tool := range v.matchingTools() {
			picked[tool.Name] = true
		}
	}
	if bulk != "" && len(picked) == 0 {
		return models.Invalid("bulk", "tick the tools that the bulk edit is for")
	}
	for _, tool := range state.Tools {
		choice, edited := v.typedChoice(tool)
		if edited && v.FormValue(tool.Name+".seen") != registry.ChoiceOf(tool).Fields().Stamp() {
			return errEditedMeanwhile(tool.Name)
		}
		var err error
		if bulk != "" && picked[tool.Name] {
			choice, err = choice.Bulk(tool, bulk)
			edited = true
		}
		if err == nil && edited {
			err = v.Registry.Choose(v.ctx, c, tool, choice)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// SaveTools saves the matrix.
func SaveTools(v *Visit) error {
	return v.propose(proposal{"Change tools", v.Request().URL.RequestURI(), "The tools are saved.", v.editTools, v.showTools})
}

// ToolsImpact answers the matrix's script with the bar that shows the impact of what is typed so far.
func ToolsImpact(v *Visit) error {
	review, err := v.rehearse(v.editTools, "")
	return v.fragment(err, func(form views.Form) templ.Component {
		return views.ToolsSaveBar(v.paging().At("/tools"), review, form)
	})
}
