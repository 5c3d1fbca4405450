package e2e

import (
	"errors"
	"log/slog"
	"net/http"
	"net/http/cookiejar"
	"testing"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/sso"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestSignOnThroughGitea(t *testing.T) {
	t.Parallel()
	g, s := startGitea(t), install(t).demo()
	g.addUser("newcomer")
	Equal(t, "making a group", g.api("newcomer", http.MethodPost, "/orgs", `{"username":"writers"}`).Status, http.StatusCreated)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, g.url+"/api/v1/admin/users", nil)
	Must(t, err)
	request.Header.Set("Authorization", "Bearer "+g.adminToken)
	users, err := Send(http.DefaultClient, request)
	Must(t, err)
	Contains(t, users.Body, "newcomer@example.com")
	clientID, secret := g.oauthApp(s.url + sso.CallbackPath)

	b := signIn(t, s.url, "admin")
	b.press("Settings")
	b.press("Sign-on")
	b.fill("Issuer URL", g.url)
	b.fill("Client ID", clientID)
	b.fill("Client secret", secret)
	b.fill("Name on the button", "Gitea")
	b.press("Save provider")
	b.sees("The issuer answered")
	b.fill("Allowed domains", "example.com")
	b.fill("Roles by group", "writers = editor")
	b.press("Save who joins")
	b.inspect("sign-on-settings")
	b.press("Sign out")

	b.open("/account")
	b.inspect("sign-on-login")
	b.press("Continue with Gitea")
	g.authorize(b, "newcomer")
	b.sees("newcomer@example.com", "Roles here editor", "no password to change")

	app, err := web.Open(t.Context(), web.Config{Storage: s.storage, Limits: models.DefaultLimits(), Log: slog.Default()})
	Must(t, err)
	defer func() { Must(t, app.Close()) }()
	user, err := models.FindUser(t.Context(), app.DB, "newcomer@example.com")
	Must(t, err)
	stillEmployed := func() bool {
		(&App{App: app, T: t}).AgeSignOns()
		employed, err := app.SSO.StillEmployed(t.Context(), user.ID)
		Must(t, err)
		return employed
	}
	Equal(t, "while at Gitea", stillEmployed(), true)
	Equal(t, "with the rotated token", stillEmployed(), true)
	Equal(t, "deleting them", g.api("root", http.MethodDelete, "/admin/users/newcomer?purge=true", "").Status, http.StatusNoContent)
	Equal(t, "once deleted", stillEmployed(), false)
	b.open("/account")
	b.sees("Continue with Gitea")
}

func TestSignOnThroughAProviderThatTakesOneMethod(t *testing.T) {
	t.Parallel()
	for _, method := range []string{"client_secret_basic", "client_secret_post"} {
		app := New(t)
		issuer := runOIDCProvider(t, "testdata/sign_on.mjs", method, machineSecret, app.URL+sso.CallbackPath)[0]
		spec := sso.Spec{Issuer: issuer, ClientID: "behalf:test", Secret: machineSecret}
		Must(t, app.SSO.SetProvider(t.Context(), Operator, spec))
		jar, err := cookiejar.New(nil)
		Must(t, err)
		visit := func(address string) string {
			request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
			Must(t, err)
			response, err := Send(&http.Client{Jar: jar, CheckRedirect: asFarAsABrowser}, request)
			Must(t, err)
			return response.Words()
		}
		stillEmployed := func() bool {
			app.AgeSignOns()
			employed, err := app.SSO.StillEmployed(t.Context(), app.User("editor").ID)
			Must(t, err)
			return employed
		}
		Contains(t, visit(app.URL+"/login/sso?next=/account"), "editor@example.com", "Roles here")
		Contains(t, app.Log.String(), "refused some scopes")
		Equal(t, method+": a refresh", stillEmployed(), true)
		app.Exec("UPDATE sso_provider SET auth_method = '" + otherMethod[method] + "'")
		Equal(t, method+": a refresh that tries the wrong method first", stillEmployed(), true)
		visit(issuer + "/leave")
		Equal(t, method+": a leaver", stillEmployed(), false)
	}
}

func asFarAsABrowser(_ *http.Request, earlier []*http.Request) error {
	if len(earlier) > 20 {
		return errors.New("too many redirects")
	}
	return nil
}

var otherMethod = map[string]string{
	"client_secret_basic": "client_secret_post", "client_secret_post": "client_secret_basic",
}

func TestTheCommandLineIsTheWayBackIn(t *testing.T) {
	t.Parallel()
	issuer, s := NewIssuer(t), install(t).demo()
	app := &App{T: t, URL: s.url}
	set := []string{"sso", "set", "--issuer", issuer.URL, "--client-id", IssuerClient}
	Contains(t, s.fail("", "sso", "passwords", "off"), "set up single sign-on")
	Contains(t, s.fail("", set...), "needs its client secret")
	Contains(t, s.feed(IssuerSecret+"\n", set...), s.url+sso.CallbackPath)
	issuer.SignOn(app, Person("admin@example.com"))
	s.run("sso", "unlink", "admin@example.com")
	s.env = append(s.env, "BEHALF_SSO_CLIENT_SECRET="+IssuerSecret)
	s.feed("not the secret\n", set...)
	issuer.SignOn(app, Person("admin@example.com").With("sub", "another"))

	s.run(append(set, "--scopes", "email,roles")...)
	Contains(t, app.Stranger().Get("/login/sso").Header.Get("Location"), "scope=openid+email+roles&")

	s.run("sso", "link", "editor@example.com", "by-hand")
	Contains(t, issuer.SignOn(app, Claims{"sub": "by-hand", "email_verified": false}).Get("/account").Words(), "editor@example.com")

	v := app.Stranger()
	s.run("sso", "passwords", "off")
	issuer.Close()
	Contains(t, v.Get("/login/sso").Words(), "could not be reached", "behalf sso passwords on")
	Equal(t, "a password", v.Post("/login", "email", "admin@example.com", "password", Password).Status, http.StatusForbidden)
	s.run("sso", "passwords", "on")
	Equal(t, "back in", app.SignIn("admin").Get("/").Status, http.StatusOK)
	s.run("sso", "off")
	Lacks(t, v.Get("/login").Words(), "Continue with")
}
