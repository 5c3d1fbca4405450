package policy

import "github.com/behalf-gateway/behalf/models"

// OpensTo reports whether the actor may see the connection's settings, access list and every tool.
func (c *Connection) OpensTo(actor models.Actor) bool {
	return actor.SeesAllConnections() || c.Access.LevelOf(actor) == models.LevelOwn
}

// KnownConnection returns a connection that the actor may be told about. Any other is as absent.
func (s *State) KnownConnection(actor models.Actor, name string) (*Connection, error) {
	for _, connection := range s.ConnectionsKnownTo(actor) {
		if connection.Name == name {
			return connection, nil
		}
	}
	return nil, models.NotFound("there is no connection named %q that your user may know of", name)
}

// OpenConnection returns a connection that opens to the actor. Any other is as absent.
func (s *State) OpenConnection(actor models.Actor, name string) (*Connection, error) {
	connection := s.Connection(name)
	if connection == nil || !connection.OpensTo(actor) {
		return nil, models.NotFound("there is no connection of that name that you may open")
	}
	return connection, nil
}
