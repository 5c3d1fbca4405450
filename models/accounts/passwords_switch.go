package accounts

import (
	"context"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
)

// passwordEra is "off", or text that is new each time passwords come back on, so that old sessions do not.
const passwordEra models.Setting = "password_era"

const eraOff = "off"

var errPasswordsOff = models.Forbidden("passwords are turned off on this server: use single sign-on")

// PasswordsOn reports whether people may sign in with a password.
func PasswordsOn(ctx context.Context, q models.Querier) (bool, error) {
	era, err := passwordEra.Get(ctx, q)
	return era != eraOff, err
}

func requirePasswords(ctx context.Context, q models.Querier) error {
	if on, err := PasswordsOn(ctx, q); on || err != nil {
		return err
	}
	return errPasswordsOff
}

// SwitchPasswords turns passwords on or off, and reports whether that changed anything. The caller records it.
func SwitchPasswords(ctx context.Context, tx bun.Tx, on bool) (changed bool, err error) {
	if was, err := PasswordsOn(ctx, tx); was == on || err != nil {
		return false, err
	}
	era := eraOff
	if on {
		era = models.NewRef()
	}
	_, err = tx.ExecContext(ctx, "INSERT INTO settings (name, value) VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value", passwordEra, era)
	return true, err
}

// SessionStamp is what a browser session must carry to hold. It changes with the user's password, and when their
// sessions are ended. A session that began with a password has none while passwords are off: that is Forbidden.
func SessionStamp(ctx context.Context, q models.Querier, user *models.User, bySignOn bool) (stamp string, err error) {
	era := "sign-on"
	if !bySignOn {
		if era, err = passwordEra.Get(ctx, q); err != nil {
			return "", err
		} else if era == eraOff {
			return "", errPasswordsOff
		}
	}
	return models.Digest(user.PasswordHash + user.SessionSalt + era), nil
}
