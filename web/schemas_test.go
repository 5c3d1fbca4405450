package web_test

import (
	"fmt"
	"testing"

	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestToolsAreUsableAsServersWriteThem(t *testing.T) {
	t.Parallel()
	of := func(property string) string { return `{"type":"object","properties":{"v":` + property + `}}` }
	cases := map[string]struct{ schema, good, bad string }{
		"empty":     {`{}`, `{"any":1}`, `{"a":1,"A":2}`},
		"array":     {of(`{"type":"array"}`), `{"v":[1,"a"]}`, `{"v":1}`},
		"exclusive": {of(`{"minimum":0,"exclusiveMinimum":true}`), `{"v":1}`, `{"v":0}`},
		"nullable":  {of(`{"type":"string","nullable":true}`), `{"v":null}`, `{"v":1}`},
		"emoji":     {of(`{"pattern":"^\\p{Extended_Pictographic}$"}`), `{"v":"😀"}`, `{"v":"a"}`},
		"dangling":  {of(`{"$ref":"#/$defs/gone","maximum":1}`), `{"v":1}`, `{"v":2}`},
	}
	tools := []string{`{"name":"task","inputSchema":{"type":"object"},"execution":{"taskSupport":"required"}}`}
	for name, c := range cases {
		tools = append(tools, readTool(name, c.schema))
	}
	app := New(t)
	upstream := app.ConnectHTTP("up", upstreamtest.Options{Tools: tools})
	client := app.Client("editor")
	for name, c := range cases {
		Equal(t, name+" good", client.Call("up_"+name, c.good).Text(), c.good)
		Equal(t, name+" bad", client.Call("up_"+name, c.bad).Code(), "invalid_arguments")
		Contains(t, app.Dump(), readTool(name, c.schema))
	}
	Equal(t, "listed", len(namesFrom(client.List(), "up_")), len(cases))
	Equal(t, "a task", client.Call("up_task", `{}`).Code(), "unknown_tool")
	Equal(t, "calls upstream", len(upstream.Calls()), len(cases))
	Contains(t, app.SignIn("admin").Get("/connections/up").Words(), "it runs only as a task")
}

const payTool = `{"name":"pay","annotations":{"destructiveHint":false},"inputSchema":{"type":"object","properties":{
	"order":{"type":"object","properties":{"amount":{"type":"integer"}}},"note":{"type":"string"}}}}`

func TestRulesCardsAndTheTrailSeeAConvertedArgumentAsItRuns(t *testing.T) {
	t.Parallel()
	app := New(t)
	p := &parked{App: app, up: app.ConnectHTTP("up", upstreamtest.Options{Tools: []string{payTool}}), client: app.Client("editor")}
	app.Apply(`rules:
  - {name: too much, when: 'tool.name == "up_pay" && args.order.amount > 1000', then: deny}
  - {name: a lot, when: 'tool.name == "up_pay" && args.order.amount > 100', then: approve, approvers: {role: approver}}`)
	asText := func(amount int) string { return fmt.Sprintf(`{"order":"{\"amount\":%d}","note":"7"}`, amount) }
	converted := func(amount int) string { return fmt.Sprintf(`{"order":{"amount":%d},"note":"7"}`, amount) }

	Contains(t, p.client.Call("up_pay", asText(5000)).Text(), "too much")
	Equal(t, "the trail of a denial", app.LastAction().InputsJSON, converted(5000))
	Equal(t, "no reading", p.client.Call("up_pay", `{"order":"{\"amount\":1,\"amount\":5000}"}`).Code(), "invalid_arguments")

	p.ref = p.parks("up_pay", asText(500))
	Equal(t, "the same call as a value joins the card", p.parks("up_pay", converted(500)), p.ref)
	card := app.SignIn("approver").Get(p.path()).Words()
	Contains(t, card, "amount", "500")
	Lacks(t, card, `\"amount`)
	Equal(t, "calls before approval", len(p.up.Calls()), 0)
	p.approve("approver")
	Equal(t, "the result", p.check().Text(), converted(500))

	p.client.Call("up_pay", `{"order":{"amount":"5"},"note":"7"}`)
	Equal(t, "the trail of a run", app.LastAction().InputsJSON, converted(5))
	Contains(t, app.LastAction().Trace, "JSON text was converted")
	calls := p.up.Calls()
	Equal(t, "runs", len(calls), 2)
	Equal(t, "what ran", calls[0].Arguments+calls[1].Arguments, converted(500)+converted(5))
}

func TestAConvertedCallIsConfirmedInEitherSpelling(t *testing.T) {
	t.Parallel()
	app := New(t)
	upstream := app.ConnectHTTP("up", upstreamtest.Options{Tools: []string{
		`{"name":"wipe","inputSchema":{"type":"object","properties":{"ids":{"type":"array"},"login":{"type":"object"}}}}`,
	}})
	client := app.Client("editor")
	const login = `"login":"{\"password\":\"hunter2-hunter2\"}"`
	Equal(t, "at first", client.Call("up_wipe", `{"ids":[1],`+login+`}`).Code(), "preview")
	Equal(t, "confirmed", client.Call("up_wipe", `{"ids":"[1]",`+login+`,"confirm":true}`).Code(), "ok")
	Equal(t, "what ran", upstream.Calls()[0].Arguments, `{"ids":[1],"login":{"password":"hunter2-hunter2"}}`)
	Contains(t, app.LastAction().InputsJSON, `"ids":[1]`, `"confirm":true`)
	Lacks(t, app.LastAction().InputsJSON, "hunter2")
}

func TestALegacyClientGetsStructuredContentAsAnObject(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{Modern: true, Result: `{"content":[],"structuredContent":[1,2]}`})
	client := app.Client("editor")
	for era, want := range map[string]string{Legacy: `{"result":[1,2]}`, Modern: `[1,2]`} {
		client.Version = era
		Equal(t, era, string(client.Call("up_echo", `{}`).Result().Get("structuredContent")), want)
	}
}
