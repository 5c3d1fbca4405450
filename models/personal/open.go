package personal

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"net/url"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/secrets"
)

const refreshPoll = 50 * time.Millisecond

// ErrNotRenewable says that a token came without a refresh token.
var ErrNotRenewable = errors.New("the token cannot be renewed")

// Opened is a credential that is ready to use.
type Opened struct {
	ID, Secret string
	// Serial is higher for a later token under the same ID.
	Serial int64
	Masker secrets.Masker

	row *models.PersonalCredential // nil for a client's token
}

// Open decrypts a credential, refreshing it if it is due. The guard calls it only after a call's intent is on record.
func (k *Keeper) Open(ctx context.Context, connection *models.Connection, id string) (Opened, error) {
	return k.open(ctx, connection, id, 0)
}

// Renew replaces a token that the system has refused, unless another call already has.
func (k *Keeper) Renew(ctx context.Context, connection *models.Connection, refused Opened) (Opened, error) {
	if refused.row == nil {
		return k.openClient(ctx, connection, refused.Serial+1)
	}
	return k.open(ctx, connection, refused.ID, refused.Serial+1)
}

// open returns a credential that is not due, and has at least this serial.
func (k *Keeper) open(ctx context.Context, connection *models.Connection, id string, serial int64) (Opened, error) {
	for {
		row, secret, err := k.read(ctx, id)
		isFresh := !secret.isDue() && secret.Serial >= serial
		switch {
		case err != nil || isFresh:
		case secret.RefreshToken == "" && !secret.isDue():
			err = ErrNotRenewable
		default:
			isFresh, err = k.refresh(ctx, connection, row, &secret)
		}
		if err != nil {
			return Opened{}, err
		}
		if isFresh {
			masker, err := k.Masker(row)
			return Opened{ID: id, Secret: secret.Secret, Serial: secret.Serial, Masker: masker, row: row}, err
		}
		time.Sleep(refreshPoll) // another call is refreshing it
	}
}

func (k *Keeper) read(ctx context.Context, id string) (row *models.PersonalCredential, secret credential, err error) {
	row = &models.PersonalCredential{ID: id}
	err = k.DB.NewSelect().Model(row).WherePK().Scan(ctx)
	if errors.Is(err, sql.ErrNoRows) || err == nil && !row.IsUsable() {
		return nil, secret, ErrNotConnected
	} else if err != nil {
		return nil, secret, err
	}
	plain, err := k.Key.Open(row.Sealed, place(row))
	if err == nil {
		err = json.Unmarshal(plain, &secret)
	}
	return row, secret, err
}

// refresh renews the credential, unless another call holds the lease or has renewed it.
func (k *Keeper) refresh(ctx context.Context, connection *models.Connection, row *models.PersonalCredential, secret *credential) (done bool, err error) {
	ctx, now := context.WithoutCancel(ctx), models.Now() // a rotated token must not be lost to a caller who hangs up
	leased, err := k.DB.WriteOne(ctx, `UPDATE personal_credentials SET refreshing_until = ?
		WHERE id = ? AND sealed = ? AND rejected_at IS NULL AND (refreshing_until IS NULL OR refreshing_until < ?)`,
		now.Add(3*providerTimeout), row.ID, row.Sealed, now)
	if err != nil || leased == 0 {
		return false, err
	}
	if secret.RefreshToken == "" {
		return false, k.end(ctx, connection, row)
	}
	grant := url.Values{"grant_type": {"refresh_token"}, "refresh_token": {secret.RefreshToken}}
	token, err := k.askForToken(ctx, connection, secret.Client, grant)
	if endsAccount(err, connection.Identity) {
		return false, k.end(ctx, connection, row)
	}
	if err == nil {
		renewed := credentialOf(token, secret.Client)
		renewed.Serial, renewed.Earlier = secret.Serial+1, secret.Secret
		*secret = renewed
		k.seal(row, renewed)
	}
	_, saveErr := k.DB.WriteOne(ctx, "UPDATE personal_credentials SET sealed = ?, sealed_masks = ?, refreshing_until = NULL WHERE id = ?",
		row.Sealed, row.SealedMasks, row.ID)
	return true, cmp.Or(err, saveErr)
}

// endsAccount reports whether only a new sign-in mends a failed refresh.
func endsAccount(err error, identity models.Identity) bool {
	failure, ok := errors.AsType[*ProviderError](err)
	if !ok {
		return false
	}
	hasForgottenRegistration := failure.code == "invalid_client" && identity.ClientID == ""
	// GitHub and Gitea have their own words for invalid_grant.
	return hasForgottenRegistration || slices.Contains([]string{"invalid_grant", "bad_refresh_token", "unauthorized_client"}, failure.code)
}

// end gives up an account that its provider has ended. A shared one stays, so that its page can say what happened.
func (k *Keeper) end(ctx context.Context, connection *models.Connection, row *models.PersonalCredential) error {
	if !connection.Identity.IsPersonal() {
		return cmp.Or(k.Reject(ctx, connection, Opened{ID: row.ID, row: row}), ErrNotConnected)
	}
	err := k.DB.Change(ctx, row.WorkspaceID, models.Operator(models.SurfaceServer), func(c *models.Change) error {
		return Disconnect(ctx, c, connection, row)
	})
	return cmp.Or(err, ErrNotConnected)
}
