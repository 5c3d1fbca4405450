package config

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/bots"
	"github.com/behalf-gateway/behalf/models/registry"
)

// Bot is a client that runs unattended. A file never holds its secret.
type Bot struct {
	Name  string   `yaml:"name"`
	Owner string   `yaml:"owner"`
	Tools []string `yaml:"tools,flow"`
}

// nobody is the owner of a bot that has none.
const nobody = "nobody"

// bots comes last, since a bot names members and tools.
func (a application) bots(ctx context.Context) error {
	if err := a.removeUnnamedBots(ctx); err != nil {
		return err
	}
	catalogue, err := registry.LoadCatalogue(ctx, a.change, a.change.Workspace.ID)
	if err != nil {
		return err
	}
	apply := func(ctx context.Context, path string, entry Bot) error { return a.bot(ctx, path, entry, catalogue) }
	if err := applyEach(ctx, a.File, "bots", a.Bots, func(b Bot) string { return b.Name }, apply); err != nil {
		return err
	}
	return bots.TellOfOrphans(ctx, a.change)
}

func (a application) removeUnnamedBots(ctx context.Context) error {
	if !a.prune {
		return nil
	}
	stored, err := models.ListBots(ctx, a.change, a.change.Workspace.ID)
	for _, bot := range stored {
		isNamed := slices.ContainsFunc(a.Bots, func(entry Bot) bool { return strings.EqualFold(entry.Name, bot.Name) })
		if err == nil && !isNamed {
			err = bots.Delete(ctx, a.change, bot)
		}
	}
	return err
}

// bot keeps an owner or a list that is left out, also with prune: leaving a key out must not stop a bot, or widen it.
func (a application) bot(ctx context.Context, path string, entry Bot, catalogue *registry.Catalogue) (err error) {
	var owner *models.User
	if entry.Owner != "" && entry.Owner != nobody {
		if owner, err = bots.FindOwner(ctx, a.change, entry.Owner); err != nil {
			return a.locate(path+"/owner", err)
		}
	}
	tools := bots.DefaultTools()
	if entry.Tools != nil {
		if tools, err = catalogue.ParseAwaiting(entry.Tools); err != nil {
			return a.locate(path+"/tools", err)
		}
	}
	bot, err := models.FindBot(ctx, a.change, a.change.Workspace.ID, entry.Name)
	switch isNew := models.HasCode(err, models.CodeNotFound); {
	case isNew && entry.Owner == "":
		return models.Invalid("owner", "the bot %s is new, so it needs an owner", models.Clip(entry.Name, 60))
	case isNew:
		_, err = bots.Create(ctx, a.change, entry.Name, owner, tools)
		return err
	case err != nil:
		return err
	}
	if owner != nil && !bot.IsOwnedBy(owner.ID) || entry.Owner == nobody && bot.OwnerID != "" {
		if err := bots.Transfer(ctx, a.change, bot, owner); err != nil {
			return err
		}
	}
	if entry.Tools == nil {
		return nil
	}
	return bots.SetTools(ctx, a.change, bot, tools)
}

func describeBots(ctx context.Context, q models.Querier, workspaceID string, stored []*models.Bot) ([]Bot, error) {
	catalogue, err := registry.LoadCatalogue(ctx, q, workspaceID)
	if err != nil {
		return nil, err
	}
	var entries []Bot
	for _, bot := range stored {
		entry := Bot{Name: bot.Name, Owner: bot.OwnerEmail, Tools: catalogue.Entries(bot.BotTools)}
		if bot.OwnerID == "" {
			entry.Owner = nobody
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// BotWarnings says, once the file is applied and its connections are listed, what keeps its bots from working.
func (f *File) BotWarnings(ctx context.Context, q models.Querier, workspaceID string) (warnings []string, err error) {
	catalogue, err := registry.LoadCatalogue(ctx, q, workspaceID)
	if err != nil {
		return nil, err
	}
	for _, entry := range f.Bots {
		bot, err := models.FindBot(ctx, q, workspaceID, entry.Name)
		if err != nil {
			return nil, err
		}
		if bot.OwnerID != "" && !bot.HasLiveSecret() {
			const withoutSecret = "the bot %[1]s has no working secret: its owner makes one under Bots, " +
				"or run: behalf bot rotate %[1]s"
			warnings = append(warnings, fmt.Sprintf(withoutSecret, bot.Name))
		}
		if _, err := catalogue.Parse(entry.Tools); err != nil {
			warnings = append(warnings, fmt.Sprintf("the bot %s lacks a tool of its list, since %s", bot.Name, err))
		}
	}
	return warnings, nil
}
