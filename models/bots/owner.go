package bots

import (
	"context"

	"github.com/behalf-gateway/behalf/models"
)

// FindOwner returns the member with this address, as one who could own a bot.
func FindOwner(ctx context.Context, c *models.Change, email string) (*models.User, error) {
	member, err := models.FindMember(ctx, c, c.Workspace.ID, email)
	if models.HasCode(err, models.CodeNotFound) {
		const problem = "%q is not a member of this workspace, so cannot own a bot"
		return nil, models.Invalid("owner", problem, models.Clip(email, 80))
	} else if err != nil {
		return nil, err
	}
	return member.User, nil
}

// Transfer is the operator's way to give a bot another owner, who is not asked, or with nil to leave it with none.
// The bot is left without a secret.
func Transfer(ctx context.Context, c *models.Change, bot *models.Bot, owner *models.User) error {
	if !isOperator(c.Actor) {
		return models.Forbidden("only the operator can make someone an owner who has not accepted")
	}
	if owner != nil && bot.IsOwnedBy(owner.ID) {
		return models.Conflict("%s already owns the bot %s", owner.Email, bot.Name)
	}
	if owner == nil {
		return handOver(ctx, c, bot, new(models.User), models.BotOrphanEvent)
	}
	if err := handOver(ctx, c, bot, owner, "bot.transfer"); err != nil {
		return err
	}
	return tellNewOwner(ctx, c, bot)
}

// Take makes the actor the owner of a bot that was offered to them, or that they may adopt.
// It gets a new secret, since its last owner knows the old one.
func Take(ctx context.Context, c *models.Change, bot *models.Bot) (Credentials, error) {
	rights, err := RightsOf(ctx, c, c.Actor, bot)
	action := "bot.accept"
	switch {
	case err != nil:
		return Credentials{}, err
	case rights.Answer:
	case rights.Adopt:
		action = "bot.adopt"
	default:
		const problem = "this bot is not offered to you. Adopting one takes the %s permission, and an owner who is away"
		return Credentials{}, models.Forbidden(problem, models.ClientsManage)
	}
	if err := handOver(ctx, c, bot, &models.User{ID: c.Actor.UserID, Email: c.Actor.Email}, action); err != nil {
		return Credentials{}, err
	}
	return Rotate(ctx, c, bot)
}

// handOver ends all that the bot had of its last owner. Cards and their outcomes stay with the old grant.
func handOver(ctx context.Context, c *models.Change, bot *models.Bot, owner *models.User, action string) error {
	if err := endGrant(ctx, c, bot); err != nil {
		return err
	}
	before, after := models.Fields{"owner": bot.OwnerEmail}, models.Fields{"owner": owner.Email}
	bot.OwnerID, bot.OwnerEmail = owner.ID, owner.Email
	bot.OfferedTo, bot.OfferedEmail, bot.SecretHash = "", "", ""
	_, err := c.NewUpdate().Model(bot).Column("owner_id", "offered_to", "secret_hash").WherePK().Exec(ctx)
	if err != nil {
		return err
	}
	return c.Record(ctx, action, bot.Name, before, after)
}

// Offer asks a member to become the bot's owner, in place of any who was asked before.
func Offer(ctx context.Context, c *models.Change, bot *models.Bot, email string) error {
	rights, err := RightsOf(ctx, c, c.Actor, bot)
	if err != nil {
		return err
	}
	if !rights.Offer {
		return errNotToOffer
	}
	heir, err := FindOwner(ctx, c, email)
	switch {
	case err != nil:
		return err
	case bot.IsOwnedBy(heir.ID):
		return models.Invalid("owner", "%s already owns this bot", heir.Email)
	case bot.IsOfferedTo(heir.ID):
		return models.Invalid("owner", "this bot is already offered to %s", heir.Email)
	}
	if err := storeOffer(ctx, c, bot, heir); err != nil {
		return err
	}
	if err := c.Record(ctx, "bot.offer", bot.Name, nil, models.Fields{"user": heir.Email}); err != nil {
		return err
	}
	return tellOfOffer(ctx, c, bot)
}

var errNotToOffer = models.Forbidden(
	"only its owner can offer a bot or, if it has none, someone with the %s permission", models.ClientsManage)

// EndOffer declines an offer, or withdraws it.
func EndOffer(ctx context.Context, c *models.Change, bot *models.Bot) error {
	rights, err := RightsOf(ctx, c, c.Actor, bot)
	action := "bot.withdraw"
	switch {
	case err != nil:
		return err
	case rights.Answer:
		action = "bot.decline"
	case !rights.Offer:
		return errNotToOffer
	case bot.OfferedTo == "":
		return models.Conflict("this bot is not offered to anyone")
	}
	before := models.Fields{"user": bot.OfferedEmail}
	if err := storeOffer(ctx, c, bot, new(models.User)); err != nil {
		return err
	}
	return c.Record(ctx, action, bot.Name, before, nil)
}

func storeOffer(ctx context.Context, c *models.Change, bot *models.Bot, heir *models.User) error {
	bot.OfferedTo, bot.OfferedEmail = heir.ID, heir.Email
	_, err := c.NewUpdate().Model(bot).Column("offered_to").WherePK().Exec(ctx)
	return err
}
