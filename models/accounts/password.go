package accounts

import (
	"context"
	"unicode/utf8"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// HashPassword vets a new password and hashes it.
func HashPassword(password string) (string, error) {
	if length := utf8.RuneCountInString(password); length < MinPasswordLength || length > maxPasswordLength {
		return "", models.Invalid("password", "a password needs %d to %d characters", MinPasswordLength, maxPasswordLength)
	}
	return secrets.HashPassword(password), nil
}

// ResetPassword is the operator's way to set a password. It vouches for the address, and ends the user's browser sessions.
func ResetPassword(ctx context.Context, db *models.DB, user *models.User, password string) error {
	hash, err := HashPassword(password)
	if err != nil {
		return err
	}
	change := passwordChange{user: user, hash: hash, actor: models.Operator(models.SurfaceCLI), verifies: true}
	return db.Write(ctx, change.store)
}

// Verify is the operator's word that whoever holds the account owns its address.
func Verify(ctx context.Context, db *models.DB, user *models.User) error {
	return db.Write(ctx, func(ctx context.Context, tx bun.Tx) error {
		first, err := models.RowsChanged(tx.ExecContext(ctx,
			"UPDATE users SET verified = TRUE WHERE id = ? AND NOT verified", user.ID))
		if err != nil {
			return err
		}
		operator := models.Operator(models.SurfaceCLI)
		err = models.ChangeEverywhereIn(ctx, tx, user.ID, operator, func(c *models.Change) error {
			return c.Record(ctx, "user.verify", user.Email, nil, nil)
		})
		if err != nil || first == 0 {
			return err
		}
		// The account stays in the same hands, so its passkeys still sign in.
		_, err = tx.ExecContext(ctx, "UPDATE passkeys SET confirmed = TRUE WHERE user_id = ?", user.ID)
		return err
	})
}

// Confirm checks the password of someone who is signed in. A wrong one counts as it does at sign-in.
func (s *SignIn) Confirm(ctx context.Context, user *models.User, current, address string) error {
	if err := requirePasswords(ctx, s.db); err != nil {
		return err
	}
	refund, err := s.countAttempt(user, address)
	if err != nil {
		return err
	}
	if !secrets.CheckPassword(user.PasswordHash, current) {
		return models.Invalid("current", "that is not your present password")
	}
	refund()
	return nil
}

// ChangePassword lets a user replace the password that they know.
func (s *SignIn) ChangePassword(ctx context.Context, user *models.User, current, password, address string) error {
	if err := s.Confirm(ctx, user, current, address); err != nil {
		return err
	}
	hash, err := HashPassword(password)
	if err != nil {
		return err
	}
	return s.db.Write(ctx, passwordChange{user: user, hash: hash, actor: Holder(user.Email)}.store)
}

// Holder is the actor of what someone does with their own account.
func Holder(email string) models.Actor {
	return models.Actor{Email: email, Surface: models.SurfaceBrowser}
}

// passwordChange replaces a password. That ends the user's browser sessions, their password links and any lock-out.
type passwordChange struct {
	user  *models.User
	hash  string
	actor models.Actor
	// verifies is true if the operator, or a link that no admin saw, shows that the address's owner chose it.
	verifies bool
	fields   models.Fields
}

var errAccountChanged = models.Conflict("the account's password was changed meanwhile, so this one was not set")

// store changes the account only if it is still as it was read, so that of two uses of one link only one counts.
func (p passwordChange) store(ctx context.Context, tx bun.Tx) error {
	user := p.user
	changesHands := p.verifies && !user.Verified
	stored, err := models.RowsChanged(tx.ExecContext(ctx,
		"UPDATE users SET password_hash = ?, verified = ? WHERE id = ? AND password_hash = ? AND verified = ?",
		p.hash, user.Verified || p.verifies, user.ID, user.PasswordHash, user.Verified))
	if err != nil {
		return err
	}
	if stored == 0 {
		return errAccountChanged
	}
	user.PasswordHash, user.Verified = p.hash, user.Verified || p.verifies
	return models.ChangeEverywhereIn(ctx, tx, user.ID, p.actor, func(c *models.Change) error {
		if err := c.Record(ctx, "user.password", user.Email, nil, p.fields); err != nil || !changesHands {
			return err
		}
		// Whoever held the account until now may not have been the address's owner.
		return c.EndGrantsOf(ctx, user.ID)
	})
}
