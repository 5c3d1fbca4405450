package guard

import (
	"slices"
	"strings"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/registry"
)

// maxNamedConnections keeps a list with search small, however many connections there are.
const maxNamedConnections = 30

// besideSearch is the tools that the gateway's own answers tell an agent to call.
var besideSearch = []string{registry.ApprovalTool, registry.ExplainTool}

func hasSearchListing(facts policy.Facts) bool {
	grant := facts.Caller().Grant
	return grant != nil && grant.Listing == models.ListSearch
}

// asListed is what a caller's lists hold, of all that they may use.
func asListed(facts policy.Facts, shown []*policy.Tool) []*policy.Tool {
	if !hasSearchListing(facts) || !policy.Admits(facts) {
		return shown
	}
	return withSearch(facts.Search(), shown)
}

// withSearch puts search in the place of the tools, and leaves resources and prompts.
func withSearch(search policy.Search, shown []*policy.Tool) []*policy.Tool {
	listed := SearchTools(search, shown)
	for _, tool := range shown {
		if tool.Kind != models.OfferTool || tool.Connection == nil && slices.Contains(besideSearch, tool.Name) {
			listed = append(listed, tool)
		}
	}
	return listed
}

// SearchTools returns the tools of search for a caller who may use these others.
// Their connections are named, since a model does not search for what it has no reason to expect.
func SearchTools(search policy.Search, usable []*policy.Tool) []*policy.Tool {
	var names []string
	for _, tool := range usable {
		if tool.Kind == models.OfferTool && tool.Connection != nil {
			names = append(names, tool.Connection.Name)
		}
	}
	names = slices.Compact(names) // tools come by connection
	if len(names) == 0 {
		return search.Tools()
	}
	if others := len(names) - maxNamedConnections; others > 0 {
		names = append(names[:maxNamedConnections], models.Plural(others, "other"))
	}
	find := *search.Find
	find.Description += " The systems that you can reach: " + strings.Join(names, ", ") + "."
	listing, _ := rawjson.ParseObject(find.Listing()) // the registry made it from an object
	listing = listing.With("description", rawjson.String(find.Description))
	find.Listing = listing.JSON
	search.Find = &find
	return search.Tools()
}

// ListSize is how large a client's list of tools is.
type ListSize struct{ Tools, Bytes int }

// ListSizes is that size under each listing.
type ListSizes struct{ All, Search ListSize }

// Past either of these, search is proposed: some 16,000 tokens, or about as many tools as any provider takes.
const (
	largeListBytes = 64 << 10
	largeListTools = 100
)

// Proposed is the listing that suits a list of this size.
func (s ListSizes) Proposed() models.ToolListing {
	if s.All.Bytes > largeListBytes || s.All.Tools > largeListTools {
		return models.ListSearch
	}
	return models.ListAll
}

// MeasureLists measures what a member's client would be sent under a grant with this scope, once agents are not paused.
func MeasureLists(state *policy.State, userID string, scope models.Scope) ListSizes {
	now := time.Now()
	caller := state.AnyClient(userID, models.SurfaceMCP, now)
	caller.Grant.Scope = scope
	facts := policy.NewFacts(state, caller, now)
	facts.Unpaused = true
	shown, _ := policy.List(facts)
	measure := func(tools []*policy.Tool) ListSize {
		listed := listingsOf(facts.Directory(), tools, models.OfferTool)
		return ListSize{len(listed), len(rawjson.Array(listed))}
	}
	return ListSizes{All: measure(shown), Search: measure(withSearch(state.Search, shown))}
}
