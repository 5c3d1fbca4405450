package personal

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/oauth2"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

const attemptLifetime = 15 * time.Minute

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

// offlineParameters is what some providers, by their host, need to be asked for a refresh token.
// Google gives one only with a consent, so it must ask again for one that it already has.
var offlineParameters = map[string]map[string]string{
	"accounts.google.com": {"access_type": "offline", "prompt": "consent"},
	"www.dropbox.com":     {"token_access_type": "offline"},
	// Entra needs no prompt, and with one turns away members who may not consent for themselves.
	"login.microsoftonline.com": {"prompt": ""},
}

// signInURL leaves alone the parameters that the provider's URL already has.
func (a attempt) signInURL(callback string) string {
	c := a.Client
	address, _ := url.Parse(c.AuthorizeURL) // checked when it was saved or discovered
	further := map[string]string{"resource": c.Resource}
	if slices.Contains(c.Scopes, offlineAccess) {
		further["prompt"] = "consent" // OpenID Connect ignores the scope without it
	}
	maps.Copy(further, offlineParameters[strings.ToLower(address.Hostname())])
	options := []oauth2.AuthCodeOption{oauth2.S256ChallengeOption(a.Verifier)}
	for name, value := range further {
		if value != "" && !address.Query().Has(name) {
			options = append(options, oauth2.SetAuthURLParam(name, value))
		}
	}
	config := oauth2.Config{ClientID: c.ID, Scopes: c.Scopes, RedirectURL: callback}
	config.Endpoint.AuthURL = c.AuthorizeURL
	return config.AuthCodeURL(a.State, options...)
}

// Begin returns where to send the member, and what their session must keep for Finish.
func (k *Keeper) Begin(ctx context.Context, workspace *models.Workspace, actor models.Actor, connection *policy.Connection) (redirect, sealed string, err error) {
	if err := checkConnects(actor, connection, connection.Identity.SignsIn()); err != nil {
		return "", "", err
	}
	a := attempt{State: rand.Text(), Verifier: oauth2.GenerateVerifier(), Until: time.Now().Add(attemptLifetime)}
	callback := k.CallbackURL(workspace.Name, connection.Name)
	if a.Client, err = k.findClient(ctx, connection.Connection, callback); err != nil {
		return "", "", toldTo(actor, connection.Name, err)
	}
	return a.signInURL(callback), k.Key.SealText(string(rawjson.Must(a)), attemptPlace(connection.Connection, actor)), nil
}

// Finish takes the provider's answer, and stores the account.
func (k *Keeper) Finish(ctx context.Context, workspace *models.Workspace, actor models.Actor, connection *policy.Connection, sealed string, answer url.Values) error {
	var a attempt
	plain, err := k.Key.OpenText(sealed, attemptPlace(connection.Connection, actor))
	switch {
	case err != nil || json.Unmarshal([]byte(plain), &a) != nil || answer.Get("state") != a.State || time.Now().After(a.Until):
		return models.Conflict("this sign-in did not start in this browser, or took too long: try again")
	case !a.isFrom(answer.Get("iss"), connection.Identity):
		return models.Conflict("the answer came from another provider than the one that was asked")
	case answer.Has("error"):
		return models.Conflict("%s", refusal(answer.Get("error"), answer.Get("error_description")))
	}
	if err := checkConnects(actor, connection, connection.Identity.SignsIn()); err != nil {
		return err
	}
	token, err := k.askForToken(ctx, connection.Connection, &a.Client, url.Values{
		"grant_type": {"authorization_code"}, "code": {answer.Get("code")}, "code_verifier": {a.Verifier},
		"redirect_uri": {k.CallbackURL(workspace.Name, connection.Name)},
	})
	if err != nil {
		return toldTo(actor, connection.Name, err)
	}
	return k.DB.Change(ctx, workspace.ID, actor, func(c *models.Change) error {
		if now, err := models.FindConnection(ctx, c, workspace.ID, connection.Name); err != nil || now.ID != connection.ID || now.Revision != connection.Revision {
			return cmp.Or(err, models.Conflict("%s was changed meanwhile: try again", connection.Name))
		}
		return k.store(ctx, c, connection.Connection, credentialOf(token, &a.Client))
	})
}

// isFrom reports whether an answer's iss, if it has one, is a name of the provider that was asked.
func (a attempt) isFrom(issuer string, identity models.Identity) bool {
	if issuer == "" || a.Client.Issuer == "" {
		return true
	}
	return sameIssuer(issuer, a.Client.Issuer) || identity.Issuer != "" && sameIssuer(issuer, identity.Issuer)
}
