// Package sso signs people on through the server's one OpenID Connect provider, and notices when they have left it.
package sso

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/accounts"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// CallbackPath is where the provider sends people back to.
const CallbackPath = "/login/sso/callback"

const secretPlace = "sign-on client secret"

// Service is single sign-on. All its state is in the database, so any number of them agree.
type Service struct {
	DB      *models.DB
	Key     *secrets.Key
	BaseURL string
	Log     *slog.Logger
	// Transport carries the requests to the provider. Nil is the network.
	Transport http.RoundTripper
}

// Provider is the identity provider, and Behalf's registration with it.
type Provider struct {
	bun.BaseModel `bun:"table:sso_provider"`

	ID           int `bun:",pk"`
	Issuer       string
	ClientID     string
	Label        string
	SealedSecret string
	Scopes       string     // the operator's, with spaces between them. Empty leaves them to Behalf.
	AuthMethod   authMethod // the one that last worked, if the first that was tried did not
}

// LoadProvider returns the provider. With sign-on off, it is empty.
func LoadProvider(ctx context.Context, q models.Querier) (*Provider, error) {
	provider := &Provider{ID: 1}
	if err := q.NewSelect().Model(provider).WherePK().Scan(ctx); !errors.Is(err, sql.ErrNoRows) {
		return provider, err
	}
	return provider, nil
}

// IsSet reports whether sign-on is on.
func (p *Provider) IsSet() bool { return p.Issuer != "" }

// Name is what the sign-in page calls the provider.
func (p *Provider) Name() string { return cmp.Or(p.Label, "single sign-on") }

func (p *Provider) fields() models.Fields {
	return models.Fields{"issuer": p.Issuer, "client_id": p.ClientID, "label": p.Label, "scopes": p.Scopes}
}

// Spec is what the operator enters. An empty Secret keeps the stored one, unless the issuer or the client changes.
type Spec struct{ Issuer, ClientID, Secret, Label, Scopes string }

func (spec Spec) provider() (*Provider, error) {
	issuer, issuerErr := models.CleanText("issuer", spec.Issuer, 500)
	clientID, clientErr := models.CleanText("client_id", spec.ClientID, 500)
	label, labelErr := models.CleanText("label", spec.Label, 40)
	scopes, scopesErr := cleanScopes(spec.Scopes)
	if err := cmp.Or(issuerErr, clientErr, labelErr, scopesErr); err != nil {
		return nil, err
	}
	if address, err := url.Parse(issuer); err != nil || !isSecure(address) || address.User != nil || strings.ContainsAny(issuer, "?#") {
		return nil, models.Invalid("issuer", "the issuer must be of the form https://host/path, with no password or query; http is for loopback only")
	}
	if clientID == "" {
		return nil, models.Invalid("client_id", "enter the client ID")
	}
	return &Provider{ID: 1, Issuer: issuer, ClientID: clientID, Label: label, Scopes: scopes}, nil
}

// SetProvider checks that the issuer answers, and stores the provider.
func (s *Service) SetProvider(ctx context.Context, actor models.Actor, spec Spec) error {
	provider, err := spec.provider()
	if err := cmp.Or(requireOperator(actor), err); err != nil {
		return err
	}
	if _, err := s.discover(ctx, provider.Issuer); err != nil {
		return models.Invalid("issuer", "the issuer's configuration could not be read: %s", models.OneLine(models.Clip(err.Error(), 300)))
	}
	return s.DB.Write(ctx, func(ctx context.Context, tx bun.Tx) error {
		old, err := LoadProvider(ctx, tx)
		passwordsOn, passwordsErr := accounts.PasswordsOn(ctx, tx)
		if err := cmp.Or(err, passwordsErr); err != nil {
			return err
		}
		after, secret := provider.fields(), strings.TrimSpace(spec.Secret)
		same := old.Issuer == provider.Issuer && old.ClientID == provider.ClientID
		switch {
		case !same && !passwordsOn && actor.Surface != models.SurfaceCLI:
			return models.Conflict("turn passwords on before you change the issuer or the client, or a mistake would lock everyone out")
		case secret != "":
			provider.SealedSecret, after["secrets changed"] = s.Key.SealText(secret, secretPlace), "client_secret"
		case !same:
			return models.Invalid("client_secret", "a new issuer or client needs its client secret")
		case old.Label == provider.Label && old.Scopes == provider.Scopes:
			return nil
		default:
			provider.SealedSecret, provider.AuthMethod = old.SealedSecret, old.AuthMethod
		}
		if _, err := tx.NewInsert().Model(provider).On("CONFLICT (id) DO UPDATE").Exec(ctx); err != nil {
			return err
		}
		if !same {
			if err := forgetTokens(ctx, tx); err != nil {
				return err
			}
		}
		if old.Issuer != provider.Issuer {
			if err := revokeSuspended(ctx, tx, actor, old.Issuer); err != nil {
				return err
			}
		}
		return recordEverywhere(ctx, tx, actor, "sso.provider", old.fields(), after)
	})
}

// TurnOff forgets the provider and turns passwords on. Accounts stay linked, in case it returns.
func (s *Service) TurnOff(ctx context.Context, actor models.Actor) error {
	return s.DB.Write(ctx, func(ctx context.Context, tx bun.Tx) error {
		old, err := LoadProvider(ctx, tx)
		if err := cmp.Or(requireOperator(actor), err); err != nil || !old.IsSet() {
			return err
		}
		if _, err := tx.NewDelete().Model(old).WherePK().Exec(ctx); err != nil {
			return err
		}
		if err := cmp.Or(forgetTokens(ctx, tx), switchPasswords(ctx, tx, actor, true)); err != nil {
			return err
		}
		if err := revokeSuspended(ctx, tx, actor, old.Issuer); err != nil {
			return err
		}
		return recordEverywhere(ctx, tx, actor, "sso.off", old.fields(), nil)
	})
}

// forgetTokens is for a change of client. The provider would refuse the old one's tokens, which reads as everyone leaving.
func forgetTokens(ctx context.Context, tx bun.Tx) error {
	_, err := tx.ExecContext(ctx, "UPDATE sso_identities SET sealed_refresh = ''")
	return err
}

// SetPasswords turns passwords on or off. Only the command line, which can undo it, may do so before sign-on is proven.
func (s *Service) SetPasswords(ctx context.Context, actor models.Actor, on bool) error {
	return s.DB.Write(ctx, func(ctx context.Context, tx bun.Tx) error {
		provider, err := LoadProvider(ctx, tx)
		if err := cmp.Or(requireOperator(actor), err); err != nil {
			return err
		}
		if !on && !provider.IsSet() {
			return models.Conflict("set up single sign-on before you turn passwords off")
		}
		if !on && actor.Surface != models.SurfaceCLI {
			if linked, err := identityOf(ctx, tx, actor.UserID); err != nil {
				return err
			} else if linked == nil || linked.Standing == gone {
				return models.Conflict("sign in through the provider once before you turn passwords off, to prove that you can")
			}
		}
		return switchPasswords(ctx, tx, actor, on)
	})
}

func switchPasswords(ctx context.Context, tx bun.Tx, actor models.Actor, on bool) error {
	if changed, err := accounts.SwitchPasswords(ctx, tx, on); !changed || err != nil {
		return err
	}
	word := map[bool]string{true: "on", false: "off"}
	return recordEverywhere(ctx, tx, actor, "sso.passwords", models.Fields{"passwords": word[!on]}, models.Fields{"passwords": word[on]})
}

func requireOperator(actor models.Actor) error {
	if !actor.Operator {
		return models.Forbidden("only the operator may configure sign-on")
	}
	return nil
}

// recordEverywhere records a change to the whole server in every workspace. The provider decides who is suspended.
func recordEverywhere(ctx context.Context, tx bun.Tx, actor models.Actor, action string, before, after models.Fields) error {
	return changeAll(ctx, tx, actor, func(c *models.Change) error { return c.Record(ctx, action, "server", before, after) })
}

func changeAll(ctx context.Context, tx bun.Tx, actor models.Actor, fn func(*models.Change) error) error {
	workspaces, err := models.ListWorkspaces(ctx, tx)
	if err != nil {
		return err
	}
	return models.ChangeEach(ctx, tx, workspaces, actor, fn)
}
