package policy

import (
	"time"

	"github.com/behalf-gateway/behalf/models"
)

// MayEnter reports whether a visitor may read the site's pages, which a pause of agents does not close.
func MayEnter(state *State, reader models.Reader, now time.Time) bool {
	facts := NewFacts(state, Caller{Surface: models.SurfaceReader, Reader: reader}, now)
	facts.question, facts.Untraced = askEntry, true
	return Decide(facts).Outcome == Allow
}

// List returns the tools that the caller is shown, in the state's order, and the earliest Until of their decisions.
func List(facts Facts) (tools []*Tool, until time.Time) {
	facts.Untraced = true
	for _, tool := range facts.state.Tools {
		decision := Decide(facts.AboutListing(tool.Name))
		if decision.Outcome == Allow {
			tools = append(tools, tool)
		}
		until = models.Earliest(until, decision.Until)
	}
	return tools, until
}

// ListFor is List for any client of a member's, whether or not agents are paused.
func ListFor(state *State, userID string, surface models.Surface, now time.Time) []*Tool {
	facts := NewFacts(state, state.AnyClient(userID, surface, now), now)
	facts.Unpaused = true
	tools, _ := List(facts)
	return tools
}

// Reachable is a tool with the surfaces on which a member's agents are shown it.
type Reachable struct {
	*Tool
	On []models.Surface
}

// ReachOf returns the tools that a member's agents are shown on any surface, whether or not agents are paused.
func ReachOf(state *State, userID string, now time.Time) []Reachable {
	on := map[*Tool][]models.Surface{}
	for _, surface := range MemberSurfaces {
		for _, tool := range ListFor(state, userID, surface, now) {
			on[tool] = append(on[tool], surface)
		}
	}
	var reach []Reachable
	for _, tool := range state.Tools {
		if on[tool] != nil {
			reach = append(reach, Reachable{tool, on[tool]})
		}
	}
	return reach
}

// Delegable returns the tools that the member's agents would be shown if they delegated everything and had no ban.
func Delegable(state *State, member *Member, now time.Time) []Reachable {
	return ReachOf(state.Undelegated(member.User.ID), member.User.ID, now)
}

// Undelegated is the state as it bears on what one member may do themselves: their delegation and bans are set aside.
func (s *State) Undelegated(userID string) *State {
	supposed := *s
	supposed.Members, supposed.Bans = map[string]*Member{}, nil
	if member := s.Members[userID]; member != nil {
		supposed.Members[userID] = &Member{Member: member.Member, Permissions: member.Permissions}
	}
	return &supposed
}
