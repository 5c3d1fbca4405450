package policy

import (
	"slices"
	"time"

	"github.com/behalf-gateway/behalf/models"
)

// ConnectionByID returns the connection with this id, or nil.
func (s *State) ConnectionByID(id string) *Connection {
	for _, connection := range s.Connections {
		if connection.ID == id {
			return connection
		}
	}
	return nil
}

// onLists is as much of the member as an access list looks at. Unlike Actor, it allocates nothing.
func (m *Member) onLists() models.Actor {
	return models.Actor{UserID: m.User.ID, Roles: m.Roles, RoleEnds: m.RoleEnds}
}

// HeldUntil reports whether the member has the level on the connection, and when that ends, or their last role does.
func (s *State) HeldUntil(member *Member, holding models.Holding) (end time.Time, held bool) {
	connection := s.ConnectionByID(holding.ConnectionID)
	if connection == nil || member.HasLapsed() {
		return end, false
	}
	end, held = connection.Access.HeldUntil(member.onLists(), holding.Level)
	return models.Earliest(end, member.LastRoleEnd()), held
}

// GivenBy returns the entry that the request with this ref gave, or nil if that is not in force.
func (s *State) GivenBy(ref string) (*Connection, *models.AccessEntry) {
	for _, connection := range s.Connections {
		for _, entry := range connection.Access {
			if entry.RequestRef == ref && ref != "" {
				return connection, entry
			}
		}
	}
	return nil, nil
}

// MayTakeBack reports whether the actor may end what a request gave this user, without having been asked to decide it.
func (c *Connection) MayTakeBack(userID string, actor models.Actor) bool {
	return actor.UserID == userID || c.Access.IsManagedBy(actor)
}

// RequestKeys returns the Key of each need of a request that the actor meets, so that a query can find those cards.
func (s *State) RequestKeys(actor models.Actor) (keys []string) {
	for _, connection := range s.Connections {
		own := connection.Access.LevelOf(actor)
		for _, level := range models.Levels[:slices.Index(models.Levels, own)+1] {
			holding := models.Holding{ConnectionID: connection.ID, Level: level}
			keys = append(keys, models.Need{Holds: holding}.Key())
			for _, role := range actor.Roles {
				keys = append(keys, models.Need{Holds: holding, RoleID: role.ID}.Key())
			}
		}
	}
	return keys
}

// Gains returns the tools that the member could delegate with this level on the connection, and cannot now.
func (s *State) Gains(member *Member, connection *Connection, level models.Level, now time.Time) (gained []*Tool) {
	had := map[string]bool{}
	for _, tool := range Delegable(s.withOnly(connection, connection.Access), member, now) {
		had[tool.Name] = true
	}
	wider := append(slices.Clone(connection.Access), &models.AccessEntry{SubjectID: member.User.ID, Level: level})
	for _, tool := range Delegable(s.withOnly(connection, wider), member, now) {
		if !had[tool.Name] {
			gained = append(gained, s.ToolsByName[tool.Name])
		}
	}
	return gained
}

// withOnly supposes that the connection is the only source of tools, and has this access list.
func (s *State) withOnly(connection *Connection, access models.AccessList) *State {
	supposed, only := *s, &Connection{Connection: connection.Connection, Access: access, Accounts: connection.Accounts}
	supposed.Connections, supposed.ToolsByName = []*Connection{only}, map[string]*Tool{}
	for _, tool := range connection.Tools {
		if s.ToolsByName[tool.Name] == tool {
			moved := *tool
			moved.Connection = only
			only.Tools, supposed.ToolsByName[tool.Name] = append(only.Tools, &moved), &moved
		}
	}
	supposed.Tools = only.Tools
	return &supposed
}
