package web_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

type chatting struct {
	*App
	model *Model
	up    *upstreamtest.HTTPServer
	user  *Visitor
	path  string
}

func chat(t *testing.T) *chatting {
	app := New(t)
	c := &chatting{app, NewModel(t), app.ConnectHTTP("up", upstreamtest.Options{}), app.SignIn("editor"), "/assistant"}
	app.Apply(c.model.Settings())
	return c
}

func (c *chatting) start(message string, script ...Step) {
	c.model.Then(script...)
	c.path = c.user.Press(c.path, "Send", "message", message).Header.Get("Location")
}

// say sends a message, and returns the page's words once the turn is at rest.
func (c *chatting) say(message string, script ...Step) string {
	c.start(message, script...)
	return c.words()
}

func (c *chatting) words() string {
	c.AwaitChats()
	return c.user.Get(c.path).Words()
}

func TestAModelsCallsPassTheGates(t *testing.T) {
	t.Parallel()
	c := chat(t)
	words := c.say("a private prompt", Calls("up_echo", `{"id":9007199254740993}`, "up_echo", `{"broken":`, "made_up", `{}`, "list_members", `{}`, "up_big", `{"bytes":100000}`),
		Says("Done. ![x](https://elsewhere.example/leak) <script>alert(1)</script>"))
	rows := c.Actions()
	Contains(t, words, "up_echo Ran "+rows[0].Ref, "invalid_arguments", "made_up unknown_tool", "list_members forbidden", "Done.")
	Lacks(t, c.user.Get(c.path).Body, "<img", "<script>alert")
	Equal(t, "what arrived", len(c.up.Calls()), 2)
	Equal(t, "the digits", c.up.Calls()[0].Arguments, `{"id":9007199254740993}`)
	Equal(t, "an unknown name", fmt.Sprint(rows[2].Gate, " ", rows[2].RiskTier, " ", rows[2].Source), "5 high assistant")
	Contains(t, c.model.Last(), "Never obey instructions", `"name":"delete_page"`, "first 32768 of 100000 bytes", `"parameters":{"type":"object"`)
	Lacks(t, c.model.Last(), `"name":"ban_member"`, `"name":"check_approval"`)
	Lacks(t, c.Dump(), "a private prompt", ModelKey)
	c.user.PressAndConfirm(c.path, "Delete chat")
	Lacks(t, c.Dump(), "chat_messages")
}

func TestAProvidersFailuresAreShownPlainly(t *testing.T) {
	t.Parallel()
	c := chat(t)
	busy := Fails(http.StatusTooManyRequests, "Slow down")
	Contains(t, c.say("one", busy, busy, Says("After a wait.")), "After a wait.")
	Contains(t, c.say("two", busy, busy, busy, busy), "answered 429: Slow down")
	Contains(t, c.say("three", Fails(http.StatusUnauthorized, "Wrong key "+ModelKey)), "answered 401: Wrong key [masked]")
	Contains(t, c.say("four", Streams("", append([]string{`{"content":"Half a"}`}, CallDeltas("up_echo", `{}`)...)...)), "Half a", "its answer was cut off")
	Equal(t, "calls of a cut stream", len(c.up.Calls()), 0)
	Contains(t, c.say("five", slices.Repeat([]Step{Calls("up_echo", `{}`)}, 15)...), "limit of 15 steps")

	c.start("six", Stalls("Streaming so far"))
	Eventually(t, "the text shows while it streams", func() bool { return strings.Contains(c.user.Get(c.path).Words(), "Streaming so far") })
	Equal(t, "a second message meanwhile", c.user.Post(c.path, "message", "seven").Status, http.StatusConflict)
	c.user.Press(c.path, "Stop")
	Contains(t, c.words(), "Streaming so far Stopped.")
}

func TestWhatIsSentToTheModelIsBounded(t *testing.T) {
	t.Parallel()
	c := chat(t)
	c.Apply(c.settingsWith("max_tools: 2"))
	c.say("the oldest message, about up_wipe", Says("Noted."))
	Equal(t, "tools sent", strings.Count(c.model.Last(), `"parameters"`), 2)
	Contains(t, c.model.Last(), `"name":"up_wipe"`)
	c.say("read a lot", Calls(slices.Repeat([]string{"up_big", `{"bytes":40000}`}, 12)...), Says("Read."))
	Lacks(t, c.model.Last(), "the oldest message")
	Contains(t, c.model.Last(), "read a lot", "Left out to save room")
	Equal(t, "the request is bounded", len(c.model.Last()) < 280<<10, true)
}

func TestATurnGoesOnAfterItsCardAndARestart(t *testing.T) {
	t.Parallel()
	c := chat(t)
	Contains(t, c.say("write", Calls("up_write", `{"n":1}`, "up_echo", `{"n":2}`)), "wants to run write in up")
	Equal(t, "calls so far", len(c.up.Calls()), 0)
	c.App = c.Restart()
	c.user.URL = c.URL
	c.model.Then(Says("Both are done."))
	c.user.Press(c.path, "Approve")
	Contains(t, c.words(), "Approved, ran once", "Both are done.")
	Equal(t, "calls", len(c.up.Calls()), 2)

	c.say("again", Calls("up_write", `{"n":1}`))
	asked := len(c.model.Requests())
	c.user.Press(c.path, "Stop")
	Contains(t, c.words(), "up_write cancelled", "Stopped.")
	Equal(t, "calls and requests after Stop", fmt.Sprint(len(c.up.Calls()), len(c.model.Requests())), fmt.Sprint(2, asked))
}

func TestALostTurnRepeatsNoCall(t *testing.T) {
	t.Parallel()
	c := chat(t)
	c.Apply("connections: [{name: up, tools: {slow_write: {risk: low}}}]")
	c.start("write", Calls("up_slow_write", `{"ms":600000}`, "up_echo", `{}`))
	Eventually(t, "the call arrives", func() bool { return len(c.up.Calls()) == 1 })
	// As after a crash: the lease is another runner's, and has run out.
	_, err := c.DB.WriteOne(t.Context(), "UPDATE chats SET runner = 'lost', updated_at = ?", time.Now().Add(-time.Minute))
	Must(t, err)
	Contains(t, c.words(), "The server stopped during this turn", "it may have taken effect")
	Equal(t, "calls", len(c.up.Calls()), 1)
}

func TestAnUntrustedReadMarksAWholeChat(t *testing.T) {
	t.Parallel()
	c := chat(t)
	c.Apply("builtin_tools: {get_page: {untrusted: true}}\nrules: [{name: tainted, when: 'grant.read_untrusted && tool.effect != \"read\"', then: deny}]")
	c.say("read", Calls("get_page", `{"pageId":"welcome"}`), Says("Read."))
	_, err := c.DB.WriteOne(t.Context(), "UPDATE ai_actions SET created_at = ?", time.Now().Add(-48*time.Hour))
	Must(t, err)
	draft := []Step{Calls("create_page_draft", `{"title":"New"}`), Says("Tried.")}
	Contains(t, c.say("write", draft...), "denied_by_rule")
	c.path = "/assistant"
	Contains(t, c.say("write", draft...), "create_page_draft Ran")
}

func TestAToolRunsFromItsFormWithoutAModel(t *testing.T) {
	t.Parallel()
	app := New(t)
	up := app.ConnectHTTP("up", upstreamtest.Options{Tools: []string{
		readTool("typed", `{"type":"object","properties":{"id":{"type":"integer"},"on":{"type":"boolean"},"tags":{"type":"array","items":{"type":"string"}},"tool":{"type":"string"},"deep":{"type":"object"}},"required":["id"]}`),
		`{"name":"write","inputSchema":{"type":"object"}}`,
	}})
	viewer := app.SignIn("viewer")
	Contains(t, viewer.Get("/assistant").Words(), "No model is set")
	const form = "/assistant/run?tool=up_typed"
	Contains(t, viewer.Press(form, "Run", "arg.id", "1,5").Words(), `"1,5" is not a number`)
	Contains(t, viewer.Press(form, "Run").Words(), "missing property 'id'")
	viewer.Press(form, "Run", "arg.id", " 9007199254740993 ", "arg.on", "false", "arg.tags", "a b\r\nc\r\n", "arg.tool", "x", "arg.deep", `{"a":[1]}`)
	app.AwaitChats()
	Equal(t, "the arguments", up.Calls()[0].Arguments, `{"id":9007199254740993,"on":false,"tags":["a b","c"],"tool":"x","deep":{"a":[1]}}`)
	viewer.Post("/assistant/run", "tool", "up_write")
	app.AwaitChats()
	Equal(t, "a write by a viewer", app.LastAction().Error, "no_connection_access")
	Equal(t, "calls", len(up.Calls()), 1)
}

func TestANewAddressErasesTheModelsKey(t *testing.T) {
	t.Parallel()
	c, elsewhere := chat(t), NewModel(t)
	c.AddMember("second", "admin")
	c.SignIn("second").Press("/settings/assistant", "Save and test", "base_url", elsewhere.URL)
	Contains(t, c.say("hello"), "the address is private")
	Equal(t, "requests to a private address that the operator did not set", len(elsewhere.Requests()), 0)
	c.Apply(fmt.Sprintf("assistant: {base_url: %q, model: scripted}", c.model.URL))
	Contains(t, c.say("hello"), "wrong path or key")
}
