package passkey

import (
	"context"
	"crypto/rand"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/accounts"
	"github.com/behalf-gateway/behalf/models/sso"
)

// Means is how someone shows that they are at their browser themselves.
type Means string

// The means. Being signed in is none.
const (
	ByPassword Means = "password"
	ByPasskey  Means = "passkey"
	BySignOn   Means = "sign-on"
)

// Action is what a proof is given for: to remove the key with this id or, if there is none, to add a key.
type Action struct{ Remove string }

func (a Action) purpose() string {
	if a.Remove == "" {
		return "add a passkey"
	}
	return "remove the passkey " + models.Digest(a.Remove) // a digest, since the id is the browser's word
}

// Proof is a user's fresh word for one action. It lives for one request.
type Proof struct {
	Means Means
	// KeyID is the key that gave it, if one did.
	KeyID string

	user   *models.User
	action Action
}

var errPasswordAlone = models.Forbidden("a workspace of yours requires passkeys, " +
	"so your password alone cannot add or remove one: use a passkey that you have")

// MeansOf returns the means by which the user can give a proof now.
func (k *Keeper) MeansOf(ctx context.Context, user *models.User) (means []Means, err error) {
	passwordsOn, err := accounts.PasswordsOn(ctx, k.DB)
	if err != nil {
		return nil, err
	}
	passwordCounts, err := passwordCounts(ctx, k.DB, user)
	if err != nil {
		return nil, err
	}
	if passwordsOn && passwordCounts && user.PasswordHash != "" {
		means = append(means, ByPassword)
	}
	keys, err := List(ctx, k.DB, user.ID)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(keys, k.Site.Accepts) {
		means = append(means, ByPasskey)
	}
	isLinked, err := sso.IsLinked(ctx, k.DB, user.ID)
	if isLinked {
		means = append(means, BySignOn)
	}
	return means, err
}

// passwordCounts is false once a key guards a workspace: a stolen password must not be able to replace it.
func passwordCounts(ctx context.Context, q models.Querier, user *models.User) (bool, error) {
	workspaces, err := models.WorkspacesOf(ctx, q, user.ID)
	if err != nil {
		return false, err
	}
	count, err := Count(ctx, q, user.ID)
	return count == 0 || len(Requiring(workspaces)) == 0, err
}

func checkMeans(ctx context.Context, q models.Querier, user *models.User, means Means) error {
	if means != ByPassword {
		return nil
	}
	if counts, err := passwordCounts(ctx, q, user); counts || err != nil {
		return err
	}
	return errPasswordAlone
}

// admitChange locks the account, and then refuses a proof that no longer counts, or a user whom no workspace admits.
func admitChange(ctx context.Context, tx bun.Tx, user *models.User, means Means) error {
	if err := lockAccount(ctx, tx, user); err != nil {
		return err
	}
	if err := checkMeans(ctx, tx, user, means); err != nil {
		return err
	}
	workspaces, err := models.WorkspacesOf(ctx, tx, user.ID)
	if err != nil {
		return err
	}
	refusal := models.Forbidden("you are not a member of any workspace")
	for _, workspace := range workspaces {
		_, refusal = models.LoadActor(ctx, tx, workspace.ID, user.ID, models.SurfaceBrowser)
		if !models.HasCode(refusal, models.CodeForbidden) {
			break
		}
	}
	return refusal
}

// ProveByPassword counts a wrong password as sign-in does. The address is the visitor's network address.
func (k *Keeper) ProveByPassword(
	ctx context.Context, user *models.User, action Action, password, address string,
) (*Proof, error) {
	if err := checkMeans(ctx, k.DB, user, ByPassword); err != nil {
		return nil, err
	}
	if err := k.SignIn.Confirm(ctx, user, password, address); err != nil {
		return nil, err
	}
	return &Proof{Means: ByPassword, user: user, action: action}, nil
}

// AskProof returns the options whose answer ProveByPasskey takes.
func (k *Keeper) AskProof(ctx context.Context, user *models.User, action Action) (jsontext.Value, error) {
	return k.askFor(ctx, user, action.purpose())
}

// ProveByPasskey takes a browser's answer to AskProof for the same action.
func (k *Keeper) ProveByPasskey(
	ctx context.Context, user *models.User, action Action, response string,
) (*Proof, error) {
	assertion, err := k.verifyFor(ctx, user, action.purpose(), response)
	if err != nil {
		return nil, err
	}
	return &Proof{Means: ByPasskey, KeyID: assertion.keyID, user: user, action: action}, nil
}

// ProveBySignOn takes the provider's answer to an attempt from sso.Service.BeginAgain. It may return a *sso.RetryError.
func (k *Keeper) ProveBySignOn(
	ctx context.Context, user *models.User, action Action, attempt sso.Attempt, answer url.Values,
) (*Proof, error) {
	if err := k.SSO.FinishAgain(ctx, user, attempt, answer); err != nil {
		return nil, err
	}
	return &Proof{Means: BySignOn, user: user, action: action}, nil
}

// headingOf starts each statement of this package's own. A nonce follows it.
func headingOf(purpose string) string { return "Behalf account: " + purpose + "\n" }

func (k *Keeper) askFor(ctx context.Context, user *models.User, purpose string) (jsontext.Value, error) {
	return k.Site.Ask(ctx, k.DB, user.ID, headingOf(purpose)+rand.Text())
}

func (k *Keeper) verifyFor(ctx context.Context, user *models.User, purpose, response string) (*Assertion, error) {
	var assertion *Assertion
	err := k.DB.Write(ctx, func(ctx context.Context, tx bun.Tx) (err error) {
		assertion, err = k.Site.Verify(ctx, tx, user.ID, response)
		if err == nil && !strings.HasPrefix(assertion.Statement, headingOf(purpose)) {
			return models.Forbidden("the passkey's answer was given for something else")
		}
		return err
	})
	return assertion, err
}
