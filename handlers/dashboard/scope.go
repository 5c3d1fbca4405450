package dashboard

import (
	"slices"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/views"
)

// sourcesFor is what a member could delegate.
func (v *Visit) sourcesFor(member *policy.Member, scope models.Scope) []views.ToolSource {
	var tools []*policy.Tool
	for _, tool := range policy.Delegable(v.State, member, time.Now()) {
		tools = append(tools, tool.Tool)
	}
	return v.sourcesOf(tools, scope)
}

// sourcesOf groups some tools, and those that the scope names already, by where they come from.
func (v *Visit) sourcesOf(choices []*policy.Tool, scope models.Scope) []views.ToolSource {
	offered := map[*policy.Tool]bool{}
	for _, tool := range choices {
		offered[tool] = !tool.Ungated
	}
	tools := map[string][]*policy.Tool{}
	for _, tool := range v.State.Tools {
		if _, named := slices.BinarySearch(scope.Tools, tool.ID); named || offered[tool] {
			tools[tool.SourceID()] = append(tools[tool.SourceID()], tool)
		}
	}
	sources := []views.ToolSource{{ID: models.BuiltInSource, Name: "Built in", Tools: tools[models.BuiltInSource]}}
	for _, c := range v.State.Connections {
		if tools[c.ID] != nil || scope.Sources[c.ID] != "" {
			sources = append(sources, views.ToolSource{ID: c.ID, Name: c.Name, Environment: c.Environment, Tools: tools[c.ID]})
		}
	}
	return sources
}

// scopeForm fills the scope picker.
func scopeForm(scope models.Scope) views.Form {
	form := formOf("mode", views.DelegationMode(&models.Delegation{Scope: scope}, time.Time{}))
	form.Values["tool"] = scope.Tools
	for id, reach := range scope.Sources {
		form.Set("source."+id, string(reach))
	}
	return form
}

// typedScope reads the scope picker. A choice of tools keeps those of the stored scope that the picker cannot show.
func (v *Visit) typedScope(state *policy.State, stored models.Scope) (scope models.Scope, err error) {
	mode := v.FormValue("mode")
	if err := models.OneOf("mode", mode, "everything", "reads", "chosen", "nothing"); err != nil || mode != "chosen" {
		return models.Scope{All: mode == "everything", Reads: mode == "reads"}, err
	}
	scope.Sources = map[string]models.Reach{}
	sourceIDs := []string{models.BuiltInSource}
	for _, connection := range state.Connections {
		sourceIDs = append(sourceIDs, connection.ID)
	}
	for _, id := range sourceIDs {
		if reach := models.Reach(v.FormValue("source." + id)); reach == models.ReachAll || reach == models.ReachReads {
			scope.Sources[id] = reach
		}
	}
	ticked := slices.Sorted(slices.Values(v.values()["tool"]))
	for _, tool := range state.Tools {
		// Ticks stay in the form when another choice hides them.
		if _, isTicked := slices.BinarySearch(ticked, tool.ID); isTicked && v.FormValue("source."+tool.SourceID()) == "named" {
			scope.Tools = append(scope.Tools, tool.ID)
		}
	}
	scope.Tools = state.KeepUnoffered(scope.Tools, stored.Tools)
	if scope.IsEmpty() {
		return scope, models.Invalid("mode", "no tool is chosen: choose at least one")
	}
	return scope, nil
}
