package web_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/rawjson"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// exportChangesNothing applies the workspace's export with prune, and returns it.
func exportChangesNothing(app *App, admin *Visitor) string {
	app.T.Helper()
	exported := admin.Get("/settings/export").Body
	events := len(app.Events())
	Must(app.T, app.TryApply(exported, true))
	Equal(app.T, "events after applying the export", fmt.Sprint(app.Events()[events:]), "[]")
	return exported
}

func TestOnlyCredentialsAreMasked(t *testing.T) {
	t.Parallel()
	const text = `{"text":"us-east-1 production q7Zk2Xw9Lp4Rt8Vb3Nm6 postgres://app:db-password@db/app the-api-key"}`
	app := New(t)
	app.ConnectStdio("up", upstreamtest.Options{},
		"env: {AWS_REGION: us-east-1, STAGE: production, BUILD_ID: q7Zk2Xw9Lp4Rt8Vb3Nm6, DATABASE_URL: 'postgres://app:db-password@db/app', API_KEY: the-api-key}")
	editor, admin := app.Client("editor"), app.SignIn("admin")
	echoed := func() string { return editor.Call("up_echo", text).JSON().Text("text") }
	Contains(t, admin.Get("/connections/up").Words(), "Masked API_KEY, BUILD_ID Partly masked DATABASE_URL Not masked AWS_REGION, STAGE")
	Lacks(t, app.Dump(), "us-east-1", "q7Zk2")
	Equal(t, "by their looks", echoed(), "us-east-1 production [masked] postgres://app:[masked]@db/app [masked]")

	app.Apply("connections: [{name: up, plain: [BUILD_ID], secret: [AWS_REGION]}]")
	Equal(t, "overruled", echoed(), "[masked] production q7Zk2Xw9Lp4Rt8Vb3Nm6 postgres://app:[masked]@db/app [masked]")
	Contains(t, exportChangesNothing(app, admin), "plain: [BUILD_ID]", "secret: [AWS_REGION]", "BUILD_ID: (unchanged)")

	app.AddMember("second-admin", "admin")
	second := app.SignIn("second-admin")
	form := second.Form(second.Get("/connections/up/edit"), "Save and test")
	before := app.Domain()
	Contains(t, form.With("plain", "API_KEY").Submit().Words(), "Only the operator may choose")
	Contains(t, fmt.Sprint(app.TryApply("connections: [{name: up, secret: [STAGES]}]", false)), `secret lists "STAGES"`)
	Contains(t, fmt.Sprint(app.TryApply("connections: [{name: up, plain: [AWS_REGION]}]", false)), "both plain and secret")
	Equal(t, "after refusals", app.Domain(), before)

	app.Apply("connections: [{name: up, env: {BUILD_ID: x7Zk2Xw9Lp4Rt8Vb3Nm6}}]")
	Contains(t, editor.Call("up_env", `{}`).Text(), "BUILD_ID=[masked]")
}

func TestAnAdminUnmasksOnlyAValueThatTheyEnter(t *testing.T) {
	t.Parallel()
	app := New(t)
	server := upstreamtest.NewHTTP(t, upstreamtest.Options{})
	app.Connect("up", "url: "+server.URL+"?api_key=query-secret&k=short-secret", "headers: {X-Key: header-secret, X-Tenant: acme-corp}", "secret: [x-tenant, k]")
	app.AddMember("second-admin", "admin")
	admin := app.SignIn("second-admin")
	save := func(pairs ...string) Response { return admin.Press("/connections/up/edit", "Save and test", pairs...) }
	before := app.Domain()
	for _, change := range [][]string{{"plain", "X-Key"}, {"plain", "api_key"}, {"secret", "k"}, {"secret", "X-Tenant"}} {
		Contains(t, save(change...).Words(), "to unmask it, enter its value again")
	}
	for _, field := range []string{"url", "headers"} {
		Contains(t, save(field, "X-Key: "+strings.Repeat("a=", 1<<20)).Words(), "must fit in 16")
	}
	Contains(t, save("mode", "oauth").Words(), "A new identity cannot keep the credential in the url")
	Equal(t, "after refusals", app.Domain(), before)

	Equal(t, "with the value", save("plain", "X-Key", "headers", "X-Key: their-own-value\nX-Tenant: (unchanged)").Status, http.StatusSeeOther)
	Contains(t, app.Client("editor").Call("up_env", `{}`).Text(), "X-Key: their-own-value", "X-Tenant: [masked]")
}

func TestCredentialsInAURLAreSecrets(t *testing.T) {
	t.Parallel()
	var seen Buffer
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintln(&seen, r.RequestURI, r.Referer())
		switch {
		case r.URL.Path == "/moved.yaml":
			http.Redirect(w, r, "/spec.yaml", http.StatusFound)
		case r.URL.Path == "/spec.yaml":
			_, _ = fmt.Fprint(w, shelvesDocument)
		case strings.HasSuffix(r.URL.Path, "/file"):
			w.Header().Set("Content-Type", "application/zip")
			_, _ = fmt.Fprint(w, "\x00", r.FormValue("api_key"))
		default:
			_, _ = fmt.Fprint(w, r.RequestURI, " ", r.FormValue("api_key"))
		}
	}))
	defer api.Close()
	app := New(t)
	app.Connect("lib", "kind: openapi", "url: "+api.URL+"/s/hush7Path2Tok9en?api_key=hush%2Fkey&sig=hush-sig&project=docs",
		"spec: "+api.URL+"/moved.yaml?token=hush-spec", "headers: {X-Key: hush-header}")
	editor, admin := app.Client("editor"), app.SignIn("admin")
	Equal(t, "the result", editor.Call("lib_get_books", `{}`).Text(), "/s/[masked]/books?api_key=[masked]&sig=[masked]&project=docs [masked]")
	Equal(t, "sent", seen.String(), "/moved.yaml?token=hush-spec \n/spec.yaml \n/s/hush7Path2Tok9en/books?api_key=hush%2Fkey&sig=hush-sig&project=docs \n")
	Contains(t, editor.Call("lib_getShelf", `{"name":"file"}`).Body, base64.StdEncoding.EncodeToString([]byte("\x00********")))

	kept := api.URL + "/s/(unchanged)?api_key=(unchanged)&sig=(unchanged)&project=docs"
	exported := exportChangesNothing(app, admin)
	Contains(t, exported, "url: "+kept, "?token=(unchanged)")
	save := func(pairs ...string) Response { return admin.Press("/connections/lib/edit", "Save and test", pairs...) }
	events := len(app.Events())
	Equal(t, "the form as it is", save().Status, http.StatusSeeOther)
	for _, elsewhere := range []string{
		strings.Replace(kept, "127.0.0.1", "localhost", 1), kept + "&to=me", strings.Replace(kept, "(unchanged)", "other7Tenant2Tok9en", 1),
		strings.Replace(kept, "sig=(unchanged)", "sig=a&to=me", 1),
	} {
		Contains(t, save("url", elsewhere).Words(), "cannot keep its credential")
	}
	Contains(t, save("spec", "http://localhost:1/moved.yaml?token=(unchanged)").Words(), "cannot keep its credential")
	refused := save("url", api.URL+"?api_key=hush-typed", "headers", "no colon")
	Contains(t, admin.Form(refused, "Save and test").With("headers", "").Submit().Words(), "enter its value")
	Equal(t, "events", len(app.Events()), events)

	save("url", strings.Replace(kept, "api_key=(unchanged)", "api_key=hush-next", 1))
	Equal(t, "a new key is no new address", editor.Call("lib_get_books", `{}`).Code(), "ok")
	Contains(t, seen.String(), "/s/hush7Path2Tok9en/books?api_key=hush-next&sig=hush-sig")
	Contains(t, strings.Join(app.Events(), "\n"), "secrets changed: url")
	pages := admin.Get("/connections/lib").Body + admin.Get("/connections/lib/edit").Body + admin.Get("/audit?log=admin").Body
	Lacks(t, pages+refused.Body+exported+app.Dump()+app.Log.String(), "hush")
}

func TestCredentialsInACommandAreSecrets(t *testing.T) {
	t.Parallel()
	app := New(t)
	process := upstreamtest.NewStdio(t, upstreamtest.Options{})
	script := `TOKEN=hush-inline GIVEN="$*" exec '` + strings.Join(process.Command, "' '") + "'"
	app.Connect("up", "command: "+string(rawjson.Must([]string{"sh", "-c", script, "sh", "postgres://app:hush-url@db/app", "--password", "hush flag", "-H", "Authorization: Bearer hush-header"})))
	admin := app.SignIn("admin")
	exported := exportChangesNothing(app, admin)
	events := len(app.Events())
	Equal(t, "the form as it is", admin.Press("/connections/up/edit", "Save and test").Status, http.StatusSeeOther)
	Equal(t, "events", len(app.Events()), events)
	Contains(t, fmt.Sprint(app.TryApply(strings.Replace(exported, "@db/", "@elsewhere/", 1), false)), "cannot keep its credential")

	environment := app.Client("editor").Call("up_env", `{}`).Text()
	Contains(t, environment, "TOKEN=[masked]", "GIVEN=postgres://app:[masked]@db/app --password [masked] -H Authorization: Bearer [masked]")
	page := admin.Get("/connections/up")
	Contains(t, page.Words(), "postgres://app:[masked]@db/app --password [masked]")
	Lacks(t, page.Body+admin.Get("/connections/up/edit").Body+exported+app.Dump()+app.Log.String(), "hush")

	// The process got the values, not their marks.
	app.Apply("connections: [{name: up, plain: [password, TOKEN]}]")
	Contains(t, app.Client("editor").Call("up_env", `{}`).Text(), "TOKEN=hush-inline", "--password hush flag")
}

func TestKnownFormatsStayOutOfTheTrailAndCards(t *testing.T) {
	t.Parallel()
	leaks := []string{"AKIA" + "IOSFODNN7EXAMPLE", "ghp_" + strings.Repeat("a1B2", 9), "4242424242424242", strings.Repeat("MIIEvQIB", 8)}
	arguments := fmt.Sprintf(`{"note":"%s %s %s -----BEGIN PRIVATE KEY-----\n%s\n-----END PRIVATE KEY-----","order_id":5555555555554444}`, leaks[0], leaks[1], leaks[2], leaks[3])
	app := New(t)
	up := app.ConnectHTTP("up", upstreamtest.Options{}, "tools: {write: {headline: 'Note {note}', before: {tool: echo, args: {note: '{note}'}, after: note}}}")
	p := &parked{App: app, client: app.Client("editor")}
	Equal(t, "the agent's result", p.client.Call("up_echo", arguments).Text(), arguments)
	Contains(t, app.LastAction().InputsJSON, `"[masked] [masked] [masked] -----BEGIN PRIVATE KEY-----\n[masked]\n-----END`, "5555555555554444")
	p.client.Call(leaks[1], `{}`)
	preview := p.client.Call("up_wipe", arguments).Body

	app.Apply(writesNeedAnApprover)
	p.ref = p.parks("up_write", arguments)
	editor := app.SignIn("editor")
	open := editor.Get(p.path()).Body + editor.Get("/approvals").Body
	Contains(t, editor.Follow(editor.Press(p.path(), "Reveal")).Words(), leaks...)
	p.approve("approver")
	Equal(t, "the approved result", p.check().Text(), arguments)
	Equal(t, "what ran", up.Calls()[len(up.Calls())-1].Arguments, arguments)
	Lacks(t, preview+open+editor.Get(p.path()).Body+app.Dump()+app.Log.String(), leaks...)
}

func TestArgumentsMeantForAnotherToolAreKeptLikeItsOwn(t *testing.T) {
	t.Parallel()
	const arguments, keysOnly = `{"name":"Ana","iban":{"n":1}}`, `{"name":"[masked]","iban":"[masked]"}`
	app := New(t)
	app.ConnectHTTP("hr", upstreamtest.Options{}, "record: metadata")
	app.ConnectHTTP("bank", upstreamtest.Options{}, "tools: {echo: {mask: [iban]}}")
	editor := app.Client("editor")
	for tool, want := range map[string]string{"hr_ehco": keysOnly, "rh_echo": keysOnly, "echo": keysOnly, "bank_ehco": `{"name":"Ana","iban":"[masked]"}`} {
		Equal(t, tool, editor.Call(tool, arguments).Code(), "unknown_tool")
		Equal(t, tool, app.LastAction().InputsJSON, want)
		Equal(t, "exact", app.LastAction().InputsExact, false)
	}
	for tool, want := range map[string]string{"hr_echo": keysOnly, "hr_ehco": keysOnly, "bank_echo": `{"name":"Ana","iban":"[masked]"}`, "bank_write": arguments} {
		Equal(t, tool, editor.Call("explain_access", `{"tool":"`+tool+`","arguments":`+arguments+`}`).Code(), "ok")
		Equal(t, "asking about "+tool, app.LastAction().InputsJSON, `{"tool":"`+tool+`","arguments":`+want+`}`)
	}
	editor.Call("explain_access", `{"tool":"hr_echo","name":"Ana"}`)
	Equal(t, "a mistaken question", app.LastAction().InputsJSON, `{"tool":"hr_echo","name":"[masked]"}`)
}
