package impact

import (
	"context"
	"slices"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/registry"
)

func (c *comparison) erased(ctx context.Context) ([]Fact, error) {
	facts, err := c.purgeFacts(ctx)
	if err != nil {
		return nil, err
	}
	for _, old := range c.before.Connections {
		connection := c.after.Connection(old.Name)
		facts = slices.Concat(facts, c.secretFacts(old, connection), c.accountFacts(old, connection))
		if connection == nil {
			setup, err := c.setupFacts(ctx, old)
			if err != nil {
				return nil, err
			}
			facts = append(facts, setup...)
		}
	}
	return facts, nil
}

func (c *comparison) shortensRetention() bool {
	old, w := c.before.Workspace, c.after.Workspace
	return w.KeepRows.IsShorterThan(old.KeepRows) || w.KeepPayloads.IsShorterThan(old.KeepPayloads)
}

// purgeFacts counts what a purge would take now, if the change keeps anything for a shorter time.
func (c *comparison) purgeFacts(ctx context.Context) (facts []Fact, err error) {
	if !c.shortensRetention() {
		return nil, nil
	}
	forecast, err := c.Chain.Foresee(ctx, c.after.Workspace, c.now)
	for _, part := range []struct {
		count                int64
		prefix, noun, suffix string
	}{
		{forecast.Calls.Rows, "", "row", " of agents' calls"},
		{forecast.ReaderCalls.Rows, "", "row", " of readers' calls"},
		{forecast.AdminEvents.Rows, "", "admin event", ""},
		{forecast.Cards.Rows, "", "ended card", ""},
		{forecast.Calls.Payloads, "The arguments and results in ", "row", " of agents' calls"},
		{forecast.ReaderCalls.Payloads, "The arguments in ", "row", " of readers' calls"},
		{forecast.Cards.Payloads, "The previews and results of ", "ended card", ""},
		{forecast.ChatMessages, "The arguments and results in ", "chat message", ""},
	} {
		if part.count > 0 {
			text := part.prefix + models.Plural(int(part.count), part.noun) + part.suffix + "."
			facts = append(facts, Fact{Text: text, kind: part.prefix + part.noun + part.suffix})
		}
	}
	return facts, err
}

// secretFacts takes a connection that is nil once it is deleted.
func (c *comparison) secretFacts(old, connection *policy.Connection) []Fact {
	if connection != nil && connection.Revision == old.Revision {
		return nil
	}
	names := registry.SecretNames(c.Key, old.Connection)
	if connection != nil && !registry.Moved(c.Key, old.Connection, connection.Connection) {
		names = models.Without(names, registry.SecretNames(c.Key, connection.Connection))
	}
	if len(names) == 0 {
		return nil
	}
	return []Fact{{Text: models.Plural(len(names), "stored secret") + " of " + old.Name + ".", Names: names}}
}

func (c *comparison) accountFacts(old, connection *policy.Connection) []Fact {
	var emails []string
	for userID := range old.Accounts {
		if member := c.before.Members[userID]; member != nil && (connection == nil || connection.Accounts[userID] == nil) {
			emails = append(emails, member.User.Email)
		}
	}
	if emails == nil {
		return nil
	}
	slices.Sort(emails)
	if !old.Identity.IsPersonal() {
		text := "The shared account of " + c.reader.connection(old) + ". No agent can use it until an admin signs in again."
		return []Fact{{Text: text}}
	}
	text := "The own account of 1 member"
	if len(emails) > 1 {
		text = "The own accounts of " + models.Plural(len(emails), "member")
	}
	return []Fact{{Text: text + " on " + c.reader.connection(old) + ".", Names: c.reader.members(emails)}}
}

// setupFacts is what else goes with a connection that is deleted.
func (c *comparison) setupFacts(ctx context.Context, old *policy.Connection) (facts []Fact, err error) {
	settings, err := models.ListToolSettings(ctx, c.DB, old.WorkspaceID)
	parts := []string{"its address"}
	if len(old.Access) > 0 {
		parts = append(parts, models.Plural(len(old.Access), "line")+" of its access list")
	}
	if count := len(settings[old.ID]); count > 0 {
		parts = append(parts, "the settings of "+models.Plural(count, "tool"))
	}
	if old.SpecDigest != "" {
		parts = append(parts, "its uploaded document")
	}
	return []Fact{{Text: "The connection " + old.Name + ", with " + models.JoinWords(parts) + ". Its calls stay in the trail."}}, err
}
