package guard

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/jobs"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/registry"
)

// ownListTimeout keeps one slow server from holding up a member's list of resources.
const ownListTimeout = 10 * time.Second

// Tools returns the tools that the caller could use.
func (g *Guard) Tools(ctx context.Context, caller Caller) ([]*policy.Tool, error) {
	facts, err := g.currentFacts(ctx, caller)
	if err != nil {
		return nil, err
	}
	shown, _ := policy.List(facts)
	return policy.OfKind(shown, models.OfferTool), nil
}

// List returns the definitions of one kind that the caller could use, as the JSON array that MCP clients get.
func (g *Guard) List(ctx context.Context, caller Caller, kind models.OfferKind) (jsontext.Value, error) {
	facts, err := g.currentFacts(ctx, caller)
	if err != nil {
		return nil, err
	}
	shown, _ := policy.List(facts)
	listed := listingsOf(facts.Directory(), asListed(facts, shown), kind)
	if kind == models.OfferResource {
		listed = append(listed, g.ownResources(ctx, caller, facts, shown)...)
	}
	return rawjson.Array(listed), nil
}

func listingsOf(directory policy.Directory, tools []*policy.Tool, kind models.OfferKind) (listed []jsontext.Value) {
	for _, tool := range tools {
		if tool.Kind == kind && !tool.Unlisted {
			listed = append(listed, listingFor(directory, tool))
		}
	}
	return listed
}

// listingFor is a definition with its URIs as one caller must write them.
func listingFor(directory policy.Directory, tool *policy.Tool) jsontext.Value {
	connection := tool.Connection
	switch {
	case connection == nil || connection.Links() == nil:
	case tool.Kind == models.OfferTool:
		return policy.ReplaceViews(tool.Listing(), func(uri string) string { return directory.PublicURI(connection, uri) })
	case tool.Kind == models.OfferResource && directory.PublicURI(connection, tool.Key) != tool.Key:
		return qualifiedListing(tool, "uri")
	case tool.Kind == models.OfferTemplate && directory.PublicTemplate(tool) != tool.Key:
		return qualifiedListing(tool, "uriTemplate")
	}
	return tool.Listing()
}

func qualifiedListing(tool *policy.Tool, key string) jsontext.Value {
	listed, _ := rawjson.ParseObject(tool.Listing()) // the registry made it from an object
	return listed.With(key, rawjson.String(policy.Qualify(tool.Connection, listed.Text(key)))).JSON()
}

// ownResources asks the connections that list resources for each member. Each question is a call on the record.
func (g *Guard) ownResources(ctx context.Context, caller Caller, facts policy.Facts, shown []*policy.Tool) []jsontext.Value {
	ctx, cancel := context.WithTimeout(ctx, ownListTimeout)
	defer cancel()
	links := policy.OfKind(shown, models.OfferLinks)
	found := make([][]jsontext.Value, len(links))
	var asking jobs.Group
	for i, tool := range links {
		// The caller did not name this connection, so its refusal is not worth a row.
		question := policy.Call{Tool: tool.Name, Method: models.MethodOwnResources, Arguments: jsontext.Value("{}")}
		if !tool.ListedLive || policy.Decide(facts.AboutCall(question)).Outcome != policy.Allow {
			continue
		}
		asking.Go(func() {
			reply := g.Call(ctx, Request{Caller: caller, Method: question.Method, Tool: tool.Name})
			found[i] = validResources(reply.Result.Get("resources"))
		})
	}
	asking.Wait()
	return slices.Concat(found...)
}

func validResources(listed jsontext.Value) (valid []jsontext.Value) {
	for _, raw := range rawjson.Elements(listed) {
		if resource, _ := rawjson.ParseObject(raw); resource.Text("uri") != "" && raw.IsValid() {
			valid = append(valid, registry.ValidResource(resource).JSON())
		}
	}
	return valid
}

// Instructions returns what the caller's servers say about their use, each under its connection's name.
func (g *Guard) Instructions(ctx context.Context, caller Caller) (string, error) {
	facts, err := g.currentFacts(ctx, caller)
	if err != nil {
		return "", err
	}
	shown, _ := policy.List(facts)
	var text strings.Builder
	if hasSearchListing(facts) {
		text.WriteString(" Most tools are not listed: look for them with " + facts.Search().Find.Name + ", also those that are named below.")
	}
	for _, tool := range policy.OfKind(shown, models.OfferInstructions) {
		text.WriteString("\n\n# From the server " + tool.Connection.Name)
		if prefix := tool.Connection.Prefix; prefix != "" {
			text.WriteString(", whose tools and prompts begin with " + prefix + "_ here")
		}
		text.WriteString("\n\n" + newFilter(tool).text(tool.Description))
	}
	return text.String(), nil
}
