package impact

import (
	"reflect"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/bots"
	"github.com/behalf-gateway/behalf/models/policy"
)

var (
	orphaned   = fate{"loses its owner, and stops", "lose their owner, and stop", " until adopted."}
	handedOver = fate{"gets", "get", " another owner. Old secrets and tokens end, and open cards are cancelled."}
	deleted    = fate{"is", "are", " deleted. Secrets and tokens end, and open cards are cancelled."}
	relisted   = fate{"gets", "get", " another list of tools."}
)

// botFacts groups the bots by what becomes of them.
func (c *comparison) botFacts() (facts []Fact) {
	counts, names := map[fate]int{}, map[fate][]string{}
	for _, old := range c.before.Bots {
		fate := fateOfBot(old, c.after.Bot(old.ID))
		counts[fate]++
		if bots.MaySee(c.reader.Actor, old) {
			names[fate] = append(names[fate], old.Name)
		}
	}
	for _, fate := range []fate{orphaned, handedOver, deleted, relisted} {
		if count := counts[fate]; count > 0 {
			facts = append(facts, Fact{Text: counted(count, "bot", fate.one, fate.many) + fate.rest, Names: names[fate]})
		}
	}
	return facts
}

func fateOfBot(old, bot *models.Bot) fate {
	switch {
	case bot == nil:
		return deleted
	case bot.OwnerID != old.OwnerID && bot.OwnerID == "":
		return orphaned
	case bot.OwnerID != old.OwnerID:
		return handedOver
	case !reflect.DeepEqual(bot.BotTools, old.BotTools):
		return relisted
	}
	return fate{}
}

// withBotList gives a bot's past call the list that the bot has in this state.
func withBotList(state *policy.State, caller policy.Caller, botName string) policy.Caller {
	if caller.Grant == nil || !caller.Grant.IsBot() {
		return caller
	}
	for _, bot := range state.BotsOf(caller.UserID) {
		if bot.Name == botName {
			caller.Grant = new(*caller.Grant)
			caller.Grant.Scope = bot.Scope
		}
	}
	return caller
}
