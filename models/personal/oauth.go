package personal

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/oauth2"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/netguard"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/registry"
)

const (
	providerTimeout = 15 * time.Second
	attemptLifetime = 15 * time.Minute
	refreshPoll     = 50 * time.Millisecond
)

// client is how Behalf is known to one provider. Secret is set only if Behalf registered itself.
type client struct {
	Issuer       string           `json:"issuer,omitempty"`
	AuthorizeURL string           `json:"authorizeUrl"`
	TokenURL     string           `json:"tokenUrl"`
	ID           string           `json:"id"`
	Secret       string           `json:"secret,omitempty"`
	Scopes       []string         `json:"scopes,omitempty"`
	Resource     string           `json:"resource,omitempty"`
	Style        oauth2.AuthStyle `json:"style,omitempty"`
}

// attempt is a sign-in that is under way. The member's browser session holds it, sealed.
type attempt struct {
	Client   client    `json:"client"`
	State    string    `json:"state"`
	Verifier string    `json:"verifier"`
	Until    time.Time `json:"until"`
}

func attemptPlace(connection *models.Connection, actor models.Actor) string {
	return fmt.Sprint("sign-in of ", actor.UserID, " to ", connection.ID, " at ", connection.Revision)
}

// CallbackURL is where a provider sends members back. Each connection has its own, so that one provider cannot collect another's code.
func (k *Keeper) CallbackURL(workspace, connection string) string {
	return k.BaseURL + "/accounts/" + connection + "/callback/" + workspace
}

func (k *Keeper) config(ctx context.Context, connection *models.Connection, c client) (context.Context, *oauth2.Config, error) {
	shared, err := registry.OpenCredentials(k.Key, connection)
	return context.WithValue(ctx, oauth2.HTTPClient, k.providerClient(connection)), &oauth2.Config{
		ClientID: c.ID, ClientSecret: cmp.Or(c.Secret, shared.ClientSecret), Scopes: c.Scopes,
		Endpoint: oauth2.Endpoint{AuthURL: c.AuthorizeURL, TokenURL: c.TokenURL, AuthStyle: c.Style},
	}, err
}

func (c client) options(callback string, pkce oauth2.AuthCodeOption) []oauth2.AuthCodeOption {
	options := []oauth2.AuthCodeOption{oauth2.SetAuthURLParam("redirect_uri", callback), pkce}
	if c.Resource != "" {
		options = append(options, oauth2.SetAuthURLParam("resource", c.Resource))
	}
	return options
}

// Begin returns where to send the member, and what their session must keep for Finish.
func (k *Keeper) Begin(ctx context.Context, workspace *models.Workspace, actor models.Actor, connection *policy.Connection) (redirect, sealed string, err error) {
	if err := mayConnect(actor, connection, models.IdentityOAuth); err != nil {
		return "", "", err
	}
	ctx, cancel := context.WithTimeout(ctx, providerTimeout)
	defer cancel()
	a, callback := attempt{State: rand.Text(), Verifier: oauth2.GenerateVerifier(), Until: time.Now().Add(attemptLifetime)}, k.CallbackURL(workspace.Name, connection.Name)
	if a.Client, err = k.findClient(ctx, connection.Connection, callback); err != nil {
		return "", "", models.Conflict("%s cannot be connected: %s. Tell an admin", connection.Name, err)
	}
	_, config, err := k.config(ctx, connection.Connection, a.Client)
	return config.AuthCodeURL(a.State, a.Client.options(callback, oauth2.S256ChallengeOption(a.Verifier))...), k.Key.SealText(string(rawjson.Must(a)), attemptPlace(connection.Connection, actor)), err
}

// Finish takes the provider's answer, and stores the account.
func (k *Keeper) Finish(ctx context.Context, workspace *models.Workspace, actor models.Actor, connection *policy.Connection, sealed string, answer url.Values) error {
	var a attempt
	plain, err := k.Key.OpenText(sealed, attemptPlace(connection.Connection, actor))
	switch issuer := strings.TrimSuffix(answer.Get("iss"), "/"); {
	case err != nil || json.Unmarshal([]byte(plain), &a) != nil || answer.Get("state") != a.State || time.Now().After(a.Until):
		return models.Conflict("this sign-in did not start in this browser, or took too long: try again")
	case issuer != "" && a.Client.Issuer != "" && issuer != strings.TrimSuffix(a.Client.Issuer, "/"):
		return models.Conflict("the answer came from another provider than the one that was asked")
	case answer.Has("error"):
		return models.Conflict("the provider refused: %s", models.OneLine(models.Clip(cmp.Or(answer.Get("error_description"), answer.Get("error")), 200)))
	}
	asking, config, err := k.config(ctx, connection.Connection, a.Client)
	if err := cmp.Or(mayConnect(actor, connection, models.IdentityOAuth), err); err != nil {
		return err
	}
	token, err := config.Exchange(asking, answer.Get("code"), a.Client.options(k.CallbackURL(workspace.Name, connection.Name), oauth2.VerifierOption(a.Verifier))...)
	if err != nil {
		return models.Conflict("%s", tokenFailure(err))
	}
	return k.DB.Change(ctx, workspace.ID, actor, func(c *models.Change) error {
		if now, err := models.FindConnection(ctx, c, workspace.ID, connection.Name); err != nil || now.ID != connection.ID || now.Revision != connection.Revision {
			return cmp.Or(err, models.Conflict("%s was changed meanwhile: try again", connection.Name))
		}
		return k.store(ctx, c, connection.Connection, credentialOf(token, &a.Client))
	})
}

// credentialOf refreshes a little early, so that no token runs out on its way.
func credentialOf(token *oauth2.Token, c *client) credential {
	secret := credential{Secret: token.AccessToken, RefreshToken: token.RefreshToken, Client: c}
	if !token.Expiry.IsZero() {
		secret.RefreshAt = token.Expiry.Add(-min(time.Minute, time.Until(token.Expiry)/4))
	}
	return secret
}

// tokenFailure names no address and quotes no body.
func tokenFailure(err error) error {
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return fmt.Errorf("the provider gave no token: %s", models.OneLine(models.Clip(cmp.Or(refusal.ErrorCode, refusal.Response.Status), 60)))
	}
	return cmp.Or(netguard.Refusal(err), errors.New("the provider could not be asked for a token"))
}

// refresh renews the credential, unless another call holds the lease or has renewed it.
func (k *Keeper) refresh(ctx context.Context, connection *models.Connection, row *models.PersonalCredential, secret *credential) (done bool, err error) {
	ctx, now := context.WithoutCancel(ctx), models.Now() // a rotated token must not be lost to a caller who hangs up
	leased, err := k.DB.WriteOne(ctx, "UPDATE personal_credentials SET refreshing_until = ? WHERE id = ? AND sealed = ? AND (refreshing_until IS NULL OR refreshing_until < ?)",
		now.Add(3*providerTimeout), row.ID, row.Sealed, now)
	if err != nil || leased == 0 {
		return false, err
	}
	asking, config, err := k.config(ctx, connection, *secret.Client)
	if err != nil {
		return false, err
	}
	token, err := config.TokenSource(asking, &oauth2.Token{RefreshToken: secret.RefreshToken}).Token()
	refusal, refused := errors.AsType[*oauth2.RetrieveError](err)
	// GitHub and Gitea have their own words for invalid_grant.
	if secret.RefreshToken == "" || refused && slices.Contains([]string{"invalid_grant", "bad_refresh_token", "unauthorized_client"}, refusal.ErrorCode) {
		err := k.DB.Change(ctx, row.WorkspaceID, models.Operator(models.SurfaceServer), func(c *models.Change) error { return Disconnect(ctx, c, connection, row) })
		return false, cmp.Or(err, ErrNotConnected)
	}
	if err == nil {
		*secret = credentialOf(token, secret.Client)
		k.seal(row, *secret)
	} else {
		err = models.Conflict("the account could not be refreshed: %s", tokenFailure(err))
	}
	_, saveErr := k.DB.WriteOne(ctx, "UPDATE personal_credentials SET sealed = ?, sealed_masks = ?, refreshing_until = NULL WHERE id = ?", row.Sealed, row.SealedMasks, row.ID)
	return true, cmp.Or(err, saveErr)
}
