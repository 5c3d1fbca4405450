package bots

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/behalf-gateway/behalf/models"
)

// Credentials is what a bot gets its tokens with. The secret is stored only as its digest.
type Credentials struct {
	ClientID string `json:"client_id"`
	Secret   string `json:"client_secret"`
}

// never is the end of a bot's grant. Nobody is there to connect it again, so only a person ends it.
var never = time.Date(2200, time.January, 1, 0, 0, 0, 0, time.UTC)

// Rotate gives the bot a new secret, or its first. The old one ends, with its tokens, running calls and open cards.
func Rotate(ctx context.Context, c *models.Change, bot *models.Bot) (Credentials, error) {
	if err := RequireOwner(c.Actor, bot); err != nil {
		return Credentials{}, err
	}
	if bot.OwnerID == "" {
		return Credentials{}, models.Conflict("the bot %s has no owner: give it one with `behalf bot transfer`", bot.Name)
	}
	if err := endGrant(ctx, c, bot); err != nil {
		return Credentials{}, err
	}
	grant := &models.Grant{
		ID: models.NewID(models.BotGrantKind), WorkspaceID: c.Workspace.ID, UserID: bot.OwnerID, Email: bot.OwnerEmail,
		Client: bot.Name, ClientID: bot.ID, Scope: bot.Scope, Listing: models.ListAll, CreatedAt: c.Now, ExpiresAt: never,
	}
	if bot.Grant != nil {
		grant.PausedBy = bot.Grant.PausedBy // a new secret is no way out of a pause
	}
	if _, err := c.NewInsert().Model(grant).Exec(ctx); err != nil {
		return Credentials{}, err
	}
	secret := rand.Text() + rand.Text()
	bot.Grant, bot.GrantID, bot.SecretHash = grant, grant.ID, models.Digest(secret)
	if _, err := c.NewUpdate().Model(bot).Column("grant_id", "secret_hash").WherePK().Exec(ctx); err != nil {
		return Credentials{}, err
	}
	fields := models.Fields{"owner": bot.OwnerEmail, "grant": grant.ID}
	return Credentials{ClientID: bot.ID, Secret: secret}, c.Record(ctx, "bot.secret", bot.Name, nil, fields)
}

// endGrant does not ask for clients.manage: a member who accepts a bot ends the grant of its last owner.
func endGrant(ctx context.Context, c *models.Change, bot *models.Bot) error {
	if bot.Grant == nil {
		return nil
	}
	if err := c.RevokeAsSideEffect(func() error { return c.RevokeGrant(ctx, bot.Grant) }); err != nil {
		return err
	}
	bot.Grant.RevokedAt = c.Now
	return nil
}
