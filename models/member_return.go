package models

import "context"

// endEarlierMembership ends for good all that a user who was removed still held, before they are added again. Until
// then it is kept, and refused because they are no member. Their access entries and their own credentials went with the
// removal; a card or a consent that is older than the membership is refused when it is next looked at.
func (c *Change) endEarlierMembership(ctx context.Context, user *User) error {
	wasRemoved, err := RowsChanged(c.ExecContext(ctx,
		"DELETE FROM removed_members WHERE workspace_id = ? AND user_id = ?", c.Workspace.ID, user.ID))
	if err != nil || wasRemoved == 0 {
		return err
	}
	if err := c.EndGrantsOf(ctx, user.ID); err != nil {
		return err
	}
	for _, statement := range []string{
		"DELETE FROM invites WHERE workspace_id = ?0 AND inviter_id = ?1",
		`DELETE FROM allowances WHERE workspace_id = ?0 AND (user_id = ?1 OR approvers LIKE '%"' || ?1 || '"%')`,
		`DELETE FROM approval_votes WHERE user_id = ?1
			AND ref IN (SELECT ref FROM approvals WHERE workspace_id = ?0 AND state = 'open')`,
	} {
		if _, err := c.ExecContext(ctx, statement, c.Workspace.ID, user.ID); err != nil {
			return err
		}
	}
	return EndSessions(ctx, c, user.ID)
}
