package models

import (
	"context"
	"time"
)

// Misuse is a sign that someone else holds a client's credentials. Behalf revokes the grant for it.
type Misuse string

// The misuses.
const (
	RefreshReused Misuse = "refresh_reused"
	CodeReused    Misuse = "code_reused"
)

// Reason is a clause that can follow "because".
func (m Misuse) Reason() string {
	if m == CodeReused {
		return "its sign-in code was used twice, so someone else may hold it"
	}
	return "a refresh token was used again after it had been replaced, so someone else may hold it"
}

// RevokeMisused is RevokeGrant with the reason, for its user to read. It reports whether this call ended the grant.
func (c *Change) RevokeMisused(ctx context.Context, grant *Grant, misuse Misuse) (bool, error) {
	const revoke = `UPDATE grants SET revoked_at = ?, revoked_for = ?
		WHERE workspace_id = ? AND id = ? AND revoked_at IS NULL`
	revoked, err := RowsChanged(c.ExecContext(ctx, revoke, c.Now, misuse, c.Workspace.ID, grant.ID))
	if err != nil || revoked == 0 {
		return false, err
	}
	before := Fields{"client": grant.Client, "grant": grant.ID}
	return true, c.Record(ctx, "grant.revoke", grant.Email, before, Fields{"because": misuse.Reason()})
}

// A user is shown this many of their misused grants, for this long. Connecting again does not hide one, since
// many clients do that at once.
const (
	misusesShown   = 5
	misuseShownFor = 7 * 24 * time.Hour
)

// MisusedGrants returns the user's grants that were lately revoked for a misuse, newest first.
func MisusedGrants(ctx context.Context, q Querier, workspaceID, userID string) (grants []*Grant, err error) {
	err = q.NewSelect().Model(&grants).Where("workspace_id = ? AND user_id = ?", workspaceID, userID).
		Where("revoked_for <> '' AND revoked_at > ?", Now().Add(-misuseShownFor)).
		Order("revoked_at DESC").Limit(misusesShown).Scan(ctx)
	return grants, err
}
