package bots

import (
	"context"

	"github.com/behalf-gateway/behalf/models"
)

// Rights is what an actor may do with one bot.
type Rights struct {
	// Run is its owner's: to make its secret, and to change its list.
	Run bool
	// Adopt is for those who manage clients, while its owner is gone or has no rights, as under a ban.
	Adopt bool
	// Offer is to offer it to a member, and to withdraw the offer.
	Offer bool
	// Answer is to accept or decline an offer.
	Answer bool
	Delete bool
}

// RightsOf says what the actor may do with the bot.
func RightsOf(ctx context.Context, q models.Querier, actor models.Actor, bot *models.Bot) (Rights, error) {
	if actor.IsAgent() {
		return Rights{}, nil
	}
	rights := Rights{
		Run: speaksForOwner(actor, bot), Answer: bot.IsOfferedTo(actor.UserID), Delete: mayDelete(actor, bot),
	}
	if actor.UserID != "" && actor.Can(models.ClientsManage) {
		_, err := models.LoadActor(ctx, q, bot.WorkspaceID, bot.OwnerID, models.SurfaceMCP)
		rights.Adopt = models.HasCode(err, models.CodeForbidden)
		if err != nil && !rights.Adopt {
			return Rights{}, err
		}
	}
	// An offer stands until it is answered, so one made during a ban could take the bot from an owner who is back.
	rights.Offer = rights.Run || rights.Adopt && bot.OwnerID == ""
	return rights, nil
}

// SeesAll reports whether the actor may know of every bot.
func SeesAll(actor models.Actor) bool {
	return actor.Can(models.AccessRead) || actor.Can(models.ClientsManage)
}

// MaySee reports whether the actor may open the bot's page.
func MaySee(actor models.Actor, bot *models.Bot) bool {
	return SeesAll(actor) || bot.IsOwnedBy(actor.UserID) || bot.IsOfferedTo(actor.UserID)
}

// Get returns a bot that the actor may see.
func Get(
	ctx context.Context, q models.Querier, workspaceID string, actor models.Actor, id string,
) (*models.Bot, error) {
	bot, err := models.GetBot(ctx, q, workspaceID, id)
	if err == nil && !MaySee(actor, bot) {
		return nil, models.Forbidden("this bot is not yours, and your role lacks the %s permission", models.AccessRead)
	}
	return bot, err
}

// RequireOwner refuses all but the bot's owner and the operator.
func RequireOwner(actor models.Actor, bot *models.Bot) error {
	if !speaksForOwner(actor, bot) {
		return models.Forbidden("only its owner can make a bot's secret or change its list, since it borrows their rights")
	}
	return nil
}

// WaitingFor returns the bots that are offered to the actor and, if they could adopt them, those that have no owner.
func WaitingFor(all []*models.Bot, actor models.Actor) (waiting []*models.Bot) {
	for _, bot := range all {
		if bot.IsOfferedTo(actor.UserID) || bot.OwnerID == "" && bot.OfferedTo == "" && actor.Can(models.ClientsManage) {
			waiting = append(waiting, bot)
		}
	}
	return waiting
}

// isOperator is true only on the command line. In the dashboard an operator is an admin like any other.
func isOperator(actor models.Actor) bool { return actor.Surface == models.SurfaceCLI }

func speaksForOwner(actor models.Actor, bot *models.Bot) bool {
	return isOperator(actor) || bot.IsOwnedBy(actor.UserID) && !actor.IsAgent()
}

func mayDelete(actor models.Actor, bot *models.Bot) bool {
	return speaksForOwner(actor, bot) || actor.Can(models.ClientsManage) && !actor.IsAgent()
}
