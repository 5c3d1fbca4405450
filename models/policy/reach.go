package policy

import (
	"time"

	"github.com/behalf-gateway/behalf/models"
)

// FactsOf describes a user rather than one of their clients: on mcp it assumes a live grant that narrows nothing.
func FactsOf(state *State, userID string, surface models.Surface, now time.Time) Facts {
	facts := Facts{State: state, Now: now, Surface: surface, UserID: userID}
	if surface == models.SurfaceMCP {
		facts.Grant = &models.Grant{WorkspaceID: state.Workspace.ID, UserID: userID, Scope: models.Everything(), ExpiresAt: now.Add(time.Hour)}
	} else if member := state.Members[userID]; member != nil && surface == models.SurfaceReader {
		facts.Reader = models.Reader{Email: member.User.Email, ProvenAt: now}
	}
	return facts
}

// MayEnter reports whether a visitor may read the site's pages.
func MayEnter(state *State, reader models.Reader, now time.Time) bool {
	return Decide(Facts{Question: AskEntry, State: state, Now: now, Surface: models.SurfaceReader, Reader: reader, Untraced: true}).Outcome == Allow
}

// Reach returns the tools that the caller is shown, in the state's order.
func Reach(facts Facts) []*Tool {
	facts.Question, facts.Untraced = AskListing, true
	var tools []*Tool
	for _, tool := range facts.State.Tools {
		facts.Tool = tool.Name
		if Decide(facts).Outcome == Allow {
			tools = append(tools, tool)
		}
	}
	return tools
}

// MemberSurfaces are where a member's agents call from.
var MemberSurfaces = []models.Surface{models.SurfaceMCP, models.SurfaceAssistant}

// Reachable is a tool with the surfaces on which a member's agents are shown it.
type Reachable struct {
	*Tool
	On []models.Surface
}

// ReachOf returns the tools that a member's agents are shown on any surface, whether or not agents are paused.
func ReachOf(state *State, userID string, now time.Time) []Reachable {
	on := map[*Tool][]models.Surface{}
	for _, surface := range MemberSurfaces {
		facts := FactsOf(state, userID, surface, now)
		facts.Unpaused = true
		for _, tool := range Reach(facts) {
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
