package models

import (
	"context"
	"strings"
)

// The admin events of access that a request gave.
const (
	GrantEvent = "access.grant"
	EndEvent   = "access.end"
)

func (e *AccessEntry) requestFields() Fields {
	return Fields{"user": e.Subject, "level": string(e.Level), "until": FormatEnd(e.EndsAt), "request": e.RequestRef}
}

// GiveRequested stores what an approved request gives. The caller has checked its approvals.
func (c *Change) GiveRequested(ctx context.Context, connection *Connection, entry *AccessEntry, approvers []string) error {
	const sweep = "DELETE FROM connection_access WHERE connection_id = ? AND request_ref <> '' AND ends_at < ?"
	if _, err := c.ExecContext(ctx, sweep, connection.ID, c.Now); err != nil {
		return err
	}
	entry.WorkspaceID, entry.ConnectionID = c.Workspace.ID, connection.ID
	if _, err := c.NewInsert().Model(entry).Exec(ctx); err != nil {
		return err
	}
	fields := entry.requestFields()
	fields["approvedBy"] = strings.Join(approvers, ", ")
	return c.Record(ctx, GrantEvent, connection.Name, nil, fields)
}

// TakeRequested ends what a request gave, before its time. The caller has checked that the actor may.
func (c *Change) TakeRequested(ctx context.Context, connection *Connection, entry *AccessEntry) error {
	const take = "DELETE FROM connection_access WHERE connection_id = ? AND request_ref = ?"
	if _, err := c.ExecContext(ctx, take, connection.ID, entry.RequestRef); err != nil {
		return err
	}
	return c.Record(ctx, EndEvent, connection.Name, entry.requestFields(), nil)
}
