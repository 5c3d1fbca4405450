package web_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestWrongFilesNameTheirLineAndChangeNothing(t *testing.T) {
	t.Parallel()
	app := New(t)
	// Each file starts with a valid change, which must be undone too.
	const start = "plan: unlimited\nconnections:\n  - name: up\n    url: http://127.0.0.1:1/mcp\n"
	before := app.Domain()
	for _, c := range []struct{ rest, want string }{
		{"    acess: {}", `line 5: unknown key "acess" in an entry of connections`},
		{"colour: red", `line 5: unknown key "colour" in the file`},
		{"    url: http://127.0.0.1:2", `line 5: mapping key "url" already defined`},
		{"    environment: prod", "line 5: environment must be one of development, staging, production"},
		{"    kind: ftp", "line 5: kind must be one of"},
		{"    command: npx -y server", "line 5: command must be a list"},
		{"    command: [a]", "line 4: a connection has a url or a command, not both"},
		{"    accept_tools: maybe", "line 5: accept_tools must be true or false"},
		{"    headers: {X-Key: '${BEHALF_TEST_UNSET}'}", "line 5: the environment variable BEHALF_TEST_UNSET is not set"},
		{"    headers: {X-Key: \"a\\nb\"}", "line 5: the value of X-Key holds a line break"},
		{"    headers: {X-Key: '${KEY:-none}'}", "line 5: a variable is written ${NAME}"},
		{"    access:", "line 5: access has no value"},
		{"builtin_tools: {publish_page: {surfaces: [mcp]}}", "line 5: publish_page can never be put on mcp"},
		{"builtin_tools: {approve_page: {risk: low}}", "line 5: approve_page always needs a person"},
		{"    env: {A: b}", "line 5: env belongs to a command"},
		{"    access:\n      role:editor: edit\n      role:edtor: view", `line 7: there is no role "edtor"`},
		{"    access:\n      stranger@example.com: view", "line 6: stranger@example.com is not a member"},
		{"    access:\n      role:editor: write", "line 6: access must be one of view, edit, own"},
		{"    tools:\n      rm:\n        surfaces: [reader]", "line 7: surfaces must be one of mcp, assistant"},
		{"    tools:\n      rm: {effect: destructive, confirm: false}", "line 6: \"rm\" may be destructive"},
		{"  - name: UP\n    url: http://127.0.0.1:2", "line 5: a connection named up already exists"},
		{"  - name: two words", `line 5: "two words" is not a valid connection name`},
		{"  - {name: other, url: 'http://me:pw@127.0.0.1:2'}", "line 5: the url must not hold a user or password"},
		{"members:\n  - {email: nobody, roles: [viewer]}", `line 6: "nobody" is not an email address`},
		{"members:\n  - email: a@example.com\n    roles: [boss]", `line 7: there is no role "boss"`},
		{"members: [{email: admin@example.com, roles: [viewer]}]", "the last admin must stay"},
		{"roles: [{name: admin, permissions: []}]", "line 5: admin is a built-in role"},
		{"roles: [{name: ops, permissions: [root]}]", "line 5: permissions must be one of"},
		{"\tbad: indent", "line 5 is indented with a tab"},
		{"    kind:\u00a0mcp\n    prefix: a", "line 5 has a no-break space"},
		{"    headers: {X-Key: ${KEY}}", "needs its quotes"},
		{"  - name: app\n    kind: openapi\n    spec: apply_test.go", "line 7: apply_test.go: not valid YAML"},
		{"---\nplan: none", "line 5: a second document"},
	} {
		Contains(t, fmt.Sprint(app.TryApply(start+c.rest, false)), c.want)
	}
	Contains(t, fmt.Sprint(app.TryApply("```yaml\n"+start+"```", false)), "line 1 is a Markdown code fence")
	Contains(t, fmt.Sprint(app.TryApply("# nothing", false)), "the file is empty")
	Contains(t, fmt.Sprint(app.TryApply(strings.Repeat("#", 9<<20), false)), "limit of 8 MiB")
	Equal(t, "stored data", app.Domain(), before)
}

func TestAFileGivesTheSameResultHoweverItWasSaved(t *testing.T) {
	t.Setenv("BEHALF_TEST_KEY", "a: b\tc # not a comment")
	app := New(t)
	upstream := upstreamtest.NewHTTP(t, upstreamtest.Options{})
	clean := `roles:
  - {name: analyst, description: Reads the café's data, permissions: [audit.read]}
members:
  - {email: ana@example.com, roles: [analyst]}
connections:
  - name: up
    url: ` + upstream.URL + `
    headers: {X-Key: "${BEHALF_TEST_KEY}", X-Text: "$${KEPT}"}
    accept_tools: true
    access: {"role:analyst": view}
`
	app.Apply(clean)
	Equal(t, "the new member's call", app.Client("ana").Call("up_echo", `{}`).Code(), "ok")
	header := upstream.Calls()[0].Header
	Equal(t, "headers", header.Get("X-Key")+"|"+header.Get("X-Text"), "a: b\tc # not a comment|${KEPT}")

	utf16 := "\xff\xfe"
	for _, r := range clean {
		utf16 += string([]byte{byte(r), byte(r >> 8)})
	}
	events := len(app.Events())
	for name, saved := range map[string]string{
		"again": clean, "with a byte order mark and CRLF": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), "as UTF-16": utf16,
		"with markers": "---\n" + clean + "---\n", "in other case": strings.NewReplacer("ana@", "Ana@", "X-Key", "x-key", "true", `"true"`).Replace(clean),
	} {
		app.Apply(saved)
		Equal(t, "events when applied "+name, len(app.Events()), events)
	}
}

func TestPruneRemovesWhatTheFileDoesNotName(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectStdio("kept", upstreamtest.Options{}, "tools: {echo: {surfaces: []}}")
	process := app.ConnectStdio("dropped", upstreamtest.Options{})
	app.Apply("roles: [{name: spare, permissions: []}]")
	editor, viewer := app.Client("editor"), app.Client("viewer")
	const file = `
members: [{email: admin@example.com, roles: [admin]}, {email: editor@example.com, roles: [editor]}]
connections: [{name: kept, access: {editor@example.com: view}}]`
	app.Apply(file)
	Equal(t, "without prune", viewer.Call("dropped_echo", `{}`).Code()+" "+editor.Call("kept_echo", `{}`).Code(), "ok unknown_tool")

	Must(t, app.TryApply(file, true))
	Equal(t, "the member", viewer.Call("kept_echo", `{}`).Code(), "no_cms_membership")
	Equal(t, "the connection", editor.Call("dropped_echo", `{}`).Code(), "unknown_tool")
	Equal(t, "the tool's settings", editor.Call("kept_echo", `{}`).Code(), "ok")
	roles, err := models.ListRoles(t.Context(), app.DB, app.WorkspaceID)
	Must(t, err)
	Lacks(t, models.RoleNames(roles), "spare")
	Eventually(t, "its process has ended", func() bool { return noneAlive(process.PIDs()) })
}

func TestAnExportKeepsDocumentsIdentitiesAndDatabases(t *testing.T) {
	t.Parallel()
	w, api, app := newWarehouse(t), newShelves(t), New(t)
	document := filepath.Join(t.TempDir(), "shelves.yaml")
	Must(t, os.WriteFile(document, []byte(shelvesDocument), 0o600))
	w.connect(app, "wh", "read_only: true", "max_calls: 3")
	api.connect(app, "identity: {mode: user_secret, header: X-Api-Key, list_as: editor@example.com}", "operations: {tags: [shelf], search: get, block: [sudo]}")
	app.Connect("trusted", "kind: openapi", "url: "+api.URL, "spec: "+document, "identity: {header: X-User, value: email_local, domain: example.com}")
	app.Connect("oauth", "kind: openapi", "url: "+api.URL, "spec: "+api.URL+"/spec.yaml?key=secret-in-the-query",
		"identity: {mode: oauth, issuer: "+api.URL+", client_id: 0012, client_secret: the-client-secret, scopes: [repo]}")
	app.SignIn("editor").Press("/accounts/lib", "Connect", "secret", ownSecret)

	exported := app.SignIn("admin").Get("/settings/export").Body
	Contains(t, exported, "read_only: true", "max_calls: 3", "block: [sudo]", "list_as: editor@example.com", "domain: example.com", `client_id: "0012"`)
	Lacks(t, exported, w.dsn, "secret-in-the-query", "the-client-secret", ownSecret)
	before := app.Events()
	Must(t, app.TryApply(exported, true))
	Equal(t, "further events", strings.Join(app.Events()[len(before):], "\n"), "")
	for tool, arguments := range map[string]string{"wh_schema": `{}`, "lib_getShelf": aShelf, "trusted_getShelf": aShelf} {
		Equal(t, tool, app.Client("editor").Call(tool, arguments).Code(), "ok")
	}
}
