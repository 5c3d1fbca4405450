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
	}
	return facts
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
