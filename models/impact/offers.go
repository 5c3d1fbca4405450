package impact

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/registry"
)

// A connection's tools are listed only after a change to it is saved. A trial takes that step too, as far as it can
// without contacting anything, so that the tools which come and go are in its report.

// listTools stores in c what each changed connection would offer. It returns those for which that is not known.
func (r Reviewer) listTools(ctx context.Context, c *models.Change, before *policy.State) (unlisted []*models.Connection, err error) {
	connections, err := models.ListConnections(ctx, c, c.Workspace.ID)
	if err != nil {
		return nil, err
	}
	for _, connection := range connections {
		old := before.Connection(connection.Name)
		if connection.Disabled || !mayOfferOtherTools(old, connection) {
			continue
		}
		offer, isKnown := r.Foresee(ctx, c, connection)
		var others []models.Offering
		if !isKnown {
			unlisted = append(unlisted, connection)
			if old == nil || !acceptsUnseen(connection) {
				continue
			}
			// Showing every tool as lost would say that access closes, when it is only redirected.
			if offer, others, err = lastOffer(ctx, c, old); err != nil {
				return nil, err
			}
		}
		if err := registry.RecordOffer(ctx, c, connection, registry.VetOffer(offer, others...)); err != nil {
			return nil, err
		}
	}
	return unlisted, nil
}

func mayOfferOtherTools(old *policy.Connection, connection *models.Connection) bool {
	if old == nil || registry.OffersOtherTools(old.Connection, connection) {
		return true
	}
	isRevised := old.Revision != connection.Revision || connection.AcceptTools && !old.AcceptTools
	return isRevised && connection.DiscoveredAt.IsZero()
}

// acceptsUnseen reports whether the connection's next list of tools is accepted without a review.
func acceptsUnseen(connection *models.Connection) bool {
	return connection.AcceptTools && connection.DiscoveredAt.IsZero()
}

func lastOffer(ctx context.Context, c *models.Change, old *policy.Connection) (tools []jsontext.Value, others []models.Offering, err error) {
	wasOffered := map[string]bool{}
	for _, tool := range old.Tools {
		wasOffered[tool.ID] = true
	}
	stored, err := models.ListTools(ctx, c, c.Workspace.ID)
	for _, tool := range stored {
		switch definition := jsontext.Value(tool.Offered); {
		case !wasOffered[tool.ID]:
		case tool.Kind == models.OfferTool:
			tools = append(tools, definition)
		default:
			others = append(others, models.Offering{Kind: tool.Kind, Definition: definition})
		}
	}
	return tools, others, err
}

func (c *comparison) unlistedFacts() (facts []Fact) {
	for _, connection := range c.trial.unlisted {
		text := "Not counted: the tools of " + connection.Name + ", which are listed only once it is saved."
		switch {
		case acceptsUnseen(connection) && c.before.Connection(connection.Name) != nil:
			text += " Whatever it then offers is accepted unseen. This review takes those to be the tools that it has now."
		case acceptsUnseen(connection):
			text += " Whatever it then offers is accepted unseen."
		case !connection.DiscoveredAt.IsZero():
			text += " Everyone with access loses those that it no longer offers, and regains any that were accepted before."
		}
		facts = append(facts, Fact{Text: text})
	}
	return facts
}
