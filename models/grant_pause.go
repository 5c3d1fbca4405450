package models

import "context"

// PauseGrant holds a client's calls until it is resumed. Its caller has checked that the actor may.
func (c *Change) PauseGrant(ctx context.Context, grant *Grant) error {
	const pause = "UPDATE grants SET paused_by = ? WHERE workspace_id = ? AND id = ? AND paused_by = ''"
	paused, err := RowsChanged(c.ExecContext(ctx, pause, c.Actor.Email, c.Workspace.ID, grant.ID))
	if err != nil || paused == 0 {
		return err
	}
	return c.Record(ctx, "grant.pause", grant.Email, nil, Fields{"client": grant.Client, "grant": grant.ID})
}

// MayResume reports whether the actor may end a client's pause: whoever made it, and those who manage clients.
func (a Actor) MayResume(grant *Grant) bool { return a.Email == grant.PausedBy || a.Can(ClientsManage) }

// ResumeGrant ends a client's pause.
func (c *Change) ResumeGrant(ctx context.Context, grantID string) (*Grant, error) {
	grant, err := GetGrant(ctx, c, c.Workspace.ID, grantID)
	switch {
	case err != nil:
		return nil, err
	case !c.Actor.MayResume(grant):
		return nil, Forbidden("this client is not paused by you, and your role lacks the %s permission", ClientsManage)
	case grant.PausedBy == "":
		return nil, Conflict("that client is not paused")
	}
	if _, err := c.ExecContext(ctx, "UPDATE grants SET paused_by = '' WHERE id = ?", grant.ID); err != nil {
		return nil, err
	}
	return grant, c.Record(ctx, "grant.resume", grant.Email, nil, Fields{"client": grant.Client, "grant": grant.ID})
}

// PausedGrants returns the live grants that are paused, and that the actor owns or may resume.
func PausedGrants(ctx context.Context, q Querier, workspaceID string, actor Actor) (grants []*Grant, err error) {
	query := liveGrants(q, workspaceID, GrantFilter{}).Where("g.paused_by <> ''")
	if !actor.Can(ClientsManage) {
		query.Where("g.paused_by = ? OR g.user_id = ?", actor.Email, actor.UserID)
	}
	err = query.Scan(ctx, &grants)
	return grants, err
}
