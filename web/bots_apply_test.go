package web_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models/config"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func exportedFile(app *App) string {
	text, err := config.Export(app.T.Context(), app.DB, app.Registry, app.WorkspaceID, Operator)
	Must(app.T, err)
	return string(text)
}

func TestAFileCarriesBotsButNoSecret(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	bot := addBot(app, "ci", "editor", "up_write", "up/reads", "_builtin/reads")
	addBot(app, "left", "viewer", "whoami")
	app.Remove("viewer")
	app.Apply("bots: [{name: plain, owner: editor@example.com}, {name: idle, owner: editor@example.com, tools: []}]")
	client, file := bot.run(), exportedFile(app)
	Contains(t, file, "tools: [_builtin/reads, up/reads, up_write]", "owner: nobody", "tools: ['*/reads']", "tools: []")
	Lacks(t, file, bot.Secret, bot.ClientID)

	events := len(app.Events())
	Must(t, app.TryApply(file, true))
	app.Apply("bots: [{name: ci}]")
	Equal(t, "events of files that change nothing", len(app.Events()), events)
	Equal(t, "the secret", bot.fetch(), "ok")
	Equal(t, "the token", client.Call("up_write", `{}`).Code(), "ok")

	withoutBots, _, _ := strings.Cut(file, "bots:")
	Must(t, app.TryApply(withoutBots, true))
	Contains(t, bot.fetch(), "invalid_client")
}

func TestABadBotInAFileChangesNothing(t *testing.T) {
	t.Parallel()
	app := New(t)
	before := app.Domain()
	for problem, entry := range map[string]string{
		`"who@example.com" is not a member`: "{name: b, owner: who@example.com}",
		`no tool named "absent"`:            "{name: b, owner: editor@example.com, tools: [whoami, absent]}",
		`no tool named "absent/*"`:          "{name: b, owner: editor@example.com, tools: [absent/*]}",
		"needs an owner":                    "{name: b}",
		"not a valid bot name":              "{name: a b, owner: editor@example.com}",
		"already listed":                    "{name: GOOD, owner: editor@example.com}",
		"tools has no value":                "{name: b, owner: editor@example.com, tools: }",
		"secret":                            "{name: b, owner: editor@example.com, secret: mine}",
	} {
		err := app.TryApply("bots: [{name: good, owner: editor@example.com}, "+entry+"]", false)
		Contains(t, fmt.Sprint(err), problem, "line 1")
	}
	Equal(t, "the data", app.Domain(), before)
}

func TestABotMayNameToolsOfAConnectionInTheSameFile(t *testing.T) {
	t.Parallel()
	app, up := New(t), upstreamtest.NewHTTP(t, upstreamtest.Options{})
	const file = `
connections: [{name: up, url: %q, environment: staging, accept_tools: true, access: {"role:editor": edit}}]
bots: [{name: ci, owner: editor@example.com, tools: [up_echo, up_typo]}]`
	app.Apply(fmt.Sprintf(file, up.URL))
	client := rotated(app, "ci").run()
	Equal(t, "the tool that it awaited", client.Call("up_echo", `{}`).Code(), "ok")
	Equal(t, "another", client.Call("up_write", `{}`).Code(), "not_delegated")
	Contains(t, exportedFile(app), "tools: [up_echo]")
	Contains(t, fmt.Sprint(app.TryApply(fmt.Sprintf(file, up.URL), false)), `no tool named "up_typo"`)
}
