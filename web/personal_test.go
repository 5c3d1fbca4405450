package web_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/registry"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

const ownSecret = "the-editors-own-long-secret"

func TestARefusedOrParkedCallOpensNoPersonalCredential(t *testing.T) {
	t.Parallel()
	app := New(t)
	process := app.ConnectStdio("up", upstreamtest.Options{}, "identity: {mode: user_secret, env: KEY}")
	app.SignIn("editor").Press("/accounts/up", "Connect", "secret", ownSecret)
	app.Exec("UPDATE personal_credentials SET sealed = sealed_masks") // any attempt to decrypt now fails, and is logged
	app.Apply(`rules: [{name: denies, when: 'has(args.deny)', then: deny}, {name: parks, when: 'has(args.park)', then: approve}]`)
	editor, started := app.Client("editor"), len(process.PIDs())

	Equal(t, "denied", editor.Call("up_echo", `{"deny":1}`).Code(), "denied_by_rule")
	Equal(t, "parked", editor.Call("up_echo", `{"park":1}`).Code(), "awaiting_user_approval")
	Equal(t, "previewed", editor.Call("up_wipe", `{}`).Code(), "preview")
	Equal(t, "not connected", app.Client("viewer").Call("up_echo", `{}`).Code(), "not_connected")
	Lacks(t, app.Log.String(), "decrypt")
	Equal(t, "processes started", len(process.PIDs()), started)
	Equal(t, "allowed", editor.Call("up_echo", `{}`).Code(), "upstream_error")
	Contains(t, app.Log.String(), "decrypt")
}

func TestAPersonalSecretIsMaskedOnCardsAndInCallsToOtherTools(t *testing.T) {
	t.Parallel()
	app := New(t)
	own := app.ConnectHTTP("own", upstreamtest.Options{}, "identity: {mode: user_secret}")
	app.ConnectHTTP("other", upstreamtest.Options{})
	app.SignIn("editor").Press("/accounts/own", "Connect", "secret", ownSecret)
	p, arguments := &parked{App: app, client: app.Client("editor")}, `{"note":"`+ownSecret+`"}`

	for _, tool := range []string{"own_echo", "other_echo", "absent"} {
		p.client.Call(tool, arguments)
		Contains(t, app.LastAction().InputsJSON, "[masked]")
	}
	Equal(t, "what the system got, and not the client's token", own.Calls()[0].Header.Get("Authorization"), "Bearer "+ownSecret)
	app.Apply(`rules: [{name: all, when: 'true', then: approve, approvers: {role: approver}}]`)
	p.ref = p.parks("own_echo", arguments)
	card := app.SignIn("approver").Get(p.path()).Body
	Contains(t, card, "[masked]")
	Lacks(t, card+app.Dump()+app.Log.String(), ownSecret)
}

// specAt changes where the document is fetched from, as an admin who is not the operator.
func specAt(app *App, address string) error {
	actor, err := models.LoadActor(app.T.Context(), app.DB, app.WorkspaceID, app.User("second-admin").ID, models.SurfaceBrowser)
	Must(app.T, err)
	return app.DB.Change(app.T.Context(), app.WorkspaceID, actor, func(c *models.Change) error {
		_, err := registry.SaveConnection(app.T.Context(), c, app.Key, registry.ConnectionSpec{Name: "lib", Spec: address})
		return err
	})
}

func TestAnAdminCannotChooseARequestInAMembersName(t *testing.T) {
	t.Parallel()
	app, api := New(t, func(c *web.Config) { c.AllowPrivate = []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")} }), newShelves(t)
	app.AddMember("second-admin", "admin")
	admin, private := app.SignIn("second-admin"), api.URL+"/v1/shelves/diary"
	redirect := httptest.NewServer(http.RedirectHandler(private, http.StatusFound))
	defer redirect.Close()

	api.connect(app, "identity: {header: X-User, value: email, list_as: editor@example.com}")
	Contains(t, fmt.Sprint(specAt(app, private)), "only the operator")

	api.connect(app, "identity: {mode: user_secret}")
	app.SignIn("editor").Press("/accounts/lib", "Connect", "secret", ownSecret)
	Must(t, specAt(app, private))
	admin.Post("/connections/lib/test")
	Lacks(t, app.Dump(), "personal_credentials ")

	Must(t, specAt(app, redirect.URL))
	app.SignIn("editor").Press("/accounts/lib", "Connect", "secret", ownSecret)
	admin.Post("/connections/lib/test")
	Contains(t, api.Seen.String(), "GET /v1/shelves/diary user= auth= ")
	Lacks(t, api.Seen.String(), "editor")
}
