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
func ResetPassword(ctx context.Context, db *models.DB, user *models.User, password string) (err error) {
	if user.PasswordHash, err = HashPassword(password); err != nil {
		return err
	}
	wasVerified := user.Verified
	user.Verified = true
	return saveAccount(ctx, db, user, models.Operator(models.SurfaceCLI), "user.password", func(c *models.Change) error {
		if wasVerified {
			return nil
		}
		// Whoever held the account until now may not have been the address's owner.
		_, err := c.RevokeGrants(ctx, models.GrantFilter{UserID: user.ID})
		return err
	})
}

// Verify is the operator's word that whoever holds the account owns its address.
func Verify(ctx context.Context, db *models.DB, user *models.User) error {
	user.Verified = true
	return saveAccount(ctx, db, user, models.Operator(models.SurfaceCLI), "user.verify", nil)
}

// ChangePassword lets a user replace the password that they know.
func (s *SignIn) ChangePassword(ctx context.Context, user *models.User, current, password, address string) error {
	if err := requirePasswords(ctx, s.db); err != nil {
		return err
	}
	refund, err := s.countAttempt(user.Email, address)
	if err != nil {
		return err
	}
	if !secrets.CheckPassword(user.PasswordHash, current) {
		return models.Invalid("current", "that is not your present password")
	}
	refund()
	hash, err := HashPassword(password)
	if err != nil {
		return err
	}
	user.PasswordHash = hash
	return saveAccount(ctx, s.db, user, models.Actor{Email: user.Email, Surface: models.SurfaceBrowser}, "user.password", nil)
}

// saveAccount stores the user, on the record of each of their workspaces.
func saveAccount(ctx context.Context, db *models.DB, user *models.User, actor models.Actor, action string, also func(*models.Change) error) error {
	return db.Write(ctx, func(ctx context.Context, tx bun.Tx) error {
		if err := models.SaveUser(ctx, tx, user); err != nil {
			return err
		}
		return models.ChangeEverywhereIn(ctx, tx, user.ID, actor, func(c *models.Change) error {
			if err := c.Record(ctx, action, user.Email, nil, nil); err != nil || also == nil {
				return err
			}
			return also(c)
		})
	})
}
