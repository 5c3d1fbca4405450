package models

import (
	"context"
	"slices"
)

// endEarlierMemberships ends for good all that users who were removed still held, before they are added again. Until
// then it is kept, and refused because they are no member. Their access entries and their own credentials went with the
// removal; a card or a consent that is older than the membership is refused when it is next looked at.
func (c *Change) endEarlierMemberships(ctx context.Context, joiningIDs []string) error {
	if len(joiningIDs) == 0 {
		return nil
	}
	var returning []string
	const forget = "DELETE FROM removed_members WHERE workspace_id = ? AND user_id IN (?) RETURNING user_id"
	err := c.NewRaw(forget, c.Workspace.ID, listOf(c, joiningIDs)).Scan(ctx, &returning)
	if err != nil || len(returning) == 0 {
		return err
	}
	slices.Sort(returning)
	var grants []*Grant
	err = liveGrants(c, c.Workspace.ID, GrantFilter{}).Where("g.user_id IN (?)", listOf(c, returning)).Scan(ctx, &grants)
	if err != nil {
		return err
	}
	if err := c.revokeAll(ctx, grants); err != nil {
		return err
	}
	for _, statement := range []string{
		"DELETE FROM invites WHERE workspace_id = ?0 AND inviter_id IN (?1)",
		`DELETE FROM allowances WHERE workspace_id = ?0 AND EXISTS (SELECT 1 FROM users u WHERE u.id IN (?1)
			AND (allowances.user_id = u.id OR allowances.approvers LIKE '%"' || u.id || '"%'))`,
		`DELETE FROM approval_votes WHERE user_id IN (?1)
			AND ref IN (SELECT ref FROM approvals WHERE workspace_id = ?0 AND state = 'open')`,
	} {
		if _, err := c.ExecContext(ctx, statement, c.Workspace.ID, listOf(c, returning)); err != nil {
			return err
		}
	}
	return EndSessions(ctx, c, returning...)
}
