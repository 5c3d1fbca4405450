package models

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"time"
)

// The longest that a request may ask for: unless its connection says otherwise, and at most.
const (
	DefaultRequestMax = 8 * time.Hour
	LongestRequestMax = 90 * 24 * time.Hour
)

const maxRequestApprovers = 10

// RequestTerms say how members may ask for access to a connection. The zero value is the default.
type RequestTerms struct {
	Off     bool          `json:"off,omitempty"`
	Max     time.Duration `json:"max,omitempty"`
	RoleID  string        `json:"roleId,omitempty"` // empty if the connection's owners decide
	Count   int           `json:"count,omitempty"`
	Passkey bool          `json:"passkey,omitempty"`
}

// Longest is the most that a request may ask for.
func (t RequestTerms) Longest() time.Duration { return cmp.Or(t.Max, DefaultRequestMax) }

// RequestNeed is whose approval a request for this level needs. They must hold that level themselves.
func (c *Connection) RequestNeed(level Level, roles []*Role) Need {
	terms := c.Requests
	need := Need{RoleID: terms.RoleID, Count: max(terms.Count, 1), Passkey: terms.Passkey}
	need.Holds = Holding{ConnectionID: c.ID, Connection: c.Name, Level: LevelOwn}
	if i := slices.IndexFunc(roles, func(role *Role) bool { return role.ID == terms.RoleID }); i >= 0 {
		need.Role, need.Holds.Level = roles[i].Name, level
	}
	return need
}

// Holding is a level on a connection.
type Holding struct {
	ConnectionID string `json:"connectionId"`
	Connection   string `json:"connection"`
	Level        Level  `json:"level"`
}

// RequestFields describes the connection's terms for the trail.
func (c *Connection) RequestFields(roles []*Role) Fields {
	if c.Requests.Off {
		return Fields{"requests": "off"}
	}
	need, approvers := c.RequestNeed(LevelView, roles), "an owner"
	if need.RoleID != "" {
		approvers = Need{RoleID: need.RoleID, Role: need.Role, Count: need.Count}.Who()
	}
	return Fields{
		"requests": "on", "max": FormatDuration(c.Requests.Longest()), "approvers": approvers,
		"passkey": strconv.FormatBool(need.Passkey),
	}
}

// SetRequestTerms changes how access to the connection is requested. What was already granted stays.
func (c *Change) SetRequestTerms(ctx context.Context, connection *Connection, terms RequestTerms) error {
	if err := c.Actor.Require(ConnectionsManage); err != nil {
		return err
	}
	roles, err := ListRoles(ctx, c, c.Workspace.ID)
	if err != nil {
		return err
	}
	changed := *connection
	if changed.Requests, err = terms.cleaned(roles); err != nil {
		return err
	}
	before, after := connection.RequestFields(roles), changed.RequestFields(roles)
	if maps.Equal(before, after) {
		return nil
	}
	if _, err := c.NewUpdate().Model(&changed).Column("requests").WherePK().Exec(ctx); err != nil {
		return err
	}
	return c.Record(ctx, "connection.requests", connection.Name, before, after)
}

func (t RequestTerms) cleaned(roles []*Role) (RequestTerms, error) {
	isNamed := func(role *Role) bool { return role.ID == t.RoleID }
	switch {
	case t.Off:
		return RequestTerms{Off: true}, nil
	case t.Max != 0 && (t.Max < time.Second || t.Max > LongestRequestMax):
		return t, Invalid("max", "max must be between 1s and %s", FormatDuration(LongestRequestMax))
	case t.RoleID == "":
		t.Count = 0
	case !slices.ContainsFunc(roles, isNamed):
		return t, Invalid("approvers", "there is no such role: the roles are %s", RoleNames(roles))
	case t.Count < 1 || t.Count > maxRequestApprovers:
		return t, Invalid("count", "the count of approvers must be between 1 and %d", maxRequestApprovers)
	}
	if t.Max == DefaultRequestMax {
		t.Max = 0
	}
	return t, nil
}
