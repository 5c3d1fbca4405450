package web_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

const (
	audience = `{"campaignId":42,"personaIds":[9,11],"accountIds":[104,118]}`
	schedule = `{"pageIds":["launch-post","draft-post","no-such-page"],"publishedAt":"2099-01-15T09:00:00Z"}`
)

func confirmed(arguments string) string {
	object, _ := rawjson.ParseObject([]byte(arguments))
	return string(object.With("confirm", []byte("true")).JSON())
}

// sdkCall calls through the official client and returns every text item, and whether it is an error.
func sdkCall(t *testing.T, session *mcp.ClientSession, tool, arguments string) (text string, isError bool) {
	t.Helper()
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
	if err != nil {
		return err.Error(), true
	}
	for _, item := range result.Content {
		text += item.(*mcp.TextContent).Text
	}
	return text, result.IsError
}

func countEvents(app *App, action string) int {
	return strings.Count(strings.Join(app.Events(), "\n"), action)
}

func TestAPreviewChangesNothingAndPermitsOneRun(t *testing.T) {
	t.Parallel()
	Core(t)
	for _, c := range []struct {
		tool, arguments, changed, event string
		preview                         []string
	}{
		{"set_campaign_audience", audience, strings.Replace(audience, "118", "101", 1), "mcp campaign.audience", []string{"campaign 42 with 2 personas and 2 accounts", "Personas: 9, 11"}},
		{"schedule_pages", schedule, strings.Replace(schedule, "09:00", "10:00", 1), "mcp page.schedule", []string{
			"Schedule 1 of 3 pages", "draft-post cannot be scheduled: it is a draft that no person has approved", "no-such-page cannot be scheduled: no page has this id",
		}},
	} {
		t.Run(c.tool, func(t *testing.T) {
			t.Parallel()
			app := New(t)
			session, otherGrant := app.SDK("editor", Modern, nil), app.SDK("editor", Legacy, nil)
			before := app.Domain()
			previews := func(what string, session *mcp.ClientSession, arguments string) string {
				text, isError := sdkCall(t, session, c.tool, arguments)
				Equal(t, what+" is an error", isError, false)
				Contains(t, text, `"preview":true`, `"action":"`+c.tool+`"`, `"summary":`, `"effects":[`, `"instruction":`)
				Equal(t, what+": the row is a preview", app.LastAction().Preview, true)
				Equal(t, what+": stored data", app.Domain(), before)
				return text
			}
			Contains(t, previews("a plain call", session, c.arguments), c.preview...)
			previews("a confirmation with one argument changed", session, confirmed(c.changed))
			Contains(t, previews("a confirmation with no preview under its grant", otherGrant, confirmed(c.arguments)), "was not run")

			answers := make([]string, 20)
			var group sync.WaitGroup
			for i := range answers {
				group.Go(func() { answers[i], _ = sdkCall(t, session, c.tool, confirmed(c.arguments)) })
			}
			group.Wait()
			Equal(t, "runs", countEvents(app, c.event), 1)
			rows := app.Actions()[3:]
			Equal(t, "rows", len(rows), len(answers))
			all := strings.Join(answers, "\n")
			Equal(t, "replays", strings.Count(all, `{"replay":true,"ref":"`+rows[0].Ref+`","ranAt":"`), len(answers)-1)
			outcome, _, _ := strings.Cut(answers[0], `{"replay"`)
			Equal(t, "answers with the first outcome", strings.Count(all, outcome), len(answers))
			Equal(t, "a replay's row", rows[1].ReplayOf, rows[0].Ref)
		})
	}
}

func TestConfirmationOfAConnectionsTool(t *testing.T) {
	t.Parallel()
	Core(t)
	app := New(t)
	upstream := app.ConnectHTTP("up", upstreamtest.Options{})
	client := app.Client("editor")
	requests := upstream.Requests()
	call := func(arguments string) string {
		return fmt.Sprint(client.Call("up_wipe", arguments).Code(), len(upstream.Calls()))
	}

	Equal(t, "first", call(`{"id":9007199254740993,"a":1,"confirm":false}`), "preview0")
	Equal(t, "requests upstream", upstream.Requests(), requests)
	Equal(t, "a neighbouring number", call(`{"id":9007199254740992,"a":1,"confirm":true}`), "preview0")
	Equal(t, "a flag that is no boolean", call(`{"id":9007199254740993,"a":1,"confirm":"true"}`), "invalid_arguments0")
	const same = `{"confirm":true, "a":1, "id":9007199254740993}`
	Equal(t, "the same, in another order", call(same), "ok1")
	Equal(t, "forwarded", upstream.Calls()[0].Arguments, `{"a":1,"id":9007199254740993}`)

	app.Delegate("editor")
	Equal(t, "a repeat passes the gates again", call(same), "not_delegated1")
	app.Delegate("editor", "*")
	app = app.Restart()
	client.URL = app.URL + "/mcp"
	Equal(t, "a repeat after a restart", call(same), "ok1")
	Equal(t, "a new preview", call(`{"a":1,"id":9007199254740993}`), "preview1")
	Equal(t, "permits a new run", call(same), "ok2")

	Equal(t, "another preview", call(`{"late":1}`), "preview2")
	_, err := app.DB.WriteOne(t.Context(), "UPDATE previews SET expires_at = ?", models.Now().Add(-time.Second))
	Must(t, err)
	Equal(t, "confirmed too late", call(`{"late":1,"confirm":true}`), "preview2")
	Contains(t, client.Call("up_wipe", `{"password":"pw"}`).Text(), `password: \"[masked]\"`)
}

func TestAConfirmedWriteWithNoAnswerIsNotRunAgain(t *testing.T) {
	t.Parallel()
	Core(t)
	app := New(t)
	upstream := app.ConnectHTTP("up", upstreamtest.Options{}, "tools: {crash: {confirm: true}}")
	client := app.Client("editor")
	client.Call("up_crash", `{}`)
	Equal(t, "confirmed", client.Call("up_crash", confirmed(`{}`)).Code(), "upstream_error")
	repeat := client.Call("up_crash", confirmed(`{}`))
	Contains(t, repeat.Body, "not known whether it took effect", "behalf/replay")
	Equal(t, "times it was sent", len(upstream.Calls()), 1)
}

func TestTheConfirmFlagFitsAnySchema(t *testing.T) {
	t.Parallel()
	Core(t)
	const closed = `{"type":"object","properties":{"a":{"type":"integer"}},"additionalProperties":false}`
	schemas := map[string]string{
		"closed": closed,
		"ref":    `{"type":"object","$ref":"#/$defs/in","$defs":{"in":` + closed + `}}`,
		"all":    `{"type":"object","allOf":[{"$ref":"#/$defs/in"}],"$defs":{"in":` + closed + `}}`,
		"own":    `{"type":"object","properties":{"a":{},"confirm":{"type":"string"}},"additionalProperties":false}`,
	}
	var tools []string
	for name, schema := range schemas {
		tools = append(tools, `{"name":"`+name+`","inputSchema":`+schema+`,"outputSchema":{"type":"object"}}`)
	}
	app := New(t)
	upstream := app.ConnectHTTP("up", upstreamtest.Options{Tools: tools})
	client := app.Client("editor")
	for name := range schemas {
		arguments, flag := `{"a":1}`, `"confirm":true`
		if name == "own" {
			arguments, flag = `{"a":1,"confirm":"yes"}`, `"behalf_confirm":true`
		}
		withFlag := strings.TrimSuffix(arguments, "}") + "," + flag + "}"
		listed := client.List().Tools()["up_"+name]
		Equal(t, name+" lists an output schema", listed.Get("outputSchema") != nil, false)
		advertised := policy.NewSchema(listed.Get("inputSchema"))
		_, _, err := advertised.Check([]byte(withFlag), false)
		Must(t, err)
		_, _, err = advertised.Check([]byte(`{"other":1}`), false)
		Equal(t, name+" is still closed", err != nil, true)

		Equal(t, name, client.Call("up_"+name, arguments).Code()+" "+client.Call("up_"+name, withFlag).Code(), "preview ok")
		Equal(t, name+" forwarded", upstream.Calls()[len(upstream.Calls())-1].Arguments, arguments)
	}
}

func TestAnExemptionOrRiskDoesNotPreview(t *testing.T) {
	t.Parallel()
	Core(t)
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{}, "tools: {wipe: {confirm: false, exempt: scratch folder}, write: {risk: high}}")
	client := app.Client("editor")
	Equal(t, "exempt, and high risk", client.Call("up_wipe", `{}`).Code()+" "+client.Call("up_write", `{}`).Code(), "ok ok")
}
