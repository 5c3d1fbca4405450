package personal

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/netguard"
	"github.com/behalf-gateway/behalf/models/registry"
)

// providerClient goes by the standing of the address that leads to the provider.
func (k *Keeper) providerClient(connection *models.Connection) *http.Client {
	switch identity := connection.Identity; {
	case identity.TokenURL != "":
		return k.httpClient(connection.TokenURLByOperator, identity.TokenURL)
	case identity.Issuer != "" && connection.ByOperator:
		return k.httpClient(connection.IssuerByOperator, identity.Issuer, connection.URL)
	case identity.Issuer != "":
		return k.httpClient(connection.IssuerByOperator, identity.Issuer)
	}
	return k.httpClient(connection.ByOperator, connection.URL)
}

// httpClient may reach the hosts of these addresses, though they are private, if the operator chose them.
func (k *Keeper) httpClient(byOperator bool, addresses ...string) *http.Client {
	transport := netguard.OnlyAt(netguard.Policy{AllowPrivate: k.AllowPrivate, ByOperator: byOperator}, addresses...)
	return &http.Client{Transport: transport, Timeout: providerTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

// findClient fills in what the connection does not say, by discovery and registration. Its errors name no address.
func (k *Keeper) findClient(ctx context.Context, connection *models.Connection, callback string) (client, error) {
	identity, web := connection.Identity, k.providerClient(connection)
	c := client{Issuer: identity.Issuer, AuthorizeURL: identity.AuthorizeURL, TokenURL: identity.TokenURL, ID: identity.ClientID, Scopes: identity.Scopes}
	if c.TokenURL != "" {
		return c, nil
	}
	shared, err := registry.OpenCredentials(k.Key, connection)
	if err != nil {
		return c, errors.New("its secrets cannot be read")
	}
	connection = registry.WithRealAddresses(connection, shared)
	address, _ := url.Parse(connection.URL) // checked when it was saved
	origin := address.Scheme + "://" + address.Host
	if resource := findResource(ctx, k.httpClient(connection.ByOperator, connection.URL), connection, origin, address.EscapedPath()); resource != nil {
		if c.Issuer, c.Resource = cmp.Or(c.Issuer, resource.AuthorizationServers[0]), resource.Resource; len(c.Scopes) == 0 {
			c.Scopes = resource.ScopesSupported
		}
	}
	server, err := auth.GetAuthServerMetadata(ctx, cmp.Or(c.Issuer, origin), web)
	if err != nil || server == nil {
		return c, errors.New("no OAuth provider could be discovered at an address that may be reached, so the connection needs an issuer, or an authorize_url and a token_url")
	}
	if c.Issuer, c.AuthorizeURL, c.TokenURL = server.Issuer, server.AuthorizationEndpoint, server.TokenEndpoint; c.ID != "" {
		return c, nil
	}
	if server.RegistrationEndpoint == "" {
		return c, errors.New("its provider offers no registration, so the connection needs a client_id")
	}
	registered, err := oauthex.RegisterClient(ctx, server.RegistrationEndpoint, &oauthex.ClientRegistrationMetadata{
		ClientName: "Behalf", RedirectURIs: []string{callback}, GrantTypes: []string{"authorization_code", "refresh_token"}, TokenEndpointAuthMethod: "none",
	}, web)
	if err != nil {
		return c, errors.New("its provider refused to register Behalf, so the connection needs a client_id")
	}
	if c.ID, c.Secret = registered.ClientID, registered.ClientSecret; c.Secret == "" {
		c.Style = oauth2.AuthStyleInParams
	}
	return c, nil
}

// findResource looks for a system's own word on who issues its tokens: where its 401 points, then at the well-known paths.
func findResource(ctx context.Context, web *http.Client, connection *models.Connection, origin, path string) *oauthex.ProtectedResourceMetadata {
	const wellKnown = "/.well-known/oauth-protected-resource"
	for _, candidate := range [][2]string{
		{challengedMetadata(ctx, web, connection.URL), connection.URL}, {origin + wellKnown + path, connection.URL}, {origin + wellKnown, connection.URL}, {origin + wellKnown, origin},
	} {
		if resource, err := oauthex.GetProtectedResourceMetadata(ctx, candidate[0], candidate[1], web); err == nil && len(resource.AuthorizationServers) > 0 {
			return resource
		}
	}
	return nil
}

func challengedMetadata(ctx context.Context, web *http.Client, address string) string {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return ""
	}
	response, err := web.Do(request)
	if err != nil {
		return ""
	}
	_ = response.Body.Close()
	challenges, _ := oauthex.ParseWWWAuthenticate(response.Header.Values("WWW-Authenticate")) // a broken one points nowhere
	for _, challenge := range challenges {
		if metadata := challenge.Params["resource_metadata"]; metadata != "" {
			return metadata
		}
	}
	return ""
}
