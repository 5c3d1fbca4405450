package sso

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
)

const (
	// againLifetime is short, since any sign-in at the provider within it counts.
	againLifetime = 5 * time.Minute
	// maxClockLead is how far the provider's clock may be ahead of ours.
	maxClockLead = 30 * time.Second
)

// IsLinked reports whether the user has an identity at the present provider.
func IsLinked(ctx context.Context, q models.Querier, userID string) (bool, error) {
	linked, err := identityOf(ctx, q, userID)
	return err == nil && linked != nil, err
}

// HasLinkedOperator reports whether some operator is linked to the provider.
func HasLinkedOperator(ctx context.Context, q models.Querier) (bool, error) {
	return q.NewSelect().Model((*identity)(nil)).Where("issuer IN (SELECT issuer FROM sso_provider)").
		Where("user_id IN (SELECT id FROM users WHERE operator)").Exists(ctx)
}

// BeginAgain is Begin for someone who is signed in, and whom the provider is to authenticate anew.
func (s *Service) BeginAgain(ctx context.Context) (string, Attempt, error) {
	return s.begin(ctx, Attempt{Since: time.Now()})
}

// FinishAgain succeeds if the provider says that it has authenticated this very user since BeginAgain.
// It signs nobody in, and may return a *RetryError.
func (s *Service) FinishAgain(ctx context.Context, user *models.User, attempt Attempt, answer url.Values) error {
	if time.Since(attempt.Since) > againLifetime {
		return s.failed("this sign-on has expired: try again", errors.New("the provider answered too late"))
	}
	who, err := s.exchange(ctx, attempt, answer)
	if err != nil {
		return err
	}
	linked, err := identityOf(ctx, s.DB, user.ID)
	if err != nil {
		return err
	}
	if linked == nil || linked.Issuer != who.issuer || linked.Subject != who.subject {
		return s.failed("you signed on at the provider as someone else than "+user.Email, errors.New("another subject"))
	}
	// Some providers end the earlier refresh token now, and its holder would be taken for a leaver.
	err = s.DB.Write(ctx, func(ctx context.Context, tx bun.Tx) error {
		if suspended, err := isSuspended(ctx, tx, who); err != nil {
			return err
		} else if suspended {
			return models.Forbidden("you are suspended until you sign on through the provider again")
		}
		return s.remember(ctx, tx, who, user.ID)
	})
	if err != nil {
		return err
	}
	return s.checkFresh(who, attempt.Since)
}

// checkFresh trusts only the signed token: the browser can take max_age and prompt out of the request.
func (s *Service) checkFresh(who *person, since time.Time) error {
	const advice = ", so this is no proof that you are here: " +
		"use a password or a passkey, or ask the operator for a password"
	var seconds float64
	if json.Unmarshal(who.authTime, &seconds) != nil || seconds == 0 {
		return s.failed("the provider does not say when you last signed in there"+advice, errors.New("no auth_time"))
	}
	cause := fmt.Errorf("auth_time is %.0f, and the request was made at %d", seconds, since.Unix())
	if seconds < float64(since.Unix()) {
		return s.failed("the provider did not have you sign in again"+advice, cause)
	}
	if seconds > float64(time.Now().Add(maxClockLead).Unix()) {
		return s.failed("the provider's clock is ahead of this server's"+advice, cause)
	}
	return nil
}
