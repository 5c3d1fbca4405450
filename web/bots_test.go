package web_test

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/bots"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// testBot is a bot's id and one of its secrets.
type testBot struct {
	*App
	bots.Credentials
}

// addBot makes a bot for NAME@example.com as the operator does.
func addBot(app *App, name, owner string, tools ...string) testBot {
	app.T.Helper()
	const file = "bots: [{name: %s, owner: %s@example.com, tools: [%s]}]"
	app.Apply(fmt.Sprintf(file, name, owner, strings.Join(tools, ", ")))
	return rotated(app, name)
}

func rotated(app *App, name string) testBot {
	app.T.Helper()
	made := testBot{App: app}
	app.Change(func(ctx context.Context, c *models.Change) error {
		bot, err := models.FindBot(ctx, c, app.WorkspaceID, name)
		if err == nil {
			made.Credentials, err = bots.Rotate(ctx, c, bot)
		}
		return err
	})
	return made
}

var shownCredentials = regexp.MustCompile(`(?s)(bot_\w+).*?([A-Z2-7]{52})`)

// botOn reads the page that shows a secret.
func botOn(app *App, page Response) testBot {
	app.T.Helper()
	match := shownCredentials.FindStringSubmatch(page.Words())
	if match == nil {
		app.T.Fatalf("no secret is shown: HTTP %d: %.1500s", page.Status, page.Words())
	}
	return testBot{app, bots.Credentials{ClientID: match[1], Secret: match[2]}}
}

func (b testBot) path() string { return "/bots/" + b.ClientID }

func (b testBot) post(path string, pairs ...string) Response {
	form := url.Values{"grant_type": {"client_credentials"}, "client_id": {b.ClientID}, "client_secret": {b.Secret}}
	return b.Stranger().Do(http.MethodPost, path, "application/x-www-form-urlencoded", withPairs(form, pairs).Encode())
}

// fetch asks for a token, and returns "ok" or OAuth's code with its description.
func (b testBot) fetch(pairs ...string) string {
	answer := b.post("/oauth/token", pairs...)
	if answer.Status == http.StatusOK {
		return "ok"
	}
	return fmt.Sprintf("%d %s: %s", answer.Status, field(answer, "error"), field(answer, "error_description"))
}

// run is one run of a job, with a token of its own.
func (b testBot) run() *Client {
	b.T.Helper()
	answer := b.post("/oauth/token")
	if answer.Status != http.StatusOK {
		b.T.Fatalf("the bot got no token: %s", answer.Body)
	}
	return &Client{T: b.T, URL: b.URL + "/mcp", Token: field(answer, "access_token"), Version: Legacy}
}

func TestABotGetsTokensAndCallsAsItsOwnerWithinItsList(t *testing.T) {
	t.Parallel()
	Core(t)
	app := New(t)
	up := app.ConnectHTTP("up", upstreamtest.Options{})
	bot := addBot(app, "ci", "viewer", "up_echo", "up_write")
	before := app.Domain()
	for _, style := range []oauth2.AuthStyle{oauth2.AuthStyleInHeader, oauth2.AuthStyleInParams} {
		config := clientcredentials.Config{
			ClientID: bot.ClientID, ClientSecret: bot.Secret, TokenURL: app.URL + "/oauth/token", AuthStyle: style,
			Scopes: []string{"mcp"}, EndpointParams: url.Values{"resource": {app.URL + "/mcp"}},
		}
		token, err := config.Token(t.Context())
		Must(t, err)
		Equal(t, "its lifetime", token.Extra("expires_in"), any(3600.0))
		Equal(t, "a refresh token", token.Extra("refresh_token"), nil)
		client := &Client{T: t, URL: app.URL + "/mcp", Token: token.AccessToken, Version: Legacy}
		Equal(t, "a listed tool", client.Call("up_echo", `{}`).Code(), "ok")
	}
	Equal(t, "what fetching tokens stores", app.Domain(), before)
	client := bot.run()
	Equal(t, "a listed tool that its owner may not use", client.Call("up_write", `{}`).Code(), "no_connection_access")
	Contains(t, client.Call("whoami", `{}`).Text(), "not_delegated", "not on this bot's list")
	Contains(t, app.SignIn("viewer").Get("/audit/"+app.LastAction().Ref).Words(), "Add whoami to the bot's list")
	Equal(t, "calls upstream", len(up.Calls()), 2)
	Equal(t, "for whom", app.LastAction().UserEmail+" "+app.LastAction().Client, "viewer@example.com ci")
	Contains(t, app.Stranger().Get("/.well-known/oauth-authorization-server").Body, `"client_credentials"`)
	Lacks(t, app.Dump(), bot.Secret)
}

func TestTheTokenEndpointRefusesWhatABotMayNotAsk(t *testing.T) {
	t.Parallel()
	app := New(t)
	bot, other := addBot(app, "ci", "editor", "whoami"), newOAuthClient(app)
	for want, pairs := range map[string][]string{
		"401 invalid_client: No bot":         {"client_secret", "wrong"},
		"401 invalid_client: No bot has":     {"client_secret", ""},
		"401 invalid_client: No bot has th":  {"client_id", "bot_absent"},
		"400 invalid_request":                {"grant_type", ""},
		"400 unauthorized_client: A bot":     {"grant_type", "authorization_code", "code", other.code()},
		"400 unauthorized_client: A bot get": {"grant_type", "refresh_token"},
		"400 unauthorized_client: Only a":    {"client_id", other.id},
		"400 unsupported_grant_type":         {"grant_type", "password"},
		"400 invalid_target: The resource":   {"resource", "https://other.example/mcp"},
		"400 invalid_target: A bot's":        {"resource", app.URL + "/site/demo/mcp"},
		"400 invalid_scope":                  {"scope", "site:demo"},
	} {
		Contains(t, bot.fetch(pairs...), want)
	}
	consent := other.user.Get(other.authorize("client_id", bot.ClientID))
	Contains(t, consent.Words(), "only by the grant type client_credentials")

	client := bot.run()
	Contains(t, bot.post("/oauth/revoke", "token", client.Token).Body, "unsupported_token_type")
	for range 20 {
		bot.fetch("client_secret", "wrong")
	}
	Contains(t, bot.fetch("client_secret", "wrong"), "429", "Too many wrong secrets")
	Equal(t, "the right secret meanwhile", bot.fetch(), "ok")
	Equal(t, "its token", client.Call("whoami", `{}`).Code(), "ok")
}

func TestABotsCardsGoToItsOwnerAndOutlastItsTokens(t *testing.T) {
	t.Parallel()
	mail := NewMailServer(t)
	app := New(t, mail.Use)
	up := app.ConnectHTTP("up", upstreamtest.Options{})
	app.Apply("rules: [{name: bots ask, when: 'client.bot', then: approve, approvers: requester}]")
	bot := addBot(app, "ci", "editor", "up_write")
	namesake, _ := app.NamedClient("editor", "ci")
	Equal(t, "a client with the bot's name", namesake.Call("up_write", `{}`).Code(), "ok")

	ref := bot.run().Call("up_write", `{"n":1}`).Refusal().Text("ref")
	Equal(t, "the next run joins the card", bot.run().Call("up_write", `{"n":1}`).Refusal().Text("ref"), ref)
	owner := app.SignIn("editor")
	Contains(t, owner.Get("/approvals/"+ref).Body, "through <b>ci</b> <span class=\"tag bot\">")
	app.AwaitNotices()
	Contains(t, mail.To("editor")[0].Text, "Bot: ci")
	owner.Press("/approvals/"+ref, "Approve")
	Equal(t, "a third run collects", bot.run().Call("check_approval", `{"ref":"`+ref+`"}`).Text(), `{"n":1}`)
	Equal(t, "runs", len(up.Calls()), 2)

	admin := app.SignIn("admin")
	explained := admin.Get("/explain?user=editor@example.com&tool=up_write&grant=" + app.LastAction().GrantID).Words()
	Contains(t, explained, "through ci bot", "bots ask")
	review := admin.Press("/rules/_new", "Review and save", "name", "no bots", "when", "client.bot", "then", "deny")
	Contains(t, review.Words(), "1 call in the last 7 days would have been refused")
}

func TestWhatEndsASecretCancelsAllThatRanUnderIt(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(testBot){
		"rotation": func(b testBot) { b.SignIn("editor").PressAndConfirm(b.path(), "Rotate the secret") },
		"transfer": func(b testBot) { b.Apply("bots: [{name: ci, owner: admin@example.com}]") },
		"deletion": func(b testBot) { b.SignIn("admin").PressAndConfirm(b.path(), "Delete this bot") },
		"revoking": func(b testBot) { b.SignIn("admin").PressAndConfirm("/clients", "Revoke ci") },
		"removal":  func(b testBot) { b.Remove("editor") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			app, held := New(t), NewHeld(t)
			app.Connect("up", "url: "+held.URL)
			app.Apply(writesNeedAnApprover)
			bot := addBot(app, "ci", "editor", "up/*")
			client := bot.run()
			ref := client.Call("up_write", `{}`).Refusal().Text("ref")
			running := client.Start(t.Context(), "up_echo", `{"held":1}`)
			held.Await(t, 1)

			end(bot)
			Equal(t, "the running call", (<-running).Code(), "cancelled")
			Eventually(t, "the card is cancelled", func() bool {
				card, err := approval.Get(t.Context(), app.DB, app.WorkspaceID, ref)
				return err == nil && card.State == approval.Cancelled
			})
			Equal(t, "the old token is refused", client.Call("up_echo", `{}`).Status >= http.StatusUnauthorized, true)
			Contains(t, bot.fetch(), " invalid_")
			Equal(t, "calls that arrived", len(held.Calls()), 0)
		})
	}
}

func TestABotStopsWithItsOwner(t *testing.T) {
	t.Parallel()
	mail := NewMailServer(t)
	app := New(t, mail.Use)
	bot, admin := addBot(app, "ci", "editor", "whoami"), app.SignIn("admin")
	client := bot.run()
	Equal(t, "adopting a bot that works", admin.Post(bot.path()+"/take").Status, http.StatusForbidden)

	const stops = "The ban stops their bot ci"
	Contains(t, admin.Get("/bans?email=editor@example.com").Words(), stops)
	Contains(t, admin.Follow(admin.Press("/bans", "Ban member", "email", "editor@example.com")).Words(), stops)
	Contains(t, bot.fetch(), "invalid_grant", "owner is banned")
	Equal(t, "its token", client.Call("whoami", `{}`).Code(), "user_banned")
	Contains(t, admin.Get(bot.path()).Words(), "Owner banned", "Adopt the bot")
	admin.Press("/bans", "Lift")
	Equal(t, "after the ban", bot.run().Call("whoami", `{}`).Code(), "ok")

	review := admin.Press("/members/"+app.User("editor").ID, "Remove from the workspace")
	Contains(t, review.Words(), "1 bot loses its owner, and stops until adopted", "ci")
	admin.Save(review)
	Contains(t, bot.fetch(), "invalid_grant", "has no owner")
	Contains(t, client.Call("whoami", `{}`).Body, "no_cms_membership", "until someone adopts it")
	app.AwaitNotices()
	Equal(t, "mails to the admin", len(mail.To("admin")), 1)
	Contains(t, mail.To("admin")[0].Text, bot.path())
	Contains(t, admin.Get("/bots").Words(), "ci has no owner")

	app.AddMember("editor", "editor")
	Contains(t, bot.fetch(), "invalid_grant", "has no owner")
	Equal(t, "its token once they are back", client.Call("whoami", `{}`).Code(), "invalid_token")
	Equal(t, "its last owner", app.SignIn("editor").Post(bot.path()+"/secret").Status, http.StatusForbidden)

	adopted := botOn(app, admin.Press(bot.path(), "Adopt the bot"))
	Contains(t, bot.fetch(), "invalid_client")
	Contains(t, adopted.run().Call("whoami", `{}`).Text(), "admin@example.com")
}

func TestABotStopsWhenTheProviderDropsItsOwner(t *testing.T) {
	t.Parallel()
	app := New(t)
	bot, issuer := addBot(app, "ci", "editor", "whoami"), app.UseIssuer()
	issuer.SignOn(app, Person("editor@example.com"))
	Equal(t, "before", bot.fetch(), "ok")
	issuer.RevokeAll()
	app.AgeSignOns()
	Contains(t, bot.fetch(), "invalid_grant", "owner is suspended")
	issuer.SignOn(app, Person("editor@example.com"))
	Equal(t, "once they have signed on", bot.fetch(), "ok")
}

func TestNobodyOwnsABotWithoutAccepting(t *testing.T) {
	t.Parallel()
	mail := NewMailServer(t)
	app := New(t, mail.Use)
	app.ConnectHTTP("up", upstreamtest.Options{})
	app.Apply(writesNeedAnApprover)
	app.AddMember("heir", "editor")
	bot, owner, heir := addBot(app, "ci", "editor", "up_write", "whoami"), app.SignIn("editor"), app.SignIn("heir")
	ref := bot.run().Call("up_write", `{"note":"of the old owner"}`).Refusal().Text("ref")
	app.SignIn("approver").Press("/approvals/"+ref, "Approve")
	Contains(t, bot.run().Call("check_approval", `{"ref":"`+ref+`"}`).Body, "old owner")

	before := app.Domain()
	Contains(t, owner.Press(bot.path(), "Offer the bot", "owner", "who@example.com").Words(), "is not a member")
	Equal(t, "taking it unasked", heir.Post(bot.path()+"/take").Status, http.StatusForbidden)
	for _, action := range []string{"", "/secret", "/offer", "/take"} {
		refused := app.SignIn("admin").Post(bot.path()+action, "owner", "admin@example.com", "mode", "reads")
		Equal(t, "an admin's POST to "+action, refused.Status, http.StatusForbidden)
	}
	Equal(t, "what the refusals changed", botRows(app.Domain()), botRows(before))

	owner.Press(bot.path(), "Offer the bot", "owner", "heir@example.com")
	Contains(t, bot.run().Call("whoami", `{}`).Text(), "editor@example.com")
	heir.Press(bot.path(), "Decline")
	Equal(t, "once declined", heir.Post(bot.path()+"/take").Status, http.StatusForbidden)

	owner.Press(bot.path(), "Offer the bot", "owner", "heir@example.com")
	stale := heir.Form(heir.Get(bot.path()), "Accept the bot")
	app.Apply("bots: [{name: ci, tools: [up/*, whoami]}]")
	Contains(t, stale.Submit().Words(), "list has changed")
	Equal(t, "the old secret meanwhile", bot.fetch(), "ok")

	client := botOn(app, heir.Press(bot.path(), "Accept the bot")).run()
	Contains(t, bot.fetch(), "invalid_client")
	Contains(t, client.Call("whoami", `{}`).Text(), "heir@example.com")
	Lacks(t, client.Call("check_approval", `{"ref":"`+ref+`"}`).Body, "old owner")
	repeat := client.Call("up_write", `{"note":"of the old owner"}`)
	Equal(t, "a repeat of the call", repeat.Code(), "awaiting_user_approval")
	Equal(t, "it has a card of its own", repeat.Refusal().Text("ref") != ref, true)
	for _, path := range []string{"/approvals/" + ref, "/audit/" + ref} {
		Lacks(t, heir.Get(path).Words(), "old owner")
	}
	Equal(t, "its last owner", owner.Get(bot.path()).Status, http.StatusForbidden)
	app.AwaitNotices()
	Contains(t, mail.To("heir")[0].Text, bot.path())
}

func botRows(dump string) string {
	return strings.Join(regexp.MustCompile(`(?m)^.*bot_.*$`).FindAllString(dump, -1), "\n")
}

func TestAMemberMakesABotAndSeesItsSecretOnce(t *testing.T) {
	t.Parallel()
	app := New(t)
	owner := app.SignIn("editor")
	form := owner.Form(owner.Get("/bots/_new"), "Create bot").With("name", "ci", "mode", "reads")
	bot := botOn(app, form.Submit())
	again := owner.Follow(form.Submit())
	Contains(t, again.Words(), "shown only once")
	Lacks(t, again.Body+owner.Get(bot.path()).Body+app.Dump()+app.Log.String(), bot.Secret)
	client := bot.run()
	Equal(t, "a read", client.Call("list_pages", `{}`).Code(), "ok")
	Equal(t, "a write", client.Call("create_page_draft", `{"title":"No"}`).Code(), "not_delegated")

	before := app.Domain()
	for problem, pairs := range map[string][]string{
		"already a bot named ci": {"name", "CI", "mode", "reads"},
		"not a valid bot name":   {"name", "<b>", "mode", "reads"},
		"cannot have everything": {"name", "all", "mode", "everything"},
		"no tool is chosen":      {"name", "none"},
	} {
		Contains(t, strings.ToLower(owner.Press("/bots/_new", "Create bot", pairs...).Words()), problem)
	}
	grant := "/grants/" + app.LastAction().GrantID
	Contains(t, owner.Post(grant, "mode", "reads", "expires", "2099-01-01T00:00").Words(), "the grant of a bot")
	Equal(t, "what the refusals changed", app.Domain(), before)

	review := owner.Press(bot.path(), "Review and save", "mode", "chosen", "source.builtin", "named", "tool", "whoami")
	Contains(t, review.Words(), "1 call in the last 7 days would have been refused", "1 bot gets another list")
	owner.Save(review)
	Equal(t, "the same token, taken off", client.Call("list_pages", `{}`).Code(), "not_delegated")
	Equal(t, "the same token, left on", client.Call("whoami", `{}`).Code(), "ok")
}

func TestABotCannotEscapeAPauseOrTheListOfClients(t *testing.T) {
	t.Parallel()
	app := New(t)
	admin, owner := app.SignIn("admin"), app.SignIn("editor")
	admin.PressAndConfirm("/clients/apps", "Admit only")
	Equal(t, "the operator's bot", addBot(app, "ops", "editor", "whoami").fetch(), "ok")
	made := owner.Press("/bots/_new", "Create bot", "name", "ci", "mode", "reads")
	Contains(t, made.Words(), "does not admit this bot")
	bot := botOn(app, made)
	Contains(t, bot.fetch(), "invalid_grant", "does not admit")
	admin.Press("/clients/apps", "Allow ci")
	Equal(t, "once allowed", bot.run().Call("whoami", `{}`).Code(), "ok")

	grant := &models.Grant{ID: app.LastAction().GrantID}
	app.Change(func(ctx context.Context, c *models.Change) error { return c.PauseGrant(ctx, grant) })
	bot = rotated(app, "ci")
	Equal(t, "paused, with a new secret", bot.run().Call("whoami", `{}`).Code(), "workspace_paused")
	admin.Press("/clients/apps", "Block ci")
	Contains(t, rotated(app, "ci").fetch(), "does not admit")
}

func TestTheMarkOfABotOutlivesItAndNoNameImitatesIt(t *testing.T) {
	t.Parallel()
	app := New(t)
	const mark = `class="tag bot"`
	admin := app.SignIn("admin")
	namesake, _ := app.NamedClient("editor", "ci")
	namesake.Call("whoami", `{}`)
	pages := func() []string {
		member, call := "/members/"+app.User("editor").ID, "/audit/"+app.LastAction().Ref
		return []string{"/audit?view=flat", "/audit?view=grouped", member, call, "/clients"}
	}
	for _, path := range pages() {
		Lacks(t, admin.Get(path).Body, mark)
	}
	bot := addBot(app, "ci", "editor", "whoami")
	bot.run().Call("whoami", `{}`)
	Contains(t, admin.Get("/clients").Body, mark)
	admin.PressAndConfirm(bot.path(), "Delete this bot")
	for _, path := range pages()[:4] {
		Contains(t, admin.Get(path).Body, mark)
	}
	for _, isBot := range []string{"true", "false"} {
		lines, _ := exported(app, audit.Export{Log: audit.LogActions}, "bot:"+isBot)
		Equal(t, "rows with bot:"+isBot, len(linesOf(t, lines)), 1)
		Contains(t, lines, `"bot":`+isBot)
	}
}

func TestPagesTellABotFromItsNamesakeAndSayWhatHoldsIt(t *testing.T) {
	t.Parallel()
	app := New(t)
	bot, admin := addBot(app, "ci", "editor", "whoami"), app.SignIn("admin")
	client := bot.run()
	namesake, _ := app.NamedClient("viewer", "ci")
	for _, caller := range []*Client{client, client, namesake} {
		caller.Call("whoami", `{}`)
	}
	Contains(t, admin.Get("/").Words(), "ci bot 2 ci 1")

	app.Apply("paused_members: {editor@example.com: all}")
	Contains(t, admin.Get("/bots").Words(), "Owner paused")
	app.Ban("editor")
	before := app.Domain()
	Equal(t, "an offer during a ban", admin.Post(bot.path()+"/offer", "owner", "viewer@example.com").Status, http.StatusForbidden)
	Equal(t, "what it changed", app.Domain(), before)

	app.Apply("bots: [{name: ci, owner: viewer@example.com}]")
	Contains(t, client.Call("whoami", `{}`).Body, "The bot has a new owner")
	admin.PressAndConfirm(bot.path(), "Delete")
	Contains(t, client.Call("whoami", `{}`).Body, "The bot was deleted")
}

func TestExplainAnswersForABotOnlyIfItIsNamed(t *testing.T) {
	t.Parallel()
	app := New(t)
	bot := addBot(app, "ci", "editor", "whoami")
	bot.run()
	ask := func(client string) guard.Answers {
		answers, err := app.Guard.Explain(t.Context(), Operator, guard.Question{
			WorkspaceID: app.WorkspaceID, Email: "editor@example.com", Surface: models.SurfaceMCP,
			Tool: "whoami", Client: client,
		})
		Must(t, err)
		return answers
	}
	Equal(t, "the grant, with only a bot", ask("").Chosen.Grant.ID, "")
	Equal(t, "the clients listed", len(ask("").Explain().Clients), 1)
	Equal(t, "the grant of the named bot", ask("ci").Chosen.Grant.Client, "ci")

	app.SignIn("admin").PressAndConfirm(bot.path(), "Delete")
	Equal(t, "clients, once it is deleted", len(ask("").Clients), 0)
	Equal(t, "refused", ask("").Chosen.Obstacle != nil, false)
	Lacks(t, explainPage(app, "whoami", ""), "The bot was deleted")
	Contains(t, ask("ci").Chosen.Fixes[0].Change, "Create a new one")

	addBot(app, "ci", "editor", "whoami").run()
	_, own := app.NamedClient("editor", "ci")
	namesake := ask("ci").Chosen.Grant
	app.Change(func(ctx context.Context, c *models.Change) error { return c.RevokeGrant(ctx, namesake) })
	Equal(t, "the grant, where the bot's namesake is revoked", ask("").Chosen.Grant.ID, own)
}
