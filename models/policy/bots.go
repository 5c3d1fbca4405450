package policy

import (
	"slices"
	"time"

	"github.com/behalf-gateway/behalf/models"
)

// BotStop is why a bot gets no token. It is empty for one that does.
type BotStop string

// What stops a bot, in the words of lists.
const (
	BotOwnerless      BotStop = "no owner"
	BotWithoutSecret  BotStop = "no secret"
	BotRevoked        BotStop = "revoked"
	BotNotAdmitted    BotStop = "not admitted"
	BotOwnerBanned    BotStop = "owner banned"
	BotOwnerSuspended BotStop = "owner suspended"
	BotOwnerLapsed    BotStop = "owner has no role"
)

var botStopSentences = map[BotStop]string{
	BotOwnerless:      "The bot has no owner. It is stopped until someone adopts it, and then has a new secret.",
	BotWithoutSecret:  "The bot has no secret yet. Its owner, or the operator, can make one.",
	BotRevoked:        "The bot's grant was revoked, and its secret with it. Its owner can make a new one.",
	BotNotAdmitted:    "The workspace does not admit this bot. An admin can allow it under Clients.",
	BotOwnerBanned:    "The bot's owner is banned. It is stopped until the ban ends, or someone adopts it.",
	BotOwnerSuspended: "The bot's owner is suspended. It is stopped until they sign on again, or someone adopts it.",
	BotOwnerLapsed:    "The roles of the bot's owner have ended. It is stopped until they get one, or someone adopts it.",
}

// Explain says what has stopped the bot, and what would start it.
func (s BotStop) Explain() string { return botStopSentences[s] }

// StopOf says why the bot gets no token. A pause or a plan is no stop: the bot's calls are told of those.
func (s *State) StopOf(bot *models.Bot, now time.Time) BotStop {
	switch {
	case bot.OwnerID == "":
		return BotOwnerless
	case bot.SecretHash == "":
		return BotWithoutSecret
	case !bot.HasLiveSecret():
		return BotRevoked
	}
	caller := Caller{Surface: models.SurfaceMCP, UserID: bot.OwnerID, Grant: bot.Grant}
	switch Decide(NewFacts(s, caller, now)).Code {
	case CodeInvalidToken:
		return BotNotAdmitted
	case CodeUserBanned:
		return BotOwnerBanned
	case CodeUserSuspended:
		return BotOwnerSuspended
	case CodeNoMembership:
		return BotOwnerLapsed
	}
	return ""
}

// PauseOf says, in the words of lists, what holds the calls of a bot that nothing stops. It is empty if nothing does.
func (s *State) PauseOf(bot *models.Bot) string {
	switch ofOwner := s.MemberPauses[bot.OwnerID].Pause; {
	case bot.Grant != nil && bot.Grant.PausedBy != "":
		return "paused"
	case ofOwner == models.PauseAll:
		return "owner paused"
	case s.Workspace.Pause == models.PauseAll:
		return "workspace paused"
	case ofOwner == models.PauseWrites || s.Workspace.Pause == models.PauseWrites:
		return "writes paused"
	}
	return ""
}

// whyBotGrantEnded words the end of a bot's grant for people, and says what its program can do.
func (s *State) whyBotGrantEnded(grant *models.Grant) (detail, advice string) {
	switch bot := s.Bot(grant.ClientID); {
	case bot == nil:
		return "The bot was deleted.", " Stop: its secret no longer works."
	case bot.OwnerID != grant.UserID && bot.OwnerID != "":
		return "The bot has a new owner.", " It needs the secret that they got."
	case bot.GrantID != grant.ID:
		return "The bot has a new secret.", " Fetch a new token with that."
	}
	return "The bot's grant was revoked.", " It needs a new secret from its owner."
}

// Bot returns the bot with this id, or nil.
func (s *State) Bot(id string) *models.Bot {
	if i := slices.IndexFunc(s.Bots, func(bot *models.Bot) bool { return bot.ID == id }); i >= 0 {
		return s.Bots[i]
	}
	return nil
}

// BotGrant returns the grant with this id if it is a bot's latest, and otherwise nil.
func (s *State) BotGrant(id string) *models.Grant {
	if !models.IsBotGrant(id) {
		return nil
	}
	if i := slices.IndexFunc(s.Bots, func(bot *models.Bot) bool { return bot.GrantID == id }); i >= 0 {
		return s.Bots[i].Grant
	}
	return nil
}

// BotsOf returns the bots that the user owns.
func (s *State) BotsOf(userID string) []*models.Bot {
	return slices.DeleteFunc(slices.Clone(s.Bots), func(bot *models.Bot) bool { return !bot.IsOwnedBy(userID) })
}

// isBot reports whether the caller is a bot.
func (c Caller) isBot() bool { return c.Grant != nil && c.Grant.IsBot() }

// ofBot words the remedies that are others for a bot, which nobody connects.
func (w fixWriter) ofBot() (fix Fix) {
	if !w.caller.isBot() {
		return fix
	}
	isDeleted := w.state.Bot(w.caller.Grant.ClientID) == nil
	switch {
	case w.remedy.Kind == Reconnect && isDeleted:
		fix = w.fix("A deleted bot cannot come back. Create a new one, and give its id and secret to the program", w.email)
	case isDeleted:
	case w.remedy.Kind == Invite:
		fix = w.fix("Adopt the bot, or offer it to a member", w.holders(models.ClientsManage))
	case w.remedy.Kind == Reconnect:
		fix = w.fix("Have the bot fetch a new token, with a new secret if its own has ended", "The bot's owner")
	case w.remedy.Kind == WidenGrant && w.tool != nil:
		fix = w.fix("Add "+w.tool.Name+" to the bot's list", "The bot's owner")
	}
	fix.OfBot = true
	return fix
}
