package models

import (
	"cmp"
	"context"
	"strings"

	"github.com/uptrace/bun"
)

// factScope is the facts of one kind that an event may have changed. In where, ?0 is the workspace and ?1 the targets.
type factScope struct {
	kind  FactKind
	where string
}

const (
	usersNamed = "(SELECT id FROM users WHERE email IN (?1))"
	// A connection that was just deleted is only in the history.
	connectionsNamed = `(SELECT id FROM connections WHERE workspace_id = ?0 AND name IN (?1) UNION
		SELECT owner_id FROM access_history WHERE workspace_id = ?0 AND kind = 'connection' AND name IN (?1))`
	deletedRoles = `(SELECT owner_id FROM access_history WHERE workspace_id = ?0 AND kind = 'role_name'
		EXCEPT SELECT id FROM roles WHERE workspace_id = ?0)`
	anyOwner = "workspace_id = ?0"
)

var (
	rolesOfUsers         = factScope{FactRole, "owner_id IN " + usersNamed}
	suspensionsOfUsers   = factScope{FactSuspension, "owner_id IN " + usersNamed}
	entriesOfUsers       = factScope{FactEntry, "subject_id IN " + usersNamed}
	entriesOfConnections = factScope{FactEntry, "owner_id IN " + connectionsNamed}
	entriesOfGoneRoles   = factScope{FactEntry, "subject_id IN " + deletedRoles}
	namedConnections     = factScope{FactConnection, "owner_id IN " + connectionsNamed}
	allRoleNames         = factScope{FactRoleName, anyOwner}
	allSuspensions       = factScope{FactSuspension, anyOwner}
)

// scopesByAction says where to look after an event, by its action or else by the action's noun.
var scopesByAction = map[string][]factScope{
	"member":            {rolesOfUsers, suspensionsOfUsers},
	"member.remove":     {rolesOfUsers, suspensionsOfUsers, entriesOfUsers},
	"user":              {suspensionsOfUsers},
	"sso":               {allSuspensions},
	"role":              {allRoleNames},
	"role.delete":       {allRoleNames, entriesOfGoneRoles},
	"workspace.create":  {allRoleNames},
	"access":            {entriesOfConnections},
	"connection":        {namedConnections},
	"connection.access": {entriesOfConnections},
	"connection.delete": {namedConnections, entriesOfConnections},
}

func scopesOf(action string) []factScope {
	if scopes, isListed := scopesByAction[action]; isListed {
		return scopes
	}
	noun, _, _ := strings.Cut(action, ".")
	return scopesByAction[noun]
}

// keepHistory brings access_history up to date with the change. The events only say where to look and who acted:
// what changed is read from the tables. So it costs as much as the change touched, whatever the workspace's size.
func (c *Change) keepHistory(ctx context.Context) error {
	type search struct {
		factScope
		by string
	}
	var searches []search
	targets, approvers := map[search][]string{}, map[string]string{}
	for _, event := range c.Events {
		by, _ := event.By()
		for _, scope := range scopesOf(event.Action) {
			s := search{scope, by}
			if targets[s] == nil {
				searches = append(searches, s)
			}
			targets[s] = append(targets[s], event.Target)
		}
		if event.Action == GrantEvent {
			approvers[event.After["request"]] = event.After["approvedBy"]
		}
	}
	for _, s := range searches {
		filter := bun.SafeQuery(s.where, c.Workspace.ID, bun.List(targets[s]))
		openedBy := func(fact Fact) string { return cmp.Or(approvers[fact.RequestRef], s.by) }
		if err := c.recordFacts(ctx, s.kind, filter, openedBy); err != nil {
			return err
		}
	}
	return nil
}

// recordFacts closes the records whose facts are gone, and opens one for each new fact.
func (c *Change) recordFacts(ctx context.Context, kind FactKind, filter factFilter, openedBy func(Fact) string) error {
	open, err := selectFactRecords(ctx, c, c.Workspace.ID, kind, bun.SafeQuery("closed_at = 0 AND ?", filter))
	if err != nil {
		return err
	}
	present, err := selectPresentFacts(ctx, c, c.Workspace.ID, kind, filter)
	if err != nil {
		return err
	}
	gone, added := CompareFacts(open, present)
	now := c.Now.UnixMicro()
	if len(gone) > 0 {
		ids := make([]int64, len(gone))
		for i, record := range gone {
			ids[i] = record.ID
		}
		const closeRecords = "UPDATE access_history SET closed_at = ? WHERE id IN (?)"
		if _, err := c.ExecContext(ctx, closeRecords, now, bun.List(ids)); err != nil {
			return err
		}
	}
	records := make([]*FactRecord, len(added))
	for i, fact := range added {
		records[i] = &FactRecord{WorkspaceID: c.Workspace.ID, Fact: fact, OpenedAt: now, OpenedBy: openedBy(fact)}
	}
	return InsertFacts(ctx, c, records)
}
