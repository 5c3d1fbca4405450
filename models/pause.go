package models

import (
	"cmp"
	"context"
)

// Pause says which of agents' calls are held.
type Pause string

// The degrees of a pause.
const (
	PauseNone   Pause = ""
	PauseWrites Pause = "writes"
	PauseAll    Pause = "all"
)

// Fields describes the pause for the trail.
func (p Pause) Fields() Fields { return Fields{"paused": cmp.Or(string(p), "nothing")} }

// SetPause holds or resumes agents' calls on a connection, or with none in the whole workspace.
func (c *Change) SetPause(ctx context.Context, connection *Connection, pause Pause) error {
	if err := cmp.Or(c.Actor.Require(ClientsManage), OneOf("pause", pause, PauseNone, PauseWrites, PauseAll)); err != nil {
		return err
	}
	if connection == nil {
		old := c.Workspace.Pause
		if c.Workspace.Pause = pause; old == pause {
			return nil
		}
		return c.saveWorkspace(ctx, "workspace.pause", old.Fields(), pause.Fields())
	}
	if connection.Pause == pause {
		return nil
	}
	if _, err := c.ExecContext(ctx, "UPDATE connections SET pause = ? WHERE workspace_id = ? AND id = ?", pause, c.Workspace.ID, connection.ID); err != nil {
		return err
	}
	return c.Record(ctx, "connection.pause", connection.Name, connection.Pause.Fields(), pause.Fields())
}
