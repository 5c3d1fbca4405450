package web_test

import (
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/behalf-gateway/behalf/handlers/api"
	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/registry"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

var assistantOnly = []string{"publish_page", "unpublish_page", "delete_page", "approve_page", "reject_page", "ban_member"}

func TestEachRoleIsShownWhatItsRoutesAllow(t *testing.T) {
	t.Parallel()
	app := New(t)
	const everyone, reads = "check_approval explain_access get_connection list_connections search_audit whoami", " get_campaign get_page list_campaigns list_pages"
	const writes = " create_page_draft schedule_pages set_campaign_audience update_page_draft"
	listed := func(role string) string { return fmt.Sprint(namesFrom(app.Client(role).List(), "")) }
	sorted := func(names string) string { return fmt.Sprint(slices.Sorted(strings.FieldsSeq(names))) }
	for role, want := range map[string]string{
		"viewer": everyone + reads, "editor": everyone + reads + writes, "support": everyone + " list_members", "admin": everyone + reads + writes + " list_members",
	} {
		Equal(t, role, listed(role), sorted(want))
	}
	app.Apply("settings: {pages: false}\nbuiltin_tools: {list_members: {surfaces: [assistant]}}")
	Equal(t, "with Pages off", listed("admin"), sorted(everyone))
	Equal(t, "its route", app.SignIn("admin").Get("/api/pages").Status, http.StatusNotFound)
}

func TestAViewersWriteIsForbiddenAtEveryDoor(t *testing.T) {
	t.Parallel()
	app := New(t)
	session, browser := app.SDK("viewer", Legacy, nil), app.SignIn("viewer")
	before := app.Domain()
	sdkCall(t, session, "set_campaign_audience", audience)
	for tool, arguments := range map[string]string{"create_page_draft": `{"title":"Mine"}`, "schedule_pages": schedule, "set_campaign_audience": confirmed(audience)} {
		text, isError := sdkCall(t, session, tool, arguments)
		Equal(t, tool+" is an error", isError, true)
		Contains(t, text, `"error":"forbidden"`, "403")
		row := app.LastAction()
		Equal(t, tool+": row", fmt.Sprint(row.Status, " ", row.Error, " ", row.Gate), "errored forbidden 11")
	}
	Equal(t, "the API", browser.Do(http.MethodPost, "/api/pages", "application/json", `{"title":"Mine"}`).Status, http.StatusForbidden)
	Equal(t, "the page", browser.Post("/pages", "title", "Mine").Status, http.StatusForbidden)
	Equal(t, "stored data", app.Domain(), before)
}

func TestTheRouteChecksAgainOnDispatch(t *testing.T) {
	t.Parallel()
	app := New(t)
	client := app.Client("editor")
	Equal(t, "before", client.Call("list_pages", `{}`).Code(), "ok")
	app.Exec("DELETE FROM member_roles") // the version stays, so the gates still see the role
	answer := client.Call("list_pages", `{}`)
	Equal(t, "after", answer.Code(), "forbidden")
	Contains(t, answer.Text(), "403")
	Lacks(t, answer.Body, "launch-post")
	Equal(t, "row", app.LastAction().Status, models.StatusErrored)
}

func TestToolsThatNeedAPersonAreAbsentOverMCP(t *testing.T) {
	t.Parallel()
	app := New(t)
	client, session := app.Client("admin"), app.SDK("admin", Modern, nil)
	before := app.Domain()
	shape := func(tool string) string {
		answer := client.Call(tool, `{"pageId":"draft-post","confirm":true}`)
		text, _ := sdkCall(t, session, tool, `{"pageId":"draft-post"}`)
		explained := client.Call("explain_access", `{"tool":"`+tool+`"}`).Text()
		return strings.NewReplacer(tool, "", answer.Refusal().Text("ref"), "").Replace(fmt.Sprint(answer.Status, answer.Body, text, explained))
	}
	absent := shape("no_such_tool")
	Contains(t, absent, "unknown tool")
	for _, tool := range assistantOnly {
		Equal(t, tool, shape(tool), absent)
	}
	Lacks(t, client.List().Body, assistantOnly...)
	app.Exec(`INSERT INTO tool_settings SELECT id, 'builtin', 'publish_page', '{"surfaces":["mcp"]}' FROM workspaces`)
	app.Exec("UPDATE workspaces SET version = version + 1")
	Equal(t, "even if its settings say otherwise", shape("publish_page"), absent)
	app.Exec("DELETE FROM tool_settings")
	app.Exec("UPDATE workspaces SET version = version - 1")
	Equal(t, "stored data", app.Domain(), before)
}

func TestAMintedSessionServesOneRequestInProcess(t *testing.T) {
	t.Parallel()
	app := New(t)
	session, outsider := app.SDK("admin", Modern, nil), app.Stranger()
	var minted http.Header
	inProcess := func(path string) int {
		request, response := httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil), httptest.NewRecorder()
		request.Header = minted
		app.InProcessAPI.ServeHTTP(response, request)
		return response.Code
	}
	intercept := func(during http.HandlerFunc) (string, bool) {
		app.Guard.UseAPI(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			minted = r.Header.Clone()
			during(w, r)
		}))
		return sdkCall(t, session, "whoami", `{}`)
	}

	text, _ := intercept(func(w http.ResponseWriter, r *http.Request) {
		outsider.Header = minted
		Equal(t, "over the network, while it is live", outsider.Get("/api/whoami").Status, http.StatusUnauthorized)
		app.InProcessAPI.ServeHTTP(w, r)
	})
	Contains(t, text, `"email":"admin@example.com"`, `"surface":"mcp"`, `"client":"test-client"`)
	Equal(t, "after the call", inProcess("/api/whoami"), http.StatusUnauthorized)

	intercept(func(http.ResponseWriter, *http.Request) {
		Equal(t, "on another route", inProcess("/api/members"), http.StatusUnauthorized)
	})
	_, isError := intercept(func(http.ResponseWriter, *http.Request) { panic("a route's bug") })
	Equal(t, "a panic is an error", isError, true)
	Equal(t, "after a panic", inProcess("/api/whoami"), http.StatusUnauthorized)
}

func TestGatewayReadsTellOnlyWhatTheUserMayKnow(t *testing.T) {
	t.Parallel()
	app := New(t)
	upstream := app.ConnectHTTP("open", upstreamtest.Options{}, "headers: {X-Key: some-secret}")
	app.ConnectHTTP("closed", upstreamtest.Options{})
	app.Apply("connections: [{name: closed, access: {}}]")
	viewer, support := app.Client("viewer"), app.Client("support")

	Lacks(t, viewer.Call("list_connections", `{}`).Text(), "closed")
	Equal(t, "records", app.LastAction().RecordCount, 1)
	Equal(t, "a connection they are not on", viewer.Call("get_connection", `{"name":"closed"}`).Code(), "not_found")
	detail := viewer.Call("get_connection", `{"name":"open"}`).Body + app.Client("admin").Call("get_connection", `{"name":"open"}`).Body
	Contains(t, detail, `"access":"view"`, "open_echo", `"health":"healthy"`)
	Lacks(t, detail, "some-secret", upstream.URL, "open_write")

	Contains(t, viewer.Call("explain_access", `{"tool":"open_write"}`).Text(), `"outcome":"refuse","error":"no_connection_access"`)
	const aboutEditor = `{"tool":"open_wipe","user":"editor@example.com","arguments":{}}`
	Equal(t, "about another member", viewer.Call("explain_access", aboutEditor).Code(), "forbidden")
	Contains(t, support.Call("explain_access", aboutEditor).Text(), `"outcome":"confirm"`)
	Contains(t, support.Call("list_members", `{"query":"EDIT"}`).Text(), `{"members":[{"email":"editor@example.com","roles":["editor"],"banned":false}],"total":1}`)
	Contains(t, viewer.Call("get_campaign", `{"campaignId":42}`).Text(), `"personas":[{"id":7,"name":"Platform engineers"}]`)
	for _, id := range []string{"..", "../members", "a b", "launch-post/publish", "launch-post?dryRun=true", "%2e%2e", "launch%2Dpost"} {
		Equal(t, "the page id "+id, viewer.Call("get_page", `{"pageId":"`+id+`"}`).Code(), "not_found")
	}
}

func TestTheAPITakesOnlyASameOriginCookieAndSoundInput(t *testing.T) {
	t.Parallel()
	app := New(t)
	editor, withToken := app.SignIn("editor"), app.Stranger()
	withToken.Header.Set("Authorization", "Bearer "+app.Token("editor"))
	before := app.Domain()
	Equal(t, "an MCP token", withToken.Get("/api/pages").Status, http.StatusUnauthorized)
	post := func(path, body string) Response { return editor.Do(http.MethodPost, path, "application/json", body) }
	for body, cause := range map[string]string{
		`{"title":`: "Malformed JSON", `{"title":"a","title":"b"}`: "duplicate key", `{"title":"a","state":"published"}`: "state", `[]`: "must be a JSON object", `{"title":" "}`: "needs a title",
	} {
		response := post("/api/pages", body)
		Equal(t, body, response.Status, http.StatusUnprocessableEntity)
		Contains(t, response.Body, cause)
	}
	Contains(t, post("/api/schedule", `{"pageIds":["launch-post"],"publishedAt":"2099-01-01"}`).Body, "must be a time with a zone")
	Contains(t, post("/api/schedule", `{"pageIds":["launch-post"],"publishedAt":"2001-01-01T00:00:00Z"}`).Body, "in the past")
	Contains(t, post("/api/schedule?dryRun=true", schedule).Body, "Schedule 1 of 3")
	Contains(t, post("/api/pages/draft-post/publish?dryRun=true", "").Body, "Status: draft → published")
	Contains(t, editor.Get("/api/pages?dryRun=true").Body, "has no dry run")
	Contains(t, editor.Do(http.MethodPost, "/api/pages/draft-post/publish", "text/plain", "").Body, "Content-Type")
	editor.Header.Set("Sec-Fetch-Site", "cross-site")
	Equal(t, "another site", post("/api/pages/draft-post/publish", "").Status, http.StatusForbidden)
	Equal(t, "stored data", app.Domain(), before)

	editor.Header = nil
	Contains(t, post("/api/pages/draft-post/publish", "").Body, `"status":"published"`)
	Contains(t, editor.Get("/api/pages?status=published&limit=1").Body, `"id":"draft-post"`, `"total":2`)
	Contains(t, post("/api/pages/draft-post/unpublish", "").Body, `"status":"draft"`)
	Equal(t, "delete", editor.Do(http.MethodDelete, "/api/pages/draft-post", "", "").Status, http.StatusOK)
	Equal(t, "then", editor.Get("/api/pages/draft-post").Status, http.StatusNotFound)
	Equal(t, "ban", app.SignIn("admin").Do(http.MethodPost, "/api/bans", "application/json", `{"email":"editor@example.com","for":"2h"}`).Status, http.StatusOK)
	Equal(t, "then", editor.Get("/api/pages").Status, http.StatusForbidden)
}

func TestTheOpenAPIDocumentDescribesEveryRoute(t *testing.T) {
	t.Parallel()
	response := New(t).Stranger().Get("/api/openapi.json")
	document, err := openapi3.NewLoader().LoadFromData([]byte(response.Body))
	Must(t, err)
	Must(t, document.Validate(t.Context()))
	for _, route := range web.API {
		operation := document.Paths.Value(registry.PathParameter.ReplaceAllString(route.Path, "{$1}")).GetOperation(route.Method)
		Equal(t, route.Path, fmt.Sprint(operation.Extensions["x-permission"]), string(route.Permission))
	}
}

func TestStartUpRefusesAnUnguardedDeclaration(t *testing.T) {
	t.Parallel()
	routes := api.Declarations(web.API)
	declare := func(edit func(*registry.BuiltIn)) string {
		tool := registry.BuiltIn{
			Name: "x", Route: "POST /api/pages", Schema: []byte(`{}`), Effect: models.EffectWrite, Risk: models.RiskHigh, Surfaces: []models.Surface{models.SurfaceMCP},
		}
		edit(&tool)
		_, err := registry.New([]registry.BuiltIn{tool}, routes)
		return fmt.Sprint(err)
	}
	const neither = "needs a confirmation or a written exemption"
	Contains(t, declare(func(b *registry.BuiltIn) { b.Effect = models.EffectDestructive }), neither)
	Contains(t, declare(func(b *registry.BuiltIn) { b.Bulk, b.Exempt = true, " " }), neither)
	Contains(t, declare(func(b *registry.BuiltIn) { b.PublishAdjacent = true }), neither)
	Contains(t, declare(func(b *registry.BuiltIn) { b.NeedsPerson, b.Exempt = true, "trust me" }), "cannot be on mcp")
	Contains(t, declare(func(b *registry.BuiltIn) { b.Route = "POST /api/private" }), "does not exist")
	Equal(t, "exempt", declare(func(b *registry.BuiltIn) { b.Bulk, b.Exempt = true, "only touches drafts" }), "<nil>")
	Equal(t, "confirmed", declare(func(b *registry.BuiltIn) { b.Bulk, b.Confirm = true, policy.ConfirmRoute }), "<nil>")
	routes[0].Permission = ""
	Contains(t, declare(func(*registry.BuiltIn) {}), "declares no permission")
}

var updateDocs = flag.Bool("update", false, "rewrite docs/tools.md from the registry")

func TestTheToolIndexIsCurrent(t *testing.T) {
	t.Parallel()
	tools, err := registry.New(registry.Tools, api.Declarations(web.API))
	Must(t, err)
	index := "# Built-in tools\n\nGenerated from the registry by `go test ./web -run ToolIndex -update`. An argument with `?` is optional.\n\n" +
		"| Tool | Does | Arguments | Route | Permission | Effect | Surfaces | Risk | Confirmation |\n|---|---|---|---|---|---|---|---|---|\n"
	for _, tool := range tools.BuiltIns() {
		schema, err := rawjson.ParseObject(tool.Schema)
		Must(t, err)
		var arguments []string
		for _, property := range schema.Object("properties") {
			if !strings.Contains(string(schema.Get("required")), `"`+property.Key+`"`) {
				property.Key += "?"
			}
			arguments = append(arguments, "`"+property.Key+"`")
		}
		permission := strings.Replace("`"+string(tool.Permission())+"`", "`member`", "any member", 1)
		index += fmt.Sprintf("| `%s` | %s | %s | `%s` | %s | %s | %s | %s | %s |\n", tool.Name, tool.Description, strings.Join(arguments, ", "),
			tool.Route, permission, tool.Effect, models.SurfaceNames(tool.Surfaces), tool.Risk, string(tool.Confirm)+tool.Exempt)
	}
	const path = "../docs/tools.md"
	if *updateDocs {
		Must(t, os.WriteFile(path, []byte(index), 0o600))
	}
	written, err := os.ReadFile(path)
	Must(t, err)
	Equal(t, path+" (rewrite it with -update)", string(written), index)
}
