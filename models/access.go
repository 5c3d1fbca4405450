package models

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/uptrace/bun"
)

// Level is how much of a connection someone may use.
type Level string

// The levels. Each includes the ones before it.
const (
	LevelNone Level = ""
	LevelView Level = "view" // tools that read
	LevelEdit Level = "edit" // every tool
	LevelOwn  Level = "own"  // also manages the access list
)

// Levels lists the levels that can be given, lowest first.
var Levels = []Level{LevelView, LevelEdit, LevelOwn}

// Includes reports whether l is at least other.
func (l Level) Includes(other Level) bool {
	return slices.Index(Levels, l) >= slices.Index(Levels, other)
}

// RolePrefix marks a role among an access list's subjects, as in "role:editor".
const RolePrefix = "role:"

// AccessEntry is one line of a connection's access list.
type AccessEntry struct {
	bun.BaseModel `bun:"table:connection_access,alias:entry"`

	WorkspaceID  string
	ConnectionID string
	SubjectID    string // a user's id or a role's id
	Level        Level

	Subject string `bun:",scanonly"` // an address, or RolePrefix and a name
}

// AccessList is a connection's access list.
type AccessList []*AccessEntry

// Best returns the entry that gives the user, or one of their roles, the highest level, or nil.
func (list AccessList) Best(userID string, roles []*Role) *AccessEntry {
	var best *AccessEntry
	for _, entry := range list {
		applies := entry.SubjectID == userID || slices.ContainsFunc(roles, func(r *Role) bool { return r.ID == entry.SubjectID })
		if applies && (best == nil || !best.Level.Includes(entry.Level)) {
			best = entry
		}
	}
	return best
}

// LevelOf returns the actor's level on the list.
func (list AccessList) LevelOf(actor Actor) Level {
	if entry := list.Best(actor.UserID, actor.Roles); entry != nil {
		return entry.Level
	}
	return LevelNone
}

// IsManagedBy reports whether the actor may change the list, and see how its connection is set up and why it fails.
func (list AccessList) IsManagedBy(actor Actor) bool {
	return actor.Can(ConnectionsManage) || list.LevelOf(actor) == LevelOwn
}

// Levels returns the list by subject.
func (list AccessList) Levels() map[string]Level {
	levels := make(map[string]Level, len(list))
	for _, entry := range list {
		levels[entry.Subject] = entry.Level
	}
	return levels
}

// Fields describes the list for the trail.
func (list AccessList) Fields() Fields {
	fields := make(Fields, len(list))
	for _, entry := range list {
		fields[entry.Subject] = string(entry.Level)
	}
	return fields
}

// ListAccess returns the workspace's access lists by connection id, roles first.
func ListAccess(ctx context.Context, q Querier, workspaceID string) (map[string]AccessList, error) {
	var entries []*AccessEntry
	err := q.NewSelect().Model(&entries).ColumnExpr("entry.*, COALESCE(u.email, ? || r.name) AS subject", RolePrefix).
		Join("LEFT JOIN users u ON u.id = entry.subject_id").Join("LEFT JOIN roles r ON r.id = entry.subject_id").
		Where("entry.workspace_id = ?", workspaceID).OrderExpr("r.name IS NULL, subject").Scan(ctx)
	lists := map[string]AccessList{}
	for _, entry := range entries {
		lists[entry.ConnectionID] = append(lists[entry.ConnectionID], entry)
	}
	return lists, err
}

// SetAccess replaces the connection's access list. Subjects are addresses or RolePrefix and a name.
func (c *Change) SetAccess(ctx context.Context, connection *Connection, levels map[string]Level) error {
	lists, err := ListAccess(ctx, c, c.Workspace.ID)
	if err != nil {
		return err
	}
	old := lists[connection.ID]
	if !old.IsManagedBy(c.Actor) {
		return Forbidden("only an owner of %s, or a role with the %s permission, may change its access list", connection.Name, ConnectionsManage)
	}
	var list AccessList
	for _, subject := range slices.Sorted(maps.Keys(levels)) {
		entry, err := c.ResolveAccess(ctx, subject, levels[subject])
		if err != nil {
			return err
		}
		if slices.ContainsFunc(list, func(e *AccessEntry) bool { return e.SubjectID == entry.SubjectID }) {
			return Invalid("access", "%s is on the access list twice", entry.Subject)
		}
		entry.ConnectionID = connection.ID
		list = append(list, entry)
	}
	if maps.Equal(old.Fields(), list.Fields()) {
		return nil
	}
	if _, err := c.ExecContext(ctx, "DELETE FROM connection_access WHERE connection_id = ?", connection.ID); err != nil {
		return err
	}
	if len(list) > 0 {
		if _, err := c.NewInsert().Model(&list).Exec(ctx); err != nil {
			return err
		}
	}
	return c.Record(ctx, "connection.access", connection.Name, old.Fields(), list.Fields())
}

// ResolveAccess checks one line of an access list and finds its member or role.
func (c *Change) ResolveAccess(ctx context.Context, subject string, level Level) (*AccessEntry, error) {
	if err := OneOf("access", level, Levels...); err != nil {
		return nil, err
	}
	entry := &AccessEntry{WorkspaceID: c.Workspace.ID, Level: level}
	if name, isRole := strings.CutPrefix(strings.TrimSpace(subject), RolePrefix); isRole {
		roles, err := ListRoles(ctx, c, c.Workspace.ID)
		if err != nil {
			return nil, err
		}
		role := RoleNamed(roles, strings.TrimSpace(name))
		if role == nil {
			return nil, Invalid("access", "there is no role %q: the roles are %s", Clip(name, 60), RoleNames(roles))
		}
		entry.SubjectID, entry.Subject = role.ID, RolePrefix+role.Name
		return entry, nil
	}
	member, err := FindMember(ctx, c, c.Workspace.ID, subject)
	switch {
	case HasCode(err, CodeInvalid):
		return nil, Invalid("access", "%q is neither a member's address nor %sNAME", Clip(subject, 80), RolePrefix)
	case HasCode(err, CodeNotFound):
		return nil, Invalid("access", "%s", err)
	case err != nil:
		return nil, err
	}
	entry.SubjectID, entry.Subject = member.User.ID, member.User.Email
	return entry, nil
}

// LostAccessField is the field in which an event lists the connections that its member or role had access to.
const LostAccessField = "access"

// dropAccessOf takes a user or a role off every list, and returns its fields with the access that it lost.
func (c *Change) dropAccessOf(ctx context.Context, subjectID string, fields Fields) (Fields, error) {
	var lost []string
	err := c.NewRaw(`SELECT entry.level || ' on ' || connection.name FROM connection_access entry
		JOIN connections connection ON connection.id = entry.connection_id
		WHERE entry.workspace_id = ? AND entry.subject_id = ? ORDER BY connection.name`, c.Workspace.ID, subjectID).Scan(ctx, &lost)
	if err != nil {
		return nil, err
	}
	if len(lost) > 0 {
		fields[LostAccessField] = strings.Join(lost, ", ")
	}
	_, err = c.ExecContext(ctx, "DELETE FROM connection_access WHERE workspace_id = ? AND subject_id = ?", c.Workspace.ID, subjectID)
	return fields, err
}
