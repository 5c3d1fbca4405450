package sso

import (
	"context"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
)

// A provider answers invalid_grant both for someone who has left and for a refresh token that has expired.
// So the standing gone takes nothing away for good: it is models.Member.Suspended, which the gates read.

// suspend ends the user's browser sessions, and has every workspace decide about their agents anew.
func suspend(ctx context.Context, tx bun.Tx, linked *identity) error {
	userID := linked.UserID
	user, err := models.GetUser(ctx, tx, userID)
	if err != nil {
		return err
	}
	if err := models.EndSessions(ctx, tx, userID); err != nil {
		return err
	}
	after := models.Fields{"suspended": "until their next sign-on"}
	if linked.SessionBound {
		after["note"] = "they may not have left: without offline access, this follows every session at the provider"
	}
	return models.ChangeEverywhereIn(ctx, tx, userID, signOn(), func(c *models.Change) error {
		return c.Record(ctx, "user.sign_on_ended", user.Email, nil, after)
	})
}

// isSuspended locks the person's identity, so that no suspension can come between this answer and the commit.
func isSuspended(ctx context.Context, tx bun.Tx, who *person) (bool, error) {
	var found []standing
	err := tx.NewRaw("UPDATE sso_identities SET standing = standing WHERE issuer = ? AND subject = ? RETURNING standing",
		who.issuer, who.subject).Scan(ctx, &found)
	return len(found) == 1 && found[0] == gone, err
}

// revokeSuspended is for when an issuer is given up. Its suspensions end with it, and a leaver's tokens must not revive.
func revokeSuspended(ctx context.Context, tx bun.Tx, actor models.Actor, issuer string) error {
	var userIDs []string
	err := tx.NewRaw("SELECT user_id FROM sso_identities WHERE issuer = ? AND standing = ?", issuer, gone).Scan(ctx, &userIDs)
	if err != nil {
		return err
	}
	return changeAll(ctx, tx, actor, func(c *models.Change) error {
		for _, userID := range userIDs {
			if _, err := c.RevokeGrants(ctx, models.GrantFilter{UserID: userID}); err != nil {
				return err
			}
		}
		return nil
	})
}
