package web_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/rawjson"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// offered returns the names of the tools in the model's latest request, and their size.
func (c *chatting) offered() (names []string, bytes int) {
	request, err := rawjson.ParseObject([]byte(c.model.Last()))
	Must(c.T, err)
	for _, raw := range rawjson.Elements(request.Get("tools")) {
		tool, _ := rawjson.ParseObject(raw)
		names = append(names, tool.Object("function").Text("name"))
	}
	return names, len(request.Get("tools"))
}

func schemaOfFields(count int) string {
	fields := make([]string, count)
	for i := range fields {
		fields[i] = fmt.Sprintf(`"field%d":{"type":"string","description":%q}`, i, strings.Repeat("Lorem ipsum. ", 70))
	}
	return `{"type":"object","properties":{` + strings.Join(fields, ",") + `}}`
}

// connectLargeAPI adds 100 reads of 3 KB each, one of 45 KB, and a write.
func (c *chatting) connectLargeAPI() *upstreamtest.HTTPServer {
	tools := []string{
		readTool("describe_volcano", schemaOfFields(50)), readTool("list_volcanoes", `{"type":"object"}`),
		`{"name":"refund_invoice","inputSchema":{"type":"object","properties":{"pin":{"type":"string","format":"password"}}}}`,
	}
	for i := range 100 {
		tools = append(tools, readTool(fmt.Sprint("get_widget_", i), schemaOfFields(3)))
	}
	return c.ConnectHTTP("big", upstreamtest.Options{Tools: tools})
}

func TestAModelGetsABudgetOfToolsAndSearchForTheRest(t *testing.T) {
	t.Parallel()
	c := chat(t)
	c.say("hi", Says("Hello."))
	few, _ := c.offered()
	Contains(t, fmt.Sprint(few), "up_echo", "delete_page")
	Lacks(t, fmt.Sprint(few), "find_tools", "call_tool")

	c.connectLargeAPI()
	Lacks(t, c.say("hi", Says("Hello.")), "left out")
	names, _ := c.offered()
	Equal(t, "the tools for a greeting", fmt.Sprint(names), "[find_tools read_tool call_tool]")
	Equal(t, "the whole request is small", len(c.model.Last()) < 4<<10, true)

	c.say("Show me a widget, then use UP_WIPE.", Says("Which?"))
	names, bytes := c.offered()
	Equal(t, "the one that was named", names[3], "up_wipe")
	Contains(t, fmt.Sprint(names), "big_get_widget_")
	Equal(t, fmt.Sprint(bytes, " bytes fill the budget"), 28<<10 < bytes && bytes <= 32<<10, true)

	c.Apply(c.settingsWith("max_tools: 5"))
	c.say("another widget", Says("Which?"))
	names, _ = c.offered()
	Equal(t, "tools under max_tools", len(names), 5)

	c.Apply(c.settingsWith("max_tools: 500, max_tool_bytes: 1000000"))
	c.say("hi", Says("Hello."))
	names, _ = c.offered()
	Equal(t, "tools when all fit", len(names), len(few)+103)
}

func TestAModelFindsAToolAndCallsItThroughACard(t *testing.T) {
	t.Parallel()
	c := chat(t)
	api := c.connectLargeAPI()
	const wrapped = `{"name":"big_refund_invoice","arguments":{"n":7}}`
	words := c.say("hi", Calls("find_tools", `{"query":"refund an invoice"}`), Calls("read_tool", wrapped), Calls("call_tool", wrapped))
	Contains(t, words, "find_tools Ran", "big_refund_invoice invalid_arguments", "wants to run refund_invoice in big")
	Contains(t, c.model.Requests()[1], `"function":{"name":"big_refund_invoice"`)
	Equal(t, "calls before the decision", len(api.Calls()), 0)

	c.model.Then(Says("Refunded."))
	c.user.Press(c.path, "Approve")
	Contains(t, c.words(), "big_refund_invoice Approved, ran once", `Arguments { "n": 7 }`, "Refunded.")
	Equal(t, "what arrived", api.Calls()[0].Arguments, `{"n":7}`)
	Equal(t, "the trail", c.LastAction().ToolName, "big_refund_invoice")
	Contains(t, c.model.Last(), `{"name":"call_tool","arguments":`+string(rawjson.String(wrapped)))

	Must(t, purgeIn(c.App, 31))
	Contains(t, c.words(), "big_refund_invoice Approved, ran once", "purged")
	Lacks(t, c.words(), `"n": 7`)

	c.Apply("connections: [{name: big, access: {}}]")
	c.say("use big_refund_invoice again", Says("I cannot."))
	names, _ := c.offered()
	Equal(t, "it is offered after access has ended", slices.Contains(names, "big_refund_invoice"), false)
}

func TestAHugeSchemaDoesNotCutASearchShort(t *testing.T) {
	t.Parallel()
	c := chat(t)
	c.connectLargeAPI()
	words := c.say("hi", Calls("find_tools", `{"query":"describe volcano"}`), Says("Found."))
	Contains(t, words, "field49", "big_list_volcanoes")
	Lacks(t, words, "[Cut:")
}

func TestAWrapperGetsNoSecretOfAFormIntoAChat(t *testing.T) {
	t.Parallel()
	c := chat(t)
	const secret = "the-typed-secret"
	wrapped := `{"name":"up_echo","arguments":{"password":"` + secret + `"}}`
	c.path = c.user.Post("/assistant/run", "tool", "call_tool", "extra", wrapped).Header.Get("Location")
	Lacks(t, c.words(), secret)
	Equal(t, "calls", len(c.up.Calls()), 0)

	c.Apply("connections: [{name: up, tools: {echo: {mask: [password]}}}]")
	c.path = c.user.Post("/assistant/run", "tool", "up_echo", "extra", `{"password":"`+secret+`"}`).Header.Get("Location")
	c.AwaitChats()
	// The model is scripted to know it, so that the tool repeats it.
	c.say("again", Calls("call_tool", `{"name":"up_echo","arguments":{"note":"`+secret+`"}}`), Says("Done."))
	Equal(t, "calls", len(c.up.Calls()), 2)
	Equal(t, "copies that the model gets, with its own", strings.Count(c.model.Last(), secret), 1)
}
