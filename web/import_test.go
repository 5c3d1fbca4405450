package web_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/mcpconfig"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/views"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func paste(v *Visitor, config string, pairs ...string) Response {
	v.T.Helper()
	return v.Press(views.ImportPath, "Show what it holds", append(pairs, "config", config, "environment", "staging")...)
}

func forEditors(v *Visitor, config string) Response {
	v.T.Helper()
	return v.Confirm(paste(v, config, "subject", "role:editor", "level", "edit"))
}

func toolsWith(app *App, member, prefix string) string {
	names := slices.Sorted(maps.Keys(app.Client(member).List().Tools()))
	return strings.Join(slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) }), " ")
}

func TestAPastedConfigIsShownAndThenImported(t *testing.T) {
	t.Parallel()
	const header, variable, query = "header-s3cret-1", "variable-s3cret-2", "query-s3cret-3"
	app := New(t)
	admin := app.SignIn("admin")
	up, process := upstreamtest.NewHTTP(t, upstreamtest.Options{}), upstreamtest.NewStdio(t, upstreamtest.Options{})
	config := fmt.Sprintf(`{"mcpServers": { // the team's
		"remote": {"command": "npx", "args": ["mcp-remote", "%s?api_key=%s", "--header", "X-Api-Key: %s"]},
		"<img src=x>": {"command": %s, "env": {"API_TOKEN": %q}},
		"laptop": {"command": "/Applications/Nowhere/server"},
		"bad-header": {"url": %[1]q, "headers": {"X-Api-Key": "%[3]s\nmore"}},
		"gateway": {"url": "%[6]s/mcp"},
	}}`, up.URL, query, header, rawjson.Must(process.Command), variable, app.URL)

	before := app.Domain()
	preview := paste(admin, config, "subject", "role:editor", "level", "edit")
	Contains(t, preview.Words(), "Found 5 servers, 2 to import.", "role:editor gets edit", "Encrypted: API_TOKEN",
		"/Applications/Nowhere/server, is not installed here", "holds a line break", "It is Behalf itself")
	Equal(t, "what a preview stores", app.Domain(), before)
	Equal(t, "what a preview contacts", up.Requests()+len(process.PIDs()), 0)

	result := admin.Confirm(preview)
	Contains(t, result.Words(), "2 added, 1 skipped, 2 not imported.")
	Eventually(t, "both are listed", func() bool {
		return toolsWith(app, "editor", "remote_echo") != "" && toolsWith(app, "editor", "img_src_x_echo") != ""
	})
	editor := app.Client("editor")
	Equal(t, "a call", editor.Call("remote_echo", `{}`).Code(), "ok")
	Equal(t, "the header", up.Calls()[0].Header.Get("X-Api-Key"), header)
	Contains(t, editor.Call("img_src_x_env", `{}`).Text(), "API_TOKEN")
	Equal(t, "the admin's tools", toolsWith(app, "admin", "remote"), "")

	events := len(app.Events())
	again := paste(admin, config, "subject", "role:viewer", "level", "view")
	Contains(t, again.Words(), "0 to import", "Already there", "Its access list stays as it is")
	Equal(t, "there is something to agree to", admin.Yes(again) != nil, false)
	Equal(t, "admin events", len(app.Events()), events)
	for _, text := range []string{preview.Body, result.Body, again.Body, app.Dump(), app.Log.String()} {
		Lacks(t, text, header, variable, query, "<img")
	}
}

func TestAnImportGivesNobodyAccessUnlessAsked(t *testing.T) {
	t.Parallel()
	app := New(t)
	admin, up := app.SignIn("admin"), upstreamtest.NewHTTP(t, upstreamtest.Options{})
	result := admin.Confirm(paste(admin, fmt.Sprintf("[mcp_servers.up]\nurl = %q", up.URL)))
	Contains(t, result.Words(), "1 added", "Nobody gets access")
	Eventually(t, "it is listed", func() bool { return !app.Connection("up").DiscoveredAt.IsZero() })
	for _, member := range []string{"admin", "editor"} {
		Equal(t, member+"'s call", app.Client(member).Call("up_echo", `{}`).Code(), "no_connection_access")
	}
	Equal(t, "calls that arrived", len(up.Calls()), 0)
}

func TestAPastedConfigGetsItsValuesOnlyFromTheOperator(t *testing.T) {
	t.Parallel()
	app := New(t)
	admin, up := app.SignIn("admin"), upstreamtest.NewHTTP(t, upstreamtest.Options{})
	key := views.ImportValueField(mcpconfig.Reference{Kind: mcpconfig.Input, Name: "key"})
	path := views.ImportValueField(mcpconfig.Reference{Kind: mcpconfig.Variable, Name: "PATH"})
	preview := paste(admin, fmt.Sprintf(`{
		"inputs": [{"id": "key", "description": "From the console", "password": true}],
		"servers": {"up": {"url": %q, "headers": {"X-One": "${input:key}", "X-Two": "${env:PATH}"}}}
	}`, up.URL), "subject", "role:editor", "level", "view")
	Contains(t, preview.Words(), "Needs a value", "the variable PATH has no value", "From the console", "0 to import")

	preview = admin.Form(preview, "Use these values").With(key, "mistyped", path, "typed-path").Submit()
	preview = admin.Form(preview, "Use these values").With(key, "sesame").Submit()
	Lacks(t, preview.Body, "sesame", "typed-path")
	admin.Confirm(preview)
	Eventually(t, "it is listed", func() bool { return toolsWith(app, "editor", "up_echo") != "" })
	app.Client("editor").Call("up_echo", `{}`)
	sent := up.Calls()[0].Header
	Equal(t, "the headers", sent.Get("X-One")+" "+sent.Get("X-Two"), "sesame typed-path")
	Lacks(t, app.Client("editor").Call("up_env", `{}`).Text(), "sesame")
}

func TestOnlyTheOperatorImports(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.AddMember("second", models.RoleAdmin)
	admin, second := app.SignIn("admin"), app.SignIn("second")
	process := upstreamtest.NewStdio(t, upstreamtest.Options{})
	config := fmt.Sprintf(`{"up": {"command": %s}}`, rawjson.Must(process.Command))
	preview, before := paste(admin, config), app.Domain()
	Contains(t, admin.Get("/connections").Body, views.ImportPath)
	Lacks(t, second.Get("/connections").Body, views.ImportPath)
	Equal(t, "the page", second.Get(views.ImportPath).Status, http.StatusForbidden)
	sent := second.Post(views.ImportPath, "config", config, "environment", "staging",
		views.ConfirmedField, admin.Yes(preview).Get(views.ConfirmedField))
	Equal(t, "the form", sent.Status, http.StatusForbidden)
	Equal(t, "the data", app.Domain(), before)
	Equal(t, "processes", len(process.PIDs()), 0)
}

func TestARefusedConfigIsNotSentBack(t *testing.T) {
	t.Parallel()
	app := New(t)
	admin := app.SignIn("admin")
	const config = `{"up": {"url": "http://127.0.0.1:1/mcp", "headers": {"X-Key": "hunter2"}}}`
	before := app.Domain()
	for want, refused := range map[string]Response{
		"not valid JSON":        paste(admin, config+"}"),
		"there is no role":      paste(admin, config, "subject", "role:nobody"),
		"larger than the limit": paste(admin, config+strings.Repeat(" ", 1<<20)),
		"choose an environment": admin.Press(views.ImportPath, "Show what it holds", "config", config),
	} {
		Contains(t, strings.ToLower(refused.Words()), strings.ToLower(want), "paste it again")
		Lacks(t, refused.Body, "hunter2")
	}
	Equal(t, "the data", app.Domain(), before)

	form := admin.Form(admin.Get(views.ImportPath), "Show what it holds").With("config", config)
	app.Exec("DELETE FROM browser_sessions")
	login := admin.Follow(form.Submit())
	signedIn := admin.Form(login, "Sign in").With("email", "admin@example.com", "password", Password).Submit()
	resumed := admin.Follow(admin.Follow(signedIn))
	Contains(t, resumed.Words(), "but for the secrets")
	Lacks(t, resumed.Body+app.Dump(), "hunter2")
}

func TestAnImportReplacesOnlyWhatItMadeAndNeverReached(t *testing.T) {
	t.Parallel()
	app := New(t)
	admin := app.SignIn("admin")
	theirs := app.ConnectHTTP("theirs", upstreamtest.Options{})
	wrong, right := httptest.NewServer(http.NotFoundHandler()), upstreamtest.NewHTTP(t, upstreamtest.Options{})
	defer wrong.Close()
	at := func(address string) string {
		return fmt.Sprintf(`{"ours": {"url": %q}, "Theirs": {"url": %[1]q}}`, address)
	}

	Contains(t, forEditors(admin, at(wrong.URL)).Words(), "1 added, 1 kept as it is", "differs from the config in its address")
	Contains(t, admin.Confirm(paste(admin, at(right.URL))).Words(), "1 replaced, 1 kept as it is")
	Eventually(t, "it is listed", func() bool { return !app.Connection("ours").DiscoveredAt.IsZero() })
	Equal(t, "access that was given for the old address", toolsWith(app, "editor", "ours"), "")

	Contains(t, paste(admin, at(wrong.URL)).Words(), "0 to import")
	Equal(t, "the addresses", app.Connection("ours").URL+" "+app.Connection("theirs").URL, right.URL+" "+theirs.URL)
}

func TestAYesHoldsOnlyForThePreviewThatWasShown(t *testing.T) {
	t.Parallel()
	app := New(t)
	admin, up := app.SignIn("admin"), upstreamtest.NewHTTP(t, upstreamtest.Options{})
	preview := paste(admin, fmt.Sprintf(`{"a": {"url": %q}, "b": {"url": %[1]q}}`, up.URL))
	app.ConnectHTTP("a", upstreamtest.Options{})
	Contains(t, admin.Confirm(preview).Words(), "Nothing was imported yet", "The workspace has changed", "1 to import")

	key := views.ImportValueField(mcpconfig.Reference{Kind: mcpconfig.Variable, Name: "KEY"})
	preview = paste(admin, fmt.Sprintf(`{"b": {"url": %q}, "c": {"url": %[1]q, "headers": {"X-Key": "${KEY}"}}}`, up.URL))
	preview = admin.Yes(preview).With(key, "sesame").Submit()
	Contains(t, preview.Words(), "The values that you typed are kept", "then press Import 2 servers")
	Equal(t, "requests", up.Requests(), 0)
	Contains(t, admin.Confirm(preview).Words(), "2 added")
}

func TestWhatAConfigSwitchesOffStaysOff(t *testing.T) {
	t.Parallel()
	app := New(t)
	admin := app.SignIn("admin")
	up, off := upstreamtest.NewHTTP(t, upstreamtest.Options{}), upstreamtest.NewHTTP(t, upstreamtest.Options{})
	config := fmt.Sprintf(`{"mcpServers": {
		"only": {"url": %q, "includeTools": ["echo", "wipe"], "excludeTools": ["wipe"]},
		"most": {"command": "mcp-remote", "args": [%[1]q, "--ignore-tool", "*i*", "--ignore-tool", "crash"]},
		"off": {"url": %q, "disabled": true}
	}}`, up.URL, off.URL)
	Contains(t, forEditors(admin, config).Words(), "3 added", "It is disabled")
	Eventually(t, "the tools are picked", func() bool {
		yes := admin.Yes(paste(admin, config)) // there is one only if the server was slow
		if yes != nil {
			yes.Submit()
		}
		return yes == nil
	})
	Equal(t, "by names", toolsWith(app, "editor", "only"), "only_echo")
	Equal(t, "by a pattern", toolsWith(app, "editor", "most"), "most_echo most_env")
	Equal(t, "requests to the disabled one", off.Requests(), 0)
	Equal(t, "already there", strings.Count(paste(admin, config).Words(), "Already there"), 3)
}

func TestAnImportFindsOutWhichServersWantOAuth(t *testing.T) {
	t.Parallel()
	app := New(t)
	admin := app.SignIn("admin")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/oauth" {
			w.Header().Set("WWW-Authenticate", `Bearer resource_metadata="http://`+r.Host+`/metadata"`)
		}
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer server.Close()
	config := fmt.Sprintf(`{"a": {"url": "%s/oauth"}, "b": {"url": "%[1]s/key"}}`, server.URL)
	Contains(t, forEditors(admin, config).Words(), "Each member signs in")
	Equal(t, "with a provider", app.Connection("a").Identity.Mode, models.IdentityOAuth)
	Equal(t, "without one", app.Connection("b").Identity.Mode, models.IdentityShared)
	events := len(app.Events())
	Contains(t, forEditors(admin, config).Words(), "2 already there")
	Equal(t, "admin events", len(app.Events()), events)
}

func TestAProjectFolderThatIsNoFullPathIsAskedForAgain(t *testing.T) {
	t.Parallel()
	admin := New(t).SignIn("admin")
	field := views.ImportValueField(mcpconfig.Reference{Kind: mcpconfig.Folder, Name: mcpconfig.ProjectFolder})
	preview := paste(admin, `{"servers": {"files": {"command": "sh", "args": ["${workspaceFolder}/docs"]}}}`)
	preview = admin.Form(preview, "Use these values").With(field, "project").Submit()
	Contains(t, preview.Words(), "is needed, as a full path", "0 to import")
	preview = admin.Form(preview, "Use these values").With(field, t.TempDir()).Submit()
	Contains(t, preview.Words(), "1 to import")
}
