package web_test

import (
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/registry"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestEachAddressKeepsItsOwnStanding(t *testing.T) {
	t.Parallel()
	app, api, other := New(t), newShelves(t), newShelves(t)
	api.connect(app)
	app.AddMember("second-admin", "admin")
	admin, editor := app.SignIn("second-admin"), app.Client("editor")
	save := func(pairs ...string) {
		if answer := admin.Press("/connections/lib/edit", "Save and test", pairs...); answer.Status != http.StatusSeeOther {
			admin.Save(answer)
		}
	}
	save("spec", other.URL+"/books")
	Equal(t, "the operator's url, beside an admin's spec", editor.Call("lib_get_books", `{}`).Code(), "ok")
	app.Apply("connections: [{name: lib, url: '" + api.URL + "/v2'}]")
	Contains(t, admin.Get("/connections/lib").Words(), "--allow-private")

	save("url", other.URL)
	app.Connect("lib", "spec: "+api.URL+"/spec.yaml")
	Equal(t, "an admin's url, beside the operator's spec", editor.Call("lib_get_books", `{}`).Code(), "upstream_error")

	for i, provider := range [][]string{{"issuer", other.URL}, {"authorize_url", other.URL, "token_url", other.URL, "issuer", ""}} {
		save(append(provider, "mode", "oauth", "client_id", "ours")...)
		app.Apply(fmt.Sprintf("connections: [{name: lib, url: '%s/v%d'}]", api.URL, 3+i))
		member := app.SignIn("editor")
		sent, err := url.Parse(member.Press("/accounts/lib", "Connect").Header.Get("Location"))
		Must(t, err)
		if asked := sent.Query(); asked.Has("state") {
			Contains(t, member.Get(strings.TrimPrefix(asked.Get("redirect_uri"), app.URL)+"?code=c&state="+asked.Get("state")).Words(), "--allow-private")
		}
	}
	Equal(t, "requests to the admin's addresses", other.Seen.String(), "")
	Contains(t, fmt.Sprint(app.TryApply("connections: [{name: lib, identity: {mode: oauth, issuer: 'https://id.example.com?client_secret=abc'}}]", false)), "must not hold a credential")
}

func TestAnEnvironmentMustBeChosen(t *testing.T) {
	t.Parallel()
	app, api := New(t), newShelves(t)
	admin := app.SignIn("admin")
	before := app.Domain()
	refused := admin.Press("/connections/_new", "Add and test", "name", "up", "url", api.URL)
	Contains(t, refused.Words(), "Choose an environment")
	Equal(t, "after the refusal", app.Domain(), before)
	admin.Form(refused, "Add and test").With("environment", "production").Submit()
	Equal(t, "chosen", app.Connection("up").Environment, models.Production)
}

func TestTheAdminLogKeepsNoQuery(t *testing.T) {
	t.Parallel()
	app, api := New(t), newShelves(t)
	app.Connect("lib", "kind: openapi", "url: "+api.URL+"?k=hush-one", "spec: "+api.URL+"/spec.yaml?k=hush-two")
	app.Apply("connections: [{name: lib, url: '" + api.URL + "?k=hush-three'}]")
	Equal(t, "the new url", app.Connection("lib").URL, api.URL+"?k=hush-three")
	events, err := audit.SearchEvents(t.Context(), app.DB, app.WorkspaceID, Operator, audit.Query{}, audit.Page{Size: 50})
	Must(t, err)
	Contains(t, fmt.Sprint(events), "connection.update", api.URL+"?[masked]", "/spec.yaml?[masked]")
	Lacks(t, fmt.Sprint(events), "hush")
}

// The database is what the release that kept addresses as plain text made of applied.yaml.
func TestAnUpgradeEncryptsTheCredentialsInAddresses(t *testing.T) {
	t.Parallel()
	storage := web.Storage{Dir: filepath.Dir(unpack(t, "testdata/plain-addresses")), SecretKey: "the key of a test database, and of no other"}
	opened, err := openApp(t, storage) // not started, so it dials nothing
	Must(t, err)
	workspace, err := models.FindWorkspace(t.Context(), opened.DB, "default")
	Must(t, err)
	app := &App{App: opened, T: t, WorkspaceID: workspace.ID}
	Lacks(t, app.Dump("admin_events"), "old-", "old7")
	for name, want := range map[string]string{
		"web": "/s/old7Path2Tok9en4X/mcp?api_key=old-query-key&project=docs", "api": "/openapi.json?token=old-spec-token",
		"local": "postgres://app:old-url-password@db/app --password old-flag-password",
	} {
		credentials, err := registry.OpenCredentials(app.Key, app.Connection(name))
		Must(t, err)
		usable := registry.WithRealAddresses(app.Connection(name), credentials)
		Contains(t, usable.Address()+usable.Spec, want)
		Equal(t, "the operator's", usable.ByOperator && usable.SpecByOperator, true)
	}
	masker, err := registry.OpenMasker(app.Key, app.Connection("local"))
	Must(t, err)
	Equal(t, "masked", masker.Text("us-east-1 old-variable-key old-flag-password"), "us-east-1 [masked] [masked]")
	Equal(t, "on its page", fmt.Sprint(app.Connection("local").Masking.Whole), "[API_KEY]")
	events, err := audit.SearchEvents(t.Context(), app.DB, app.WorkspaceID, Operator, audit.Query{}, audit.Page{Size: 50})
	Must(t, err)
	Contains(t, fmt.Sprint(events), "--password [masked]")
	Lacks(t, fmt.Sprint(events), "old-", "old7")
	_, err = app.Chain.Verify(t.Context(), app.WorkspaceID, nil)
	Must(t, err)
}

func TestAChangeOfMasksWithholdsNoTool(t *testing.T) {
	t.Parallel()
	const tool = `{"name":"list","annotations":{"readOnlyHint":true},"inputSchema":{"type":"object","properties":{"region":{"default":"us-east-1"}}}}`
	app := New(t)
	server := app.ConnectHTTP("up", upstreamtest.Options{Tools: []string{tool}}, "headers: {X-Region: us-east-1}", "secret: [X-Region]")
	app.Apply("connections: [{name: up, secret: []}]")
	editor := app.Client("editor")
	Equal(t, "unmasked", editor.Call("up_list", `{}`).Code(), "ok")
	server.SetTools([]string{strings.Replace(tool, `"default"`, `"type":"string","default"`, 1)})
	app.Apply("connections: [{name: up}]")
	Equal(t, "changed", editor.Call("up_list", `{}`).Code(), "unknown_tool")
}
