package models

import (
	"context"
	"slices"

	"github.com/uptrace/bun"
)

// RemoveMember takes the user out of the workspace and off its access lists.
// Their grants stay live, so their agents learn why they are refused, until endEarlierMemberships.
func (c *Change) RemoveMember(ctx context.Context, member *Member) error {
	return c.RemoveMembers(ctx, []*Member{member})
}

// RemoveMembers is RemoveMember for any number of them, in a few statements.
func (c *Change) RemoveMembers(ctx context.Context, members []*Member) error {
	if len(members) == 0 {
		return nil
	}
	if err := c.Actor.Require(MembersManage); err != nil {
		return err
	}
	ids := make([]string, len(members))
	for i, member := range members {
		if err := c.requireHeld(member.Permissions()); err != nil {
			return err
		}
		ids[i] = member.User.ID
	}
	slices.Sort(ids) // an index is changed faster in its own order
	if err := c.dropMembers(ctx, ids); err != nil {
		return err
	}
	lost, err := c.dropAccessOfAll(ctx, ids)
	if err != nil {
		return err
	}
	orphans, err := c.orphanBots(ctx, ids)
	if err != nil {
		return err
	}
	events := make([]*AdminEvent, 0, len(members))
	for _, member := range members {
		user := member.User
		events = append(events, c.memberEvent("member.remove", user, withLost(member.Fields(), lost[user.ID]), nil))
		for _, bot := range orphans[user.ID] {
			events = append(events, c.newEvent(BotOrphanEvent, bot, Fields{"owner": user.Email}, nil))
		}
	}
	return c.recordAll(ctx, events)
}

func (c *Change) dropMembers(ctx context.Context, userIDs []string) error {
	leavers := listOf(c, userIDs)
	for _, statement := range []string{
		"DELETE FROM member_roles WHERE workspace_id = ?0 AND user_id IN (?1)", // faster than the cascade
		"DELETE FROM members WHERE workspace_id = ?0 AND user_id IN (?1)",
		"DELETE FROM invites WHERE workspace_id = ?0 AND email IN (SELECT email FROM users WHERE id IN (?1))",
	} {
		if _, err := c.ExecContext(ctx, statement, c.Workspace.ID, leavers); err != nil {
			return err
		}
	}
	removed := bulkInsert{
		table: "removed_members", shared: "workspace_id", own: "user_id",
		values: bun.SafeQuery("?", c.Workspace.ID), suffix: "ON CONFLICT DO NOTHING",
	}
	_, err := removed.run(ctx, c, oneColumn(userIDs))
	return err
}
