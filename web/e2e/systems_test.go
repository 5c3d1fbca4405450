package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

const giteaConnections = `
connections:
  - name: git
    kind: openapi
    environment: staging
    spec: %[1]s/swagger.v1.json
    url: %[1]s/api/v1
    identity: {header: %[2]s, value: email_local, domain: example.com}
    operations: {block: [sudo]}
    accept_tools: true
    access: {"role:editor": edit, "role:viewer": edit}
  - name: own
    kind: openapi
    spec: %[1]s/swagger.v1.json
    url: %[1]s/api/v1
    identity: {mode: oauth, issuer: "%[1]s", client_id: %[3]s, client_secret: %[4]s}
    operations: {tags: [repository, user]}
    accept_tools: true
    access: {"role:editor": edit, "role:viewer": edit}
`

func TestGiteasOwnPermissionsAnswerEachUser(t *testing.T) {
	t.Parallel()
	g, s := startGitea(t), install(t).demo()
	g.addUser("editor")
	g.addUser("viewer")
	id, secret := g.oauthApp(s.url + "/accounts/own/callback/demo")
	s.feed(fmt.Sprintf(giteaConnections, g.url, giteaUserHeader, id, secret), "apply", "-")
	editor, viewer := s.client(s.token("editor", "agent")), s.client(s.token("viewer", "agent"))
	operations := 0
	for name := range editor.List().Tools() {
		if strings.HasPrefix(name, "git_") {
			operations++
		}
	}
	Equal(t, "operations", operations, 467)
	Equal(t, "a write", editor.Call("git_createCurrentUserRepo", `{"body":{"name":"plans","private":true}}`).Code(), "ok")

	for name, client := range map[string]*Client{"editor": editor, "viewer": viewer} {
		link := client.Call("own_userGetCurrent", `{}`).Refusal().Text("url")
		b := signIn(t, s.url, name)
		b.open("/accounts")
		b.inspect("accounts")
		b.open(strings.TrimPrefix(link, s.url))
		b.press("Connect own")
		g.authorize(b, name)
		b.sees("Your account is connected")
		b.inspect("account-connected")
	}
	const repository = `{"owner":"editor","repo":"plans"}`
	for _, prefix := range []string{"git_", "own_"} {
		Contains(t, editor.Call(prefix+"repoGet", repository).Text(), `"full_name":"editor/plans"`)
		Contains(t, viewer.Call(prefix+"userGetCurrent", `{}`).Text(), `"login":"viewer"`)
		refused := viewer.Call(prefix+"repoGet", repository)
		Equal(t, "another's private repository is an error", refused.Result().IsTrue("isError"), true)
		Contains(t, refused.Text(), "HTTP 404")
	}
	Equal(t, "sudo", viewer.Call("git_repoGet", `{"owner":"editor","repo":"plans","sudo":"editor"}`).Code(), "invalid_arguments")
}

func TestAnAdminConnectsAnAppAndADatabase(t *testing.T) {
	t.Parallel()
	s := install(t).demo()
	b := signIn(t, s.url, "admin")
	b.open("/connections/warehouse_production")
	b.sees("SQLite has no grants", "warehouse_production_execute")
	b.inspect("connection-sql")
	b.open("/connections/_new")
	b.inspect("connection-new-mcp")
	b.press("SQL database")
	b.inspect("connection-new-sql")
	b.press("OpenAPI app")
	b.fill("Name", "app")
	b.fill("Environment", "development")
	b.fill("URL", s.url)
	b.fill("At a URL", s.url+"/api/openapi.json")
	b.toggle("Each member's own OAuth account")
	b.inspect("connection-new-openapi")
	b.toggle("Each member's own secret")
	b.press("Add")
	b.sees("To review")
	b.inspect("connection-openapi")
	b.fill("Pick by name", "campaign")
	b.press("Pick")
	b.press("Accept selected")
	b.press("Save")
	b.sees("Accepted 3 tools")
	b.press("Your account")
	b.inspect("account-secret")
	b.open("/connections")
	b.inspect("connections-kinds")
}

func TestAPersonReviewsAChangedToolAndAStatement(t *testing.T) {
	t.Parallel()
	offer := func(argument string) []string {
		return []string{`{"name":"find","description":"Finds books.","inputSchema":{"type":"object","properties":{"` + argument + `":{"type":"string"}}},"annotations":{"readOnlyHint":true}}`}
	}
	s, up := withUpstream(t, upstreamtest.Options{Tools: offer("author")})
	up.SetTools(offer("publisher"))
	b := signIn(t, s.url, "admin")
	b.open("/connections/up")
	b.press("Test")
	b.sees("What changed", "author", "publisher")
	b.inspect("connection-changed")

	link := s.client(s.token("admin", "agent")).Call("warehouse_production_execute", `{"sql":"DELETE FROM orders WHERE id < 10"}`).Refusal().Text("url")
	b.open(strings.TrimPrefix(link, s.url))
	b.sees("DELETE FROM orders WHERE id < 10", "Approve and change data with SQL")
	b.inspect("card-sql")
}
