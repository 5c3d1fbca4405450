package dashboard

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/a-h/templ"
	"github.com/go-json-experiment/json"

	"github.com/behalf-gateway/behalf/handlers/once"
	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/impact"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/registry"
	"github.com/behalf-gateway/behalf/views"
)

func (v *Visit) matchingTools() []*policy.Tool {
	return only(v.State.Tools, func(tool *policy.Tool) bool {
		return v.matches(tool.Name, tool.Key, tool.Title, tool.Description) && v.allows("source", tool.Source()) && v.allows("effect", string(tool.Effect)) && views.ToolIsIn(tool, v.QueryParam("show"))
	})
}

// Tools shows the matrix of tool by surface.
func Tools(v *Visit) error { return v.showTools(formOf()) }

func (v *Visit) showTools(form views.Form) (err error) {
	matrix := views.ToolMatrix{Paging: v.paging(), State: v.State, Form: form, Typed: map[string]registry.Choice{}}
	onPage := views.PageOf(&matrix.Paging, v.matchingTools())
	for _, tool := range v.State.Tools {
		choice, edited, _ := v.typedChoice(tool)
		if edited {
			matrix.Typed[tool.Name] = choice
		}
		// An edited row stays in sight under any filter, so that what is saved is what is shown.
		if edited || slices.Contains(onPage, tool) {
			matrix.Tools = append(matrix.Tools, tool)
		}
	}
	if matrix.Calls, err = audit.CallsByTool(v.ctx, v.DB, v.workspaceID(), time.Now().Add(-impact.Window)); err != nil {
		return err
	}
	return v.render(views.Tools(v.shell(), matrix))
}

// typedChoice lays the cells that the visitor changed over the tool's row as it is now. Stale says that the row changed since they saw it.
func (v *Visit) typedChoice(tool *policy.Tool) (choice registry.Choice, edited, stale bool) {
	field := func(name string) string { return v.FormValue(tool.Name + "." + name) }
	var seen registry.Choice
	if choice = registry.ChoiceOf(tool); json.Unmarshal([]byte(field("seen")), &seen) != nil {
		return choice, false, false
	}
	sent := registry.Choice{
		Effect: models.Effect(field("effect")), Risk: models.Risk(field("risk")), Hurdle: registry.Hurdle(field("confirm")),
		Surfaces: typed[models.Surface](v.values()[tool.Name+".surfaces"]),
	}
	if sent.Hurdle == registry.HurdleExempt {
		sent.Exempt = strings.TrimSpace(field("exempt"))
	}
	return choice.WithEdit(seen, sent), !maps.Equal(seen.Fields(), sent.Fields()), !maps.Equal(seen.Fields(), choice.Fields())
}

// editTools stores the edited rows, with the bulk edit on top of the picked ones.
func (v *Visit) editTools(c *models.Change, state *policy.State) error {
	bulk := v.FormValue("bulk")
	picked, err := v.pickedTools(state)
	if err != nil && bulk != "" {
		return err
	}
	var conflicts []string
	for _, tool := range state.Tools {
		if _, edited, stale := v.typedChoice(tool); edited && stale {
			conflicts = append(conflicts, tool.Name)
		}
	}
	if conflicts != nil {
		return errEditedMeanwhile(strings.Join(conflicts, ", "))
	}
	if bulk != "" && len(picked) == 0 {
		return models.Invalid("bulk", "tick the tools that the bulk edit is for")
	}
	for _, tool := range state.Tools {
		choice, edited, _ := v.typedChoice(tool)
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

func (v *Visit) pickedTools(state *policy.State) (map[string]bool, error) {
	var shown, matching []string
	for _, tool := range state.Tools {
		if v.values().Has(tool.Name + ".seen") {
			shown = append(shown, tool.Name)
		}
	}
	for _, tool := range v.matchingTools() {
		matching = append(matching, tool.Name)
	}
	return v.selection(shown, matching)
}

// filterTools shows the matrix under the typed filters, with the edits that were made so far.
func (v *Visit) filterTools() error {
	query := url.Values{}
	for _, name := range []string{"q", "show", "source", "effect"} {
		if value := v.Request().PostFormValue(name); value != "" {
			query.Set(name, value)
		}
	}
	address := views.Paging{Query: query}.At("/tools")
	isEdited := func(tool *policy.Tool) bool {
		_, edited, _ := v.typedChoice(tool)
		return edited
	}
	if !slices.ContainsFunc(v.State.Tools, isEdited) {
		return v.Redirect(http.StatusSeeOther, address)
	}
	clear(v.QueryParams())
	maps.Copy(v.QueryParams(), query)
	v.Request().PostForm.Set(views.PageField, address)
	v.values().Del(views.PickField) // "all" would now mean other tools
	once.DidNothing(v)
	return v.showTools(views.Form{Values: v.values(), Returned: true})
}

// SaveTools saves the matrix.
func SaveTools(v *Visit) error {
	if v.values().Has(views.FilterField) {
		return v.filterTools()
	}
	return v.propose(proposal{"Change tools", v.Request().URL.RequestURI(), "The tools are saved.", v.editTools, v.showTools})
}

// ToolsImpact answers the matrix's script with the bar that shows the impact of what is typed so far.
func ToolsImpact(v *Visit) error {
	review, err := v.rehearse(v.editTools, "")
	return v.fragment(err, func(form views.Form) templ.Component {
		return views.ToolsSaveBar(v.paging().At("/tools"), review, form)
	})
}
