package web_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"

	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/rawjson"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestANewVersionOfACommandKeepsItsVariablesAndUnchangedTools(t *testing.T) {
	t.Parallel()
	app := New(t)
	const env, note = `{"name":"env","annotations":{"readOnlyHint":true},"inputSchema":{"type":"object"}}`,
		`{"name":"note","inputSchema":{"type":"object","properties":{%q:{"type":"string"}}}}`
	first := upstreamtest.NewStdio(t, upstreamtest.Options{Tools: []string{env, fmt.Sprintf(note, "text")}})
	later := upstreamtest.NewStdio(t, upstreamtest.Options{Tools: []string{env, fmt.Sprintf(note, "body")}})
	// It starts one or the other by the package that follows, as npx would.
	launcher := slices.Concat(
		[]string{"sh", "-c", `case $7 in *.0.0) exec "$1" "$2" "$3";; *) exec "$4" "$5" "$6";; esac`, "launcher"},
		first.Command, later.Command,
	)
	command := func(words string) string {
		return "command: " + string(rawjson.Must(slices.Concat(launcher, strings.Fields(words))))
	}
	edit := func(settings string) error { return app.TryApply("connections: [{name: up, "+settings+"}]", false) }
	// Values under six characters are not masked, so the test can see them.
	app.Connect("up", command("server@1.0.0 --api-key a-key-in-the-command"), "env: {KEY: abc}")
	editor := app.Client("editor")
	Contains(t, editor.Call("up_env", `{}`).Text(), "KEY=abc")

	Must(t, edit(command("server@1.1.0 --api-key (unchanged)")))
	Contains(t, editor.Call("up_env", `{}`).Text(), "KEY=abc")
	Equal(t, "tools, but for the one that changed", fmt.Sprint(namesFrom(editor.List(), "up_")), "[up_env]")
	editor.Call("up_env", `{"note":"a-key-in-the-command"}`)
	Equal(t, "calls to each version", fmt.Sprint(len(first.Calls()), len(later.Calls())), "1 2")
	Lacks(t, app.Dump(), "a-key-in-the-command")

	Contains(t, fmt.Sprint(edit(command("other@1.1.0 --api-key (unchanged)"))), "enter the value again")
	Contains(t, fmt.Sprint(edit(command("other@1.1.0")+", env: {KEY: (unchanged)}")), "none is stored")
	Must(t, edit(command("other@1.1.0")))
	Equal(t, "another program's tools", len(namesFrom(editor.List(), "up_")), 0)
	Must(t, edit("accept_tools: true"))
	seen := editor.Call("up_env", `{}`).Text()
	Contains(t, seen, "PATH=")
	Lacks(t, seen, "KEY=abc")
}

func TestTheFormBumpsAVersionAndMembersKeepTheirSecrets(t *testing.T) {
	t.Parallel()
	app, process := New(t), upstreamtest.NewStdio(t, upstreamtest.Options{})
	command := slices.Concat([]string{"sh", "-c", `exec "$@"`, "server@1.0.0"}, process.Command)
	app.Connect("up", "command: "+string(rawjson.Must(command)), "env: {KEY: abc}", "identity: {mode: user_secret, env: OWN}")
	app.SignIn("editor").Press("/accounts/up", "Connect", "secret", "own")
	admin := app.SignIn("admin")
	bumped := strings.Replace(shellquote.Join(command...), "1.0.0", "2.0.0", 1)
	admin.Press("/connections/up/edit", "Save and test", "command", bumped)
	Contains(t, app.Connection("up").Address(), "server@2.0.0")
	Contains(t, app.Client("editor").Call("up_env", `{}`).Text(), "KEY=abc", "OWN=own")
}
