package personal

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/netguard"
	"github.com/behalf-gateway/behalf/models/registry"
)

const (
	maxRedirects  = 5
	offlineAccess = "offline_access"

	methodNone  = "none"
	methodBasic = "client_secret_basic"
	methodPost  = "client_secret_post"
)

// providerClient goes by the standing of the address that leads to the provider.
func (k *Keeper) providerClient(connection *models.Connection) *http.Client {
	switch identity := connection.Identity; {
	case identity.TokenURL != "":
		return k.httpClient(connection, connection.TokenURLByOperator, identity.TokenURL)
	case identity.Issuer != "" && connection.ByOperator:
		return k.httpClient(connection, connection.IssuerByOperator, identity.Issuer, connection.URL)
	case identity.Issuer != "":
		return k.httpClient(connection, connection.IssuerByOperator, identity.Issuer)
	}
	return k.httpClient(connection, connection.ByOperator, connection.URL)
}

// httpClient may reach the hosts of these addresses, though they are private, if the operator chose them.
func (k *Keeper) httpClient(connection *models.Connection, byOperator bool, addresses ...string) *http.Client {
	policy := netguard.Policy{AllowPrivate: k.AllowPrivate, ByOperator: byOperator, CA: connection.CA}
	return &http.Client{Transport: netguard.OnlyAt(policy, addresses...), Timeout: providerTimeout, CheckRedirect: withinOrigin}
}

func withinOrigin(next *http.Request, earlier []*http.Request) error {
	if len(earlier) > maxRedirects || originOf(next.URL) != originOf(earlier[0].URL) {
		return http.ErrUseLastResponse
	}
	return nil
}

// findClient fills in what the connection does not say, by discovery and registration.
func (k *Keeper) findClient(ctx context.Context, connection *models.Connection, callback string) (client, error) {
	ctx, cancel := context.WithTimeout(ctx, providerTimeout)
	defer cancel()
	shared, err := registry.OpenCredentials(k.Key, connection)
	if err != nil {
		return client{}, &ProviderError{Cause: "its secrets cannot be read"}
	}
	connection = registry.WithRealAddresses(connection, shared)
	c, err := k.discover(ctx, connection, callback)
	if failure, ok := errors.AsType[*ProviderError](err); ok {
		masker, _ := registry.OpenMasker(k.Key, connection) // it is sealed as the credentials are
		failure.Detail = masker.Text(failure.Detail)
	}
	return c, err
}

func (k *Keeper) discover(ctx context.Context, connection *models.Connection, callback string) (client, error) {
	identity := connection.Identity
	var resource resourceMetadata
	var noResource *ProviderError
	// An MCP server may want its tokens bound to it, whoever names the provider.
	if identity.TokenURL == "" || connection.Kind.Traits().KeepsSessions {
		resource, noResource = findResource(ctx, k.httpClient(connection, connection.ByOperator, connection.URL), connection)
	}
	c := client{
		Issuer: identity.Issuer, AuthorizeURL: identity.AuthorizeURL, TokenURL: identity.TokenURL,
		ID: identity.ClientID, Scopes: identity.Scopes,
	}
	if identity.Resource != models.NoResource {
		c.Resource = cmp.Or(identity.Resource, resource.Resource)
	}
	if len(c.Scopes) == 0 {
		c.Scopes = resource.Scopes
	}
	if c.TokenURL != "" {
		return c, nil
	}
	web := k.providerClient(connection)
	server, failure := findServer(ctx, web, connection, resource.Issuers)
	if failure != nil && identity.Issuer == "" {
		return c, cmp.Or(noResource, failure)
	}
	if failure = cmp.Or(failure, checkEndpoints(server, connection)); failure != nil {
		return c, failure
	}
	c.useServer(server, identity)
	if c.ID != "" {
		return c, nil
	}
	return register(ctx, web, c, server, callback)
}

// findServer returns the provider's metadata. Listed is the issuers that the system names.
func findServer(ctx context.Context, web *http.Client, connection *models.Connection, listed []string) (*serverMetadata, *ProviderError) {
	if len(listed) == 0 {
		address, _ := url.Parse(connection.URL) // checked when it was saved
		listed = []string{originOf(address)}
	}
	switch named := connection.Identity.Issuer; {
	case connection.Identity.Mode == models.IdentityClient:
		return readServer(ctx, web, named) // the system has no say in where the client's secret goes
	case named != "":
		return findNamedServer(ctx, web, named, listed[0])
	}
	if !isProtected(listed[0], connection.URL) {
		return nil, notProtected(listed[0])
	}
	server, failure := readServer(ctx, web, listed[0])
	if failure == nil && !sameIssuer(server.Issuer, listed[0]) {
		return nil, &ProviderError{
			Cause:  "its provider's metadata names another issuer. If that is as it should be, set the connection's issuer",
			Detail: "the metadata under " + quoted(listed[0]) + " names " + cmp.Or(quoted(server.Issuer), "none"),
		}
	}
	return server, failure
}

// findNamedServer believes what is published under the issuer that the connection names.
// If that issuer publishes nothing, the system's provider will do, provided that it goes by that name.
func findNamedServer(ctx context.Context, web *http.Client, named, listed string) (*serverMetadata, *ProviderError) {
	server, failure := readServer(ctx, web, named)
	if failure == nil || failure.isPassing || sameIssuer(named, listed) {
		return server, failure
	}
	if other, _ := readServer(ctx, web, listed); other != nil && sameIssuer(other.Issuer, named) {
		return other, nil
	}
	return nil, failure
}

func notProtected(address string) *ProviderError {
	return &ProviderError{
		Cause:  "its provider has an address that is not HTTPS. To use it even so, give the connection its URLs and a client_id",
		Detail: quoted(address),
	}
}

// checkEndpoints takes metadata that may be nil.
func checkEndpoints(server *serverMetadata, connection *models.Connection) *ProviderError {
	if server == nil {
		return nil
	}
	if server.AuthorizeURL == "" && connection.Identity.SignsIn() {
		return &ProviderError{Cause: "its provider lets nobody sign in, so the connection needs the identity client_credentials"}
	}
	for _, address := range []string{server.AuthorizeURL, server.TokenURL, server.RegisterURL} {
		if address != "" && !isProtected(address, connection.URL, connection.Identity.Issuer) {
			return notProtected(address)
		}
	}
	return nil
}

func (c *client) useServer(server *serverMetadata, identity models.Identity) {
	c.Issuer, c.AuthorizeURL, c.TokenURL = server.Issuer, server.AuthorizeURL, server.TokenURL
	if slices.Contains(server.AuthMethods, methodPost) && !slices.Contains(server.AuthMethods, methodBasic) {
		c.Style = oauth2.AuthStyleInParams
	}
	// Such a provider gives no refresh token without it. Alone, it would displace the provider's default scopes.
	isOffered := identity.SignsIn() && slices.Contains(server.Scopes, offlineAccess)
	if isOffered && len(c.Scopes) > 0 && !slices.Contains(c.Scopes, offlineAccess) && len(identity.Scopes) == 0 {
		c.Scopes = append(c.Scopes, offlineAccess)
	}
}

func register(ctx context.Context, web *http.Client, c client, server *serverMetadata, callback string) (client, error) {
	if server.RegisterURL == "" {
		return c, &ProviderError{Cause: "its provider offers no registration, so the connection needs a client_id"}
	}
	method := methodNone
	for _, offered := range []string{methodPost, methodBasic, methodNone} { // the last is the best
		if slices.Contains(server.AuthMethods, offered) {
			method = offered
		}
	}
	registered, err := oauthex.RegisterClient(ctx, server.RegisterURL, &oauthex.ClientRegistrationMetadata{
		ClientName: "Behalf", RedirectURIs: []string{callback}, TokenEndpointAuthMethod: method,
		GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
	}, web)
	if _, unanswered := errors.AsType[*url.Error](err); unanswered {
		return c, unreachable("its provider's registration", err)
	}
	if err != nil {
		failure := &ProviderError{Cause: "its provider refused to register Behalf, so the connection needs a client_id"}
		if said, ok := errors.AsType[*oauthex.ClientRegistrationError](err); ok {
			failure.Detail = quoted(cmp.Or(said.ErrorDescription, said.ErrorCode))
		}
		return c, failure
	}
	c.ID, c.Secret = registered.ClientID, registered.ClientSecret
	c.Style = map[string]oauth2.AuthStyle{
		methodBasic: oauth2.AuthStyleInHeader, methodPost: oauth2.AuthStyleInParams, methodNone: oauth2.AuthStyleInParams,
	}[cmp.Or(registered.TokenEndpointAuthMethod, method)]
	return c, nil
}
