package registry

import (
	"fmt"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

// maxQueryLength bounds what find_tools is asked, in characters.
const maxQueryLength = 1000

var findTools = BuiltIn{
	Name: "find_tools", Title: "Find tools",
	Description: "Finds the tools for a task, among all that you may use, best first and with their input schemas. " +
		"Search before you say that something cannot be done.",
	Route: "GET /api/tools", Records: "tools",
	Schema: arguments("query", fmt.Sprintf(`{"type":"string","minLength":1,"maxLength":%d,"description":%q}`, maxQueryLength,
		"One action and the kind of thing it acts on, in a few English words and without names or numbers, "+
			"such as: add label to issue. Or a tool's exact name.")),
	Effect: models.EffectRead, Risk: models.RiskLow, Surfaces: memberSurfaces, Searches: true,
}

var wrapperSchema = arguments(
	"name", `{"type":"string","description":"The tool's name, exactly as it was found."}`,
	"arguments?", `{"type":"object","additionalProperties":true,"description":"Its arguments, which must fit its inputSchema."}`)

// The wrappers have no route. Clients go by a tool's hints to ask their user, so one that can carry a write
// has the worst, and reads have their own: else a user would soon allow the first for good.
var (
	readTool = BuiltIn{
		Name: "read_tool", Title: "Read with a tool",
		Description: `Calls a tool that find_tools gave with the effect "read". It refuses any other, so it never changes anything.`,
		Schema:      wrapperSchema, Effect: models.EffectRead,
	}
	callTool = BuiltIn{
		Name: "call_tool", Title: "Call a tool that may write or delete",
		Description: `Calls any tool that find_tools gave, also one that writes or deletes. ` +
			`If it answers with a preview, show that to your user; the confirmation's flag then goes inside arguments.`,
		Schema: wrapperSchema, Effect: models.EffectDestructive,
	}
)

// search makes the tools of search for a state whose other tools have their names.
func (r *Registry) search(state *policy.State) policy.Search {
	withFreeName := func(declared BuiltIn) *policy.Tool {
		if declared.schema == nil {
			declared.schema = policy.NewSchema(declared.Schema)
		}
		id := declared.Name
		for state.ToolsByName[declared.Name] != nil {
			declared.Name = "behalf_" + declared.Name // a connection's tool had the name first, and keeps it
		}
		tool := declared.tool(models.ToolSettings{})
		tool.ID = id
		return tool
	}
	search := policy.Search{Read: withFreeName(readTool), Call: withFreeName(callTool)}
	if find := r.BuiltIn(findTools.Name); find != nil {
		search.Find = withFreeName(*find)
	}
	return search
}
