package models

import "context"

// FirstRun is how far a workspace is in its first run. It only moves forward, so nothing brings a finished one back.
type FirstRun string

// The stages, in their order. The first call is remembered, since a purge may take its row.
const (
	FirstRunBegun  FirstRun = "begun"
	FirstRunCalled FirstRun = "called"
	FirstRunOver   FirstRun = ""
)

// AdvanceFirstRun moves the workspace on to a stage that it has reached. That is nobody's act, so it has no event.
// No decision depends on it either: a cached state may still have the stage before.
func (c *Change) AdvanceFirstRun(ctx context.Context, stage FirstRun) error {
	if c.Workspace.FirstRun == FirstRunOver || stage == FirstRunBegun {
		return nil
	}
	c.Workspace.FirstRun = stage
	_, err := c.NewUpdate().Model(c.Workspace).Column("first_run").WherePK().Exec(ctx)
	return err
}

// FinishFirstRun marks the first run as done, for a workspace that comes ready to use.
func (c *Change) FinishFirstRun(ctx context.Context) error {
	return c.AdvanceFirstRun(ctx, FirstRunOver)
}

// DismissFirstRun ends the first run for everyone in the workspace, with steps still open.
func (c *Change) DismissFirstRun(ctx context.Context) error {
	if err := c.Actor.Require(SettingsManage); err != nil || c.Workspace.FirstRun == FirstRunOver {
		return err
	}
	if err := c.FinishFirstRun(ctx); err != nil {
		return err
	}
	return c.Note(ctx, "workspace.first_run", c.Workspace.Name, nil, nil)
}
