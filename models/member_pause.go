package models

import (
	"cmp"
	"context"
	"time"

	"github.com/uptrace/bun"
)

// MemberPause holds the calls of all of one member's agents. It lasts until it is ended, or they leave.
type MemberPause struct {
	bun.BaseModel `bun:"table:member_pauses"`

	WorkspaceID string `bun:",pk"`
	UserID      string `bun:",pk"`
	Pause       Pause
	PausedBy    string
	CreatedAt   time.Time
}

// MemberPauses is a workspace's, by user id. A member who is not paused has the zero value.
type MemberPauses map[string]MemberPause

// ListMemberPauses returns the workspace's.
func ListMemberPauses(ctx context.Context, q Querier, workspaceID string) (MemberPauses, error) {
	var rows []MemberPause
	err := q.NewSelect().Model(&rows).Where("workspace_id = ?", workspaceID).Scan(ctx)
	pauses := make(MemberPauses, len(rows))
	for _, row := range rows {
		pauses[row.UserID] = row
	}
	return pauses, err
}

// PauseMember holds or resumes the calls of a member's agents.
func (c *Change) PauseMember(ctx context.Context, member *Member, pause Pause) error {
	err := cmp.Or(c.Actor.Require(ClientsManage), OneOf("pause", pause, PauseNone, PauseWrites, PauseAll))
	if err != nil {
		return err
	}
	pauses, err := ListMemberPauses(ctx, c, c.Workspace.ID)
	old := pauses[member.User.ID].Pause
	if err != nil || old == pause {
		return err
	}
	row := &MemberPause{
		WorkspaceID: c.Workspace.ID, UserID: member.User.ID, Pause: pause, PausedBy: c.Actor.Name(), CreatedAt: c.Now,
	}
	if _, err := c.NewDelete().Model(row).WherePK().Exec(ctx); err != nil {
		return err
	}
	if pause != PauseNone {
		if _, err := c.NewInsert().Model(row).Exec(ctx); err != nil {
			return err
		}
	}
	return c.Record(ctx, "member.pause", member.User.Email, old.Fields(), pause.Fields())
}
