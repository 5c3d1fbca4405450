package models

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/uptrace/bun"
)

// factScope is the facts of one kind that an event may have changed. In where, ?0 is the workspace and ?1 the targets.
type factScope struct {
	kind  FactKind
	where string
	// userIn is set if the scope is just the facts that have one of the targets, as a user, in this field.
	userIn factField
}

type factField int

const (
	noField factField = iota
	ownerField
	subjectField
)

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
	rolesOfUsers         = factScope{FactRole, "owner_id IN " + usersNamed, ownerField}
	suspensionsOfUsers   = factScope{FactSuspension, "owner_id IN " + usersNamed, ownerField}
	entriesOfUsers       = factScope{FactEntry, "subject_id IN " + usersNamed, subjectField}
	entriesOfConnections = factScope{FactEntry, "owner_id IN " + connectionsNamed, noField}
	entriesOfGoneRoles   = factScope{FactEntry, "subject_id IN " + deletedRoles, noField}
	namedConnections     = factScope{FactConnection, "owner_id IN " + connectionsNamed, noField}
	allRoleNames         = factScope{FactRoleName, anyOwner, noField}
	allSuspensions       = factScope{FactSuspension, anyOwner, noField}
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
		openedBy := func(fact Fact) string { return cmp.Or(approvers[fact.RequestRef], s.by) }
		open, present, err := c.readScope(ctx, s.factScope, targets[s])
		if err != nil {
			return err
		}
		if err := c.recordFacts(ctx, open, present, openedBy); err != nil {
			return err
		}
	}
	return nil
}

// readScope returns the scope's open records, and its facts as they are now.
func (c *Change) readScope(
	ctx context.Context, scope factScope, targets []string,
) (open []*FactRecord, present []Fact, err error) {
	filter, isOutside := c.narrow(scope, targets)
	open, err = selectFactRecords(ctx, c, c.Workspace.ID, scope.kind, bun.SafeQuery("closed_at = 0 AND ?", filter))
	if err != nil {
		return nil, nil, err
	}
	present, err = selectPresentFacts(ctx, c, c.Workspace.ID, scope.kind, filter)
	open = slices.DeleteFunc(open, func(record *FactRecord) bool { return isOutside(record.Fact) })
	return open, slices.DeleteFunc(present, isOutside), err
}

// narrow returns what to read, and what to leave out of that. It is faster to read all than to look up many users.
func (c *Change) narrow(scope factScope, targets []string) (_ factFilter, isOutside func(Fact) bool) {
	isUnknown := func(email string) bool { return c.userIDs[email] == "" }
	if scope.userIn == noField || len(targets) <= mostToPick || slices.ContainsFunc(targets, isUnknown) {
		return bun.SafeQuery(scope.where, c.Workspace.ID, bun.List(targets)), func(Fact) bool { return false }
	}
	isTarget := make(map[string]bool, len(targets))
	for _, email := range targets {
		isTarget[c.userIDs[email]] = true
	}
	if scope.userIn == subjectField {
		return everyFact, func(fact Fact) bool { return !isTarget[fact.SubjectID] }
	}
	return everyFact, func(fact Fact) bool { return !isTarget[fact.OwnerID] }
}

// memberEvent is newEvent about a member, whose id it keeps for narrow.
func (c *Change) memberEvent(action string, user *User, before, after Fields) *AdminEvent {
	if c.userIDs == nil {
		c.userIDs = map[string]string{}
	}
	c.userIDs[user.Email] = user.ID
	return c.newEvent(action, user.Email, before, after)
}

// recordFacts closes the records whose facts are gone, and opens one for each new fact.
func (c *Change) recordFacts(
	ctx context.Context, open []*FactRecord, present []Fact, openedBy func(Fact) string,
) error {
	gone, added := CompareFacts(open, present)
	now := c.Now.UnixMicro()
	if len(gone) > 0 {
		ids := make([]int64, len(gone))
		for i, record := range gone {
			ids[i] = record.ID
		}
		const closeRecords = "UPDATE access_history SET closed_at = ? WHERE id IN (?)"
		if _, err := c.ExecContext(ctx, closeRecords, now, listOf(c, ids)); err != nil {
			return err
		}
	}
	// Those that are alike then come together, and are stored faster.
	slices.SortStableFunc(added, func(a, b Fact) int { return cmp.Compare(a.EndsAt, b.EndsAt) })
	records := make([]*FactRecord, len(added))
	for i, fact := range added {
		records[i] = &FactRecord{WorkspaceID: c.Workspace.ID, Fact: fact, OpenedAt: now, OpenedBy: openedBy(fact)}
	}
	return InsertFacts(ctx, c, records)
}
