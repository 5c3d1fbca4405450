package dashboard

import (
	"time"

	"github.com/behalf-gateway/behalf/handlers/once"
	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/bots"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/registry"
	"github.com/behalf-gateway/behalf/views"
)

// Bots lists the bots that the visitor may see.
func Bots(v *Visit) error {
	catalogue, err := registry.LoadCatalogue(v.ctx, v.DB, v.workspaceID())
	if err != nil {
		return err
	}
	list := views.BotList{Paging: v.paging(), Waiting: bots.WaitingFor(v.State.Bots, v.Actor)}
	shown := only(v.State.Bots, func(bot *models.Bot) bool {
		return bots.MaySee(v.Actor, bot) && v.matches(bot.Name, bot.OwnerEmail, bot.ID)
	})
	for _, bot := range views.PageOf(&list.Paging, shown) {
		list.Bots = append(list.Bots, v.describeBot(bot, catalogue))
	}
	return v.render(views.Bots(v.shell(), list))
}

func (v *Visit) describeBot(bot *models.Bot, catalogue *registry.Catalogue) views.ShownBot {
	return views.ShownBot{
		Bot: bot, Stop: v.State.StopOf(bot, time.Now()), Pause: v.State.PauseOf(bot),
		Entries: v.State.Offered(catalogue.Entries(bot.BotTools)),
	}
}

// NewBot offers the form for a bot of the visitor's own.
func NewBot(v *Visit) error { return v.showNewBot(formOf("mode", "chosen")) }

func (v *Visit) showNewBot(form views.Form) error {
	return v.render(views.NewBot(v.shell(), v.grantableSources(models.Scope{}), form))
}

// CreateBot makes a bot for the visitor, with its first secret.
func CreateBot(v *Visit) error {
	var bot *models.Bot
	var credentials bots.Credentials
	err := v.changeWithState(func(c *models.Change, state *policy.State) error {
		scope, err := v.typedScope(state, models.Scope{})
		if err != nil {
			return err
		}
		if bot, err = bots.Create(v.ctx, c, v.FormValue("name"), v.User, models.BotTools{Scope: scope}); err != nil {
			return err
		}
		credentials, err = bots.Rotate(v.ctx, c, bot)
		return err
	})
	if err != nil {
		return v.retry(err, v.showNewBot)
	}
	return v.showSecret(bot, credentials)
}

// showSecret answers with the secret itself, so that neither the session nor the form's stored answer holds it.
func (v *Visit) showSecret(bot *models.Bot, credentials bots.Credentials) error {
	once.HoldsSecret(v)
	page := views.BotSecretPage{
		Bot: bot, Credentials: credentials, Issuer: v.OAuth.Issuer(), Endpoint: v.Tokens.Resource(),
	}
	// The secret is shown even if the state cannot be read, since there is no second time.
	if state, err := v.Guard.State(v.ctx, v.workspaceID()); err == nil {
		v.State = state
		page.Stop = state.StopOf(bot, time.Now())
	}
	return v.render(views.BotSecret(v.shell(), page))
}

// bot is the one that the address names, as q has it.
func (v *Visit) bot(q models.Querier) (*models.Bot, error) {
	return bots.Get(v.ctx, q, v.workspaceID(), v.Actor, v.Param("id"))
}

// onBot makes a change of a function that needs the bot as it is under the workspace's lock.
func (v *Visit) onBot(fn func(*models.Change, *models.Bot) error) func(*models.Change) error {
	return func(c *models.Change) error {
		bot, err := v.bot(c)
		if err != nil {
			return err
		}
		return fn(c, bot)
	}
}

// Bot shows one bot, with what the visitor may do to it.
func Bot(v *Visit) error { return v.showBot(formOf()) }

func (v *Visit) showBot(form views.Form) error {
	bot, err := v.bot(v.DB)
	if err != nil {
		return err
	}
	catalogue, err := registry.LoadCatalogue(v.ctx, v.DB, v.workspaceID())
	if err != nil {
		return err
	}
	page := views.BotPage{ShownBot: v.describeBot(bot, catalogue), Form: form, Seen: catalogue.Fields(bot.BotTools)}
	if page.Rights, err = bots.RightsOf(v.ctx, v.DB, v.Actor, bot); err != nil {
		return err
	}
	if page.Rights.Run {
		page.Sources = v.grantableSources(bot.Scope)
	}
	page.ListForm = scopeForm(bot.Scope)
	if form.Has("mode") {
		page.ListForm = form
	}
	return v.render(views.Bot(v.shell(), page))
}

// retryOnBot shows the bot's page again, unless the visitor may not use the form at all.
func (v *Visit) retryOnBot(err error) error {
	if models.HasCode(err, models.CodeForbidden) {
		return err
	}
	return v.retry(err, v.showBot)
}

// requireSeenList refuses a form whose author saw another list than the bot has now.
func (v *Visit) requireSeenList(c *models.Change, bot *models.Bot) error {
	catalogue, err := registry.LoadCatalogue(v.ctx, c, c.Workspace.ID)
	if err == nil && v.unchanged("", catalogue.Fields(bot.BotTools)) != nil {
		return models.Conflict("the bot's list has changed since you opened this page, so nothing was done: look again")
	}
	return err
}

// SetBotTools replaces the list of one of the visitor's bots.
func SetBotTools(v *Visit) error {
	shown, err := v.bot(v.DB)
	if err != nil {
		return err
	}
	if err := bots.RequireOwner(v.Actor, shown); err != nil {
		return err
	}
	change := func(c *models.Change, state *policy.State) error {
		bot, err := v.bot(c)
		if err != nil {
			return err
		}
		scope, err := v.typedScope(state, bot.Scope)
		if err != nil {
			return err
		}
		if err := v.requireSeenList(c, bot); err != nil {
			return err
		}
		return bots.SetTools(v.ctx, c, bot, models.BotTools{Scope: scope})
	}
	return v.propose(proposal{
		title: "Change a bot's list", next: shown.Path(), done: "The list is saved. It binds the next call.",
		change: change, form: v.showBot,
	})
}

// RotateBot makes a new secret. It asks first if that ends one which works.
func RotateBot(v *Visit) error {
	bot, err := v.bot(v.DB)
	if err != nil {
		return err
	}
	var credentials bots.Credentials
	rotate := v.onBot(func(c *models.Change, locked *models.Bot) (err error) {
		bot = locked
		credentials, err = bots.Rotate(v.ctx, c, locked)
		return err
	})
	show := func() error { return v.showSecret(bot, credentials) }
	if bot.HasLiveSecret() {
		return v.askToChange(views.Question{
			Title: "Replace the secret of " + bot.Name + "?", Yes: "Replace it", Cancel: bot.Path(),
			Consequence: "Its secret and tokens stop working at once, and its running calls and open cards are cancelled.",
		}, rotate, show)
	}
	if err := v.change(rotate); err != nil {
		return err
	}
	return show()
}

// OfferBot asks a member to become a bot's owner.
func OfferBot(v *Visit) error {
	var offered *models.Bot
	err := v.change(v.onBot(func(c *models.Change, bot *models.Bot) error {
		offered = bot
		return bots.Offer(v.ctx, c, bot, v.FormValue("owner"))
	}))
	if err != nil {
		return v.retryOnBot(err)
	}
	return v.done(offered.Path(), "Offered to "+offered.OfferedEmail+". Nothing changes until they accept.")
}

// EndBotOffer declines an offer, or withdraws it.
func EndBotOffer(v *Visit) error {
	var next, message string
	err := v.change(v.onBot(func(c *models.Change, bot *models.Bot) error {
		next, message = bot.Path(), "The offer is withdrawn."
		if bot.IsOfferedTo(v.Actor.UserID) {
			next, message = "/bots", "You declined "+bot.Name+"."
		}
		return bots.EndOffer(v.ctx, c, bot)
	}))
	if err != nil {
		return err
	}
	return v.done(next, message)
}

// TakeBot accepts a bot that is offered to the visitor, or adopts one whose owner is away.
func TakeBot(v *Visit) error {
	var taken *models.Bot
	var credentials bots.Credentials
	err := v.change(v.onBot(func(c *models.Change, bot *models.Bot) (err error) {
		taken = bot
		if credentials, err = bots.Take(v.ctx, c, bot); err != nil {
			return err
		}
		return v.requireSeenList(c, bot)
	}))
	if err != nil {
		return v.retryOnBot(err)
	}
	return v.showSecret(taken, credentials)
}

// DeleteBot deletes a bot.
func DeleteBot(v *Visit) error {
	bot, err := v.bot(v.DB)
	if err != nil {
		return err
	}
	remove := v.onBot(func(c *models.Change, locked *models.Bot) error { return bots.Delete(v.ctx, c, locked) })
	return v.askToChange(views.Question{
		Title: "Delete the bot " + bot.Name + "?", Yes: "Delete it", Cancel: bot.Path(),
		Consequence: "Its secret and tokens stop working at once, and its running calls and open cards are cancelled. " +
			"Its past calls stay in the trail.",
	}, remove, func() error { return v.done("/bots", "Deleted the bot "+bot.Name+".") })
}
