package web_test

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/sso"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func stillEmployed(app *App, name string) bool {
	app.T.Helper()
	app.AgeSignOns()
	employed, err := app.SSO.StillEmployed(app.T.Context(), app.User(name).ID)
	Must(app.T, err)
	return employed
}

func TestTheSecretIsSentAsTheProviderTakesIt(t *testing.T) {
	t.Parallel()
	const secret = "a+b/c=: 100% &é"
	basic := func(r *http.Request) string { _, given, _ := r.BasicAuth(); return given }
	takes := map[string]func(*http.Request) bool{
		"basic":     func(r *http.Request) bool { return basic(r) == url.QueryEscape(secret) },
		"raw basic": func(r *http.Request) bool { return basic(r) == secret },
		"post":      func(r *http.Request) bool { return r.PostFormValue("client_secret") == secret },
	}
	app := New(t)
	for method, admits := range takes {
		for _, listed := range []string{"", "client_secret_basic", "client_secret_post client_secret_basic"} {
			what, issuer := method+", listing "+listed, NewIssuer(t)
			var turnedAway atomic.Int32
			issuer.Configuration = Claims{"token_endpoint_auth_methods_supported": strings.Fields(listed)}
			issuer.Admits = func(r *http.Request) bool {
				if !admits(r) {
					turnedAway.Add(1)
				}
				return admits(r)
			}
			spec := sso.Spec{Issuer: issuer.URL, ClientID: IssuerClient, Secret: secret}
			Must(t, app.SSO.SetProvider(t.Context(), Operator, spec))
			issuer.SignOn(app, Person("editor@example.com"))
			turnedAway.Store(0)
			Equal(t, what+": a refresh", stillEmployed(app, "editor"), true)
			Equal(t, what+": wrong tries once the method is known", turnedAway.Load(), 0)

			app.Exec("UPDATE sso_provider SET auth_method = ''")
			Equal(t, what+": a refresh that has to find the method", stillEmployed(app, "editor"), true)
			issuer.RevokeAll()
			Equal(t, what+": a leaver", stillEmployed(app, "editor"), false)
			Equal(t, what+": tokens that the provider saw", issuer.Refreshes.Load(), 3)
		}
	}
	Lacks(t, app.Dump()+app.Log.String(), secret)
}

func TestAWrongSecretIsNamedAndMakesNoLeaver(t *testing.T) {
	t.Parallel()
	app := New(t)
	issuer, v := app.UseIssuer(), app.Stranger()
	issuer.SignOn(app, Person("editor@example.com"))
	Must(t, app.SSO.SetProvider(t.Context(), Operator, sso.Spec{Issuer: issuer.URL, ClientID: IssuerClient, Secret: "x"}))
	refusedSignOn(app, v, issuer.Callback(v, Person("viewer@example.com"), ""), "check the client ID and secret")
	findLeaversAfter(app, 2*time.Hour)
	Equal(t, "their agent", app.Client("editor").Call("whoami", `{}`).Code(), "ok")
}

// likeKeycloak lists the realm's scopes, and refuses offline access at the token endpoint for want of the role.
func likeKeycloak(app *App) *Issuer {
	issuer := app.UseIssuer()
	issuer.Configuration = Claims{"scopes_supported": []string{"openid", "offline_access", "groups"}}
	issuer.Adjust = func(scopes string, answer Claims) Claims {
		if strings.Contains(scopes, "offline_access") {
			return Claims{"error": "not_allowed", "error_description": "Offline tokens not allowed"}
		}
		return answer.With("scope", scopes).With("refresh_expires_in", 1800)
	}
	return issuer
}

// followSignOn goes to and fro as a browser does. The provider answers invalid_scope to a request for unassigned.
func followSignOn(app *App, issuer *Issuer, unassigned string) (last Response, asked []string) {
	v := app.Stranger()
	last = v.Get("/login/sso?next=/connect")
	for strings.HasPrefix(last.Header.Get("Location"), issuer.URL) && len(asked) < 10 {
		address, err := url.Parse(last.Header.Get("Location"))
		Must(app.T, err)
		scopes, answer := address.Query().Get("scope"), url.Values{"state": address.Query()["state"]}
		asked = append(asked, scopes)
		if strings.Contains(scopes, unassigned) {
			answer.Set("error", "invalid_scope")
		} else {
			answer.Set("code", issuer.Code(address.String(), Person("editor@example.com")))
		}
		last = v.Get(sso.CallbackPath + "?" + answer.Encode())
	}
	return last, asked
}

func TestSignOnDoesWithoutScopesThatAreRefused(t *testing.T) {
	t.Parallel()
	app := New(t)
	issuer := likeKeycloak(app)
	for unassigned, want := range map[string]string{
		"nothing": "openid email profile groups", "offline_access": "openid email profile groups",
		"groups": "openid email profile",
	} {
		last, asked := followSignOn(app, issuer, unassigned)
		Equal(t, unassigned, last.Header.Get("Location")+" "+asked[len(asked)-1], "/connect "+want)
	}

	app.Change(func(ctx context.Context, c *models.Change) error {
		return sso.SaveAdmission(ctx, c, sso.AdmissionSpec{DefaultRole: "viewer", Groups: "writers = editor"})
	})
	last, asked := followSignOn(app, issuer, "groups")
	Equal(t, "tries while groups decide roles", len(asked), 2)
	Contains(t, last.Words(), "refused the scopes openid email profile groups", "--scopes")
	Equal(t, "sign-ins", countEvents(app, "user.sign_in"), 3)
}

func TestTheOperatorsScopesAreAskedForExactly(t *testing.T) {
	t.Parallel()
	app := New(t)
	issuer, admin := likeKeycloak(app), app.SignIn("admin")
	admin.Press("/settings/sign-on", "Save provider", "scopes", "email, offline_access")
	last, asked := followSignOn(app, issuer, "nothing")
	Equal(t, "asked for", strings.Join(asked, "|"), "openid email offline_access")
	Contains(t, last.Words(), "refused the scopes", "also a role")

	Contains(t, admin.Press("/settings/sign-on", "Save provider", "scopes", `"email"`).Words(), "no double quote")
	admin.Press("/settings/sign-on", "Save provider", "scopes", "email roles")
	admin.Press("/settings/sign-on", "Save provider", "label", "Keycloak")
	last, asked = followSignOn(app, issuer, "nothing")
	Equal(t, "after another change", last.Header.Get("Location")+" "+strings.Join(asked, "|"), "/connect openid email roles")
}

func TestASessionBoundTokenIsKeptFromIdling(t *testing.T) {
	t.Parallel()
	app := New(t)
	issuer := likeKeycloak(app)
	followSignOn(app, issuer, "nothing")
	findLeaversAfter(app, 11*time.Minute)
	Equal(t, "refreshes after 11 minutes", issuer.Refreshes.Load(), 1)

	client := app.Client("editor")
	expireSignOns(app, issuer)
	Equal(t, "once the session has ended", client.Call("whoami", `{}`).Code(), "user_suspended")
	Contains(t, app.SignIn("admin").Get("/audit?log=admin").Words(), "they may not have left")
	followSignOn(app, issuer, "nothing")
	Equal(t, "after the next sign-on", client.Call("whoami", `{}`).Code(), "ok")
}

func TestARefusedOfflineAccessSaysWhyItIsNeeded(t *testing.T) {
	t.Parallel()
	app := New(t)
	issuer, v := app.UseIssuer(), app.Stranger()
	issuer.Configuration = Claims{"scopes_supported": []string{"openid", "offline_access"}}
	issuer.Adjust = func(_ string, answer Claims) Claims {
		return answer.With("scope", "openid email profile").With("refresh_token", "")
	}
	again, err := url.Parse(v.Get(issuer.Callback(v, Person("editor@example.com"), "")).Header.Get("Location"))
	Must(t, err)
	Equal(t, "the second request's prompt", again.Query().Get("prompt"), "consent")
	denied := url.Values{"state": again.Query()["state"], "error": {"access_denied"}}
	refusedSignOn(app, v, sso.CallbackPath+"?"+denied.Encode(), "needs offline access")
}

func TestAuthentiksRefusalNamesItsMapping(t *testing.T) {
	t.Parallel()
	app := New(t)
	issuer, v := app.UseIssuer(), app.Stranger()
	issuer.Configuration = Claims{"token_endpoint": issuer.URL + "/application/o/token/"}
	callback := issuer.Callback(v, Person("editor@example.com").With("email_verified", false), "")
	refusedSignOn(app, v, callback, `scope mapping "authentik default OAuth Mapping: OpenID 'email'"`)
}
