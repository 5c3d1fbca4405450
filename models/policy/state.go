package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/redact"
)

// State is everything about one workspace that a decision can depend on, at one version.
// It is shared between calls and never modified.
type State struct {
	Workspace   *models.Workspace
	Roles       []*models.Role
	Members     map[string]*Member       // by user id
	Roster      []*Member                // the same, by address
	Bans        map[string][]*models.Ban // by user id, including ended ones
	Connections []*Connection            // by name
	Tools       []*Tool                  // built in first, then by connection and name
	ToolsByName map[string]*Tool
	Search      Search
	Rules       []*Rule // by name
	Allowances  []*models.Allowance
	Listings    models.Listings
	Bots        []*models.Bot // by name
	Signers     Signers
	// Unoffered is the names of the built-in tools that are absent because Pages is off.
	Unoffered []string
	// RegisteredClients is the ids of the clients that an admin registered.
	RegisteredClients []string
	// Until is when the first of its roles and access-list entries ends, or zero. It must then be read again.
	Until time.Time

	MemberPauses models.MemberPauses
}

// HoldsAt reports whether none of the state's roles and entries has ended.
func (s *State) HoldsAt(now time.Time) bool { return !models.HasEnded(s.Until, now) }

// Signers is who could sign an approval. It is known only if a rule or a connection asks for a passkey.
// No decision depends on it.
type Signers struct {
	// Obstacle says why nobody can, at the address where the server last ran. It is empty if passkeys work there.
	Obstacle string
	// HasKey is by user id. It is nil if that is not known.
	HasKey map[string]bool
}

// LacksKey reports whether the user is known to have no passkey.
func (s Signers) LacksKey(userID string) bool { return s.HasKey != nil && !s.HasKey[userID] }

// Member is a member with what the gates ask about them.
type Member struct {
	*models.Member
	Permissions models.PermissionSet
	Delegation  *models.Delegation // nil if never set
}

// Connection is a connection with its access list and tools.
type Connection struct {
	*models.Connection
	Access models.AccessList
	// Accounts is who has connected their own, by user id.
	Accounts map[string]*models.PersonalCredential
	// Tools includes its resources, prompts and instructions.
	Tools []*Tool

	resources resourceIndex
}

// Confirmation is how a tool previews a call before it runs on mcp.
type Confirmation string

// The modes of confirmation.
const (
	ConfirmNone  Confirmation = ""
	ConfirmLocal Confirmation = "local" // built from the arguments, with no dispatch
	ConfirmRoute Confirmation = "route" // the route does a dry run
)

// Tool is a built-in or a connection's tool, with an admin's settings applied. A resource or a prompt is one that reads.
type Tool struct {
	ID           string
	Name         string
	UpstreamName string
	Title        string
	Description  string
	Connection   *Connection // nil if built in
	State        models.ToolState
	Effect       models.Effect
	Risk         models.Risk
	Surfaces     []models.Surface
	Confirm      Confirmation
	Exempt       string // why a tool that would need confirmation has none

	Kind models.OfferKind
	// Key is a resource's URI, a template's text or a prompt's name, as its server knows it.
	Key string
	// Unlisted marks a view that only a tool names. ListedLive marks links that include a member's own list.
	Unlisted, ListedLive bool
	// Dormant marks a resource or a template that its server does not list. It opens no URI, but still governs
	// those that another entry opens.
	Dormant bool

	// Mended says how its definition was changed for clients. It is nil for all but a connection's tool.
	Mended func() []string

	// Settings is what an admin has stored for the tool; the fields above are its effect.
	Settings models.ToolSettings
	// Possible is the surfaces that an admin may put it on.
	Possible []models.Surface
	// NeedsPerson marks a built-in tool that stays off mcp, and high risk.
	NeedsPerson bool
	// Ungated marks a tool that needs no delegation, and to which no rule applies: they have their say on the
	// calls that it finds or asks after.
	Ungated bool
	// AsksAfterCard marks the tool that answers with a card's outcome.
	AsksAfterCard bool
	// ReadPermission is what it takes to see the data that a built-in tool changes.
	ReadPermission models.Permission
	// Permission is the one that a built-in tool's route declares.
	Permission models.Permission
	Schema     *Schema
	// Operation is an OpenAPI tool's accepted definition, which says what is sent.
	Operation jsontext.Value
	// Listing returns the tool's entry in tools/list.
	Listing func() jsontext.Value
	// Masked returns the keys that its schemas or an admin mark as secret.
	Masked func() rawjson.Names
	// Redact is what its connection's list and its own hide from agents, or nil.
	Redact *redact.Set
}

// SourceID is the id of the tool's connection, or models.BuiltInSource.
func (t *Tool) SourceID() string {
	if t.Connection == nil {
		return models.BuiltInSource
	}
	return t.Connection.ID
}

// IsAdjustable reports whether an admin may set its effect and its confirmation, as for a connection's own tool.
func (t *Tool) IsAdjustable() bool { return t.Connection != nil && t.Kind == models.OfferTool }

// VisibleOn reports whether an admin lets the surface see the tool.
func (t *Tool) VisibleOn(surface models.Surface) bool { return slices.Contains(t.Surfaces, surface) }

// NeededLevel is the connection access that a call needs.
func (t *Tool) NeededLevel() models.Level {
	if t.Effect == models.EffectRead {
		return models.LevelView
	}
	return models.LevelEdit
}

// Binding digests the tool as it is defined and where it goes. A preview, a card or an allowance holds only while it does.
func (t *Tool) Binding() string {
	var revision int64
	if t.Connection != nil {
		revision = t.Connection.Revision
	}
	return models.Digest(fmt.Sprint(t.ID, revision, t.Effect, rawjson.Digest(t.Schema.JSON)) + string(t.Operation))
}

// IsUntrusted reports whether strangers may have written what the tool returns.
func (t *Tool) IsUntrusted() bool {
	return t.Settings.Untrusted || t.Connection != nil && t.Connection.Untrusted
}

// ToolNamed returns the connection's tool with this upstream name, or nil.
func (c *Connection) ToolNamed(upstreamName string) *Tool {
	if i := slices.IndexFunc(c.Tools, func(tool *Tool) bool { return tool.UpstreamName == upstreamName && tool.Kind == models.OfferTool }); i >= 0 {
		return c.Tools[i]
	}
	return nil
}

// Source names where the tool comes from.
func (t *Tool) Source() string {
	if t.Connection == nil {
		return "Built in"
	}
	return t.Connection.Name
}

// MemberAt returns the member with this address, in any case, or nil.
func (s *State) MemberAt(email string) *Member {
	i, found := slices.BinarySearchFunc(s.Roster, strings.ToLower(strings.TrimSpace(email)), func(m *Member, email string) int { return strings.Compare(m.User.Email, email) })
	if !found {
		return nil
	}
	return s.Roster[i]
}

// List is the member's delegation, which is everything if they never set one.
func (m *Member) List() *models.Delegation {
	if m.Delegation == nil {
		return &models.Delegation{UserID: m.User.ID, Scope: models.Everything()}
	}
	return m.Delegation
}

// Holds reports whether the member has the role with this id.
func (m *Member) Holds(roleID string) bool {
	return slices.ContainsFunc(m.Roles, func(role *models.Role) bool { return role.ID == roleID })
}

// Holders counts the members who have the role with this id.
func (s *State) Holders(roleID string) (count int) {
	for _, member := range s.Roster {
		if member.Holds(roleID) {
			count++
		}
	}
	return count
}

// ActiveBan returns a ban that blocks the user at that moment, or nil.
func (s *State) ActiveBan(userID string, now time.Time) *models.Ban {
	if bans := s.activeBans(userID, now); len(bans) > 0 {
		return bans[0]
	}
	return nil
}

// IsActive reports whether a member is not banned or suspended, and still has a role.
func (s *State) IsActive(member *Member, now time.Time) bool {
	return !member.Suspended && !member.HasLapsed() && s.ActiveBan(member.User.ID, now) == nil
}

func (s *State) activeBans(userID string, now time.Time) (active []*models.Ban) {
	for _, ban := range s.Bans[userID] {
		if ban.ActiveAt(now) {
			active = append(active, ban)
		}
	}
	return active
}

// Connection returns the connection with this name, or nil.
func (s *State) Connection(name string) *Connection {
	for _, connection := range s.Connections {
		if connection.Name == name {
			return connection
		}
	}
	return nil
}

// ConnectionsKnownTo returns the connections that the actor may be told about.
func (s *State) ConnectionsKnownTo(actor models.Actor) []*Connection {
	return slices.DeleteFunc(slices.Clone(s.Connections), func(c *Connection) bool {
		return !actor.SeesAllConnections() && c.Access.LevelOf(actor) == models.LevelNone
	})
}

// InState returns all that the connection offers that is in any of these states.
func (c *Connection) InState(states ...models.ToolState) []*Tool {
	return slices.DeleteFunc(slices.Clone(c.Tools), func(tool *Tool) bool { return tool.Dormant || !slices.Contains(states, tool.State) })
}

// Withheld returns what it offers that is not served.
func (c *Connection) Withheld() []*Tool {
	return c.InState(models.ToolNew, models.ToolChanged, models.ToolUnusable)
}

// CountTools counts the connection's tools that are in any of these states, and none of its resources or prompts.
func (c *Connection) CountTools(states ...models.ToolState) int {
	return len(OfKind(c.InState(states...), models.OfferTool))
}

// OfKind returns those of the tools that are of this kind.
func OfKind(tools []*Tool, kind models.OfferKind) []*Tool {
	return slices.DeleteFunc(slices.Clone(tools), func(tool *Tool) bool { return tool.Kind != kind })
}

// Summary counts them by kind, as in "13 tools and 4 prompts".
func Summary(tools []*Tool) string {
	names := make([]string, len(tools))
	for i, tool := range tools {
		names[i] = tool.Name
	}
	return models.CountNames(names)
}

// UsableAccounts returns the members' own accounts that the system has not rejected, in no order.
func (c *Connection) UsableAccounts() []*models.PersonalCredential {
	accounts := slices.Collect(maps.Values(c.Accounts))
	return slices.DeleteFunc(accounts, func(account *models.PersonalCredential) bool { return !account.IsUsable() })
}

// Lister is the member as whom a connection's tools are listed: the named one, or else the first who connected. It may be nil.
func (s *State) Lister(c *Connection) *models.User {
	member := s.MemberAt(c.Identity.ListAs)
	if accounts := c.UsableAccounts(); c.Identity.IsPersonal() && c.Identity.ListAs == "" && len(accounts) > 0 {
		first := slices.MinFunc(accounts, func(a, b *models.PersonalCredential) int { return a.CreatedAt.Compare(b.CreatedAt) })
		member = s.Members[first.UserID]
	}
	if member == nil {
		return nil
	}
	return member.User
}
