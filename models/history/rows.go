package history

import (
	"cmp"
	"slices"
	"time"

	"github.com/behalf-gateway/behalf/models"
)

// Row is one member's access to one connection by one route, for as long as nothing about it changed.
type Row struct {
	User        *models.User
	Connection  string
	Environment models.Environment
	Level       models.Level
	// Role and Request name the route. With neither, it is the member's own entry.
	Role, Request string
	// GrantedBy is who completed the route. It is empty if that is not known.
	GrantedBy string
	// Calls is those of the report's period. A call counts in one row.
	Calls int64
	// Counted is false if Calls may be too low, or the reader may not know it.
	Counted bool
	// Unused marks standing access to production, whose member sent the connection no call for UnusedAfter.
	Unused bool

	during interval
}

// From is when the access began, which may be before the report's period.
func (r *Row) From() time.Time { return timeOf(r.during.from) }

// Until is when it ended or is due to. It is zero for standing access.
func (r *Row) Until() time.Time { return timeOf(r.during.until) }

// Via names the route.
func (r *Row) Via() string {
	switch {
	case r.Request != "":
		return "request:" + r.Request
	case r.Role != "":
		return models.RolePrefix + r.Role
	}
	return "entry"
}

// Subject is the line of the access list that the route goes through.
func (r *Row) Subject() string {
	if r.Role != "" {
		return models.RolePrefix + r.Role
	}
	return r.User.Email
}

// tenure is a time during which a member was, or held, the subject of entries.
type tenure struct {
	during interval
	by     string
	roleID string // empty for the member themselves
}

// rowsOf returns a member's rows that meet the period, by connection and then by their start.
func (f *facts) rowsOf(user *models.User, period interval) (rows []*Row) {
	for _, t := range tenuresOf(f.roles[user.ID]) {
		for _, entry := range f.entries[cmp.Or(t.roleID, user.ID)] {
			if t.during.meets(heldDuring(entry)) {
				rows = f.appendRoute(rows, user, t, entry, period)
			}
		}
	}
	slices.SortFunc(rows, func(a, b *Row) int {
		if a.Connection != b.Connection {
			return cmp.Compare(a.Connection, b.Connection)
		}
		return cmp.Or(
			cmp.Compare(a.during.from, b.during.from), cmp.Compare(a.Role, b.Role), cmp.Compare(a.Request, b.Request),
			cmp.Compare(a.Level, b.Level), cmp.Compare(a.during.until, b.during.until),
		)
	})
	return rows
}

// tenuresOf returns one for each of a member's roles, which are oldest first, and one for each unbroken time in which
// they held any. Without a role, their own entries give them nothing.
func tenuresOf(roles []*models.FactRecord) []tenure {
	var own, ofRoles []tenure
	for _, role := range roles {
		held := heldDuring(role)
		if held.isEmpty() {
			continue
		}
		ofRoles = append(ofRoles, tenure{held, role.OpenedBy, role.SubjectID})
		if last := len(own) - 1; last >= 0 && held.from <= own[last].during.until {
			own[last].during.until = max(own[last].during.until, held.until)
		} else {
			own = append(own, tenure{during: held})
		}
	}
	return append(own, ofRoles...)
}

// appendRoute cuts a route wherever its connection changed, and wherever its member was banned or suspended.
func (f *facts) appendRoute(
	rows []*Row, user *models.User, t tenure, entry *models.FactRecord, period interval,
) []*Row {
	row := Row{User: user, Level: entry.Level, Request: entry.RequestRef, GrantedBy: entry.OpenedBy}
	if t.roleID != "" && t.during.from > entry.OpenedAt {
		row.GrantedBy = t.by
	}
	route := t.during.within(heldDuring(entry))
	for _, connection := range f.connections[entry.OwnerID] {
		open := route.within(heldDuring(connection))
		if connection.Disabled || !open.meets(period) {
			continue
		}
		row.Connection, row.Environment = connection.Name, connection.Environment
		for _, part := range open.without(f.barred[user.ID]) {
			if part.meets(period) {
				row.during, row.Role = part, f.roleName(t.roleID, min(part.until, period.until))
				rows = append(rows, new(row))
			}
		}
	}
	return rows
}

// slack is how far outside its row a call may begin. A change is dated when it starts and holds once it commits,
// and a call that it overtakes is decided again.
const slack = int64(time.Minute / time.Microsecond)

// countCalls gives each of a member's calls to one of their rows for its connection.
func countCalls(rows []*Row, calls []int64) {
	for _, at := range calls {
		if row := rowFor(rows, at); row != nil {
			row.Calls++
		}
	}
}

// rowFor is the row with the highest level at that moment, and of several the oldest. Without one, it is the nearest.
func rowFor(rows []*Row, at int64) (best *Row) {
	nearest := slack
	for _, row := range rows {
		distance := row.during.distance(at)
		if distance < nearest || distance == nearest && best != nil && !best.Level.Includes(row.Level) {
			best, nearest = row, distance
		}
	}
	return best
}
