package api

import (
	"cmp"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

// Connection is what an agent may know of a connection. It is built field by field, so that no address or secret can slip in.
type Connection struct {
	Name        string             `json:"name"`
	Kind        models.Kind        `json:"kind"`
	Environment models.Environment `json:"environment"`
	Access      models.Level       `json:"access"` // the caller's, or "none"
	Disabled    bool               `json:"disabled"`
}

func (r *Request) describe(c *policy.Connection) Connection {
	return Connection{c.Name, c.Kind, c.Environment, cmp.Or(c.Access.LevelOf(r.Actor), "none"), c.Disabled}
}

// ConnectionList is the connections that the caller may know of.
type ConnectionList struct {
	Connections []Connection `json:"connections"`
}

// ListConnections lists connections.
func ListConnections(r *Request, _ struct{}) (list ConnectionList, _ error) {
	for _, connection := range r.State.ConnectionsKnownTo(r.Actor) {
		list.Connections = append(list.Connections, r.describe(connection))
	}
	return list, nil
}

// ConnectionName names a connection.
type ConnectionName struct {
	Name string `json:"name"`
}

// ConnectionDetail is a connection with its health, and those of its tools that the caller's agents can use.
type ConnectionDetail struct {
	Connection
	Health string   `json:"health"`
	Tools  []string `json:"tools"`
}

// GetConnection describes one connection.
func GetConnection(r *Request, in ConnectionName) (ConnectionDetail, error) {
	connection, err := r.State.KnownConnection(r.Actor, in.Name)
	if err != nil {
		return ConnectionDetail{}, err
	}
	detail := ConnectionDetail{Connection: r.describe(connection), Health: "unknown"}
	for _, tool := range policy.ListFor(r.State, r.Actor.UserID, r.Actor.ToolSurface(""), time.Now()) {
		if tool.Connection == connection && tool.Kind == models.OfferTool {
			detail.Tools = append(detail.Tools, tool.Name)
		}
	}
	health, err := models.ListHealth(r.ctx, r.DB, r.Session.WorkspaceID)
	if seen := health[connection.ID]; seen != nil && seen.Healthy {
		detail.Health = "healthy"
	} else if seen != nil {
		detail.Health = "failing"
	}
	return detail, err
}
