package web_test

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/handlers/dashboard"
	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// mayUse is written from the description of the roles, apart from the route table that it checks.
func mayUse(role, method, path string) bool {
	route := method + " " + path
	is := func(patterns ...string) bool {
		return regexp.MustCompile(`^(` + strings.Join(patterns, "|") + `)$`).MatchString(route)
	}
	own := is(`GET /(audit(/:ref|/values|/completions)?|connect|grants/:id|account|explain|delegation)?`, `\w+ /(approvals|requests|assistant|accounts).*`, `POST /(audit/export|connect|grants/:id(/revoke)?|account/(password|passkeys/:id)|delegation(/narrow)?)`)
	readsPages := is(`GET /(pages(/:id)?|campaigns)`)
	// The bot is another member's, who is banned: an admin may adopt it, which the bare form then fails to do.
	if is(`\w+ /bots/:id.*`) {
		return role == "admin" && !is(`POST /bots/:id(/secret|/offer.*)?`) || role == "support" && method == http.MethodGet
	}
	own = own || is(`\w+ /bots(/_new)?`)
	switch role {
	case "admin":
		return true
	case "editor":
		return own || is(`\w+ /(pages|campaigns).*`)
	case "support":
		own = own || is(`GET /access`, `POST /access/export`)
		return own || is(`GET /(audit/checkpoint|members(/:id)?|roles|bans|rules|tools(/named/:name)?|clients(/apps)?|connections(/:name)?|delegation/members(/:id)?)`)
	}
	return own || readsPages
}

// furnish gives the workspace one of everything, and returns how to turn a route into a path that names them.
func furnish(app *App) func(route string) string {
	app.ConnectHTTP("classified", upstreamtest.Options{})
	app.Apply("roles: [{name: classified-role, permissions: [pages.read]}]")
	app.AddMember("classified-member", "viewer")
	chat := app.SignIn("classified-member").Post("/assistant/run", "tool", "classified_echo").Header.Get("Location")
	app.AwaitChats()
	app.Apply("rules: [{name: classified-rule, when: 'has(args.note)', then: approve}]")
	app.Client("classified-member").Call("classified_echo", `{"note":"classified"}`)
	bot := addBot(app, "classified-bot", "classified-member", "classified_echo")
	app.Ban("classified-member")
	Eventually(app.T, "the ban cancels the card", func() bool { return app.LastAction().Status == models.StatusCancelled })
	app.AddWebhook("classified-webhook")
	app.SignIn("admin").Press("/invites", "Make invite links", "emails", "classified-invite@example.com")
	first := func(query string) (id string) {
		Must(app.T, app.DB.NewRaw(query).Scan(app.T.Context(), &id))
		return id
	}
	user := app.User("classified-member").ID
	names := strings.NewReplacer(
		"/members/:id", "/members/"+user, "/users/:id", "/users/"+user, "/pages/:id", "/pages/draft-post", "/campaigns/:id", "/campaigns/42",
		"/roles/:id", "/roles/"+first("SELECT id FROM roles WHERE NOT built_in"), "/bans/:id", "/bans/"+first("SELECT id FROM bans"),
		"/invites/:id", "/invites/"+first("SELECT id FROM invites"), "/grants/:id", "/grants/"+app.LastAction().GrantID,
		"/approvals/:ref", "/approvals/"+app.LastAction().ApprovalRef, "/named/:name", "/named/classified_echo", "/rules/:id", "/rules/"+first("SELECT id FROM rules WHERE name = 'classified-rule'"),
		"/assistant/:id", chat, "/audit/:ref", "/audit/"+app.LastAction().Ref, "/connections/:name", "/connections/classified", "/accounts/:name", "/accounts/classified", ":workspace", web.DemoWorkspace,
		"/bots/:id", bot.path(),
		"/webhooks/:id", "/webhooks/"+first("SELECT id FROM webhooks"),
	)
	return names.Replace
}

func guardedPages() []web.Page {
	return slices.DeleteFunc(slices.Clone(web.Pages), func(page web.Page) bool {
		return page.Needs[0] == dashboard.Public || page.Needs[0] == dashboard.SignedIn
	})
}

func visit(v *Visitor, page web.Page, path string) Response {
	if page.Method == http.MethodGet {
		return v.Get(path)
	}
	if path == "/assistant/run" {
		return v.Post(path, "tool", "whoami", "extra", "not JSON") // a run would go on after the response
	}
	return v.Post(path, "pause", "all", "pages", "off", "plan", "none")
}

func TestEveryRouteAdmitsExactlyTheRolesThatItShould(t *testing.T) {
	t.Parallel()
	for _, role := range web.DemoRoles {
		t.Run(role, func(t *testing.T) {
			t.Parallel()
			app := New(t)
			pathOf, v := furnish(app), app.SignIn(role)
			for _, page := range guardedPages() {
				route, allowed := page.Method+" "+page.Path, mayUse(role, page.Method, page.Path)
				before := app.Domain()
				response := visit(v, page, pathOf(page.Path))
				Equal(t, route+" fails", response.Status >= http.StatusInternalServerError, false)
				// Every member may use this route, but not on another member's grant.
				refused := !allowed || role != "admin" && (page.Path == "/grants/:id/revoke" || page.Path == "/grants/:id/resume")
				if strings.HasPrefix(page.Path, "/approvals/:ref") && role != "admin" && role != "support" {
					Equal(t, route+" of another's card is refused", response.Status >= http.StatusBadRequest, true)
					continue
				}
				refused = refused || page.Path == "/approvals/:ref/reveal"
				Equal(t, route+" is forbidden", response.Status == http.StatusForbidden, refused)
				if refused {
					Equal(t, route+" changes nothing", app.Domain(), before)
					Lacks(t, response.Words(), "classified")
				}
			}
		})
	}
}

func TestNoRouteServesAnOutsider(t *testing.T) {
	t.Parallel()
	app := New(t)
	pathOf := furnish(app)
	app.AddMember("second-admin", "admin")
	app.AddMember("third-admin", "admin")
	outsiders := map[*Visitor]int{app.Stranger(): http.StatusSeeOther, app.SignIn("second-admin"): http.StatusForbidden, app.SignIn("third-admin"): http.StatusForbidden}
	app.Remove("second-admin")
	app.Ban("third-admin")
	before := app.Domain()
	for v, want := range outsiders {
		for _, page := range guardedPages() {
			response := visit(v, page, pathOf(page.Path))
			Equal(t, page.Method+" "+page.Path, response.Status, want)
			Lacks(t, response.Words(), "classified")
		}
	}
	Equal(t, "the data", app.Domain(), before)
}

func TestAnotherWorkspacesAdminReachesNothingOfThisOne(t *testing.T) {
	t.Parallel()
	app := New(t)
	pathOf, other := furnish(app), app.Another("other")
	other.Apply("settings: {pages: true}")
	v := other.SignIn("other-admin")
	ours := func() []string {
		return slices.DeleteFunc(strings.Split(app.Domain(), "\n"), func(row string) bool { return strings.Contains(row, other.WorkspaceID) })
	}
	before := ours()
	for _, page := range guardedPages() {
		response := visit(v, page, pathOf(page.Path))
		Lacks(t, strings.ReplaceAll(response.Words(), `"classified"`, ""), "classified", "editor@example.com", "Notes towards")
		if strings.Contains(page.Path, ":") {
			Equal(t, page.Method+" "+page.Path+" is refused", response.Status >= http.StatusBadRequest && response.Status < http.StatusInternalServerError, true)
		}
	}
	Equal(t, "this workspace's rows", strings.Join(ours(), "\n"), strings.Join(before, "\n"))
}
