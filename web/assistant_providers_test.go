package web_test

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/config"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

const (
	signature = `"extra_content":{"google":{"thought_signature":"the-signature"}}`
	thought   = `"reasoning_content":"a private thought"`
)

// thinksAndCalls answers with both DeepSeek's and Gemini's fields.
func thinksAndCalls(tool string) Step {
	call := fmt.Sprintf(`{"id":"functions.f:0","function":{"name":%q,"arguments":"{}"},%s}`, tool, signature)
	return Streams("tool_calls", `{"reasoning_content":"a private "}`, `{"reasoning_content":"thought"}`, `{"tool_calls":[`+call+`]}`)
}

// refusesAsGemini answers 400 with an array.
func refusesAsGemini(message string) Step {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusBadRequest)
		_, _ = io.WriteString(w, fmt.Sprintf(`[{"error":{"code":400,"message":%q}}]`, message))
	}
}

func (c *chatting) settingsWith(fields string) string {
	return strings.Replace(c.model.Settings(), "}", ", "+fields+"}", 1)
}

func TestAModelGetsItsReasoningBackAfterACardAndARestart(t *testing.T) {
	t.Parallel()
	c := chat(t)
	c.say("write", thinksAndCalls("up_write"))
	c.App = c.Restart()
	c.user.URL = c.URL
	c.model.Then(Says("Written."))
	c.user.Press(c.path, "Approve")
	Lacks(t, c.words(), "a private thought")
	Contains(t, c.model.Last(), `"arguments":"{}"},`+signature+`}],`+thought+`}`, `"tool_call_id":"functions.f:0"`)
	Lacks(t, c.Dump(), "a private thought", "the-signature")

	c.say("and later", Says("Yes."))
	Contains(t, c.model.Last(), signature, thought)
	c.model.Then(Streams("stop", `{"content":"Long.","reasoning_content":"`+strings.Repeat("x", 300<<10)+`"}`))
	c.say("think hard")
	c.say("go on", Says("Yes."))
	Equal(t, "reasoning counts as history", len(c.model.Last()) < 100<<10, true)
}

func TestAChatGoesOnWithAnotherModel(t *testing.T) {
	t.Parallel()
	c := chat(t)
	c.say("write", thinksAndCalls("up_write"))
	c.Apply(strings.Replace(c.model.Settings(), "scripted", "another", 1))
	c.model.Then(refusesAsGemini("Function call is missing a thought_signature in functionCall parts."), Says("Written."))
	c.user.Press(c.path, "Approve")
	Contains(t, c.words(), "Written.")
	first := c.model.Requests()[1]
	Lacks(t, first, "extra_content", "reasoning_content", "functions.f:0")
	Contains(t, first, `"id":"call00001"`, `"tool_call_id":"call00001"`)
	Contains(t, c.model.Last(), `"thought_signature":"skip_thought_signature_validator"`)
	Equal(t, "calls", len(c.up.Calls()), 1)
}

func TestAChatGoesOnFromACallThatNoModelMade(t *testing.T) {
	t.Parallel()
	c := chat(t)
	c.path = c.user.Post("/assistant/run", "tool", "up_echo").Header.Get("Location")
	c.AwaitChats()
	wantsThoughts := Fails(http.StatusBadRequest, "The `reasoning_content` in the thinking mode must be passed back to the API.")
	Contains(t, c.say("explain it", wantsThoughts, Says("It echoed.")), "It echoed.")
	Contains(t, c.model.Last(), `}],"reasoning_content":""}`)
	Contains(t, c.say("again", wantsThoughts, wantsThoughts), "must be passed back")
	Equal(t, "requests", len(c.model.Requests()), 4)
}

func TestAModelGetsACopyOfASchemaAndTheGatesKeepTheOriginal(t *testing.T) {
	t.Parallel()
	c := chat(t)
	const schema = `{"type":"object","$defs":{"id":{"type":"integer","minimum":1}},"oneOf":[
		{"properties":{"id":{"$ref":"#/$defs/id"}},"required":["id"]},
		{"properties":{"filter":{"type":"object"}},"required":["filter"]}]}`
	second := c.ConnectHTTP("two", upstreamtest.Options{Tools: []string{readTool("pick", schema)}})
	words := c.say("pick", Calls("two_pick", `{"id":1,"filter":{}}`, "two_pick", `{"id":0}`, "two_pick", `{"id":1}`), Says("Done."))
	Contains(t, c.model.Last(), `"id":{"type":"integer","description":"(minimum: 1)"}`, "{id} or {filter}")
	Lacks(t, c.model.Requests()[0], "oneOf", "$ref", `"parameters":{"type":"object"}`)
	Equal(t, "refusals", strings.Count(words, "two_pick invalid_arguments"), 2)
	Equal(t, "calls", len(second.Calls()), 1)

	c.say("filter", refusesAsGemini("parameters.properties: should be non-empty for OBJECT type"),
		Calls("two_pick", `{"filter":"{\"a\":1}"}`), Says("Done."))
	Contains(t, c.model.Requests()[3], `"filter":{"type":"string"`)
	Lacks(t, c.model.Requests()[3], `"properties":{}`, `{"type":"object","description":"Takes any`)
	Equal(t, "the arguments", second.Calls()[1].Arguments, `{"filter":{"a":1}}`)
}

func TestExtraFieldsGoWithEachRequest(t *testing.T) {
	t.Parallel()
	c := chat(t)
	c.Apply(c.settingsWith(`max_tool_bytes: 65536, extra: {seed: 9007199254740993, reasoning_effort: none, stop: ["true", "$${x}"], a: {b: null}}`))
	c.Apply(c.model.Settings()) // what a file leaves out stays
	c.say("hello", Says("Hello."))
	const sent = `"a":{"b":null},"reasoning_effort":"none","seed":9007199254740993,"stop":["true","${x}"]`
	Contains(t, c.model.Last(), sent)

	admin := c.SignIn("admin")
	for typed, problem := range map[string]string{
		`{"Messages": []}`: `Extra cannot set "Messages"`, `{"extra_body": {"model": "x"}}`: `Extra cannot set "model"`,
		`reasoning_effort: none`: "must be a JSON object", `{"a":1,}`: "Extra cannot be read", `{"a":1,"a":2}`: "Extra cannot be read",
		`{"a":"` + strings.Repeat("x", 9000) + `"}`: "limit of 8 KiB",
	} {
		refused := admin.Press("/settings/assistant", "Save and test", "extra", typed)
		Contains(t, refused.Words(), problem)
		Equal(t, "what was typed", admin.Form(refused, "Save and test").Get("extra"), typed)
	}
	Equal(t, "requests", len(c.model.Requests()), 1)
	form := admin.Form(admin.Get("/settings/assistant"), "Save and test")
	Equal(t, "what is stored", form.Get("extra")+" "+form.Get("max_tool_bytes"), "{"+sent+"} 65536")
	c.model.Then(PassesCheck()...)
	form.With("extra", "").Submit()
	Lacks(t, c.model.Last(), "reasoning_effort")
}

func TestTheSettingsCheckSaysWhichStepFailed(t *testing.T) {
	t.Parallel()
	c := chat(t)
	admin := c.SignIn("admin")
	check := func(script ...Step) string {
		c.model.Then(script...)
		return admin.Follow(admin.Press("/settings/assistant", "Save and test")).Words()
	}
	calls := thinksAndCalls(CheckTool)
	Contains(t, check(calls, Says("harbour")), "The model answered.")
	Contains(t, c.model.Last(), signature, thought, `"role":"tool","content":"The word is: harbour"`)

	const needsEffort = "Function tools with reasoning_effort are not supported. Use /v1/responses or set reasoning_effort to 'none'."
	for want, script := range map[string][]Step{
		`Put {"reasoning_effort": "none"} in Extra fields.`:                                          {Fails(http.StatusBadRequest, needsEffort)},
		"first request of the test failed. The model's provider answered 401: No. Check the API key": {Fails(http.StatusUnauthorized, "No")},
		"Check the base URL and the model's name":                                                    {Fails(http.StatusNotFound, "No such model")},
		"did not call the test tool. Choose a model":                                                 {Says("OK")},
		"wrong name or broken arguments":                                                             {Calls("up_write", `{}`)},
		"sending it the result failed. The model's provider answered 400: Odd":                       {calls, refusesAsGemini("Odd")},
		"answered its result with nothing":                                                           {calls, Streams("stop")},
		"never answered":                                                                             slices.Repeat([]Step{calls}, 4),
	} {
		words := check(script...)
		Contains(t, words, "Saved, but", want)
		Lacks(t, words, "The model answered.")
	}
	Equal(t, "calls", len(c.Actions())+len(c.up.Calls()), 0)
}

func TestExtraFieldsInAFile(t *testing.T) {
	t.Setenv("BEHALF_TEST_HEAT", "0.20")
	app := New(t)
	const start = "assistant:\n  base_url: http://127.0.0.1:1/v1\n  model: m\n"
	app.Apply(start + "  extra:\n    heat: ${BEHALF_TEST_HEAT}\n    <<: {stop: ['1', '$${x}', é]}\n    day: 2030-01-01")
	stored := app.Domain()
	exported, err := config.Export(t.Context(), app.DB, app.Registry, app.WorkspaceID, models.Operator(models.SurfaceCLI))
	Must(t, err)
	Contains(t, string(exported), "max_tool_bytes: 32768", `"heat": 0.20`, `"$${x}"`, `"2030-01-01"`)
	Must(t, app.TryApply(string(exported), true))
	for rest, want := range map[string]string{
		"  extra: {stream: false}": `line 4: extra cannot set "stream"`,
		"  extra: [a]":             "line 4: extra must be a set of key: value pairs",
		"  extra:":                 "line 4: extra has no value",
		"  extra: {a: 1, a: 2}":    `line 4: mapping key "a" already defined`,
		"  extra: {a: .inf}":       "line 4: .inf is no number",
		"  extra: &e {a: [*e]}":    "line 4: this value is too large",
		"  extra: {effort:none}":   `line 4: "effort:none" needs a space after its colon`,
		"  max_tools: 0":           "line 4: max_tools must be a whole number from 1",
		"  max_tools: 12.5":        "line 4: max_tools must be a whole number",
		"  max_tool_bytes: 32":     "line 4: max_tool_bytes must be a whole number from 4096",
	} {
		Contains(t, fmt.Sprint(app.TryApply(start+rest, false)), want)
	}
	Equal(t, "stored data", app.Domain(), stored)
	Must(t, app.TryApply(regexp.MustCompile(`(?m)^  extra:\n(    .*\n)+`).ReplaceAllString(string(exported), ""), true))
	Lacks(t, app.SignIn("admin").Get("/settings/assistant").Body, "heat")
}

func TestAPurgeTakesAModelsReasoning(t *testing.T) {
	t.Parallel()
	c := chat(t)
	c.say("read", thinksAndCalls("up_echo"), Streams("stop", `{"content":"It echoed.",`+thought+`}`))
	Must(t, purgeIn(c.App, 31))
	c.say("again", Says("Yes."))
	Contains(t, c.model.Last(), "It echoed.")
	Lacks(t, c.model.Last(), "a private thought", "the-signature")
}
