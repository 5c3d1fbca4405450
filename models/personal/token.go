package personal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/registry"
	"github.com/behalf-gateway/behalf/models/secrets"
)

const providerTimeout = 15 * time.Second

// client is how Behalf is known to one provider. Secret is set only if Behalf registered itself.
type client struct {
	Issuer       string   `json:"issuer,omitempty"`
	AuthorizeURL string   `json:"authorizeUrl"`
	TokenURL     string   `json:"tokenUrl"`
	ID           string   `json:"id"`
	Secret       string   `json:"secret,omitempty"`
	Scopes       []string `json:"scopes,omitempty"`
	Resource     string   `json:"resource,omitempty"`
	// Style is how the provider takes the client's secret, as far as that is known.
	Style oauth2.AuthStyle `json:"style,omitempty"`
}

// askForToken sends a grant of any type, with the client's resource. It notes in the client which style worked.
func (k *Keeper) askForToken(ctx context.Context, connection *models.Connection, c *client, grant url.Values) (*oauth2.Token, error) {
	shared, err := registry.OpenCredentials(k.Key, connection)
	if err != nil {
		return nil, err
	}
	if c.Resource != "" {
		grant.Set("resource", c.Resource)
	}
	// Of the library's configs, only this one takes further parameters with every type of grant.
	config := clientcredentials.Config{
		ClientID: c.ID, ClientSecret: cmp.Or(c.Secret, shared.ClientSecret), TokenURL: c.TokenURL, EndpointParams: grant,
	}
	masker := secrets.NewMasker(config.ClientSecret, grant.Get("refresh_token"))
	ctx = context.WithValue(ctx, oauth2.HTTPClient, k.providerClient(connection))
	var failures []*ProviderError
	for _, style := range c.styles(config.ClientSecret != "") {
		config.AuthStyle = style
		token, err := config.Token(ctx)
		if err == nil {
			c.Style = style
			return token, nil
		}
		failures = append(failures, tokenFailure(err, masker))
		if last := failures[len(failures)-1]; !last.mayBeOfStyle {
			return nil, last
		}
	}
	// These are what the wrong style gets, so any other answer says more.
	isTelling := func(e *ProviderError) bool {
		return !slices.Contains([]string{"", "invalid_client", "invalid_request"}, e.code)
	}
	return nil, failures[max(0, slices.IndexFunc(failures, isTelling))]
}

// styles is the ways to send the client's secret, in the order in which to try them.
func (c *client) styles(hasSecret bool) []oauth2.AuthStyle {
	switch {
	case c.Style != oauth2.AuthStyleAutoDetect:
		return []oauth2.AuthStyle{c.Style}
	case !hasSecret:
		return []oauth2.AuthStyle{oauth2.AuthStyleInParams, oauth2.AuthStyleInHeader}
	}
	return []oauth2.AuthStyle{oauth2.AuthStyleInHeader, oauth2.AuthStyleInParams}
}

// grantErrors come from a provider that has understood who the client is.
var grantErrors = []string{"invalid_grant", "invalid_scope", "invalid_target", "bad_refresh_token"}

// tokenFailure quotes no body, which may be a page.
func tokenFailure(err error, masker secrets.Masker) *ProviderError {
	if _, unanswered := errors.AsType[*url.Error](err); unanswered {
		return unreachable("the provider", err)
	}
	answer, refused := errors.AsType[*oauth2.RetrieveError](err)
	if !refused {
		return &ProviderError{Cause: "the provider's answer holds no token: check the connection's token_url"}
	}
	status := answer.Response.StatusCode
	failure := &ProviderError{Cause: fmt.Sprintf("the provider answered with HTTP status %d: ", status)}
	switch {
	case status >= http.StatusInternalServerError || status == http.StatusTooManyRequests:
		failure.Cause += "try again later"
		return failure
	case answer.ErrorCode != "":
		failure = refusal(masker.Text(answer.ErrorCode), masker.Text(answer.ErrorDescription))
	case status == http.StatusUnauthorized:
		failure.Cause += checkClient
	default:
		failure.Cause += "check the connection's token_url"
	}
	failure.mayBeOfStyle = !slices.Contains(grantErrors, failure.code)
	return failure
}

// credentialOf refreshes a little early, so that no token runs out on its way.
func credentialOf(token *oauth2.Token, c *client) credential {
	secret := credential{Secret: token.AccessToken, RefreshToken: token.RefreshToken, Client: c}
	if !token.Expiry.IsZero() {
		secret.RefreshAt = token.Expiry.Add(-min(time.Minute, time.Until(token.Expiry)/4))
	}
	return secret
}
