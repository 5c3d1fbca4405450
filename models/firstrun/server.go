package firstrun

import (
	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

// ServerState is how near a connection is to serving tools.
type ServerState int

// The states, from the furthest to the nearest.
const (
	ServerNone ServerState = iota
	ServerDisabled
	ServerEmpty // it answered, with no tool that can be served
	ServerFailing
	ServerUnlisted
	ServerAwaitsAccount // its tools are listed as a member, and none has connected theirs
	ServerAwaitsReview
	ServerReady
)

// Server is a connection's name with its state.
type Server struct {
	Name  string
	State ServerState
}

func furthestServer(connections []*policy.Connection, health map[string]*models.Health) (furthest Server) {
	for _, connection := range connections {
		if state := stateOf(connection, health[connection.ID]); state > furthest.State {
			furthest = Server{connection.Name, state}
		}
	}
	return furthest
}

func stateOf(c *policy.Connection, health *models.Health) ServerState {
	switch {
	case c.Disabled:
		return ServerDisabled
	case c.DiscoveredAt.IsZero() && c.Identity.IsPersonal() && len(c.UsableAccounts()) == 0:
		return ServerAwaitsAccount
	case health != nil && !health.Healthy:
		return ServerFailing
	case c.CountTools(models.ToolAccepted) > 0:
		return ServerReady
	case c.CountTools(models.ToolNew, models.ToolChanged) > 0:
		return ServerAwaitsReview
	case c.DiscoveredAt.IsZero():
		return ServerUnlisted
	}
	return ServerEmpty
}
