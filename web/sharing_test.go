package web_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/registry"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

const wasReset = "your state on up was reset"

var (
	processOrSession = regexp.MustCompile(`(?m)^(TMPDIR=|Mcp-Session-Id: ).+`)
	ownHome          = regexp.MustCompile(`(?m)^HOME=(.+)`)
)

// servedBy tells which process or session serves a client.
func servedBy(client *Client) string {
	return processOrSession.FindString(client.Call("up_env", `{}`).Text())
}

func TestEachMemberHasTheirOwnProcessOrSessionUnlessItIsShared(t *testing.T) {
	t.Parallel()
	for _, transport := range []string{"command", "url"} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			app := New(t)
			if transport == "url" {
				app.ConnectHTTP("up", upstreamtest.Options{})
			} else {
				app.ConnectStdio("up", upstreamtest.Options{})
			}
			editor, viewer, admin := app.Client("editor"), app.Client("viewer"), app.SignIn("admin")
			first := servedBy(editor)
			Equal(t, "it is named", first != "", true)
			Equal(t, "another member's is the same", servedBy(viewer) == first, false)
			Equal(t, "the member's other client", servedBy(app.Client("editor")), first)
			Contains(t, admin.Get("/connections/up").Words(), "One for each member", "2")

			admin.Save(admin.Press("/connections/up/edit", "Review and save", "sharing", "shared"))
			Equal(t, "once it is shared", servedBy(viewer), servedBy(editor))
			Contains(t, admin.Get("/connections/up").Words(), "Shared by all its users", "open tabs")
		})
	}
}

func TestAStatelessServerCostsOneRequestForEachCall(t *testing.T) {
	t.Parallel()
	app := New(t)
	server := app.ConnectHTTP("up", upstreamtest.Options{Modern: true})
	editor, viewer := app.Client("editor"), app.Client("viewer")
	Equal(t, "the first member", editor.Call("up_echo", `{}`).Code(), "ok")
	before := server.Requests()
	Equal(t, "the second member", viewer.Call("up_echo", `{}`).Code(), "ok")
	Equal(t, "requests for the second", server.Requests()-before, 1)
	Equal(t, "links of members' own", app.Guard.Connections.Process(app.Connection("up").ID).Members, 0)
}

func TestTheIdlestProcessMakesRoomAndItsMemberIsToldOnce(t *testing.T) {
	t.Parallel()
	app := New(t, func(c *web.Config) { c.Limits.PersonalProcesses = 2 })
	app.ConnectStdio("up", upstreamtest.Options{})
	app.AddMember("third", "editor")
	editor, viewer, third := app.Client("editor"), app.Client("viewer"), app.Client("third")
	kept := servedBy(editor)
	for _, client := range []*Client{viewer, editor, third} {
		Lacks(t, client.Call("up_echo", `{}`).Body, wasReset)
	}
	Equal(t, "the process that was used since", servedBy(editor), kept)

	answer := viewer.Call("up_echo", `{"n":1}`)
	Equal(t, "the tool's own answer", answer.Text(), `{"n":1}`)
	Contains(t, string(answer.Result().Get("content")), wasReset, "make room")
	for _, place := range []string{"_meta", "structuredContent"} {
		Contains(t, answer.Result().Object(place).Text("behalf/reset"), wasReset)
	}
	Lacks(t, viewer.Call("up_echo", `{}`).Body, wasReset)
}

func TestMoreMembersThanProcessesAreAllServedAtOnce(t *testing.T) {
	t.Parallel()
	app := New(t, func(c *web.Config) { c.Limits.PersonalProcesses = 3 })
	process := app.ConnectStdio("up", upstreamtest.Options{})
	var clients []*Client
	for i := range 12 {
		app.AddMember(fmt.Sprint("m", i), "editor")
		clients = append(clients, app.Client(fmt.Sprint("m", i)))
	}
	var answers []<-chan Answer
	for _, client := range clients {
		answers = append(answers, client.Start(t.Context(), "up_wait", `{"ms":50}`))
	}
	for _, answer := range answers {
		Equal(t, "a call", (<-answer).Code(), "ok")
	}
	alive := slices.DeleteFunc(process.PIDs(), func(pid int) bool { return !upstreamtest.Alive(pid) })
	Equal(t, "processes left", len(alive), 3)
}

func TestAHungProcessIsReplacedAndASlowOneIsNot(t *testing.T) {
	t.Parallel()
	app := New(t, func(c *web.Config) { c.Limits.CallTimeout = 2 * time.Second })
	server := app.ConnectStdio("up", upstreamtest.Options{Tools: readTools("env", "wait", "freeze")})
	slow, hung, impatient := app.Client("editor"), app.Client("viewer"), app.Client("admin")
	app.Apply("connections: [{name: up, access: {'role:editor': edit, 'role:viewer': view, 'role:admin': view}}]")
	impatient.Version = Modern
	kept, replaced, abandoned := servedBy(slow), servedBy(hung), servedBy(impatient)

	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	before := len(server.Calls())
	left := impatient.Start(ctx, "up_freeze", `{}`)
	Eventually(t, "the call has arrived", func() bool { return len(server.Calls()) > before })
	hangUp()
	<-left
	waiting, frozen := slow.Start(t.Context(), "up_wait", forever), hung.Start(t.Context(), "up_freeze", `{}`)
	Eventually(t, "the gateway has noticed", func() bool {
		return slices.ContainsFunc(app.Actions(), func(a *models.Action) bool { return a.Status == models.StatusCancelled })
	})
	next := impatient.Start(t.Context(), "up_env", `{}`)
	Contains(t, (<-frozen).Text(), "time limit")
	Contains(t, (<-waiting).Text(), "time limit")

	Equal(t, "the slow one", servedBy(slow), kept)
	answer := hung.Call("up_env", `{}`)
	Equal(t, "the next call", answer.Code(), "ok")
	Contains(t, answer.Body, wasReset, "stopped answering")
	Lacks(t, answer.Text(), replaced)
	answer = <-next
	Equal(t, "the call after a caller gave up", answer.Code(), "ok")
	Lacks(t, answer.Text(), abandoned)
}

func TestOneUsersSlowCallsLeavePlacesForOthers(t *testing.T) {
	t.Parallel()
	app := New(t)
	server := app.ConnectHTTP("up", upstreamtest.Options{}, "max_calls: 8")
	viewer := app.Client("viewer")
	for range 8 {
		viewer.Start(t.Context(), "up_wait", forever)
	}
	Eventually(t, "the viewer's share runs", func() bool { return len(app.Actions()) == 8 && len(server.Calls()) >= 6 })
	Equal(t, "another member's call", app.Client("editor").Call("up_echo", `{}`).Code(), "ok")
	Equal(t, "calls that were sent", len(server.Calls()), 7)
}

func TestAMembersProcessAndFolderEndWithTheirMembership(t *testing.T) {
	t.Parallel()
	app := New(t)
	process := app.ConnectStdio("up", upstreamtest.Options{})
	homeOf := func(name string) string {
		return ownHome.FindStringSubmatch(app.Client(name).Call("up_env", `{}`).Text())[1]
	}
	staying, leaving := homeOf("editor"), homeOf("viewer")
	app.Remove("viewer")
	Eventually(t, "the process ends", func() bool { return noneAlive(process.PIDs()[2:]) })
	Equal(t, "the other member's process", noneAlive(process.PIDs()[1:2]), false)

	app.Restart()
	Eventually(t, "the folder is removed", func() bool {
		_, err := os.Stat(leaving)
		return os.IsNotExist(err)
	})
	_, err := os.Stat(staying)
	Must(t, err)
}

func TestThePageShowsTheLineThatAllowsADeniedPath(t *testing.T) {
	t.Parallel()
	app := New(t)
	if !app.Guard.Connections.Process("").CanConfine {
		t.Skip("needs Landlock")
	}
	settings := filepath.Join(t.TempDir(), "settings")
	Must(t, os.WriteFile(settings, nil, 0o600))
	// The script puts the path together, so that no argument names it.
	script := fmt.Sprintf(`cat %s$(echo ings) && exec "$@"`, strings.TrimSuffix(settings, "ings"))
	command := slices.Concat([]string{"sh", "-c", script, "sh"}, upstreamtest.NewStdio(t, upstreamtest.Options{}).Command)
	app.Connect("up", "command: "+string(rawjson.Must(command)))

	line := "paths: {read: [" + settings + "]}"
	admin := app.SignIn("admin")
	Contains(t, admin.Get("/connections/up").Words(), "Failing", "Confined", line)
	Lacks(t, app.SignIn("editor").Get("/connections/up").Words(), settings)

	app.Apply("connections:\n  - name: up\n    " + line)
	Equal(t, "with that line", app.Client("editor").Call("up_echo", `{}`).Code(), "ok")
	Lacks(t, admin.Get("/connections/up").Words(), "last denied")

	app.Apply("connections: [{name: up, paths: {}, sandbox: false}]")
	Equal(t, "without a sandbox", app.Client("editor").Call("up_echo", `{}`).Code(), "ok")
	Contains(t, admin.Get("/connections/up").Words(), "unconfined")
}

func TestOnlyTheOperatorWidensWhatAServerReaches(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectStdio("up", upstreamtest.Options{})
	app.AddMember("deputy", "admin")
	admin := models.Actor{UserID: app.User("deputy").ID, Email: "deputy@example.com"}
	before := app.Domain()
	for name, isolation := range map[string]registry.Isolation{"sandbox": {Sandbox: new(false)}, "paths": {Paths: &models.Paths{Read: []string{"/srv"}}}} {
		err := app.DB.Change(t.Context(), app.WorkspaceID, admin, func(c *models.Change) error {
			_, err := registry.SaveConnection(t.Context(), c, app.Key, registry.ConnectionSpec{Name: "up", Isolation: isolation})
			return err
		})
		Contains(t, fmt.Sprint(name, ": ", err), "only the operator")
	}
	for setting, problem := range map[string]string{
		"sharing: all": "sharing must be one of", "paths: {read: [~/docs]}": "${HOME}", "allow_superuser: true": "kind sql",
		"sharing: shared, identity: {mode: user_secret, env: KEY}": "cannot share",
		"url: 'https://example.com/mcp', sandbox: false":           "belongs to a command",
	} {
		Contains(t, fmt.Sprint(app.TryApply("connections: [{name: up, "+setting+"}]", false)), problem)
	}
	Equal(t, "the database", app.Domain(), before)
}

func TestThePageSaysWhatALineThatAllowsWritingGivesAway(t *testing.T) {
	t.Parallel()
	app := New(t)
	if !app.Guard.Connections.Process("").CanConfine {
		t.Skip("needs Landlock")
	}
	folder := t.TempDir()
	Must(t, os.WriteFile(filepath.Join(folder, "other.txt"), nil, 0o600))
	command := upstreamtest.NewStdio(t, upstreamtest.Options{}).Command
	app.Connect("up", "command: "+string(rawjson.Must(command)), "env: {MEMORY_FILE_PATH: "+filepath.Join(folder, "memory.json")+"}")
	page := app.SignIn("admin").Get("/connections/up").Words()
	Contains(t, page, "paths: {write: ["+folder+"]}", "would then share what they write there")
	Lacks(t, page, "way out of its sandbox")
}
