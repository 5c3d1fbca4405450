package registry

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/notify"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// Offer is all that a connection offers now, vetted. That is slow, and so is done before a change takes its lock.
type Offer []vetted

type vetted struct {
	models.Offering
	name    string // upstream
	problem error  // why it cannot be served
}

// VetOffer vets a connection's tools, and its other offerings.
func VetOffer(tools []jsontext.Value, others ...models.Offering) Offer {
	var offer Offer
	for _, definition := range tools {
		offer = append(offer, vetted{Offering: models.Offering{Definition: definition}})
	}
	for _, other := range others {
		offer = append(offer, vetted{Offering: other})
	}
	for i, one := range offer {
		offer[i].name = parseOffering(one.Kind, string(one.Definition)).upstreamName()
		if offer[i].name != "" {
			offer[i].problem = vetOffering(one.Offering)
		}
	}
	return offer
}

// RecordOffer stores an offer. A new tool, or one whose schema or hints changed, is withheld until an admin
// accepts it. If only wording changed, the accepted wording is served meanwhile.
func RecordOffer(ctx context.Context, c *models.Change, contacted *models.Connection, offer Offer) error {
	connection, err := models.FindConnection(ctx, c, c.Workspace.ID, contacted.Name)
	if err != nil {
		return err
	}
	if connection.ID != contacted.ID || connection.Revision != contacted.Revision {
		return models.Conflict("%s was changed while its tools were being listed: test it again", connection.Name)
	}
	all, err := models.ListTools(ctx, c, c.Workspace.ID)
	if err != nil {
		return err
	}
	added, updated := mergeOffer(connection, toolsOf(all, connection), offer)
	assignNames(connection, added, takenNames(all))
	if err := saveTools(ctx, c, added, updated); err != nil {
		return err
	}
	firstContact := connection.DiscoveredAt.IsZero()
	if len(added)+len(updated) == 0 && c.Now.Sub(connection.DiscoveredAt) < time.Minute {
		return nil // each member's new process or session is listed, which need not be a write each time
	}
	if _, err := c.ExecContext(ctx, "UPDATE connections SET discovered_at = ? WHERE id = ?", c.Now, connection.ID); err != nil {
		return err
	}
	if !firstContact && len(added)+len(updated) == 0 {
		return nil
	}
	if err := settleAwaitedTools(ctx, c); err != nil {
		return err
	}
	// Whoever makes the first contact themselves sees what it brings.
	if (!firstContact || c.Actor.Surface == models.SurfaceServer) && slices.ContainsFunc(slices.Concat(added, updated), AwaitsReview) {
		if err := notify.ToolsChanged(ctx, c, connection); err != nil {
			return err
		}
	}
	return c.Record(ctx, "connection.tools", connection.Name, nil, namesByState(slices.Concat(added, updated)))
}

func toolsOf(all []*models.Tool, connection *models.Connection) []*models.Tool {
	return slices.DeleteFunc(slices.Clone(all), func(tool *models.Tool) bool { return tool.ConnectionID != connection.ID })
}

// mergeOffer returns the rows to insert and the known rows that it changed.
func mergeOffer(connection *models.Connection, known []*models.Tool, offer Offer) (added, updated []*models.Tool) {
	byName := make(map[string]*models.Tool, len(known))
	for _, tool := range known {
		byName[tool.UpstreamName] = tool
	}
	acceptAll := connection.AcceptTools && connection.DiscoveredAt.IsZero()
	offered := map[string]bool{}
	for _, one := range offer {
		name := one.name
		if name == "" || offered[name] || byName[name] != nil && byName[name].Kind != one.Kind {
			continue
		}
		offered[name] = true
		tool := byName[name]
		if tool == nil {
			tool = &models.Tool{ID: models.NewID("t"), WorkspaceID: connection.WorkspaceID, ConnectionID: connection.ID, Kind: one.Kind, UpstreamName: name}
			added = append(added, tool)
		}
		before := *tool
		review(tool, one, acceptAll)
		if byName[name] != nil && before != *tool {
			updated = append(updated, tool)
		}
	}
	for _, tool := range known {
		if !offered[tool.UpstreamName] && tool.State != models.ToolGone {
			tool.State = models.ToolGone
			updated = append(updated, tool)
		}
	}
	return added, updated
}

// review sets the tool's state from what is offered against what was accepted.
func review(tool *models.Tool, one vetted, accept bool) {
	offered := string(one.Definition)
	isAsStored := offered == tool.Offered ||
		tool.Offered != "" && rawjson.Digest(one.Definition) == rawjson.Digest(jsontext.Value(tool.Offered))
	if !isAsStored {
		tool.Offered = models.Storable(offered)
	}
	tool.Problem = ""
	switch {
	case one.problem != nil:
		tool.State, tool.Problem = models.ToolUnusable, models.Clip(models.Storable(one.problem.Error()), 500)
	case accept:
		tool.State, tool.Accepted = models.ToolAccepted, tool.Offered
	case tool.Accepted == "":
		tool.State = models.ToolNew
	case tool.Accepted != tool.Offered && behavesOtherwise(tool):
		tool.State = models.ToolChanged
	default:
		tool.State = models.ToolAccepted
	}
}

func behavesOtherwise(tool *models.Tool) bool {
	if tool.Kind != models.OfferTool {
		accepted, offered := parseOffering(tool.Kind, tool.Accepted), parseOffering(tool.Kind, tool.Offered)
		listsUnreviewed := offered.IsTrue(models.ListedLiveKey) && !accepted.IsTrue(models.ListedLiveKey)
		return listsUnreviewed || accepted.behaviour() != offered.behaviour()
	}
	return parseDefinition(tool.Accepted).behaviour() != parseDefinition(withDefaultsMaskedLike(tool.Offered, tool.Accepted)).behaviour()
}

// withDefaultsMaskedLike takes from the accepted definition each default that is masked in either.
// Then a change in what is masked is only a change of wording, and withholds no tool.
func withDefaultsMaskedLike(offered, accepted string) string {
	if !strings.Contains(offered, models.Masked) && !strings.Contains(accepted, models.Masked) {
		return offered
	}
	var defaults []string
	rawjson.Replace(jsontext.Value(accepted), func(key string, token jsontext.Value) jsontext.Value {
		if key == "default" && token.Kind() == '"' {
			defaults = append(defaults, string(token))
		}
		return nil
	})
	return string(rawjson.Replace(jsontext.Value(offered), func(key string, token jsontext.Value) jsontext.Value {
		if key != "default" || token.Kind() != '"' || len(defaults) == 0 {
			return nil
		}
		known := defaults[0]
		defaults = defaults[1:]
		if strings.Contains(known+string(token), models.Masked) {
			return jsontext.Value(known)
		}
		return nil
	}))
}

func saveTools(ctx context.Context, c *models.Change, added, updated []*models.Tool) error {
	for batch := range slices.Chunk(added, 200) {
		if _, err := c.NewInsert().Model(&batch).Exec(ctx); err != nil {
			return err
		}
	}
	for _, tool := range updated {
		if _, err := c.NewUpdate().Model(tool).WherePK().Exec(ctx); err != nil {
			return err
		}
	}
	return nil
}

func namesByState(tools []*models.Tool) models.Fields {
	names := map[models.ToolState][]string{}
	for _, tool := range tools {
		names[tool.State] = append(names[tool.State], tool.Name)
	}
	fields := models.Fields{}
	for state, list := range names {
		slices.Sort(list)
		fields[string(state)] = strings.Join(list, ", ")
	}
	return fields
}

// AwaitsReview reports whether there is something to accept: a new tool, a changed one, or new wording.
func AwaitsReview(tool *models.Tool) bool {
	return tool.State != models.ToolGone && tool.State != models.ToolUnusable && tool.Offered != tool.Accepted
}

// ReviewStamp identifies what an admin is shown when accepting the tool.
func ReviewStamp(tool *models.Tool) string {
	return tool.ID + ":" + rawjson.Digest(jsontext.Value(tool.Offered))[:16]
}

// Accept accepts the connection's tools with these review stamps. If one of them
// changed again since it was shown, nothing is accepted.
func Accept(ctx context.Context, c *models.Change, connection *models.Connection, stamps []string) error {
	if err := c.Actor.Require(models.ToolsManage); err != nil {
		return err
	}
	if len(stamps) == 0 {
		return models.Invalid("tool", "choose at least one tool to accept")
	}
	all, err := models.ListTools(ctx, c, c.Workspace.ID)
	if err != nil {
		return err
	}
	waiting := map[string]*models.Tool{}
	for _, tool := range toolsOf(all, connection) {
		if AwaitsReview(tool) {
			waiting[ReviewStamp(tool)] = tool
		}
	}
	var accepted []*models.Tool
	for _, stamp := range stamps {
		tool := waiting[stamp]
		if tool == nil {
			return models.Conflict("a tool changed while you were reviewing it, so nothing was accepted: look again")
		}
		tool.State, tool.Accepted = models.ToolAccepted, tool.Offered
		accepted = append(accepted, tool)
	}
	if err := saveTools(ctx, c, nil, accepted); err != nil {
		return err
	}
	return c.Record(ctx, "tool.accept", connection.Name, nil, namesByState(accepted))
}

// renameTools gives the connection's tools names under its present prefix.
func renameTools(ctx context.Context, c *models.Change, connection *models.Connection) error {
	// Ids stand in first, since one tool's new name may be another's old one.
	if _, err := c.ExecContext(ctx, "UPDATE tools SET name = '#' || id WHERE connection_id = ?", connection.ID); err != nil {
		return err
	}
	all, err := models.ListTools(ctx, c, c.Workspace.ID)
	if err != nil {
		return err
	}
	own := toolsOf(all, connection)
	assignNames(connection, own, takenNames(all))
	return saveTools(ctx, c, nil, own)
}
