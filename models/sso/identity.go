package sso

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/uptrace/bun"
	"golang.org/x/oauth2"

	"github.com/behalf-gateway/behalf/models"
)

// standing is what the provider last said of someone.
type standing string

const (
	employed    standing = "employed"
	asking      standing = "asking" // one caller, on any replica, is asking now
	unreachable standing = "unreachable"
	gone        standing = "gone" // suspends them until they sign on again
)

// holdsFor is how long each standing is believed. Asking outlasts its two requests, and ends only if its asker died.
var holdsFor = map[standing]time.Duration{employed: 5 * time.Minute, asking: 3 * requestTimeout, unreachable: 15 * time.Second}

var errUnreachable = errors.New("the sign-on provider could not be asked")

// identity links an account to a subject at a provider.
type identity struct {
	bun.BaseModel `bun:"table:sso_identities,alias:i"`

	Issuer        string `bun:",pk"`
	Subject       string `bun:",pk"`
	UserID        string
	SealedRefresh string
	SessionBound  bool // the refresh token ends with their session at the provider
	Standing      standing
	StandingUntil time.Time
}

func refreshPlace(userID string) string { return "sign-on refresh token " + userID }

// identityOf returns the user's identity at the present provider, or nil.
func identityOf(ctx context.Context, q models.Querier, userID string) (*identity, error) {
	linked := new(identity)
	err := q.NewSelect().Model(linked).Where("user_id = ? AND issuer IN (SELECT issuer FROM sso_provider)", userID).Scan(ctx)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return linked, err
}

// remember stores a sign-on. Some providers give a refresh token only the first time, so none keeps the old one.
func (s *Service) remember(ctx context.Context, tx bun.Tx, who *person, userID string) error {
	linked := &identity{Issuer: who.issuer, Subject: who.subject, UserID: userID, Standing: employed, StandingUntil: models.Now().Add(holdsFor[employed])}
	query := tx.NewInsert().Model(linked).On("CONFLICT (issuer, subject) DO UPDATE").Set("standing = excluded.standing, standing_until = excluded.standing_until")
	if who.refreshToken != "" {
		linked.SealedRefresh = s.Key.SealText(who.refreshToken, refreshPlace(userID))
		linked.SessionBound = who.sessionBound
		query.Set("sealed_refresh = excluded.sealed_refresh, session_bound = excluded.session_bound")
	}
	_, err := query.Exec(ctx)
	return err
}

// Link is the operator's word that a subject at the provider owns an account. It serves a provider that verifies no address.
func (s *Service) Link(ctx context.Context, actor models.Actor, user *models.User, subject string) error {
	return s.DB.Write(ctx, func(ctx context.Context, tx bun.Tx) error {
		provider, err := LoadProvider(ctx, tx)
		switch err := cmp.Or(requireOperator(actor), err); {
		case err != nil:
			return err
		case !provider.IsSet():
			return models.Conflict("set up single sign-on before you link an account")
		case !isSubject(subject):
			return models.Invalid("subject", "a subject is text of 1 to %d bytes", maxSubjectBytes)
		case !user.Verified:
			return models.Conflict("someone else may hold the account %s: run `behalf user verify` or `behalf user password` first", user.Email)
		}
		linked := &identity{Issuer: provider.Issuer, Subject: subject, UserID: user.ID, Standing: employed, StandingUntil: models.Now()}
		if added, err := models.RowsChanged(tx.NewInsert().Model(linked).On("CONFLICT DO NOTHING").Exec(ctx)); err != nil || added == 0 {
			return cmp.Or(err, models.Conflict("%s or that subject is linked already: undo that with `behalf sso unlink`", user.Email))
		}
		return models.ChangeEverywhereIn(ctx, tx, user.ID, actor, func(c *models.Change) error {
			return c.Record(ctx, "user.link", user.Email, nil, models.Fields{"issuer": provider.Issuer, "subject": subject})
		})
	})
}

// Unlink parts an account from its identities, and ends its sessions and grants. The next sign-on with its address links it anew.
func (s *Service) Unlink(ctx context.Context, actor models.Actor, user *models.User) error {
	return s.DB.Write(ctx, func(ctx context.Context, tx bun.Tx) error {
		deleted, err := models.RowsChanged(tx.ExecContext(ctx, "DELETE FROM sso_identities WHERE user_id = ?", user.ID))
		if err := cmp.Or(requireOperator(actor), err); err != nil {
			return err
		} else if deleted == 0 {
			return models.NotFound("%s is not linked to a provider", user.Email)
		}
		if err := models.EndSessions(ctx, tx, user.ID); err != nil {
			return err
		}
		err = models.ChangeEverywhereIn(ctx, tx, user.ID, actor, func(c *models.Change) error {
			_, err := c.RevokeGrants(ctx, models.GrantFilter{UserID: user.ID})
			return cmp.Or(err, c.Record(ctx, "user.unlink", user.Email, nil, nil))
		})
		if err != nil {
			return err
		}
		// Whoever was linked may have added a passkey, which must not let them back in.
		_, err = tx.ExecContext(ctx, "UPDATE passkeys SET confirmed = FALSE WHERE user_id = ?", user.ID)
		return err
	})
}

// StillEmployed reports whether the provider still knows the user, and is true where it cannot be asked for want of
// a link or a refresh token. False holds until they sign on again. It writes, so call it outside any transaction.
func (s *Service) StillEmployed(ctx context.Context, userID string) (bool, error) {
	for {
		linked, err := identityOf(ctx, s.DB, userID)
		switch {
		case err != nil:
			return false, err
		case linked == nil:
			return true, nil
		case linked.Standing == gone:
			return false, nil
		case linked.SealedRefresh == "":
			return true, nil
		case !linked.StandingUntil.After(models.Now()):
			// A caller who gives up must not lose the rotated token.
			if err := s.recheck(context.WithoutCancel(ctx), linked); err != nil {
				return false, err
			}
		case linked.Standing == employed:
			return true, nil
		case linked.Standing == unreachable:
			return false, errUnreachable
		default:
			time.Sleep(50 * time.Millisecond) // the next query notices a cancelled context
		}
	}
}

// RefuseLeaver keeps a leaver's password from working. A provider that is down refuses nobody: passwords are the way back in.
func (s *Service) RefuseLeaver(ctx context.Context, user *models.User) error {
	if still, err := s.StillEmployed(ctx, user.ID); still || errors.Is(err, errUnreachable) {
		return nil
	} else if err != nil {
		return err
	}
	return models.Forbidden("the sign-on provider no longer vouches for you, so you are suspended: " +
		"sign on there again, and your clients work as before. If you cannot, ask the operator to unlink your account")
}

// FindLeavers does not wait for clients to refresh. It asks every ten minutes about those whose clients may hold an
// access token, and about those whose session at the provider would else end as idle. It asks every hour about
// the rest, since a token made by hand never refreshes.
func (s *Service) FindLeavers(ctx context.Context) error {
	askedBefore := func(age time.Duration) time.Time { return models.Now().Add(holdsFor[employed] - age) }
	const query = `SELECT user_id FROM sso_identities WHERE sealed_refresh <> '' AND (
			standing_until < ? OR standing_until < ? AND (session_bound OR user_id IN (
				SELECT g.user_id FROM grants g JOIN refresh_tokens t ON t.grant_id = g.id
				WHERE g.revoked_at IS NULL AND t.created_at > ?)))
		ORDER BY standing_until`
	var due []string
	issuedSince := models.Now().Add(-models.AccessLifetime)
	err := s.DB.NewRaw(query, askedBefore(time.Hour), askedBefore(10*time.Minute), issuedSince).Scan(ctx, &due)
	if err != nil {
		return err
	}
	for _, userID := range due {
		if _, err := s.StillEmployed(ctx, userID); err != nil && !errors.Is(err, errUnreachable) {
			return err
		}
	}
	return nil
}

// recheck asks the provider and stores its answer, unless another caller or a new sign-on got there first.
func (s *Service) recheck(ctx context.Context, linked *identity) error {
	won, err := s.DB.WriteOne(ctx, "UPDATE sso_identities SET standing = ?, standing_until = ? WHERE user_id = ? AND sealed_refresh = ? AND standing_until <= ?",
		asking, models.Now().Add(holdsFor[asking]), linked.UserID, linked.SealedRefresh, models.Now())
	if won == 0 || err != nil {
		return err
	}
	answer, sealed := employed, linked.SealedRefresh
	token, err := s.refresh(ctx, linked)
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok && refused.ErrorCode == "invalid_grant" {
		answer, sealed = gone, ""
	} else if err != nil {
		answer = unreachable
		s.Log.Warn(errUnreachable.Error(), "user", linked.UserID, "error", withoutBody(err))
	} else {
		sealed = s.Key.SealText(token.RefreshToken, refreshPlace(linked.UserID)) // the old one again, if it was not rotated
	}
	return s.DB.Write(ctx, func(ctx context.Context, tx bun.Tx) error {
		stored, err := models.RowsChanged(tx.ExecContext(ctx, "UPDATE sso_identities SET standing = ?, standing_until = ?, sealed_refresh = ? WHERE user_id = ? AND sealed_refresh = ?",
			answer, models.Now().Add(holdsFor[answer]), sealed, linked.UserID, linked.SealedRefresh))
		if stored == 0 || answer != gone || err != nil {
			return err
		}
		return suspend(ctx, tx, linked)
	})
}

func (s *Service) refresh(ctx context.Context, linked *identity) (*oauth2.Token, error) {
	refreshToken, err := s.Key.OpenText(linked.SealedRefresh, refreshPlace(linked.UserID))
	if err != nil {
		return nil, err
	}
	client, err := s.client(ctx)
	if err != nil {
		return nil, err
	} else if client.issuer != linked.Issuer {
		return nil, errors.New("the provider was changed meanwhile")
	}
	return s.requestToken(ctx, client, func(ctx context.Context, config *oauth2.Config) (*oauth2.Token, error) {
		return config.TokenSource(ctx, &oauth2.Token{RefreshToken: refreshToken}).Token()
	})
}
