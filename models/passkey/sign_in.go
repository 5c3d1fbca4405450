package passkey

import (
	"cmp"
	"context"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/accounts"
)

const (
	signInPlace   = "a passkey sign-in's challenge"
	stepUpPurpose = "finish signing in"
)

// AskSignIn returns the options with which a browser offers any key that it has for the site.
// The challenge is its own expiry, sealed, so a stranger stores nothing and any replica can check it.
func (k *Keeper) AskSignIn() (jsontext.Value, error) {
	if err := k.Site.Usable(); err != nil {
		return nil, err
	}
	expiry := models.Now().Add(challengeLifetime).Format(time.RFC3339)
	return k.Site.requestOptions(k.Key.Seal([]byte(expiry), signInPlace), nil)
}

func (k *Keeper) isOpenSignIn(given []byte) bool {
	plain, err := k.Key.Open(given, signInPlace)
	if err != nil {
		return false
	}
	expiry, err := time.Parse(time.RFC3339, string(plain))
	return err == nil && models.Now().Before(expiry)
}

// FinishSignIn returns whose key answered AskSignIn, and its id. The address is the visitor's network address.
func (k *Keeper) FinishSignIn(ctx context.Context, response, address string) (*models.User, string, error) {
	parsed, key, err := k.Site.authenticate(ctx, k.DB, response)
	if err != nil {
		return nil, "", err
	}
	given := answered(parsed.Response.CollectedClientData)
	if !k.isOpenSignIn(given) {
		return nil, "", errExpired
	}
	user, err := models.GetUser(ctx, k.DB, key.UserID)
	if err != nil {
		return nil, "", err
	}
	if err := k.spend(ctx, user, given); err != nil {
		return nil, "", err
	}
	refusal := k.admitSignIn(ctx, user, key)
	if refusal == nil {
		refusal = k.DB.Write(ctx, func(ctx context.Context, tx bun.Tx) error { return countUse(ctx, tx, key, parsed) })
	}
	if refusal != nil {
		return nil, "", cmp.Or(k.note(ctx, user, "user.sign_in_failed", key.Fingerprint(), address), refusal)
	}
	return user, key.ID, k.note(ctx, user, "user.sign_in", key.Fingerprint(), address)
}

// spend refuses a challenge that was answered before. Its row outlasts it, even where replicas' clocks differ.
func (k *Keeper) spend(ctx context.Context, user *models.User, given []byte) error {
	spent := newChallenge(user.ID, kindSignIn, given)
	spent.Content, spent.ExpiresAt = given, spent.ExpiresAt.Add(challengeLifetime)
	return k.DB.Write(ctx, func(ctx context.Context, tx bun.Tx) error {
		added, err := models.RowsChanged(tx.NewInsert().Model(spent).On("CONFLICT DO NOTHING").Exec(ctx))
		if err == nil && added == 0 {
			return errExpired
		}
		return err
	})
}

// admitSignIn lets a key in only where a password would get in, so that it is no way round the provider.
func (k *Keeper) admitSignIn(ctx context.Context, user *models.User, key *Key) error {
	passwordsOn, err := accounts.PasswordsOn(ctx, k.DB)
	switch {
	case err != nil:
		return err
	case !passwordsOn:
		return models.Forbidden("passwords are turned off here, so passkeys do not sign in: use single sign-on")
	case user.PasswordHash == "":
		return models.Forbidden("your account has no password, so a passkey does not sign you in: use single sign-on")
	case !key.SignsIn(user):
		return models.Forbidden("that passkey is from before your account was verified or unlinked: " +
			"sign in with your password, and confirm the passkey under Your account")
	}
	return k.SSO.RefuseLeaver(ctx, user)
}

// AskStepUp returns the options with which someone who is signed in shows a key.
func (k *Keeper) AskStepUp(ctx context.Context, user *models.User) (jsontext.Value, error) {
	return k.askFor(ctx, user, stepUpPurpose)
}

// StepUp returns the id of the key that answered AskStepUp, and confirms that key as the user's.
func (k *Keeper) StepUp(ctx context.Context, user *models.User, response, address string) (string, error) {
	assertion, err := k.verifyFor(ctx, user, stepUpPurpose, response)
	if err != nil {
		return "", err
	}
	// The user is as their session found them, so one who has lost the account meanwhile confirms nothing.
	if user.Verified {
		const confirm = `UPDATE passkeys SET confirmed = TRUE
			WHERE id = ? AND NOT confirmed AND user_id IN (SELECT id FROM users WHERE session_salt = ?)`
		if _, err := k.DB.WriteOne(ctx, confirm, assertion.keyID, user.SessionSalt); err != nil {
			return "", err
		}
	}
	return assertion.keyID, k.note(ctx, user, "user.sign_in", assertion.Fingerprint, address)
}

func (k *Keeper) note(ctx context.Context, user *models.User, action, fingerprint, address string) error {
	return k.DB.ChangeEverywhere(ctx, user.ID, accounts.Holder(user.Email), func(c *models.Change) error {
		fields := models.Fields{"address": address, "by": "passkey", "key": fingerprint}
		return c.Note(ctx, action, user.Email, nil, fields)
	})
}
