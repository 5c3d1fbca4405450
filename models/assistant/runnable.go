package assistant

import (
	"slices"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

// RunnableTools returns the tools whose forms the actor may see. A pause hides none: it refuses the call.
func RunnableTools(state *policy.State, actor models.Actor) []*policy.Tool {
	return policy.ListFor(state, actor.UserID, models.SurfaceAssistant, time.Now())
}

// RunnableTool returns one of RunnableTools. Any other tool is as absent, so that its schema is not given away.
func RunnableTool(state *policy.State, actor models.Actor, name string) (*policy.Tool, error) {
	tool := state.ToolsByName[name]
	if !slices.Contains(RunnableTools(state, actor), tool) {
		return nil, models.NotFound("your agents cannot use a tool of that name on assistant: Explain says why")
	}
	return tool, nil
}
