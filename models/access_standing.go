package models

import "context"

// RemoveStandingAccess takes away the level that a subject has for good. What they have for a time stays until its end.
func (c *Change) RemoveStandingAccess(ctx context.Context, connection *Connection, subject string) error {
	lists, err := ListAccess(ctx, c, c.Workspace.ID)
	if err != nil {
		return err
	}
	lines := lists[connection.ID].Lines()
	line := lines[subject]
	if line.Until.IsZero() {
		delete(lines, subject)
	} else {
		lines[subject] = AccessLine{Level: line.Level, Until: line.Until, Then: new(LevelNone)}
	}
	// SetAccess comes first, so that only those who manage the list learn who is on it.
	if err := c.SetAccess(ctx, connection, lines); err != nil || line.Lasting() != LevelNone {
		return err
	}
	return NotFound("%s has no standing access to %s", Clip(subject, 80), connection.Name)
}
