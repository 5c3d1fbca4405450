// Package accounts lets people in: the first admin's setup, passwords and sign-in.
package accounts

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/ratelimit"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// The bounds of a password, in characters.
const (
	MinPasswordLength = 8
	maxPasswordLength = 1024
)

const throttlePeriod = 15 * time.Minute

// SignIn checks passwords and slows down guessing.
type SignIn struct {
	db *models.DB
	// The tightest limit is on the pair, so that a stranger's guesses do not readily lock the owner out.
	byPair, byAddress, byAccount *ratelimit.Window
}

// NewSignIn returns a SignIn with no failures counted.
func NewSignIn(db *models.DB) *SignIn {
	return &SignIn{
		db: db, byPair: ratelimit.New(8, throttlePeriod), byAddress: ratelimit.New(50, throttlePeriod), byAccount: ratelimit.New(50, throttlePeriod),
	}
}

// Check returns the user whose password this is. The address is the visitor's network address.
func (s *SignIn) Check(ctx context.Context, email, password, address string) (*models.User, error) {
	if err := requirePasswords(ctx, s.db); err != nil {
		return nil, err
	}
	account := models.Clip(strings.ToLower(strings.TrimSpace(email)), 254)
	refund, err := s.countAttempt(account, address)
	if err != nil {
		return nil, err
	}
	wrong := models.Invalid("password", "that email and password do not match")
	user, err := models.FindUser(ctx, s.db, email)
	if models.HasCode(err, models.CodeNotFound) || models.HasCode(err, models.CodeInvalid) {
		secrets.CheckPassword("", password)
		return nil, wrong
	} else if err != nil {
		return nil, err
	}
	if !secrets.CheckPassword(user.PasswordHash, password) {
		if err := Note(ctx, s.db, user, "user.sign_in_failed", address); err != nil {
			return nil, err
		}
		return nil, wrong
	}
	refund()
	return user, Note(ctx, s.db, user, "user.sign_in", address)
}

// countAttempt counts before the password is checked, so that parallel guesses count too.
func (s *SignIn) countAttempt(account, address string) (refund func(), err error) {
	windows := []*ratelimit.Window{s.byPair, s.byAddress, s.byAccount}
	keys := []string{address + " " + account, address, account}
	refundFirst := func(count int) {
		for i := range count {
			windows[i].Refund(keys[i])
		}
	}
	for i, window := range windows {
		if wait := window.Take(keys[i], time.Now()); wait > 0 {
			refundFirst(i)
			return nil, &models.Error{Code: models.CodeThrottled, Message: fmt.Sprintf("too many failed attempts: try again in %s", models.Plural(int(wait.Minutes())+1, "minute"))}
		}
	}
	return func() { refundFirst(len(windows)) }, nil
}

// Note records something that a user did with their account, in each of their workspaces.
func Note(ctx context.Context, db *models.DB, user *models.User, action, address string) error {
	actor := models.Actor{Email: user.Email, Surface: models.SurfaceBrowser}
	return db.ChangeEverywhere(ctx, user.ID, actor, func(c *models.Change) error {
		return c.Note(ctx, action, user.Email, nil, models.Fields{"address": address})
	})
}
