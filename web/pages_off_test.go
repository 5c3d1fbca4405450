package web_test

import (
	"context"
	"fmt"
	"html"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// pagesOff is a workspace that never had Pages on, and whose lists name its tools and permissions all the same.
func pagesOff(t *testing.T) (app *App, bot testBot) {
	app = New(t).Another("acme")
	app.ConnectHTTP("up", upstreamtest.Options{})
	app.Apply(`roles:
  - {name: writer, permissions: [pages.write, audit.read]}
  - {name: people, permissions: [members.manage, roles.manage, bans.manage, audit.read]}
builtin_tools: {list_pages: {surfaces: [assistant]}}
rules: [{name: notes, when: 'has(args.note)', then: approve}]`)
	for _, role := range []string{"editor", "viewer", "approver", "support", "writer", "people"} {
		app.AddMember("acme-"+role, role)
	}
	app.AddMember("admin", "admin") // the operator
	return app, addBot(app, "nightly", "acme-editor", "list_pages", "up_echo")
}

var (
	pageLink = regexp.MustCompile(`href="(/[^"#]*)`)
	// particulars is what tells one row's address from the next one's. Of the trail's queries, a few are enough.
	particulars = regexp.MustCompile(
		`(/(?:members|grants|approvals|audit)/)\w*\d\w*.*|(/audit\?).*q=.*|((?:user|role|copy|tool)=)[^&]*`)
	theSwitch = regexp.MustCompile(`(?s)<b>Pages</b>.*?</form>`)
)

// crawl opens every route without a parameter, and one address of each shape that a page links to.
func crawl(t *testing.T, v *Visitor, queue ...string) (opened []string) {
	for _, page := range guardedPages() {
		if page.Method == http.MethodGet && !strings.Contains(page.Path, ":") {
			queue = append(queue, page.Path)
		}
	}
	seen := map[string]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		path := queue[0]
		shape := particulars.ReplaceAllString(path, "$1$2$3")
		// The export keeps all that is stored, and the admin log all that was done.
		isWhole := path == "/settings/export" || strings.Contains(path, "log=admin")
		if seen[shape] || isWhole || strings.HasPrefix(path, "/static/") {
			continue
		}
		seen[shape] = true
		page := v.Get(path)
		if page.Status == http.StatusOK {
			opened = append(opened, path)
		}
		body := strings.ReplaceAll(page.Body, `value="`+html.EscapeString(path)+`"`, "") // where its forms return to
		if path == "/settings" {
			body = theSwitch.ReplaceAllString(body, "")
		}
		LacksPages(t, path, body)
		for _, link := range pageLink.FindAllStringSubmatch(page.Body, -1) {
			queue = append(queue, html.UnescapeString(link[1]))
		}
	}
	return opened
}

func TestAWorkspaceWithPagesOffMeetsNothingOfIt(t *testing.T) {
	t.Parallel()
	app, bot := pagesOff(t)
	for _, name := range []string{"admin", "editor", "viewer", "approver", "support", "writer", "people"} {
		v := app.SignIn("admin")
		if name == "admin" {
			v.Post("/workspace", "workspace", "acme")
		} else {
			name = "acme-" + name
			v = app.SignIn(name)
		}
		client, searcher := app.Client(name), app.Searcher(name)
		for what, answer := range map[string]Answer{
			"tools/list": client.List(), "whoami": client.Call("whoami", `{}`), "a search's list": searcher.List(),
			"find_tools": searcher.Call("find_tools", `{"query":"list"}`), "a card": client.Call("up_echo", `{"note":"n"}`),
			"an unknown tool": client.Call("nothing", `{}`), "explain": client.Call("explain_access", `{"tool":"nothing"}`),
		} {
			LacksPages(t, name+": "+what, answer.Body)
		}
		LacksPages(t, "instructions", app.SDK(name, Legacy, nil).InitializeResult().Instructions)
		opened := crawl(t, v, "/audit?log=readers", "/audit/completions?q=source:", "/rules/_new?template=bulk+scheduling",
			"/explain?tool=nothing", "/roles/"+roleID(app, "writer"), bot.path())
		Equal(t, name+" opens many pages", len(opened) > 12, true)
		if name == "admin" {
			Contains(t, strings.Join(opened, " "), "/members/", "/roles/r", "/rules/l", "/grants/", "/bots/bot", "/tools/named/")
			Contains(t, v.Get("/settings").Words(), "Switch Pages on")
		}
	}

	LacksPages(t, "a new admin log", app.Another("new").SignIn("new-admin").Get("/audit?log=admin").Body)
	admin, people := app.SignIn("acme-admin"), app.SignIn("acme-people")
	viewer := "/members/" + app.User("acme-viewer").ID
	review := admin.Press(viewer, "Review and save", "roles", "editor", "roles", "writer")
	Contains(t, review.Words(), "audit.read")
	LacksPages(t, "the review of roles", review.Body)
	before := app.Domain()
	for what, refusal := range map[string]Response{
		"an invite": people.Post("/invites", "emails", "ana@example.com", "roles", "viewer"),
		"a ban":     people.Post("/bans", "email", "acme-viewer@example.com"),
	} {
		Contains(t, refusal.Words(), "This involves the rights of the viewer role")
		LacksPages(t, what, refusal.Body)
	}
	Equal(t, "after refusals", app.Domain(), before)
}

func roleID(app *App, name string) string {
	roles, err := models.ListRoles(app.T.Context(), app.DB, app.WorkspaceID)
	Must(app.T, err)
	return models.RoleNamed(roles, name).ID
}

func TestSavingWhilePagesIsOffKeepsWhatIsHidden(t *testing.T) {
	t.Parallel()
	app, bot := pagesOff(t)
	setPages := func(on bool) {
		app.Change(func(ctx context.Context, c *models.Change) error { return c.SetPages(ctx, on) })
	}
	setPages(true)
	app.Delegate("acme-editor", "get_page", "whoami", "list_connections")
	client, grant := app.NamedClient("acme-editor", "laptop")
	app.NarrowGrant(grant, models.Scope{Tools: []string{"get_page", "list_connections", "whoami"}})
	client.Call("get_page", `{"pageId":"none"}`)
	setPages(false)

	admin, editor := app.SignIn("acme-admin"), app.SignIn("acme-editor")
	save := func(v *Visitor, path string, pairs ...string) {
		t.Helper()
		review := v.Press(path, "Review and save", pairs...)
		LacksPages(t, "the review on "+path, review.Body)
		v.Save(review)
	}
	onlyWhoami := []string{"source." + models.BuiltInSource, "named", "tool", "whoami"}
	save(admin, "/roles/"+roleID(app, "writer"), "permissions", "members.read")
	save(admin, "/tools", "whoami.risk", "high")
	save(editor, "/delegation", onlyWhoami...)
	save(editor, bot.path(), onlyWhoami...)
	narrowed := editor.Post("/grants/"+grant, append(onlyWhoami, "mode", "chosen")...)
	Equal(t, "narrowing the grant", narrowed.Status, http.StatusSeeOther)

	Contains(t, strings.Join(strings.Fields(app.Export()), " "),
		"[pages.write, members.read]", "list_pages: surfaces: [assistant]", "[list_pages, whoami]", "site:")
	Contains(t, admin.Get("/audit?view=flat").Words(), "get_page")
	setPages(true)
	var listed []string
	for name := range client.List().Tools() {
		listed = append(listed, name)
	}
	slices.Sort(listed)
	Equal(t, "the client's tools", fmt.Sprint(listed), "[check_approval get_page whoami]")
}

func TestReadersPastCallsStayWhenPagesGoesOff(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.Stranger().Get(models.SitePath(web.DemoWorkspace) + "?q=sesame")
	app.Apply("settings: {pages: false}")
	admin := app.SignIn("admin")
	Lacks(t, admin.Get("/audit").Words(), "Readers")
	Contains(t, admin.Get("/audit?log=readers").Words(), "search_docs")
}
