package web_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestRetentionRecordingAndMasksAreSettings(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	admin := app.SignIn("admin")
	Contains(t, admin.Get("/settings/export").Body, "rows: forever", "payloads: 30d", "record: everything")
	before := app.Domain()
	for file, cause := range map[string]string{
		"retention: {rows: 1h}":                   "line 1: rows must be forever, or a day or more",
		"retention: {rows: 9d, payloads: soon}":   "payloads must be forever",
		"connections: [{name: up, record: some}]": "record must be one of",
		"builtin_tools: {whoami: {mask: ['']}}":   "not the name of one key",
	} {
		Contains(t, fmt.Sprint(app.TryApply(file, false)), cause)
	}
	Contains(t, admin.Press("/settings/retention", "Review", "rows", "0d").Words(), "Rows must be forever")
	Equal(t, "after refusals", app.Domain(), before)

	admin.Save(admin.Press("/settings/retention", "Review", "rows", "365d", "payloads", "forever"))
	admin.Save(admin.Press("/connections/up/edit", "Review", "record", "metadata"))
	admin.Save(admin.Press("/tools/named/list_pages", "Review", "mask", " query, title,"))
	exported, events := admin.Get("/settings/export").Body, len(app.Events())
	Contains(t, exported, "rows: 365d", "payloads: forever", "record: metadata", "mask: [query, title]")
	Must(t, app.TryApply(exported, true))
	Equal(t, "events after applying the export", len(app.Events()), events)

	Contains(t, app.Client("editor").Call("list_pages", `{"query":"Notes"}`).Text(), "Release notes")
	Equal(t, "a built-in tool's arguments", app.LastAction().InputsJSON, `{"query":"[masked]"}`)
	Lacks(t, app.LastAction().ResultJSON, "Release notes")
}

func TestAConnectionRecordsOnlyWhatItShould(t *testing.T) {
	t.Parallel()
	for _, level := range []string{"everything", "arguments", "metadata"} {
		t.Run(level, func(t *testing.T) {
			t.Parallel()
			const arguments = `{"note":"private"}`
			app := New(t)
			app.ConnectHTTP("up", upstreamtest.Options{}, "record: "+level, "tools: {big: {surfaces: []}, write: {before: {tool: echo, args: {note: '{note}'}}}}")
			p := &parked{App: app, client: app.Client("editor")}
			Equal(t, "the agent's result", p.client.Call("up_echo", arguments).Text(), arguments)
			Equal(t, "exact", app.LastAction().InputsExact, level != "metadata")
			Equal(t, "a preview", p.client.Call("up_wipe", arguments).Code(), "preview")
			p.client.Call("up_wipe", `{"note":"private","confirm":true}`)
			p.client.Call("up_big", arguments)
			app.Client("viewer").Call("up_write", arguments)
			Contains(t, app.LastAction().ResultJSON, "no_connection_access", "message")
			app.Apply(writesNeedAnApprover)
			app.SignIn("approver").Press("/approvals/"+p.parks("up_write", arguments), "Reject", "reason", "private")
			Equal(t, "the rejection", p.client.Call("up_write", arguments).Code(), "rejected")
			p.ref = p.parks("up_write", arguments)
			Contains(t, app.SignIn("approver").Get(p.path()).Words(), "private")
			p.approve("approver")
			Equal(t, "the approved result", p.check().Text(), arguments)

			var inputs, results string
			for _, action := range app.Actions() {
				inputs, results = inputs+action.InputsJSON, results+action.ResultJSON
			}
			Equal(t, "arguments kept", strings.Contains(inputs, "private"), level != "metadata")
			Equal(t, "results kept", strings.Contains(results, "private"), level == "everything")
			Equal(t, "on the ended card", strings.Contains(app.SignIn("editor").Get(p.path()).Words(), "private"), level != "metadata")
		})
	}
}

const markedTool = `{"name":"enrol","annotations":{"destructiveHint":false},"inputSchema":{"type":"object",
	"$defs":{"code":{"type":"string","format":"password"},"node":{"anyOf":[{"$ref":"#/$defs/node"},{"properties":{"seed":{"writeOnly":true}}}]}},
	"properties":{"pin":{"$ref":"#/$defs/code"},"spares":{"type":"array","items":{"$ref":"#/properties/pin"}},
		"people":{"type":"array","items":{"properties":{"ssn":{"allOf":[{"writeOnly":true}]},"name":{"writeOnly":false}}}}}},
	"outputSchema":{"type":"object","properties":{"issued":{"format":"password"}}}}`

func TestSchemasAndAdminsMarkWhatIsMasked(t *testing.T) {
	t.Parallel()
	const arguments = `{"pin":"hush-1","spares":["hush-2"],"people":[{"name":"Public","ssn":"hush-3"},"Public too"],"tree":{"seed":"hush-4"},"issued":"hush-5","Content":"hush-6","note":"hush-1 hush-2 hush-6"}`
	app := New(t)
	tools := []string{markedTool, `{"name":"look","annotations":{"readOnlyHint":true},"inputSchema":{"type":"object"}}`}
	up := app.ConnectHTTP("up", upstreamtest.Options{Tools: tools}, "tools: {enrol: {mask: [content], before: {tool: look, args: {who: '{pin}'}}}}")
	p := &parked{App: app, client: app.Client("editor")}
	Equal(t, "the agent's result", p.client.Call("up_enrol", arguments).Text(), arguments)
	Equal(t, "what the tool got", up.Calls()[0].Arguments, arguments)
	Equal(t, "the trail's arguments", app.LastAction().InputsJSON,
		`{"pin":"[masked]","spares":"[masked]","people":[{"name":"Public","ssn":"[masked]"},"Public too"],"tree":{"seed":"[masked]"},"issued":"[masked]","Content":"[masked]","note":"[masked] [masked] [masked]"}`)
	Equal(t, "exact", app.LastAction().InputsExact, false)
	Contains(t, app.LastAction().ResultJSON, `"content":[{"type":"text"`, "Public")

	app.Apply(writesNeedAnApprover)
	p.ref = p.parks("up_enrol", arguments)
	editor := app.SignIn("editor")
	Lacks(t, editor.Get(p.path()).Body, "hush")
	Contains(t, editor.Follow(editor.Press(p.path(), "Reveal")).Words(), "hush-3", "hush-6")
	p.approve("approver")
	Equal(t, "the approved result", p.check().Text(), arguments)
	Contains(t, editor.Get(p.path()).Words(), `"note": "[masked] [masked] [masked]"`)
	Lacks(t, editor.Get(p.path()).Body+app.Dump(), "hush")
}
