package web

import (
	"context"
	"errors"
	"net/url"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/bots"
	"github.com/behalf-gateway/behalf/models/grants"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/registry"
)

const demoBotName = "nightly-report"

var demoBotTools = []string{"list_pages", "warehouse_production_query", "warehouse_production_schema"}

var nightlyCalls = []demoCall{
	{"warehouse_production_schema", `{}`},
	{"warehouse_production_query", `{"sql":"SELECT placed_on, COUNT(*) AS orders FROM orders GROUP BY placed_on"}`},
	{"list_pages", `{"status":"published"}`},
}

// addBot gives the editor a bot, unless this stage has.
func (s *demoStage) addBot(ctx context.Context) error {
	if s.bot.ClientID != "" {
		return nil
	}
	return s.change(ctx, func(c *models.Change) (err error) {
		s.bot, err = createDemoBot(ctx, c)
		return err
	})
}

// botCaller gets a token as any bot does.
func (s *demoStage) botCaller(ctx context.Context) (guard.Caller, error) {
	login := grants.Login{ID: s.bot.ClientID, Secret: s.bot.Secret}
	issued, err := s.OAuth.ExchangeForBot(ctx, login, url.Values{"grant_type": {grants.BotGrantType}})
	if err != nil {
		return guard.Caller{}, err
	}
	return s.callerWith(issued.AccessToken)
}

// stageBot ends with a call that the bot's owner could make, but that is not on its list.
func (s *demoStage) stageBot(ctx context.Context) error {
	if err := s.addBot(ctx); err != nil {
		return unlessRefused(err) // the bot is there already, or its owner or its tools have been removed
	}
	caller, err := s.botCaller(ctx)
	if _, isStopped := errors.AsType[*grants.Failure](err); isStopped {
		return nil // its owner may have been banned
	} else if err != nil {
		return err
	}
	for _, call := range nightlyCalls {
		s.call(ctx, caller, call)
	}
	s.call(ctx, caller, demoCall{"create_page_draft", `{"title":"Orders by day"}`})
	return nil
}

func createDemoBot(ctx context.Context, c *models.Change) (none bots.Credentials, err error) {
	owner, err := bots.FindOwner(ctx, c, DemoEmail("editor"))
	if err != nil {
		return none, err
	}
	catalogue, err := registry.LoadCatalogue(ctx, c, c.Workspace.ID)
	if err != nil {
		return none, err
	}
	tools, err := catalogue.Parse(demoBotTools)
	if err != nil {
		return none, err
	}
	bot, err := bots.Create(ctx, c, demoBotName, owner, tools)
	if err != nil {
		return none, err
	}
	return bots.Rotate(ctx, c, bot)
}
