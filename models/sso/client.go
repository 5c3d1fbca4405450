package sso

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/netguard"
)

const (
	requestTimeout   = 10 * time.Second
	maxResponseBytes = 1 << 20
)

var network http.RoundTripper = netguard.Policy{ByOperator: true}.Transport()

// bounded refuses plain HTTP across a network, and endless responses.
type bounded struct{ next http.RoundTripper }

func (b bounded) RoundTrip(request *http.Request) (*http.Response, error) {
	if !isSecure(request.URL) {
		return nil, errors.New("the provider's endpoints must use https")
	}
	response, err := b.next.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxResponseBytes)
	}
	return response, err
}

func isSecure(address *url.URL) bool {
	host := address.Hostname()
	return address.Scheme == "https" && host != "" || address.Scheme == "http" && (host == "localhost" || net.ParseIP(host).IsLoopback())
}

// httpClient follows no redirect, which could carry the client secret elsewhere.
func (s *Service) httpClient() *http.Client {
	return &http.Client{
		Transport: bounded{cmp.Or(s.Transport, network)}, Timeout: requestTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

func (s *Service) withClient(ctx context.Context) context.Context {
	return oidc.ClientContext(ctx, s.httpClient())
}

func (s *Service) discover(ctx context.Context, issuer string) (*oidc.Provider, error) {
	return oidc.NewProvider(s.withClient(ctx), issuer)
}

// client is Behalf as the provider's OAuth client.
type client struct {
	oauth2.Config
	issuer  string
	remote  *oidc.Provider
	methods []authMethod
	scopes  [][]string // the choices, the best first
}

func (s *Service) client(ctx context.Context) (*client, error) {
	provider, err := LoadProvider(ctx, s.DB)
	if err != nil {
		return nil, err
	} else if !provider.IsSet() {
		return nil, models.NotFound("single sign-on is not set up on this server")
	}
	secret, err := s.Key.OpenText(provider.SealedSecret, secretPlace)
	if err != nil {
		return nil, err
	}
	remote, err := s.discover(ctx, provider.Issuer)
	if err != nil {
		return nil, err
	}
	var offers struct {
		Scopes  []string     `json:"scopes_supported"`
		Methods []authMethod `json:"token_endpoint_auth_methods_supported"`
	}
	if err := remote.Claims(&offers); err != nil {
		return nil, err
	}
	admissions, err := listAdmissions(ctx, s.DB)
	if err != nil {
		return nil, err
	}
	needsGroups := slices.ContainsFunc(admissions, func(a *Admission) bool { return len(a.Mappings) > 0 })
	return &client{
		Config: oauth2.Config{
			ClientID: provider.ClientID, ClientSecret: secret, Endpoint: remote.Endpoint(),
			RedirectURL: s.BaseURL + CallbackPath,
		},
		issuer: provider.Issuer, remote: remote,
		methods: authMethods(provider.AuthMethod, offers.Methods, provider.ClientID, secret),
		scopes:  scopeChoices(provider.Scopes, offers.Scopes, needsGroups),
	}, nil
}

// withoutBody drops what the token endpoint wrote, which may repeat a secret.
func withoutBody(err error) error {
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return fmt.Errorf("the token endpoint answered HTTP %d %q", refused.Response.StatusCode, models.Clip(refused.ErrorCode, 60))
	}
	return err
}
