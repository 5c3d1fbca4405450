package models

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"
)

// SetAccess replaces the lines of the connection's access list. Subjects are addresses or RolePrefix and a name.
// What requests gave stays. An error about one line has the field "access/SUBJECT".
func (c *Change) SetAccess(ctx context.Context, connection *Connection, lines map[string]AccessLine) error {
	lists, err := ListAccess(ctx, c, c.Workspace.ID)
	if err != nil {
		return err
	}
	edit := accessEdit{change: c, connection: connection, old: lists[connection.ID], seen: map[string]bool{}}
	if !edit.old.IsManagedBy(c.Actor) {
		const notYours = "only an owner of %s, or a role with the %s permission, may change its access list"
		return Forbidden(notYours, connection.Name, ConnectionsManage)
	}
	edit.oldLines = edit.old.Lines()
	subjects := slices.Sorted(maps.Keys(lines))
	if edit.people, err = c.findPeople(ctx, subjects); err != nil {
		return err
	}
	for _, subject := range subjects {
		if err := edit.add(ctx, subject, lines[subject]); err != nil {
			return About(AccessField+"/"+subject, err)
		}
	}
	if maps.Equal(edit.old.Fields(), edit.entries.Fields()) {
		return nil
	}
	if err := edit.store(ctx); err != nil {
		return err
	}
	return c.Record(ctx, "connection.access", connection.Name, edit.old.Fields(), edit.entries.Fields())
}

// accessEdit is a list that is being replaced.
type accessEdit struct {
	change     *Change
	connection *Connection
	old        AccessList
	oldLines   map[string]AccessLine
	people     *people

	entries AccessList
	seen    map[string]bool // by subject id
}

func (e *accessEdit) add(ctx context.Context, subject string, line AccessLine) error {
	entry, err := e.change.resolveAccess(e.people, subject, line.Level)
	if err != nil {
		return err
	}
	if e.seen[entry.SubjectID] {
		return Invalid(AccessField, "%s is on the access list twice", entry.Subject)
	}
	e.seen[entry.SubjectID] = true
	entry.ConnectionID, entry.EndsAt = e.connection.ID, line.Until.UTC().Truncate(time.Second)
	then, err := line.after(e.oldLines[entry.Subject].Lasting())
	if err != nil {
		return err
	}
	if then != LevelNone {
		standing := *entry
		standing.Level, standing.EndsAt = then, time.Time{}
		if err := e.give(&standing); err != nil {
			return err
		}
	}
	if HasEnded(entry.EndsAt, e.change.Now) {
		ended := Fact{
			Kind: FactEntry, OwnerID: entry.ConnectionID, SubjectID: entry.SubjectID,
			Level: entry.Level, EndsAt: entry.EndsAt.UnixMicro(),
		}
		return e.change.requireGivenBefore(ctx, AccessField, "the access of "+entry.Subject, ended)
	}
	return e.give(entry)
}

// after returns the level that follows the line's end. Only a lower one comes back, or the end would take nothing away.
func (l AccessLine) after(earlier Level) (Level, error) {
	switch {
	case l.Then == nil && (l.Until.IsZero() || earlier.Includes(l.Level)):
		return LevelNone, nil
	case l.Then == nil:
		return earlier, nil
	case l.Until.IsZero():
		return "", Invalid(AccessField, "then says what follows an end, so it needs until")
	case *l.Then != LevelNone && (!slices.Contains(Levels, *l.Then) || l.Then.Includes(l.Level)):
		return "", Invalid(AccessField, "then must be none or a level below %s", l.Level)
	}
	return *l.Then, nil
}

// give refuses what is new and would outlast the actor's own right to change the list.
func (e *accessEdit) give(entry *AccessEntry) error {
	e.entries = append(e.entries, entry)
	if e.oldLines[entry.Subject].gives(entry.Level, entry.EndsAt) {
		return nil
	}
	actor := e.change.Actor
	manages, loses := actor.HoldsUntil(ConnectionsManage, entry.EndsAt)
	end, owns := e.old.HeldUntil(actor, LevelOwn)
	if manages || owns && !Outlasts(entry.EndsAt, end) {
		return nil
	}
	if end.After(loses) {
		loses = end
	}
	const tooLong = "you manage the access list of %s only until %s, so what you give must end by then"
	return Forbidden(tooLong, e.connection.Name, FormatEnd(loses))
}

func (e *accessEdit) store(ctx context.Context) error {
	const remove = "DELETE FROM connection_access WHERE connection_id = ? AND request_ref = ''"
	if _, err := e.change.ExecContext(ctx, remove, e.connection.ID); err != nil || len(e.entries) == 0 {
		return err
	}
	_, err := e.change.NewInsert().Model(&e.entries).Returning("NULL").Exec(ctx)
	return err
}

// ResolveAccess checks one line of an access list and finds its member or role.
func (c *Change) ResolveAccess(ctx context.Context, subject string, level Level) (*AccessEntry, error) {
	found, err := c.findPeople(ctx, []string{subject})
	if err != nil {
		return nil, err
	}
	return c.resolveAccess(found, subject, level)
}

func (c *Change) resolveAccess(found *people, subject string, level Level) (*AccessEntry, error) {
	if err := OneOf(AccessField, level, Levels...); err != nil {
		return nil, err
	}
	entry := &AccessEntry{WorkspaceID: c.Workspace.ID, Level: level}
	if name, isRole := strings.CutPrefix(strings.TrimSpace(subject), RolePrefix); isRole {
		role, err := FindRole(AccessField, found.roles, strings.TrimSpace(name))
		if err != nil {
			return nil, err
		}
		entry.SubjectID, entry.Subject = role.ID, RolePrefix+role.Name
		return entry, nil
	}
	member, err := found.member(subject)
	switch {
	case HasCode(err, CodeInvalid):
		return nil, Invalid(AccessField, "%q is neither a member's address nor %sNAME", Clip(subject, 80), RolePrefix)
	case HasCode(err, CodeNotFound):
		return nil, Invalid(AccessField, "%s", err)
	case err != nil:
		return nil, err
	}
	entry.SubjectID, entry.Subject = member.User.ID, member.User.Email
	return entry, nil
}

// AccessField is the field of an error about an access list.
const AccessField = "access"

// LostAccessField is the field in which an event lists the connections that its member or role had access to.
const LostAccessField = "access"

// dropAccessOfAll takes users or roles off every list, and returns the access that each lost, by their id.
func (c *Change) dropAccessOfAll(ctx context.Context, subjectIDs []string) (map[string][]string, error) {
	var entries []struct{ SubjectID, Access string }
	err := c.NewRaw(`SELECT entry.subject_id, entry.level || ' on ' || connection.name AS access
		FROM connection_access entry JOIN connections connection ON connection.id = entry.connection_id
		WHERE entry.workspace_id = ? AND entry.subject_id IN (?) AND (entry.ends_at IS NULL OR entry.ends_at > ?)
		ORDER BY connection.name, entry.level`, c.Workspace.ID, listOf(c, subjectIDs), c.Now).Scan(ctx, &entries)
	if err != nil {
		return nil, err
	}
	lost := map[string][]string{}
	for _, entry := range entries {
		lost[entry.SubjectID] = append(lost[entry.SubjectID], entry.Access)
	}
	const drop = "DELETE FROM connection_access WHERE workspace_id = ? AND subject_id IN (?)"
	_, err = c.ExecContext(ctx, drop, c.Workspace.ID, listOf(c, subjectIDs))
	return lost, err
}

// withLost adds to the fields of a member or a role the access that it lost.
func withLost(fields Fields, lost []string) Fields {
	if len(lost) > 0 {
		fields[LostAccessField] = strings.Join(slices.Compact(lost), ", ")
	}
	return fields
}
