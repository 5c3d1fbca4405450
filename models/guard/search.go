package guard

import (
	"cmp"
	"context"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/internal/snapshot"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/provider/fit"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

const (
	// A search answers with so many tools ready to call, and then with so many more by name.
	foundInFull = 5
	foundByName = 10
	// maxFoundBytes is what their schemas must fit in. Agents cut a result that is not much longer, or drop it whole.
	maxFoundBytes       = 24 << 10
	maxFoundDescription = 4000
	maxFoundSummary     = 120
)

// Found is what find_tools answers.
type Found struct {
	Tools []FoundTool `json:"tools"`
	// More is the next best, with no schema.
	More []NamedTool `json:"more,omitempty"`
	Next string      `json:"next"`
}

// FoundTool is a tool that is ready to call, unless its schema did not fit.
type FoundTool struct {
	Name        string             `json:"name"`
	Description string             `json:"description"`
	Connection  string             `json:"connection,omitempty"`
	Environment models.Environment `json:"environment,omitempty"`
	Effect      models.Effect      `json:"effect"`
	CallWith    string             `json:"callWith"`
	InputSchema jsontext.Value     `json:"inputSchema,omitzero"`
}

// shorten puts a model's copy in the place of the schema. The call is still checked against the original.
func (t *FoundTool) shorten() {
	const note = "Its schema is too long to give whole, so some details are left out."
	copied := fit.Schema(t.InputSchema, fit.Options{})
	t.InputSchema = copied.JSON
	t.Description = strings.TrimSpace(t.Description + "\n\n" + note + " " + copied.Note)
}

// NamedTool is enough of a tool to ask for the rest.
type NamedTool struct {
	Name    string `json:"name"`
	Summary string `json:"summary"`
}

// Rank returns those of the caller's tools that fit the query, best first and no more than limit.
func (g *Guard) Rank(ctx context.Context, caller Caller, query string, limit int) ([]*policy.Tool, error) {
	_, ranked, err := g.rank(ctx, caller, query, limit)
	return ranked, err
}

func (g *Guard) rank(ctx context.Context, caller Caller, query string, limit int) (policy.Facts, []*policy.Tool, error) {
	snap, err := g.states.Current(ctx, caller.WorkspaceID)
	if err != nil {
		return policy.Facts{}, nil, err
	}
	facts, err := g.decider.facts(ctx, snap, caller)
	if err != nil {
		return policy.Facts{}, nil, err
	}
	searcher := snapshot.Searcher{Surface: caller.Surface, UserID: caller.UserID, GrantID: caller.GrantID}
	return facts, snap.Searchable(searcher, facts).Rank(query, limit), nil
}

// Find searches the tools that would be in the list of whoever asks. A browser asks for any client of its user's.
func (g *Guard) Find(ctx context.Context, asker Origin, query string) (Found, error) {
	caller := Caller{WorkspaceID: asker.WorkspaceID, UserID: asker.UserID, Surface: asker.Surface}.as(asker.GrantID, asker.SessionID)
	if asker.Surface == models.SurfaceBrowser {
		caller.Surface, caller.anyClient = models.SurfaceMCP, true
	}
	facts, ranked, err := g.rank(ctx, caller, query, foundInFull+foundByName)
	if err != nil {
		return Found{}, err
	}
	return describeFound(facts, ranked), nil
}

func describeFound(facts policy.Facts, ranked []*policy.Tool) (found Found) {
	if len(ranked) == 0 {
		found.Next = "No tool that you may use has any of these words. Try other, plainer ones, or the name of a system."
		return found
	}
	inFull := min(len(ranked), foundInFull)
	room, isWhole := maxFoundBytes, len(ranked) == inFull
	for i, tool := range ranked[:inFull] {
		entry := foundTool(facts, tool)
		room -= len(entry.Description)
		switch {
		case len(entry.InputSchema) <= room:
		case i == 0:
			entry.shorten()
		default:
			entry.InputSchema, isWhole = nil, false
		}
		room -= len(entry.InputSchema)
		found.Tools = append(found.Tools, entry)
	}
	for _, tool := range ranked[inFull:] {
		summary, _, _ := strings.Cut(strings.TrimSpace(cmp.Or(tool.Description, tool.Title)), "\n")
		found.More = append(found.More, NamedTool{tool.Name, models.Clip(summary, maxFoundSummary)})
	}
	found.Next = "Pass a tool's name and arguments to the tool in its callWith. If none fits, search again in other words."
	if !isWhole {
		found.Next += " For a schema that is not shown here, search for that tool's exact name."
	}
	return found
}

func foundTool(facts policy.Facts, tool *policy.Tool) FoundTool {
	entry := FoundTool{
		Name: tool.Name, Description: cmp.Or(tool.Description, tool.Title), Effect: tool.Effect,
		CallWith: facts.Search().Call.Name, InputSchema: tool.Schema.Listed(),
	}
	if facts.Caller().Surface == models.SurfaceMCP && tool.Confirm != policy.ConfirmNone {
		listed, _ := rawjson.ParseObject(tool.Listing()) // it was made from an object
		entry.Description, entry.InputSchema = listed.Text("description"), listed.Get("inputSchema")
	}
	entry.Description = models.Clip(entry.Description, maxFoundDescription)
	if tool.Effect == models.EffectRead {
		entry.CallWith = facts.Search().Read.Name
	}
	if tool.Connection != nil {
		entry.Connection, entry.Environment = tool.Connection.Name, tool.Connection.Environment
	}
	return entry
}
