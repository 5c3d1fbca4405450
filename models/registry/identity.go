package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// identityKeys is what each mode may be given.
var identityKeys = map[models.IdentityMode][]string{
	models.IdentityShared: {"list_as"},
	models.IdentitySecret: {"header", "env", "list_as"},
	models.IdentityOAuth:  {"issuer", "authorize_url", "token_url", "client_id", "scopes", "resource", "list_as"},
	models.IdentityHeader: {"header", "value", "domain", "list_as"},

	models.IdentitySharedOAuth: {"issuer", "authorize_url", "token_url", "client_id", "scopes", "resource"},
	models.IdentityClient:      {"issuer", "token_url", "client_id", "scopes", "resource"},
}

func (spec ConnectionSpec) setIdentity(ctx context.Context, c *models.Change, connection *models.Connection) error {
	if spec.Identity != nil {
		given := *spec.Identity
		if given.Mode == "" && given.Header != "" {
			given.Mode = models.IdentityHeader
		}
		given.Mode, given.ClientSecret, given.Header = cmp.Or(given.Mode, models.IdentityShared), "", http.CanonicalHeaderKey(given.Header)
		given.Domain, given.ListAs = strings.ToLower(strings.TrimPrefix(given.Domain, "@")), strings.ToLower(strings.TrimSpace(given.ListAs))
		if given.Mode == models.IdentityHeader {
			given.Value = cmp.Or(given.Value, models.HeaderEmail)
		}
		if given.ListAs != "" && given.ListAs != connection.Identity.ListAs {
			if _, err := models.FindMember(ctx, c, c.Workspace.ID, given.ListAs); err != nil {
				return models.Invalid("identity", "list_as: %s", err)
			}
		}
		if err := checkPublic(given, connection.Identity); err != nil {
			return err
		}
		connection.Identity = given
	}
	if err := checkIdentity(connection); err != nil {
		return models.Invalid("identity", "%s", err)
	}
	return nil
}

// checkPublic refuses a new provider's URL with a credential. These are not encrypted, and members' browsers see some.
func checkPublic(given, stored models.Identity) error {
	known := []string{stored.Issuer, stored.AuthorizeURL, stored.TokenURL}
	for _, address := range []string{given.Issuer, given.AuthorizeURL, given.TokenURL, given.Resource} {
		if placeOf(address) != address && !slices.Contains(known, address) {
			return models.Invalid("identity", "a provider's URL must not hold a credential: give it as client_secret, which is encrypted")
		}
	}
	return nil
}

func checkIdentity(connection *models.Connection) error {
	identity := connection.Identity
	if err := models.OneOf("mode", identity.Mode, slices.Sorted(maps.Keys(identityKeys))...); err != nil {
		return err
	}
	given, _ := rawjson.ParseObject(rawjson.Must(identity)) // it is an object
	if extra := given.Without(identityKeys[identity.Mode]...).Without("mode"); len(extra) > 0 {
		return fmt.Errorf("the identity mode %s takes no %s", identity.Mode, extra[0].Key)
	}
	if identity.Header != "" {
		if _, err := (Credentials{Headers: map[string]string{identity.Header: ""}}).clean(); err != nil {
			return err
		}
	}
	isProcess := len(connection.Command) > 0
	takesHeaders := !isProcess && !connection.Kind.Traits().IsDatabase
	switch {
	case identity.IsDefault():
		return nil
	case connection.IsSQLite():
		return errors.New("a SQLite file has no accounts, so its identity can only be shared")
	case !takesHeaders && (identity.Mode != models.IdentitySecret || identity.Header != ""):
		return errors.New("a command or a database takes the identity mode shared or user_secret, and no header")
	case isProcess != envName.MatchString(identity.Env) || !isProcess && identity.Env != "":
		return errors.New("a command, and nothing else, needs env: the name of the variable that gets each member's secret")
	case identity.UsesOAuth():
		return checkProvider(identity)
	case identity.Mode != models.IdentityHeader:
		return nil
	case identity.Header == "":
		return errors.New("name the header that the system trusts")
	case identity.Value == models.HeaderEmailLocal && identity.Domain == "":
		return errors.New("email_local needs a domain, or two members could share one name")
	}
	return models.OneOf("value", identity.Value, models.HeaderEmail, models.HeaderEmailLocal)
}

func checkProvider(identity models.Identity) (err error) {
	switch isClient := identity.Mode == models.IdentityClient; {
	case isClient && identity.ClientID == "":
		return errors.New("client_credentials needs a client_id and a client_secret")
	case isClient && identity.TokenURL == "" && identity.Issuer == "":
		return errors.New("client_credentials needs a token_url or an issuer, which says where its secret may go")
	case !isClient && ((identity.AuthorizeURL == "") != (identity.TokenURL == "") || identity.TokenURL != "" && identity.ClientID == ""):
		return errors.New("authorize_url and token_url come together, and with a client_id")
	}
	for _, text := range append([]string{identity.ClientID, identity.Resource}, identity.Scopes...) {
		if models.OneLine(text) != text {
			return errors.New("the client_id, the resource or a scope holds a line break or an invisible character")
		}
	}
	for field, address := range map[string]string{"issuer": identity.Issuer, "authorize_url": identity.AuthorizeURL, "token_url": identity.TokenURL} {
		if address != "" {
			err = cmp.Or(err, checkURL(field, address))
		}
	}
	return err
}
