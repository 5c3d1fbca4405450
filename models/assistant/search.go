package assistant

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/provider"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// entryOf notes which of a reply's calls are of a wrapper. They stay as the model wrote them, since it gets them back.
func (a *Assistant) entryOf(reply provider.Message, search policy.Search) Entry {
	entry := Entry{Message: reply}
	for i, call := range reply.Calls {
		inner := search.Unwrap(policy.Call{Tool: call.Tool, Arguments: a.argumentsOf(call)})
		if inner.Wrapping.By == nil {
			continue
		}
		if entry.Wrapped == nil {
			entry.Wrapped = map[int]string{}
		}
		entry.Wrapped[i] = models.Clip(inner.Tool, 200)
	}
	return entry
}

// ToolOf names the tool that the entry's call at this index is for, also if it came in a wrapper.
func (e Entry) ToolOf(index int) string { return cmp.Or(e.Wrapped[index], e.Calls[index].Tool) }

// RealCalls returns the entry's calls as the gates got them. A wrapper that holds no call keeps its own arguments.
func (e Entry) RealCalls() []provider.Call {
	calls := slices.Clone(e.Calls)
	for i, call := range calls {
		calls[i].Tool = e.ToolOf(i)
		arguments := jsontext.Value(strings.TrimSpace(call.Arguments))
		if e.Wrapped[i] == "" || !arguments.IsValid() {
			continue
		}
		wrapper, _ := rawjson.ParseObject(arguments) // anything else names no tool
		if inner, err := policy.WrappedArguments(wrapper); err == nil {
			calls[i].Arguments = string(inner)
		}
	}
	return calls
}

// foundIn names the tools of a search's result.
func foundIn(reply guard.Reply) (names []string) {
	var found guard.Found
	if !reply.IsSearch || json.Unmarshal(reply.Result.Get("structuredContent"), &found) != nil {
		return nil
	}
	for _, tool := range found.Tools {
		names = append(names, tool.Name)
	}
	return names
}
