package policy

import (
	"maps"
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models"
)

// isUnoffered reports whether the name is of a tool or a permission that the workspace does not offer.
func (s *State) isUnoffered(name string) bool {
	return slices.Contains(s.Unoffered, name) || !s.Workspace.Offers(models.Permission(name))
}

// Offered leaves out the names of the tools and permissions that the workspace does not offer.
func (s *State) Offered(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), s.isUnoffered)
}

// KeepUnoffered adds to a list of chosen tools those that the stored one names, and that no form can show.
func (s *State) KeepUnoffered(chosen, stored []string) []string {
	kept := slices.Concat(chosen, models.Without(stored, s.Offered(stored)))
	slices.Sort(kept)
	return slices.Compact(kept)
}

// ShownEvents returns the events of a change that is under review. The lists in them leave out what is not offered.
func (s *State) ShownEvents(events []*models.AdminEvent) []*models.AdminEvent {
	shown := make([]*models.AdminEvent, len(events))
	for i, event := range events {
		shown[i] = new(*event)
		shown[i].Before, shown[i].After = s.shownFields(event.Before), s.shownFields(event.After)
	}
	return shown
}

func (s *State) shownFields(fields models.Fields) models.Fields {
	shown := maps.Clone(fields)
	for _, name := range []string{"permissions", "tools"} {
		if list, has := fields[name]; has {
			shown[name] = strings.Join(s.Offered(strings.Split(list, ", ")), ", ")
		}
	}
	return shown
}
