package web

import (
	"context"
	"errors"
	"net/url"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/bots"
	"github.com/behalf-gateway/behalf/models/grants"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/registry"
)

const demoBotName = "nightly-report"

var demoBotTools = []string{"list_pages", "warehouse_production_query", "warehouse_production_schema"}

// demoBotCalls ends with one that its owner could make, but that is not on its list.
var demoBotCalls = []demoCall{
	{"warehouse_production_schema", `{}`},
	{"warehouse_production_query", `{"sql":"SELECT placed_on, COUNT(*) AS orders FROM orders GROUP BY placed_on"}`},
	{"list_pages", `{"status":"published"}`},
	{"create_page_draft", `{"title":"Orders by day"}`},
}

// addDemoBot gives the editor a bot, which gets a token as any bot does, and calls with it.
func (a *App) addDemoBot(ctx context.Context, workspaceID string) error {
	var credentials bots.Credentials
	err := a.DB.Change(ctx, workspaceID, models.Operator(models.SurfaceCLI), func(c *models.Change) (err error) {
		credentials, err = createDemoBot(ctx, c)
		return err
	})
	if models.HasCode(err, models.CodeInvalid) || models.HasCode(err, models.CodeConflict) {
		return nil // the bot is there already, or its owner or its tools have been removed
	} else if err != nil {
		return err
	}
	login := grants.Login{ID: credentials.ClientID, Secret: credentials.Secret}
	issued, err := a.OAuth.ExchangeForBot(ctx, login, url.Values{"grant_type": {grants.BotGrantType}})
	if _, isStopped := errors.AsType[*grants.Failure](err); isStopped {
		return nil // its owner may have been banned
	} else if err != nil {
		return err
	}
	session, err := a.Tokens.Verify(issued.AccessToken)
	if err != nil {
		return err
	}
	caller := guard.Caller{
		WorkspaceID: workspaceID, UserID: session.UserID, Surface: models.SurfaceMCP,
		GrantID: session.GrantID, SessionID: session.ID,
	}
	for _, call := range demoBotCalls {
		a.Guard.Call(ctx, guard.Request{Caller: caller, Tool: call.tool, Arguments: jsontext.Value(call.arguments)})
	}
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
