package bots

import (
	"context"
	"slices"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/notify"
)

// offersMailedHourly keeps one member from filling another's mailbox. Every offer still shows under Bots.
const offersMailedHourly = 10

func tellOfOffer(ctx context.Context, c *models.Change, bot *models.Bot) error {
	mailed, err := c.NewSelect().Model((*notify.Delivery)(nil)).
		Where("workspace_id = ? AND event = ? AND target = ?", c.Workspace.ID, notify.EventBotOffered, bot.OfferedEmail).
		Where("created_at > ?", c.Now.Add(-time.Hour)).Count(ctx)
	if err != nil || mailed >= offersMailedHourly {
		return err
	}
	return notify.Enqueue(ctx, c, notify.Notice{
		WorkspaceID: c.Workspace.ID, Event: notify.EventBotOffered, Path: bot.Path(),
		Subject: c.Actor.Email + " asks you to own the bot " + bot.Name,
		Details: "If you accept, it acts with your rights, and its cards come to you",
		To:      []string{bot.OfferedEmail}, Channels: []string{notify.Email},
	})
}

func tellNewOwner(ctx context.Context, c *models.Change, bot *models.Bot) error {
	return notify.Enqueue(ctx, c, notify.Notice{
		WorkspaceID: c.Workspace.ID, Event: notify.EventBotTransferred, Path: bot.Path(),
		Subject: "The operator made you the owner of the bot " + bot.Name,
		Details: "It acts with your rights, and its cards come to you",
		To:      []string{bot.OwnerEmail}, Channels: []string{notify.Email},
	})
}

// RemoveMember takes a member out of the workspace, and tells admins of the bots that they leave behind.
func RemoveMember(ctx context.Context, c *models.Change, member *models.Member) error {
	if err := c.RemoveMember(ctx, member); err != nil {
		return err
	}
	return TellOfOrphans(ctx, c)
}

// TellOfOrphans tells those who manage clients of each bot that this change has left without an owner.
func TellOfOrphans(ctx context.Context, c *models.Change) error {
	var orphaned []string
	for _, event := range c.Events {
		if event.Action == models.BotOrphanEvent {
			orphaned = append(orphaned, event.Target)
		}
	}
	if orphaned == nil {
		return nil
	}
	all, err := models.ListBots(ctx, c, c.Workspace.ID)
	for _, bot := range all {
		if err == nil && bot.OwnerID == "" && slices.Contains(orphaned, bot.Name) {
			err = notify.BotOrphaned(ctx, c, bot)
		}
	}
	return err
}

// StoppedByBan is a sentence that names the bots which a ban of their owner stops. It is empty if there are none.
func StoppedByBan(all []*models.Bot, ownerID string) string {
	var names []string
	for _, bot := range all {
		if bot.IsOwnedBy(ownerID) && bot.HasLiveSecret() {
			names = append(names, bot.Name)
		}
	}
	switch len(names) {
	case 0:
		return ""
	case 1:
		return "The ban stops their bot " + names[0] + ", until it ends or someone adopts the bot."
	}
	return "The ban stops their bots " + models.JoinWords(names) + ", until it ends or someone adopts them."
}
