package webtest

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/oauth2"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/sso"
)

// The one client that an Issuer knows.
const (
	IssuerClient = "behalf-client"
	IssuerSecret = "the-client-secret"
)

// Claims is what an Issuer says of someone. They override its own, such as the nonce.
type Claims map[string]any

// Person is the claims of someone with a verified address.
func Person(email string, groups ...string) Claims {
	return Claims{"sub": "id-" + email, "email": email, "email_verified": true, "groups": groups}
}

// With returns the claims with one replaced.
func (c Claims) With(name string, value any) Claims {
	changed := maps.Clone(c)
	changed[name] = value
	return changed
}

// Issuer is a scripted OpenID Connect provider on loopback. Its codes and refresh tokens work once.
type Issuer struct {
	*httptest.Server
	// Refreshes counts the requests to refresh. While Down, it answers them with HTTP 503.
	Refreshes atomic.Int32
	Down      atomic.Bool
	// NoUserInfo leaves that endpoint out of its configuration.
	NoUserInfo atomic.Bool

	// Name is what it calls itself: its URL, unless it stands in for another.
	Name string

	// Configuration adds to what it publishes. Set it, and the next two, before the first request.
	Configuration Claims
	// Admits replaces its check of the client, which wants the secret by HTTP Basic.
	Admits func(*http.Request) bool
	// Adjust may change the answer for a grant with these scopes. One with an "error" is sent as HTTP 400.
	Adjust func(scopes string, answer Claims) Claims

	t      testing.TB
	signer jose.Signer
	live   sync.Map // codes and refresh tokens, to their issued
}

type issued struct {
	claims  Claims
	request url.Values
}

// NewIssuer starts an Issuer.
func NewIssuer(t testing.TB) *Issuer {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	Must(t, err)
	i, mux := &Issuer{t: t}, http.NewServeMux()
	i.Admits = func(r *http.Request) bool {
		id, secret, _ := r.BasicAuth()
		return id == IssuerClient && secret == IssuerSecret
	}
	i.Adjust = func(_ string, answer Claims) Claims { return answer }
	i.signer, err = jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: private}, nil)
	Must(t, err)
	mux.HandleFunc("/.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		configuration := Claims{
			"issuer": i.Name, "authorization_endpoint": i.URL + "/authorize", "token_endpoint": i.URL + "/token", "jwks_uri": i.URL + "/keys",
			"id_token_signing_alg_values_supported": []string{"EdDSA"},
		}
		if !i.NoUserInfo.Load() {
			configuration["userinfo_endpoint"] = i.URL + "/userinfo"
		}
		maps.Copy(configuration, i.Configuration)
		answerJSON(w, http.StatusOK, configuration)
	})
	mux.HandleFunc("/keys", func(w http.ResponseWriter, _ *http.Request) {
		answerJSON(w, http.StatusOK, Claims{"keys": []jose.JSONWebKey{{Key: public}}})
	})
	mux.HandleFunc("/userinfo", func(w http.ResponseWriter, _ *http.Request) { answerJSON(w, http.StatusOK, Person("thin@example.com")) })
	mux.HandleFunc("/token", i.token)
	mux.HandleFunc("/application/o/token/", i.token) // as authentik has it
	i.Server = httptest.NewServer(mux)
	i.Name = i.URL
	t.Cleanup(i.Close)
	return i
}

func answerJSON(w http.ResponseWriter, status int, body Claims) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func (i *Issuer) token(w http.ResponseWriter, r *http.Request) {
	if !i.Admits(r) {
		answerJSON(w, http.StatusUnauthorized, Claims{"error": "invalid_client"})
		return
	}
	refreshing := r.FormValue("grant_type") == "refresh_token"
	if refreshing {
		if i.Refreshes.Add(1); i.Down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
	}
	found, _ := i.live.LoadAndDelete(r.FormValue("code") + r.FormValue("refresh_token"))
	grant, ok := found.(issued)
	if !ok || !refreshing && oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) != grant.request.Get("code_challenge") {
		answerJSON(w, http.StatusBadRequest, Claims{"error": "invalid_grant"})
		return
	}
	claims := map[string]any{"iss": i.Name, "aud": IssuerClient, "exp": time.Now().Add(time.Hour).Unix(), "nonce": grant.request.Get("nonce")}
	maps.Copy(claims, grant.claims)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	idToken, err := jwt.Signed(i.signer).Claims(claims).Serialize()
	if err != nil {
		i.t.Error(err)
	}
	refreshToken := "provider-refresh-" + rand.Text()
	i.live.Store(refreshToken, grant)
	answer := Claims{
		"access_token": rand.Text(), "token_type": "Bearer", "id_token": idToken, "refresh_token": refreshToken,
	}
	answer, status := i.Adjust(grant.request.Get("scope"), answer), http.StatusOK
	if answer["error"] != nil {
		status = http.StatusBadRequest
	}
	answerJSON(w, status, answer)
}

// RoundTrip answers a request to any host itself, so that it can stand in for a real provider.
func (i *Issuer) RoundTrip(request *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	i.Config.Handler.ServeHTTP(recorder, request.Clone(request.Context()))
	return recorder.Result(), nil
}

// Amend changes what the refresh tokens that are live say of their people.
func (i *Issuer) Amend(change func(Claims) Claims) {
	for token, found := range i.live.Range {
		if grant, ok := found.(issued); ok {
			i.live.Store(token, issued{change(grant.claims), grant.request})
		}
	}
}

// RevokeAll ends every refresh token.
func (i *Issuer) RevokeAll() { i.live.Clear() }

// Callback starts a sign-on, and returns the path that the provider sends the visitor back to.
func (i *Issuer) Callback(v *Visitor, who Claims, next string) string {
	i.t.Helper()
	location := v.Get("/login/sso?next=" + url.QueryEscape(next)).Header.Get("Location")
	address, err := url.Parse(location)
	Must(i.t, err)
	return strings.TrimPrefix(address.Query().Get("redirect_uri"), v.URL) + "?code=" + i.Code(location, who) + "&state=" + address.Query().Get("state")
}

// Code answers the authorization request at this address.
func (i *Issuer) Code(location string, who Claims) string {
	i.t.Helper()
	address, err := url.Parse(location)
	Must(i.t, err)
	code := rand.Text()
	i.live.Store(code, issued{who, address.Query()})
	return code
}

// SignOn returns a visitor who has signed on.
func (i *Issuer) SignOn(app *App, who Claims) *Visitor {
	i.t.Helper()
	v := app.Stranger()
	if response := v.Get(i.Callback(v, who, "")); response.Status != http.StatusSeeOther {
		i.t.Fatalf("signing on: HTTP %d: %s", response.Status, response.Words())
	}
	return v
}

// UseIssuer turns sign-on on, with a new Issuer. Anyone at example.com joins as a viewer.
func (a *App) UseIssuer() *Issuer {
	a.T.Helper()
	return a.useIssuer(NewIssuer(a.T))
}

// UseIssuerNamed is UseIssuer under a real provider's name. No request leaves the process.
func (a *App) UseIssuerNamed(name string) *Issuer {
	a.T.Helper()
	issuer := NewIssuer(a.T)
	issuer.Name = name
	a.SSO.Transport = issuer
	return a.useIssuer(issuer)
}

func (a *App) useIssuer(issuer *Issuer) *Issuer {
	a.T.Helper()
	Must(a.T, a.SSO.SetProvider(a.T.Context(), Operator, sso.Spec{Issuer: issuer.Name, ClientID: IssuerClient, Secret: IssuerSecret}))
	a.Change(func(ctx context.Context, c *models.Change) error {
		return sso.SaveAdmission(ctx, c, sso.AdmissionSpec{Domains: "example.com", DefaultRole: "viewer"})
	})
	return issuer
}

// AgeSignOns makes the next StillEmployed or FindLeavers ask the provider.
func (a *App) AgeSignOns() {
	a.T.Helper()
	_, err := a.DB.WriteOne(a.T.Context(), "UPDATE sso_identities SET standing_until = ?", models.Now().Add(-time.Hour))
	Must(a.T, err)
}
