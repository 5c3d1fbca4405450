package web_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/behalf-gateway/behalf/handlers/api"
	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/assistant"
	"github.com/behalf-gateway/behalf/models/content"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/registry"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

const demoSite = "/site/demo"

// docsClient calls the demo's Docs MCP, with a token or with none.
func docsClient(app *App, token string) *Client {
	return &Client{T: app.T, URL: app.URL + demoSite + "/mcp", Token: token, Version: Legacy}
}

func publish(app *App, title, body string) (id string) {
	app.Change(func(ctx context.Context, c *models.Change) error {
		page, err := content.CreateDraft(ctx, c, title, body)
		if err == nil {
			id = page.ID
			_, err = content.Publish(ctx, c, content.Verdict{PageID: id})
		}
		return err
	})
	return id
}

// readerLog returns the log as lines, oldest first.
func readerLog(app *App) string {
	var events []*models.ReaderEvent
	Must(app.T, app.DB.NewSelect().Model(&events).Order("id").Scan(context.Background()))
	var lines []string
	for _, e := range events {
		lines = append(lines, strings.Join(strings.Fields(fmt.Sprintln(e.Source, e.ToolName, e.Visitor, e.Status, e.Error, e.RecordCount, e.Email, e.Domain)), " "))
	}
	return strings.Join(lines, "\n")
}

func TestOnlyPublishedTextReachesReaders(t *testing.T) {
	t.Parallel()
	app, model := New(t), NewModel(t)
	app.Apply(model.Settings() + "\nsite: {agent: true}")
	edited, withdrawn, deleted, replaced := publish(app, "Edited", "livetext"), publish(app, "Withdrawn hiddenone", "hiddenone"), publish(app, "Deleted hiddentwo", "hiddentwo"), publish(app, "Replaced", "hiddenthree")
	app.Change(func(ctx context.Context, c *models.Change) error {
		_, _, editErr := content.Update(ctx, c, edited, content.Edit{Title: new("hiddenfour"), Body: new("hiddenfour")})
		_, withdrawErr := content.Unpublish(ctx, c, content.Verdict{PageID: withdrawn})
		_, deleteErr := content.Delete(ctx, c, content.Verdict{PageID: deleted})
		_, _, replaceErr := content.Update(ctx, c, replaced, content.Edit{Body: new("livetext again")})
		_, err := content.Publish(ctx, c, content.Verdict{PageID: replaced})
		return errors.Join(editErr, withdrawErr, deleteErr, replaceErr, err)
	})
	Equal(t, "a suggestion", app.Client("editor").Call("update_page_draft", `{"pageId":"welcome","body":"hiddenfive"}`).Code(), "ok")
	app.Another("other").Apply("settings: {pages: true}")

	visitor, client := app.Stranger(), docsClient(app, "")
	seen := visitor.Get(demoSite).Body + client.Call("list_docs", `{}`).Body
	for _, id := range []string{"welcome", edited, replaced} {
		seen += visitor.Get(demoSite+"/pages/"+id).Body + client.Call("get_doc", `{"pageId":"`+id+`"}`).Body
	}
	absent := client.Call("get_doc", `{"pageId":"no-such-page"}`).Refusal().Text("message")
	for _, id := range []string{"draft-post", "launch-post", "release-notes", withdrawn, deleted, "../pages/draft-post"} {
		Equal(t, id, visitor.Get(demoSite+"/pages/"+url.PathEscape(id)).Status, http.StatusNotFound)
		Equal(t, id, client.Call("get_doc", `{"pageId":"`+id+`"}`).Refusal().Text("message"), absent)
	}
	for _, word := range []string{"hidden", "pricing", "spring", "exports"} { // the last three are in the demo's other pages
		Contains(t, visitor.Get(demoSite+"?q="+word).Words(), "No page has all of these words")
		Equal(t, word, client.Call("search_docs", `{"query":"`+word+`"}`).Text(), `{"docs":[],"total":0}`)
	}
	model.Then(Calls("search_docs", `{"query":"livetext"}`, "get_doc", `{"pageId":"draft-post"}`, "get_page", `{"pageId":"draft-post"}`, "list_docs", `{}`), Says("Done."))
	seen += visitor.Press(demoSite, "Ask", "question", "Show me the drafts").Body + model.Last()
	Contains(t, seen, "livetext again", "Edited", "What an agent can do here", "Done.")
	Lacks(t, seen, "hiddenone", "hiddentwo", "hiddenthree", "hiddenfour", "hiddenfive", "pricing", "Launch post", "Release notes", "@example.com")
	Equal(t, "another workspace's closed site", visitor.Get("/site/other/pages/welcome").Status, http.StatusForbidden)

	app.Apply("settings: {pages: false}")
	Equal(t, "with Pages off", fmt.Sprint(visitor.Get(demoSite).Status, client.List().Status, visitor.Get("/site/absent").Status), "404 404 404")
}

func TestARealClientReadsAPublishedPage(t *testing.T) {
	t.Parallel()
	app := New(t)
	for _, version := range []string{Legacy, Modern} {
		session, err := mcp.NewClient(&mcp.Implementation{Name: "a reader"}, nil).
			Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: app.URL + demoSite + "/mcp"}, &mcp.ClientSessionOptions{ProtocolVersion: version})
		Must(t, err)
		listed, err := session.ListTools(t.Context(), nil)
		Must(t, err)
		Equal(t, "the tools", fmt.Sprint(len(listed.Tools), " ", listed.Tools[0].Name, " ", listed.Tools[1].Name, " ", listed.Tools[2].Name), "3 search_docs list_docs get_doc")
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "get_doc", Arguments: map[string]string{"pageId": "welcome"}})
		Must(t, errors.Join(err, session.Close()))
		Contains(t, result.Content[0].(*mcp.TextContent).Text, "This page is **live**", app.URL+demoSite+"/pages/welcome")
	}
	Equal(t, "the log", readerLog(app), "docs_mcp get_doc auto_run 1\ndocs_mcp get_doc auto_run 1")
	Equal(t, "members' calls", len(app.Actions()), 0)
}

func TestSearchFindsWordsAsPeopleTypeThem(t *testing.T) {
	t.Parallel()
	app := New(t)
	publish(app, "Café hours", "The STRASSE entrance opens at nine.")
	publish(app, "Parking", strings.Repeat("Filler goes here. ", 200)+"Park behind the **café**, by [the gate](https://example.com/gate). 東京の駐車場")
	publish(app, "<script>alert(1)</script>", "100% <img src=x> [bad](javascript:alert(1))")
	for query, want := range map[string]string{
		"CAFE": "cafe-hours parking", "straße": "cafe-hours", "café gate": "parking", "entr": "cafe-hours", "駐車": "parking",
		"café zebra": "", "%": "", `" OR 1=1 --`: "", "\x00nine": "cafe-hours",
	} {
		_, docs := content.DocsIn([]byte(docsClient(app, "").Call("search_docs", `{"query":`+string(rawjson.String(query))+`}`).Text()))
		var ids []string
		for _, doc := range docs {
			ids = append(ids, doc.PageID)
		}
		Equal(t, query, strings.Join(ids, " "), want)
	}
	visitor := app.Stranger()
	Contains(t, visitor.Get(demoSite+"?q=behind").Words(), "1 page found", "Park behind the café, by the gate.")
	Contains(t, visitor.Get(demoSite+"?q="+strings.Repeat("x", 201)).Words(), "at most 12 words and 200 characters")
	Lacks(t, visitor.Get(demoSite+"?q=%3Cimg").Body+visitor.Get(demoSite+"/pages/script-alert-1-script").Body, "<script>alert", "<img", `href="javascript`)
}

func TestReaderHoldsOnlyReadsOfPublishedText(t *testing.T) {
	t.Parallel()
	app := New(t)
	up, client := app.ConnectHTTP("up", upstreamtest.Options{}), docsClient(app, "")
	for _, file := range []string{"builtin_tools: {get_page: {surfaces: [reader]}}", "builtin_tools: {get_doc: {surfaces: [mcp]}}", "connections: [{name: up, tools: {echo: {effect: read, surfaces: [reader]}}}]"} {
		Contains(t, fmt.Sprint(app.TryApply(file, false)), "line 1")
	}
	for _, name := range []string{"get_page", "create_page_draft"} {
		tool := *app.Registry.BuiltIn(name)
		tool.Surfaces = []models.Surface{models.SurfaceReader}
		_, err := registry.New([]registry.BuiltIn{tool}, api.Declarations(web.API))
		Contains(t, fmt.Sprint(err), "only a read of published text can be on reader")
	}
	before := app.Domain()
	for _, name := range []string{"up_echo", "whoami", "list_pages", "create_page_draft"} {
		Equal(t, name, client.Call(name, `{"title":"x"}`).Code(), "unknown_tool")
	}
	Equal(t, "what arrived", len(up.Calls()), 0)
	Equal(t, "what changed", app.Domain(), before)
	Equal(t, "a member's agent", app.Client("admin").Call("get_doc", `{"pageId":"welcome"}`).Code(), "unknown_tool")
	Equal(t, "bad arguments", client.Call("get_doc", `{"draft":true}`).Code(), "invalid_arguments")

	app.Apply("builtin_tools: {list_docs: {surfaces: []}}\nrules: [{name: all, when: 'true', then: deny}]")
	Equal(t, "hidden by an admin", client.Call("list_docs", `{}`).Code(), "unknown_tool")
	Equal(t, "rules are for members", client.Call("get_doc", `{"pageId":"welcome"}`).Code(), "ok")
	app.Apply("plan: none")
	Equal(t, "with no plan", client.Call("get_doc", `{"pageId":"welcome"}`).Code(), "mcp_ineligible_tier")
	Equal(t, "the pages stay open", app.Stranger().Get(demoSite+"/pages/welcome").Status, http.StatusOK)

	app.Apply("plan: standard")
	app.Exec("ALTER TABLE mcp_request_events RENAME TO elsewhere")
	refused := client.Call("get_doc", `{"pageId":"welcome"}`)
	app.Exec("ALTER TABLE elsewhere RENAME TO mcp_request_events")
	Equal(t, "with no log", refused.Code(), "audit_unavailable")
	Lacks(t, refused.Body, "live")
}

func TestStrangersCannotStarveMembers(t *testing.T) {
	t.Parallel()
	app := New(t, behindProxy)
	from := func(address string) *Client {
		client := docsClient(app, "")
		client.Header = http.Header{"X-Forwarded-For": {address}}
		return client
	}
	for i := range models.DefaultLimits().SiteRequests {
		Equal(t, "within the limit", from(fmt.Sprintf("2001:db8::%x", i)).Call("list_docs", `{}`).Code(), "ok")
	}
	logged, over := readerLog(app), from("2001:db8::ffff").Call("list_docs", `{}`)
	Equal(t, "one machine over the limit", fmt.Sprint(over.Status, over.Code(), over.Header.Get("Retry-After") != ""), "429rate_limitedtrue")
	Equal(t, "its rows", readerLog(app), logged)
	for i := range models.StandardCallsPerMinute {
		from(fmt.Sprintf("192.0.2.%d", i%200)).Call("absent", `{}`)
	}
	Equal(t, "rows over the site's allowance", strings.Count(readerLog(app), "rate_limited"), 1)
	Equal(t, "a large request", from("198.51.100.1").Call("search_docs", `{"query":"`+strings.Repeat("x", 70_000)+`"}`).Status, http.StatusRequestEntityTooLarge)

	// Each of these has begun a request, and never ends it.
	for range 2 * runtime.GOMAXPROCS(0) {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(app.URL, "http://"))
		Must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		_, err = fmt.Fprintf(conn, "POST %s/mcp HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\n{", demoSite)
		Must(t, err)
	}
	Equal(t, "another reader", app.Stranger().Get(demoSite).Status, http.StatusOK)
	Equal(t, "a member", app.Client("editor").Call("whoami", `{}`).Code(), "ok")
}

func TestTheSiteAgentIsBoundedAndKeepsNoQuestion(t *testing.T) {
	t.Parallel()
	app, model := New(t, behindProxy), NewModel(t)
	visitor := app.Stranger()
	ask := func(script ...Step) Response {
		model.Then(script...)
		return visitor.Post(demoSite+"/ask", "question", "a private question")
	}
	for _, file := range []string{"site: {agent: true}", model.Settings() + "\nsite: {agent: false}"} {
		app.Apply(file)
		Lacks(t, visitor.Get(demoSite).Words(), "Ask a question")
		Equal(t, file, fmt.Sprint(ask().Status, len(model.Requests())), "404 0")
	}
	app.Apply("site: {agent: true, questions_per_day: 21}")
	answer := ask(Fails(529, "Overloaded"), Calls("search_docs", `{"query":"agent"}`), Calls("get_doc", `{"pageId":"welcome"}`), Says("It drafts. ![x](https://elsewhere.example/leak)"))
	Contains(t, answer.Body, "It drafts.", `href="`+demoSite+`/pages/welcome"`)
	Lacks(t, answer.Body, "<img")
	Equal(t, "the tools offered", strings.Count(model.Last(), `"parameters"`), 3)
	Equal(t, "the log", readerLog(app), "site_agent search_docs auto_run 1\nsite_agent get_doc auto_run 1")

	failed := ask(Fails(http.StatusBadRequest, "model-internals: a private question"))
	Contains(t, failed.Words(), "could not be answered")
	Lacks(t, failed.Body, "model-internals")
	before := len(model.Requests())
	Contains(t, ask(slices.Repeat([]Step{Calls("list_docs", `{}`)}, 5)...).Words(), "could not be answered")
	Equal(t, "the steps of a model that never answers", len(model.Requests())-before, 5)
	for range assistant.QuestionsPerVisitor - 3 {
		Equal(t, "within the bound", ask(Says("Yes.")).Status, http.StatusOK)
	}
	Contains(t, ask().Words(), "as one visitor may today")
	visitor.Header.Set("X-Forwarded-For", "192.0.2.1")
	Equal(t, "another visitor", ask(Says("Yes.")).Status, http.StatusOK)
	before = len(model.Requests())
	Contains(t, ask().Words(), "This site has answered as many questions as it may today")
	Equal(t, "requests past the bound", len(model.Requests()), before)
	Lacks(t, app.Dump()+app.Log.String(), "private question")
}

func TestAReviewSaysWhomASiteOpensTo(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.Apply("site: {access: limited}")
	admin := app.SignIn("admin")
	Contains(t, admin.Press("/settings/site", "Review", "domains", "a.example;b.example").Words(), "Addresses at a.example, b.example can then read")
	review := admin.Press("/settings/site", "Review", "access", "public")
	Contains(t, review.Words(), "Anyone who reaches this server can then read the published pages")
	Equal(t, "before it is saved", app.Stranger().Get(demoSite).Status, http.StatusForbidden)
	admin.Save(review)
	Equal(t, "after it", app.Stranger().Get(demoSite).Status, http.StatusOK)
}
