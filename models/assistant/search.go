package assistant

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/provider"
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
		search := policy.Search{Call: &policy.Tool{Name: call.Tool}}
		if inner := search.Unwrap(policy.Call{Tool: call.Tool, Arguments: arguments}); inner.Wrapping.Fault == nil {
			calls[i].Arguments = string(inner.Arguments)
		}
	}
	return calls
}

// resultWithFound is resultOf, which for a search also names what was found.
func (t *turn) resultWithFound(ctx context.Context, call provider.Call, reply guard.Reply) Entry {
	result := resultOf(call, reply)
	// Without a state, the next step ends the turn.
	if state, err := t.Guard.State(ctx, t.chat.WorkspaceID); err == nil && call.Tool == state.Search.Find.Name {
		result.noteFound(reply)
	}
	return result
}

// noteFound notes the tools of a search's result.
func (e *Entry) noteFound(reply guard.Reply) {
	var found guard.Found
	if json.Unmarshal(reply.Result.Get("structuredContent"), &found) != nil {
		return
	}
	for _, tool := range found.Tools {
		e.Found = append(e.Found, tool.Name)
	}
}
