// Package bots makes and changes bots: clients that run unattended, each under a grant of its owner.
//
// A secret borrows its owner's rights, so only they and the operator's command line are ever given one. A secret and
// its grant end together, and no secret outlives a change of owner.
package bots

import (
	"context"
	"maps"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/registry"
)

// maxOwned bounds the bots that one member can make for themselves.
const maxOwned = 50

// DefaultTools is the list of a bot for which none is named. It can change nothing.
func DefaultTools() models.BotTools { return models.BotTools{Scope: models.Scope{Reads: true}} }

// Create adds a bot that has no secret yet. Only the operator may name another owner than themselves, or none.
func Create(
	ctx context.Context, c *models.Change, name string, owner *models.User, tools models.BotTools,
) (*models.Bot, error) {
	bot := &models.Bot{
		ID: models.NewID(models.BotKind), WorkspaceID: c.Workspace.ID, Name: name, BotTools: tools, CreatedAt: c.Now,
	}
	if owner != nil {
		bot.OwnerID, bot.OwnerEmail = owner.ID, owner.Email
	}
	if !speaksForOwner(c.Actor, bot) {
		return nil, models.Forbidden("you can only create a bot for yourself: create it, then offer it to them")
	}
	if err := checkNew(ctx, c, bot); err != nil {
		return nil, err
	}
	catalogue, err := registry.LoadCatalogue(ctx, c, c.Workspace.ID)
	if err != nil {
		return nil, err
	}
	if _, err := c.NewInsert().Model(bot).Exec(ctx); err != nil {
		return nil, err
	}
	fields := catalogue.Fields(tools)
	fields["owner"] = bot.OwnerEmail
	fields["client id"] = bot.ID
	if err := c.Record(ctx, "bot.create", name, nil, fields); err != nil {
		return nil, err
	}
	if c.Workspace.OnlyListedClients && c.Actor.Can(models.ClientsManage) {
		return bot, c.SetListing(ctx, bot.ID, new(true))
	}
	return bot, nil
}

func checkNew(ctx context.Context, c *models.Change, bot *models.Bot) error {
	if err := models.CheckName("bot", bot.Name); err != nil {
		return err
	}
	if err := checkTools(bot.BotTools); err != nil {
		return err
	}
	if twin, err := models.FindBot(ctx, c, c.Workspace.ID, bot.Name); err == nil {
		return &models.Error{Code: models.CodeConflict, Field: "name", Message: "there is already a bot named " + twin.Name}
	} else if !models.HasCode(err, models.CodeNotFound) {
		return err
	}
	if isOperator(c.Actor) {
		return nil
	}
	owned, err := c.NewSelect().Table("bots").
		Where("workspace_id = ? AND owner_id = ?", c.Workspace.ID, bot.OwnerID).Count(ctx)
	if err == nil && owned >= maxOwned {
		return models.Conflict("you own %d bots, and can create no more: delete one first", owned)
	}
	return err
}

func checkTools(tools models.BotTools) error {
	if tools.Scope.All {
		return models.Invalid("mode", "a bot cannot have everything: choose its tools")
	}
	return nil
}

// SetTools replaces a bot's list. Its secret and its tokens stay.
func SetTools(ctx context.Context, c *models.Change, bot *models.Bot, tools models.BotTools) error {
	if err := RequireOwner(c.Actor, bot); err != nil {
		return err
	}
	if err := checkTools(tools); err != nil {
		return err
	}
	catalogue, err := registry.LoadCatalogue(ctx, c, c.Workspace.ID)
	if err != nil {
		return err
	}
	before, after := catalogue.Fields(bot.BotTools), catalogue.Fields(tools)
	if maps.Equal(before, after) {
		return nil
	}
	if err := c.StoreBotTools(ctx, bot, tools); err != nil {
		return err
	}
	return c.Record(ctx, "bot.tools", bot.Name, before, after)
}

// Delete ends a bot and its tokens. Its calls stay in the trail, marked as a bot's.
func Delete(ctx context.Context, c *models.Change, bot *models.Bot) error {
	if !mayDelete(c.Actor, bot) {
		return models.Forbidden("this bot is not yours, and your role lacks the %s permission", models.ClientsManage)
	}
	if err := endGrant(ctx, c, bot); err != nil {
		return err
	}
	const unlist = "DELETE FROM client_listings WHERE workspace_id = ? AND client = ?"
	if _, err := c.ExecContext(ctx, unlist, c.Workspace.ID, bot.ID); err != nil {
		return err
	}
	if _, err := c.NewDelete().Model(bot).WherePK().Exec(ctx); err != nil {
		return err
	}
	return c.Record(ctx, "bot.delete", bot.Name, models.Fields{"owner": bot.OwnerEmail, "client id": bot.ID}, nil)
}
