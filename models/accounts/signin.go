// Package accounts lets people in: the first admin's setup, invites, passwords and sign-in.
package accounts

import (
	"cmp"
	"context"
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
	// admits may refuse a user whose password is right.
	admits func(ctx context.Context, user *models.User) error
	// The tightest limit is on the pair, so that a stranger's guesses do not readily lock the owner out.
	byPair, byAddress, byAccount *ratelimit.Window
}

// NewSignIn returns a SignIn with no failures counted.
func NewSignIn(db *models.DB, admits func(context.Context, *models.User) error) *SignIn {
	return &SignIn{
		db: db, admits: admits, byPair: ratelimit.New(8, throttlePeriod),
		byAddress: ratelimit.New(50, throttlePeriod), byAccount: ratelimit.New(50, throttlePeriod),
	}
}

// Check returns the user whose password this is. The address is the visitor's network address.
func (s *SignIn) Check(ctx context.Context, email, password, address string) (*models.User, error) {
	if err := requirePasswords(ctx, s.db); err != nil {
		return nil, err
	}
	user, err := models.FindUser(ctx, s.db, email)
	isUnknown := models.HasCode(err, models.CodeNotFound) || models.HasCode(err, models.CodeInvalid)
	if isUnknown {
		// It is counted as an account is, under one spelling, so that the limit does not tell them apart.
		user = new(models.User)
		user.Email, _ = models.CleanEmail(email)
	} else if err != nil {
		return nil, err
	}
	refund, err := s.countAttempt(user, address)
	if err != nil {
		return nil, err
	}
	wrong := models.Invalid("password", "that email and password do not match")
	if isUnknown {
		secrets.CheckPassword("", password)
		return nil, wrong
	}
	if !secrets.CheckPassword(user.PasswordHash, password) {
		if err := Note(ctx, s.db, user, "user.sign_in_failed", address); err != nil {
			return nil, err
		}
		return nil, wrong
	}
	refund()
	if refusal := s.admits(ctx, user); refusal != nil {
		return nil, cmp.Or(Note(ctx, s.db, user, "user.sign_in_failed", address), refusal)
	}
	return user, Note(ctx, s.db, user, "user.sign_in", address)
}

// countAttempt counts before the password is checked, so that parallel guesses count too.
// Guesses count against one password, so a new one ends a lock-out on every replica, however it was set.
func (s *SignIn) countAttempt(user *models.User, address string) (refund func(), err error) {
	account, machine := models.Digest(user.Email+" "+user.PasswordHash), ratelimit.Machine(address)
	windows := []*ratelimit.Window{s.byPair, s.byAddress, s.byAccount}
	keys := []string{machine + " " + account, machine, account}
	refundFirst := func(count int) {
		for i := range count {
			windows[i].Refund(keys[i])
		}
	}
	for i, window := range windows {
		if wait := window.Take(keys[i], time.Now()); wait > 0 {
			refundFirst(i)
			return nil, throttled("too many failed attempts", wait)
		}
	}
	return func() { refundFirst(len(windows)) }, nil
}

func throttled(why string, wait time.Duration) error {
	minutes := models.Plural(int(wait.Minutes())+1, "minute")
	return &models.Error{Code: models.CodeThrottled, Message: why + ": try again in " + minutes}
}

// Note records something that a user did with their account, in each of their workspaces.
func Note(ctx context.Context, db *models.DB, user *models.User, action, address string) error {
	return db.ChangeEverywhere(ctx, user.ID, Holder(user.Email), func(c *models.Change) error {
		return c.Note(ctx, action, user.Email, nil, models.Fields{"address": address})
	})
}
