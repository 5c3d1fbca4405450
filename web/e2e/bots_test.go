package e2e

import (
	"os/exec"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/behalf-gateway/behalf/models/bots"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestTheOperatorsBotServesTheTypeScriptClients(t *testing.T) {
	t.Parallel()
	modules, app := nodeFile(t, ""), New(t)
	cli := commandsFor(t, app)
	credentials := func(args ...string) (printed bots.Credentials) {
		Must(t, json.Unmarshal([]byte(cli.run(args...)), &printed, json.RejectUnknownMembers(true)))
		return printed
	}
	job := func(label string, bot bots.Credentials) string {
		args := []string{"testdata/bot.cjs", modules, app.URL + "/mcp", label, bot.ClientID, bot.Secret}
		output, err := exec.CommandContext(t.Context(), "node", args...).CombinedOutput()
		Must(t, err)
		return string(output)
	}
	first := credentials("bot", "create", "ci", "--owner", "editor@example.com", "--tools", "whoami,list_pages")
	for _, label := range []string{"v1", "v2"} {
		output := job(label, first)
		Contains(t, output, "list_pages", "editor@example.com")
		Lacks(t, output, "get_page")
	}

	before := app.Domain()
	for problem, args := range map[string][]string{
		"already a bot":   {"create", "ci", "--owner", "editor@example.com"},
		"is not a member": {"create", "b", "--owner", "who@example.com"},
		"no tool named":   {"create", "b", "--owner", "editor@example.com", "--tools", "whoami,absent"},
		"names no tool":   {"create", "b", "--owner", "editor@example.com", "--tools", ""},
		"already owns":    {"transfer", "ci", "--owner", "editor@example.com"},
		"no bot named":    {"rotate", "absent"},
	} {
		Contains(t, cli.fail("", append([]string{"bot"}, args...)...), problem)
	}
	Equal(t, "what the refusals changed", app.Domain(), before)

	Contains(t, cli.run("member", "remove", "editor@example.com"), "Their bot ci is stopped")
	Contains(t, cli.run("bot", "list"), "no owner", "list_pages, whoami")
	Contains(t, cli.fail("", "bot", "rotate", "ci"), "has no owner")
	second := credentials("bot", "transfer", "ci", "--owner", "viewer@example.com")
	Contains(t, job("v2", first), "threw")
	Contains(t, job("v2", second), "viewer@example.com")
	Equal(t, "its id", credentials("bot", "rotate", "ci").ClientID, first.ClientID)
	cli.run("bot", "delete", "ci")

	credentials("bot", "create", "plain", "--owner", "viewer@example.com")
	Contains(t, cli.run("bot", "list"), "active", "*/reads")
	_, warnings, err := cli.try("bots: [{name: filed, owner: viewer@example.com}]", "apply", "-")
	Must(t, err)
	Contains(t, warnings, "behalf bot rotate filed")
	cli.run("audit", "verify")
}
