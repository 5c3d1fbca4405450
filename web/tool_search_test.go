package web_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/rawjson"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

const searchList = "call_tool check_approval explain_access find_tools read_tool"

func listedNames(client *Client) string {
	return strings.Join(slices.Sorted(maps.Keys(client.List().Tools())), " ")
}

func wrapped(tool, arguments string) string {
	return fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, arguments)
}

// found returns the tools that a search gives in full, and the names of all that it gives.
func found(client *Client, query string) (tools []rawjson.Object, names []string) {
	client.T.Helper()
	answer := client.Call("find_tools", `{"query":`+string(rawjson.String(query))+`}`)
	Equal(client.T, "the search", answer.Code(), "ok")
	for _, part := range []string{"tools", "more"} {
		for _, raw := range rawjson.Elements(answer.JSON().Get(part)) {
			tool, _ := rawjson.ParseObject(raw)
			names = append(names, tool.Text("name"))
			if part == "tools" {
				tools = append(tools, tool)
			}
		}
	}
	return tools, names
}

func manyReads(count int) upstreamtest.Options {
	var options upstreamtest.Options
	for i := range count {
		options.Tools = append(options.Tools, readTool(fmt.Sprintf("tool_%d", i), `{"type":"object"}`))
	}
	return options
}

func TestAListWithSearchIsSmallHoweverManyToolsThereAre(t *testing.T) {
	t.Parallel()
	app := New(t)
	server := upstreamtest.NewHTTP(t, manyReads(10))
	file := "connections:\n"
	for i := range 60 {
		file += fmt.Sprintf("  - {name: %s%02d, url: %s, accept_tools: true, access: {'role:editor': edit}}\n", strings.Repeat("c", 28), i, server.URL)
	}
	app.Apply(file)
	searcher := app.Searcher("editor")
	for _, era := range []string{Legacy, Modern} {
		searcher.Version = era
		Equal(t, "the list", listedNames(searcher), searchList)
		Equal(t, "within 8 KB", len(searcher.List().Body) <= 8000, true)
	}
	tools := searcher.List().Tools()
	Contains(t, tools["find_tools"].Text("description"), "ccc00, ", "ccc29, 30 others.")
	Equal(t, "call_tool's hints", string(tools["call_tool"].Get("annotations")), `{"readOnlyHint":false,"destructiveHint":true}`)
	Equal(t, "read_tool's hints", string(tools["read_tool"].Get("annotations")), `{"readOnlyHint":true,"destructiveHint":false}`)
	Lacks(t, app.Searcher("viewer").List().Body, "ccc")

	lister := app.Client("editor")
	Equal(t, "a list is whole", len(lister.List().Tools()) > 600, true)
	Lacks(t, listedNames(lister), "find_tools", "call_tool", "read_tool")
	Equal(t, "a list has no search", lister.Call("find_tools", `{"query":"x"}`).Code(), "unknown_tool")
	Equal(t, "and no wrapper", lister.Call("call_tool", wrapped("whoami", `{}`)).Code(), "unknown_tool")
}

func TestSearchFindsExactlyWhatAListWouldHold(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{}, "tools: {big: {surfaces: []}}")
	app.Delegate("admin", "whoami")
	state, err := app.Guard.State(t.Context(), app.WorkspaceID)
	Must(t, err)
	for _, name := range []string{"editor", "viewer", "admin"} {
		listed, searcher := app.Client(name).List().Tools(), app.Searcher(name)
		for _, tool := range state.Tools {
			tools, names := found(searcher, tool.Name)
			Equal(t, name+" finds "+tool.Name, slices.Contains(names, tool.Name), listed[tool.Name] != nil)
			for _, other := range names {
				Equal(t, name+" may use "+other, listed[other] != nil, true)
			}
			if listed[tool.Name] != nil {
				Equal(t, "the schema of "+tool.Name, rawjson.Digest(tools[0].Get("inputSchema")), rawjson.Digest(listed[tool.Name].Get("inputSchema")))
				Equal(t, "a read of "+tool.Name, tools[0].Text("callWith") == "read_tool", tool.Effect == models.EffectRead)
			}
		}
	}
	Equal(t, "a search is on the record", app.LastAction().ToolName, "find_tools")
}

func TestSearchFollowsAccessThatEndsByAChangeOrByTheClock(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	searcher := app.Searcher("editor")
	finds := func(tool string) bool {
		_, names := found(searcher, tool)
		return slices.Contains(names, tool)
	}
	Equal(t, "at first", finds("up_write"), true)
	app.Delegate("editor", "up_echo")
	Equal(t, "once it is not delegated", finds("up_write"), false)
	app.ExpireIn(time.Second, "delegations", "editor")
	Eventually(t, "an expired delegation finds nothing", func() bool { return !finds("up_echo") })
}

func TestASearchKeepsItsAnswerShortEnoughForAnAgent(t *testing.T) {
	t.Parallel()
	app := New(t)
	described := func(length int) string {
		return `{"type":"object","properties":{"year":{"type":"integer","description":"` + strings.Repeat("x", length) + `"}}}`
	}
	schema := described(20_000)
	app.ConnectHTTP("up", upstreamtest.Options{Tools: []string{
		readTool("report_a", schema), readTool("report_b", schema), readTool("ledger", described(130_000)),
	}})
	searcher := app.Searcher("editor")
	tools, _ := found(searcher, "reports")
	Equal(t, "the best", string(tools[0].Get("inputSchema")), schema)
	Equal(t, "the next", tools[1].Text("name")+string(tools[1].Get("inputSchema")), "up_report_b")
	Contains(t, searcher.Call("find_tools", `{"query":"reports"}`).Text(), "exact name")
	tools, _ = found(searcher, "up_report_b")
	Equal(t, "by its name", string(tools[0].Get("inputSchema")), schema)

	ledger := searcher.Call("find_tools", `{"query":"ledger"}`).Text()
	Contains(t, ledger, "too long to give whole", `"year":{"type":"integer"`)
	Equal(t, "within the bound", len(ledger) < 24<<10, true)
	Contains(t, searcher.Call("find_tools", `{"query":"zeppelin"}`).Text(), `"tools":[]`, "Try other")
}

func TestTheGatesAndTheTrailSeeTheToolInsideAWrapper(t *testing.T) {
	t.Parallel()
	app := New(t)
	p := &parked{App: app, up: app.ConnectHTTP("up", upstreamtest.Options{}, "tools: {echo: {mask: [iban]}}"), client: app.Searcher("editor")}
	app.Apply(`rules:
  - {name: no sevens, when: 'tool.name == "up_echo" && has(args.n) && args.n == 7', then: deny}
  - {name: writes, when: 'tool.name == "up_write"', then: approve}
  - {name: wrappers, when: 'tool.name in ["call_tool", "read_tool", "find_tools"]', then: deny}`)
	_, names := found(p.client, "echo")
	Equal(t, "no rule applies to a search", names[0], "up_echo")

	const arguments = `{"iban":"DE02","id":9007199254740993}`
	Equal(t, "a read", p.client.Call("read_tool", wrapped("up_echo", arguments)).Text(), arguments)
	row := app.LastAction()
	Equal(t, "its row", row.ToolName+" "+row.Connection, "up_echo up")
	Lacks(t, row.InputsJSON, "DE02", "arguments")
	Equal(t, "a rule on its arguments", p.client.Call("call_tool", wrapped("up_echo", `{"n":7}`)).Code(), "denied_by_rule")
	Equal(t, "and on them as text", p.client.Call("call_tool", wrapped("up_echo", `"{\"n\":7}"`)).Code(), "denied_by_rule")
	Equal(t, "a viewer's write", app.Searcher("viewer").Call("call_tool", wrapped("up_write", `{}`)).Code(), "no_connection_access")
	preview := p.client.Call("call_tool", wrapped("up_wipe", `{}`)).JSON()
	Contains(t, preview.Text("instruction"), "call call_tool again", `confirm: true added inside "arguments"`)
	p.ref = p.parks("call_tool", wrapped("up_write", `{"id":1}`))
	Equal(t, "the card's tool", p.card().ToolName, "up_write")
	Equal(t, "the same call with no wrapper joins it", p.parks("up_write", `{"id":1}`), p.ref)
	Equal(t, "calls so far", len(p.up.Calls()), 1)

	Equal(t, "confirmed", p.client.Call("call_tool", wrapped("up_wipe", `{"confirm":true}`)).Code(), "ok")
	p.approve("editor")
	Contains(t, p.check().Text(), `"id":1`)
	Equal(t, "calls in all", len(p.up.Calls()), 3)
}

func TestAWrapperThatIsAtFaultRunsNothing(t *testing.T) {
	t.Parallel()
	app := New(t)
	up := app.ConnectHTTP("up", upstreamtest.Options{}, "tools: {big: {surfaces: []}}")
	searcher := app.Searcher("editor")
	for _, c := range []struct{ wrapper, arguments, code, says, row string }{
		{"read_tool", wrapped("up_write", `{}`), "invalid_arguments", "Use call_tool", "up_write"},
		{"read_tool", wrapped("up_wipe", `{"confirm":true}`), "invalid_arguments", "Use call_tool", "up_wipe"},
		{"read_tool", wrapped("call_tool", wrapped("up_write", `{}`)), "invalid_arguments", "only a wrapper", "call_tool"},
		{"read_tool", `{"name":"up_echo","name":"up_write"}`, "invalid_arguments", "given twice", "up_echo"},
		{"call_tool", `{"name":"up_write","hidden":"s3cret"}`, "invalid_arguments", `"hidden" belongs inside`, "up_write"},
		{"call_tool", `{"arguments":{"hidden":"s3cret"}}`, "invalid_arguments", "needs a tool's name", "call_tool"},
		{"call_tool", wrapped("up_write", `"{s3cret"`), "invalid_arguments", "must be an object", "up_write"},
		{"call_tool", wrapped("up_write", `{"a":1,"A":2}`), "invalid_arguments", "only in case", "up_write"},
		{"call_tool", wrapped("up_big", `{}`), "unknown_tool", "unknown tool: up_big. Use a name that find_tools", "up_big"},
		{"read_tool", wrapped("up_bag", `{}`), "unknown_tool", "unknown tool: up_bag. Use a name that find_tools", "up_bag"},
	} {
		answer := searcher.Call(c.wrapper, c.arguments)
		Equal(t, c.arguments, answer.Code(), c.code)
		Contains(t, answer.JSON().Text("message"), c.says) // a result, which the model reads
		Equal(t, "the row of "+c.arguments, app.LastAction().ToolName, c.row)
		Lacks(t, app.LastAction().InputsJSON, "s3cret")
	}
	Equal(t, "calls", len(up.Calls()), 0)

	searcher.Call("read_tool", wrapped("up_write", `{}`))
	Contains(t, app.SignIn("editor").Get("/audit/"+app.LastAction().Ref).Words(), "called through read_tool", "refused at gate 17")
	searcher.Call("call_tool", `{"name":"up_write","arguments":{},"confirm":true}`)
	Contains(t, app.SignIn("editor").Get("/audit/"+app.LastAction().Ref).Words(), "refused at gate 5")
	Equal(t, "who could not write anyway", app.Searcher("viewer").Call("read_tool", wrapped("up_write", `{}`)).Code(), "no_connection_access")
	for wrapper, want := range map[string]string{"call_tool": "allow", "read_tool": "refuse"} {
		question := fmt.Sprintf(`{"tool":%q,"arguments":%s}`, wrapper, wrapped("up_write", `{}`))
		Equal(t, "explaining "+wrapper, searcher.Call("explain_access", question).JSON().Text("outcome"), want)
	}
}

func TestAConnectionsToolKeepsANameThatSearchAlsoUses(t *testing.T) {
	t.Parallel()
	app := New(t)
	up := app.ConnectHTTP("up", upstreamtest.Options{Tools: []string{`{"name":"find_tools","inputSchema":{"type":"object"}}`}}, `prefix: ""`)
	Equal(t, "a new tool does not get it", app.Client("editor").List().Tools()["find_tools"] == nil, true)

	app.Exec("UPDATE tools SET name = 'find_tools' WHERE upstream_name = 'find_tools'") // as an earlier release named it
	app.Exec("UPDATE workspaces SET version = version + 1")
	Equal(t, "its old callers reach it", app.Client("editor").Call("find_tools", `{}`).Code(), "preview")
	searcher := app.Searcher("editor")
	Equal(t, "the list", listedNames(searcher), "behalf_find_tools call_tool check_approval explain_access read_tool")
	Contains(t, searcher.Call("behalf_find_tools", `{"query":"find tools"}`).Text(), `"name":"find_tools"`)
	Equal(t, "calls", len(up.Calls()), 0)
}

func TestConsentAndConnectGiveTheListsSizeAndProposeSearchForALargeOne(t *testing.T) {
	t.Parallel()
	app := New(t)
	client, editor := newOAuthClient(app), app.SignIn("editor")
	sizeOf := func(c *Client) string {
		tools := c.List().Result().Get("tools")
		return fmt.Sprintf("%d tools, %d KiB", rawjson.Length(tools), (len(tools)+1023)/1024)
	}
	consented := func(choices ...string) *Client {
		return &Client{T: t, URL: app.URL + "/mcp", Token: field(client.connect(choices...), "access_token"), Version: Legacy}
	}
	pages := func() []string {
		texts := []string{editor.Get("/connect").Words(), editor.Get(client.authorize()).Words()}
		for i := range texts {
			texts[i] = strings.ReplaceAll(texts[i], "\u00a0", " ")
		}
		return texts
	}
	early := consented()
	for _, page := range pages() {
		Contains(t, page, sizeOf(early), sizeOf(app.Searcher("editor")))
		Lacks(t, page, "Proposed")
	}

	app.ConnectHTTP("up", manyReads(120))
	Contains(t, listedNames(early), "up_tool_119")
	for _, page := range pages() {
		Contains(t, page, sizeOf(early), "Proposed, since the list is large")
	}
	Contains(t, pages()[1], "With reads only, the list has "+sizeOf(consented("mode", "reads", "listing", "all")))
	Equal(t, "as proposed", listedNames(consented()), searchList)
	Contains(t, listedNames(consented("listing", "all")), "up_tool_119")
	chosen := consented("mode", "chosen", "source."+app.Connection("up").ID, "all")
	_, names := found(chosen, "whoami tool_7")
	Equal(t, "a narrowed grant searches its own tools", names[0]+" "+fmt.Sprint(slices.Contains(names, "whoami")), "up_tool_7 false")

	before := len(app.Events())
	Contains(t, editor.Press(client.authorize(), "Allow", "listing", "some").Words(), "all, search")
	Contains(t, editor.Press("/connect", "Create token", "client", "x", "listing", "some").Words(), "all, search")
	Equal(t, "events after a bad listing", len(app.Events()), before)
}

func TestAMemberSwitchesTheirOwnClientsListing(t *testing.T) {
	t.Parallel()
	app := New(t)
	client, id := app.NamedClient("editor", "laptop")
	_, hears := listenAs(t, client)
	Equal(t, "an admin", app.SignIn("admin").Post("/grants/"+id, "mode", "everything", "listing", "search").Status, http.StatusNotFound)
	Contains(t, listedNames(client), "whoami")

	app.SignIn("editor").Press("/grants/"+id, "Narrow the grant", "listing", "search")
	Equal(t, "the client hears", hears().Text("method"), "notifications/tools/list_changed")
	Equal(t, "the list", listedNames(client), searchList)
	Contains(t, strings.Join(app.Events(), "\n"), "grant.listing")

	app.SignIn("editor").Press("/grants/"+id, "Narrow the grant", "listing", "all", "mode", "reads")
	Contains(t, listedNames(client), "whoami")
	Lacks(t, listedNames(client), "create_page_draft")
	for _, tool := range []string{"find_tools", "read_tool"} {
		stale := client.Call(tool, `{}`).Refusal()
		Contains(t, stale.Text("message"), "unknown tool: "+tool, "restart")
		Contains(t, app.SignIn("editor").Get("/audit/"+stale.Text("ref")).Words(), "and no search", "Restart the client")
	}
}
