package web_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// redactedBy is what the tool's set, as the state has it, makes of a sample.
func redactedBy(t *testing.T, app *App, tool string) (text string) {
	t.Helper()
	app.Change(func(ctx context.Context, c *models.Change) error {
		state, err := app.Registry.Load(ctx, c, c.Workspace.ID)
		if err == nil {
			text = state.ToolsByName[tool].Redact.Text("ana@example.com 4111111111111111 EMP-123456", nil)
		}
		return err
	})
	return text
}

func TestRedactionInTheFile(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	admin := app.SignIn("admin")
	client := app.Client("editor")
	revision := app.Connection("up").Revision
	Equal(t, "an output schema at first", client.List().Tools()["up_fail"].Get("outputSchema") != nil, true)

	app.Apply(`
builtin_tools: {whoami: {redact: [email]}}
connections:
  - name: up
    redact: [email, {pattern: 'EMP-\d{6}'}]
    tools: {"*": {redact: [cards]}, big: {redact: []}}`)
	const all = "[redacted:email] [redacted:card] [redacted:pattern]"
	Equal(t, "both lists", redactedBy(t, app, "up_echo"), all)
	Equal(t, "the connection's", redactedBy(t, app, "up_big"), "[redacted:email] 4111111111111111 [redacted:pattern]")
	Equal(t, "a built-in tool's", redactedBy(t, app, "whoami"), "[redacted:email] 4111111111111111 EMP-123456")
	Equal(t, "none", redactedBy(t, app, "list_members"), "ana@example.com 4111111111111111 EMP-123456")
	Equal(t, "an output schema", client.List().Tools()["up_fail"].Get("outputSchema") != nil, false)
	Equal(t, "the revision", app.Connection("up").Revision, revision)

	exported := admin.Get("/settings/export").Body
	events := len(app.Events())
	Contains(t, exported, `redact: [email, {pattern: 'EMP-\d{6}'}]`, "redact: [cards]")
	Must(t, app.TryApply(exported, true))
	Equal(t, "events after applying the export", len(app.Events()), events)

	app.Apply("builtin_tools: {whoami: {risk: high}}\nconnections: [{name: up, tools: {echo: {risk: high}}}]")
	Equal(t, "after an entry that leaves it out", redactedBy(t, app, "up_echo"), all)
	Contains(t, redactedBy(t, app, "whoami"), "[redacted:email]")
	Must(t, app.TryApply(strings.Replace(exported, `redact: [email, {pattern: 'EMP-\d{6}'}]`, "", 1), true))
	Equal(t, "after a prune that leaves it out", redactedBy(t, app, "up_echo"), all)

	app.Apply(`connections: [{name: up, redact: [], tools: {"*": {redact: []}}}]`)
	Lacks(t, redactedBy(t, app, "up_echo"), "redacted")
	Equal(t, "an output schema again", client.List().Tools()["up_fail"].Get("outputSchema") != nil, true)
}

func TestAWrongRedactionNamesItsCause(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	before := app.Domain()
	for list, cause := range map[string]string{
		"email":               "redact must be a list",
		"null":                "write [] for none",
		"[emails]":            `line 1: redact takes credentials, cards, iban, email or {pattern: RE}, not "emails"`,
		"[{regex: a}]":        `unknown key "regex"`,
		"[{pattern: [a]}]":    "pattern must be a single value",
		"[{pattern: '('}]":    "not valid RE2: missing closing )",
		"[{pattern: 'a*'}]":   "matches empty text",
		`[{pattern: "a\nb"}]`: "one line",
	} {
		for _, file := range []string{
			"connections: [{name: up, redact: %s}]",
			"connections: [{name: up, tools: {echo: {redact: %s}}}]",
			"builtin_tools: {whoami: {redact: %s}}",
		} {
			Contains(t, fmt.Sprint(app.TryApply(fmt.Sprintf(file, list), false)), cause)
		}
	}
	err := app.TryApply("builtin_tools: {check_approval: {redact: [email]}}", false)
	Contains(t, fmt.Sprint(err), "set redact on those tools")
	Equal(t, "after refusals", app.Domain(), before)
}

func TestADamagedRedactionHidesEverything(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	app.Exec(`UPDATE connections SET redact = '[{"pattern":"("}]'`)
	Equal(t, "the sample", redactedBy(t, app, "up_echo"), "[redacted:pattern]")
	app.Apply("connections: [{name: up, redact: []}]")
	Lacks(t, redactedBy(t, app, "up_echo"), "redacted")
}

func TestRedactionOnAConnectionsPages(t *testing.T) {
	t.Parallel()
	app := New(t)
	server := app.ConnectHTTP("up", upstreamtest.Options{}, "redact: [cards, {pattern: 'No. '}]")
	admin := app.SignIn("admin")
	const edit = "/connections/up/edit"

	refused := admin.Form(admin.Get(edit), "Review").With("redact", "(")
	refused.Del("redact_kinds")
	page := refused.Submit()
	Contains(t, page.Words(), "is not valid RE2")
	kept := admin.Form(page, "Review")
	Equal(t, "what was typed", kept.Get("redact")+kept.Get("redact_kinds"), "(")

	review := admin.Press(edit, "Review", "redact_kinds", "email", "redact", "No. \r\n\r\n EMP-\\d{6} \r\n")
	Contains(t, review.Words(), `redact −cards +email +{pattern: 'EMP-\d{6}'}`)
	admin.Save(review)
	admin.Press(edit, "Save and test")
	Equal(t, "the sample", redactedBy(t, app, "up_echo"), "[redacted:email] 4111111111111111 [redacted:pattern]")
	Contains(t, admin.Get("/connections/up").Words(), "Redacted", "Email addresses", `EMP-\d{6}`)

	editor := app.SignIn("editor")
	Lacks(t, editor.Get("/connections/up").Words(), "EMP-")
	Equal(t, "an editor's change", editor.Post("/connections/up", "redact", "").Status, http.StatusForbidden)

	cleared := admin.Form(admin.Get(edit), "Review").With("redact", "")
	cleared.Del("redact_kinds")
	admin.Save(cleared.Submit())
	Contains(t, admin.Get("/connections/up").Words(), "Redacted Nothing")

	admin.Press("/connections/_new", "Add and test",
		"name", "crm", "environment", "staging", "url", server.URL, "redact_kinds", "iban")
	Equal(t, "a new connection's", app.Connection("crm").Redact.String(), "iban")
}

func TestRedactionOnAToolsPage(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{}, "redact: [email]")
	admin := app.SignIn("admin")
	const path = "/tools/named/up_echo"
	Contains(t, admin.Get(path).Words(), "Inherited from up", "adds to it. Email addresses")

	page := admin.Press(path, "Review", "redact_kinds", "cards", "redact", `\d*`)
	Contains(t, page.Words(), "matches empty text")
	admin.Save(admin.Form(page, "Review").With("redact", `EMP-\d+`).Submit())
	admin.Save(admin.Press(path, "Review", "mask", "note"))
	Equal(t, "the sample", redactedBy(t, app, "up_echo"), "[redacted:email] [redacted:card] [redacted:pattern]")
	Contains(t, admin.Get("/connections/up").Words(), "And what is set on 1 tool")

	admin.Save(admin.Press("/tools/named/whoami", "Review", "redact_kinds", "email"))
	Contains(t, redactedBy(t, app, "whoami"), "[redacted:email]")
	Lacks(t, admin.Get("/tools/named/check_approval").Words(), "Redact")
	Equal(t, "an editor's change", app.SignIn("editor").Post(path, "redact", "").Status, http.StatusForbidden)
}
