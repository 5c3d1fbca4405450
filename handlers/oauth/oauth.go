// Package oauth serves the authorization server's endpoints that programs call: metadata,
// registration, tokens and revocation. None takes a cookie, so any origin may use them. Consent is a page of the dashboard.
package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/grants"
)

// The endpoints.
const (
	AuthorizePath = "/oauth/authorize"
	tokenPath     = "/oauth/token"
	registerPath  = "/oauth/register"
	revokePath    = "/oauth/revoke"
	keysPath      = "/oauth/jwks"

	maxBody = 32 << 10
)

// Endpoints is the server over HTTP.
type Endpoints struct {
	*grants.Server
	// HideIssuerSupport leaves iss out of the metadata and of redirects, for clients that drop it and then fail.
	HideIssuerSupport bool
	Log               *slog.Logger
}

// Mount adds the endpoints to a router, with the metadata at every path that clients probe.
func (h Endpoints) Mount(e *echo.Echo) {
	h.OmitIssuer = h.HideIssuerSupport
	cors := middleware.CORSWithConfig(middleware.CORSConfig{AllowOrigins: []string{"*"}, AllowMethods: []string{http.MethodGet, http.MethodPost}, MaxAge: 3600})
	route := func(method, path string, handle func(echo.Context) error) {
		e.Match([]string{method, http.MethodOptions}, path, func(c echo.Context) error {
			c.Request().Body = http.MaxBytesReader(c.Response(), c.Request().Body, maxBody)
			return h.explain(c, handle(c))
		}, cors)
	}
	for _, suffix := range []string{"", "/", "/mcp", "/mcp/"} {
		route(http.MethodGet, "/.well-known/oauth-protected-resource"+suffix, h.resourceMetadata)
		route(http.MethodGet, "/.well-known/oauth-authorization-server"+suffix, h.serverMetadata)
	}
	route(http.MethodGet, "/.well-known/oauth-protected-resource/site/:site/mcp", h.resourceMetadata)
	route(http.MethodGet, "/.well-known/oauth-protected-resource/site/:site/mcp/", h.resourceMetadata)
	route(http.MethodGet, "/mcp/.well-known/oauth-protected-resource", h.resourceMetadata)
	route(http.MethodGet, "/mcp/.well-known/oauth-authorization-server", h.serverMetadata)
	route(http.MethodGet, keysPath, func(c echo.Context) error { return c.JSON(http.StatusOK, h.Tokens.PublicKeys()) })
	route(http.MethodPost, registerPath, h.register)
	route(http.MethodPost, tokenPath, h.token)
	route(http.MethodPost, revokePath, h.revoke)
}

func (h Endpoints) resourceMetadata(c echo.Context) error {
	origin := h.Issuer()
	if used := "http://" + c.Request().Host; h.Tokens.IsAlias(used) {
		origin = used // clients insist on the address that they were given
	}
	metadata := oauthex.ProtectedResourceMetadata{
		Resource: origin + "/mcp", AuthorizationServers: []string{h.Issuer()}, ResourceName: "Behalf", BearerMethodsSupported: []string{"header"}, ResourceDocumentation: h.Issuer() + "/connect",
	}
	if site := c.Param("site"); site != "" {
		metadata.Resource, metadata.ResourceDocumentation = origin+models.SitePath(site)+"/mcp", h.Issuer()+models.SitePath(site)
		metadata.ResourceName, metadata.ScopesSupported = "The docs of "+site, []string{grants.SiteScope(site)}
	}
	return c.JSON(http.StatusOK, metadata)
}

var grantTypes = []string{"authorization_code", "refresh_token"}

func (h Endpoints) serverMetadata(c echo.Context) error {
	issuer := h.Issuer()
	supported := append(slices.Clone(grantTypes), grants.BotGrantType)
	return c.JSON(http.StatusOK, struct {
		Issuer        string   `json:"issuer"`
		Authorize     string   `json:"authorization_endpoint"`
		Token         string   `json:"token_endpoint"`
		Register      string   `json:"registration_endpoint"`
		Revoke        string   `json:"revocation_endpoint"`
		Keys          string   `json:"jwks_uri"`
		ResponseTypes []string `json:"response_types_supported"`
		GrantTypes    []string `json:"grant_types_supported"`
		Challenges    []string `json:"code_challenge_methods_supported"`
		TokenAuth     []string `json:"token_endpoint_auth_methods_supported"`
		RevokeAuth    []string `json:"revocation_endpoint_auth_methods_supported"`
		Documents     bool     `json:"client_id_metadata_document_supported"`
		SendsIssuer   bool     `json:"authorization_response_iss_parameter_supported"`
	}{
		issuer, issuer + AuthorizePath, issuer + tokenPath, issuer + registerPath, issuer + revokePath, issuer + keysPath,
		[]string{"code"}, supported, []string{"S256"}, grants.AuthMethods, grants.AuthMethods, h.Documents != nil, !h.HideIssuerSupport,
	})
}

func (h Endpoints) register(c echo.Context) error {
	var asked grants.Metadata
	if err := json.UnmarshalRead(c.Request().Body, &asked); err != nil {
		return &grants.Failure{Code: "invalid_client_metadata", Problem: fmt.Sprintf("The body must be client metadata in JSON, of at most %s.", models.ByteSize(maxBody))}
	}
	client, secret, err := h.Register(c.Request().Context(), asked, c.RealIP())
	if refusal, ok := errors.AsType[*models.Error](err); ok && refusal.Code == models.CodeInvalid {
		code := map[bool]string{true: "invalid_redirect_uri", false: "invalid_client_metadata"}[refusal.Field == "redirect_uris"]
		return h.Fail(c.Request().Context(), grants.Failure{Client: asked.Name, Code: code}, "%s", refusal.Message)
	} else if err != nil {
		return err
	}
	return c.JSON(http.StatusCreated, struct {
		grants.Metadata
		IssuedAt      int64    `json:"client_id_issued_at"`
		Secret        string   `json:"client_secret,omitempty"`
		SecretExpires int      `json:"client_secret_expires_at"`
		GrantTypes    []string `json:"grant_types"`
		ResponseTypes []string `json:"response_types"`
	}{
		grants.Metadata{ID: client.ID, Name: client.Name, RedirectURIs: client.RedirectURIs, AuthMethod: cmp.Or(asked.AuthMethod, "none")},
		client.CreatedAt.Unix(), secret, 0, grantTypes, []string{"code"},
	})
}

// loginOf reads the client's id and secret, from the Basic header or else from the form.
func loginOf(c echo.Context) (grants.Login, error) {
	request := c.Request()
	if request.ParseForm() != nil {
		return grants.Login{}, &grants.Failure{Code: "invalid_request", Problem: "The body must be a form."}
	}
	id, secret := request.PostForm.Get("client_id"), request.PostForm.Get("client_secret")
	if user, password, basic := request.BasicAuth(); basic {
		id, _ = url.QueryUnescape(user) // a broken one names no client
		secret = password
	}
	return grants.Login{ID: id, Secret: secret, Address: c.RealIP()}, nil
}

func (h Endpoints) token(c echo.Context) error {
	login, err := loginOf(c)
	if err != nil {
		return err
	}
	issued, err := h.exchange(c.Request().Context(), login, c.Request().PostForm)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, issued)
}

func (h Endpoints) exchange(ctx context.Context, login grants.Login, form url.Values) (*grants.Issued, error) {
	if models.IsBotID(login.ID) {
		return h.ExchangeForBot(ctx, login, form)
	}
	client, err := h.Authenticate(ctx, login.ID, login.Secret)
	if err != nil {
		return nil, err
	}
	return h.Exchange(ctx, client, form)
}

func (h Endpoints) revoke(c echo.Context) error {
	ctx := c.Request().Context()
	login, err := loginOf(c)
	if err != nil {
		return err
	}
	if models.IsBotID(login.ID) {
		return h.RevokeForBot(ctx, login)
	}
	client, err := h.Authenticate(ctx, login.ID, login.Secret)
	if err != nil {
		return err
	}
	return h.Revoke(ctx, client, c.Request().PostForm.Get("token"))
}

// explain answers an error as OAuth does. Only a refusal makes a client give up its tokens, so a fault is a 503.
func (h Endpoints) explain(c echo.Context, err error) error {
	if err == nil {
		return nil
	}
	status, failure := http.StatusServiceUnavailable, &grants.Failure{Code: "temporarily_unavailable", Problem: "The server could not finish this request. Try again shortly."}
	if refusal, ok := errors.AsType[*grants.Failure](err); ok {
		if status, failure = http.StatusBadRequest, refusal; refusal.Code == "invalid_client" {
			status = http.StatusUnauthorized
			c.Response().Header().Set("WWW-Authenticate", `Basic realm="Behalf"`)
		}
	} else if models.HasCode(err, models.CodeThrottled) {
		status, failure.Problem = http.StatusTooManyRequests, models.Sentence(err.Error())
		c.Response().Header().Set("Retry-After", "600")
	} else {
		failure.Ref = models.NewRef()
		h.Log.Error("an OAuth request failed", "ref", failure.Ref, "route", c.Path(), "error", err)
	}
	return c.JSON(status, map[string]string{"error": failure.Code, "error_description": failure.Error(), "ref": failure.Ref})
}
