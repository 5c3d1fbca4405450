package accounts

import (
	"context"
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models"
)

// Conditions on a row of users that is called account.
const (
	signsOnSQL = "account.id IN (SELECT user_id FROM sso_identities JOIN sso_provider USING (issuer))"
	// hasWayInSQL takes whether passwords are on.
	hasWayInSQL = "(account.password_hash <> '' AND ? OR " + signsOnSQL + ")"
)

// signsOnOnly reports whether the provider is the user's one way in. No link gives them a password,
// which would be a way around the provider's own checks.
func signsOnOnly(ctx context.Context, q models.Querier, user *models.User) (bool, error) {
	if user.PasswordHash != "" {
		return false, nil
	}
	return q.NewSelect().TableExpr("users account").Where("account.id = ?", user.ID).Where(signsOnSQL).Exists(ctx)
}

// Newcomers returns the addresses, in order, of the members who cannot sign in yet: they have no password that works,
// and have never signed on. It leaves out the banned, whom a password would not let in.
func Newcomers(ctx context.Context, q models.Querier, workspaceID string) (emails []string, err error) {
	passwordsOn, err := PasswordsOn(ctx, q)
	if err != nil {
		return nil, err
	}
	err = q.NewSelect().TableExpr("users account").Column("account.email").
		Join("JOIN members m ON m.user_id = account.id").Where("m.workspace_id = ?", workspaceID).
		Where("NOT "+hasWayInSQL, passwordsOn).
		Where(`account.id NOT IN (SELECT user_id FROM bans WHERE (workspace_id = ? OR workspace_id IS NULL)
			AND lifted_at IS NULL AND (expires_at IS NULL OR expires_at > ?))`, workspaceID, models.Now()).
		Scan(ctx, &emails)
	slices.SortFunc(emails, strings.Compare) // here, because the two databases collate differently
	return emails, err
}

// Uninvited returns the newcomers who have no working link, and none on its way.
func Uninvited(newcomers []string, invites []*Invite) []string {
	invited := map[string]bool{}
	for _, invite := range invites {
		invited[invite.Email] = invite.LetsNewcomerIn()
	}
	return slices.DeleteFunc(slices.Clone(newcomers), func(email string) bool { return invited[email] })
}
