package sso

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
)

// authMethod is a way to send the client secret. A provider lists all that it knows, or none, but may take
// only the one that Behalf was registered with.
type authMethod string

const (
	secretPost  authMethod = "client_secret_post"
	secretBasic authMethod = "client_secret_basic"
	// secretBasicRaw is for providers that do not undo the escaping that RFC 6749 asks for.
	secretBasicRaw authMethod = "client_secret_basic_raw" //nolint:gosec // It is a method's name.
)

// authMethods are the methods to try, the likeliest first.
func authMethods(lastWorked authMethod, listed []authMethod, clientID, secret string) []authMethod {
	methods := []authMethod{secretBasic}
	if url.QueryEscape(clientID+secret) != clientID+secret {
		methods = append(methods, secretBasicRaw)
	}
	methods = append(methods, secretPost)
	first := lastWorked
	if first == "" && slices.Contains(listed, secretPost) {
		first = secretPost
	}
	if i := slices.Index(methods, first); i > 0 {
		methods = slices.Concat(methods[i:i+1], methods[:i], methods[i+1:])
	}
	return methods
}

// refusesClient reports whether the token endpoint turned Behalf away, and so did not look at the code or token.
func refusesClient(err error) bool {
	refused, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return false
	}
	switch status := refused.Response.StatusCode; refused.ErrorCode {
	case "invalid_client", "unauthorized_client", "invalid_request":
		return true
	case "invalid_grant":
		return false
	case "":
		return status == http.StatusBadRequest || status == http.StatusUnauthorized || status == http.StatusForbidden
	default:
		return status == http.StatusUnauthorized
	}
}

// tokenRequest is a request to the token endpoint.
type tokenRequest func(context.Context, *oauth2.Config) (*oauth2.Token, error)

// requestToken tries each method until the provider lets Behalf in, and remembers which that was.
// Left to guess, the library would also send a refused token twice, and report only the second answer.
func (s *Service) requestToken(ctx context.Context, c *client, request tokenRequest) (token *oauth2.Token, err error) {
	limited, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	for i, method := range c.methods {
		config, sender := c.Config, s.httpClient()
		config.Endpoint.AuthStyle = oauth2.AuthStyleInHeader
		switch method {
		case secretPost:
			config.Endpoint.AuthStyle = oauth2.AuthStyleInParams
		case secretBasicRaw:
			sender.Transport = rawBasic{sender.Transport, c.ClientID, c.ClientSecret}
		}
		token, err = request(oidc.ClientContext(limited, sender), &config)
		if err == nil && i > 0 {
			s.rememberMethod(ctx, c, method)
		}
		if !refusesClient(err) {
			break
		}
	}
	return token, err
}

// rememberMethod only logs its failure, which must not lose the token that was just issued.
func (s *Service) rememberMethod(ctx context.Context, c *client, method authMethod) {
	const statement = "UPDATE sso_provider SET auth_method = ? WHERE issuer = ? AND client_id = ?"
	if _, err := s.DB.WriteOne(ctx, statement, method, c.issuer, c.ClientID); err != nil {
		s.Log.Warn("how the sign-on provider takes its secret was not stored", "error", err)
	}
}

// rawBasic sends the client's credentials as they are.
type rawBasic struct {
	next       http.RoundTripper
	id, secret string
}

func (r rawBasic) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.SetBasicAuth(r.id, r.secret)
	return r.next.RoundTrip(request)
}
