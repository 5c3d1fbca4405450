package models

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/uptrace/bun"
)

// Surface is where a call or a change comes from.
type Surface string

// Tools are offered on the first three. Changes also come through the others.
const (
	SurfaceMCP       Surface = "mcp"
	SurfaceAssistant Surface = "assistant"
	SurfaceReader    Surface = "reader"
	SurfaceBrowser   Surface = "browser"
	SurfaceCLI       Surface = "cli"
	SurfaceServer    Surface = "server"
)

// Actor is who makes a change or reads a page, with their rights in one workspace.
type Actor struct {
	UserID      string // empty for the command line and the server itself
	Email       string
	Surface     Surface
	Operator    bool
	Roles       []*Role
	RoleEnds    map[string]time.Time // by role id
	Permissions PermissionSet
}

const operatorName = "operator"

// Operator is whoever runs a command, or the server acting on stored instructions.
func Operator(surface Surface) Actor {
	return Actor{Email: operatorName, Surface: surface, Operator: true, Permissions: AllPermissions()}
}

// Can reports whether the actor holds the permission.
func (a Actor) Can(permission Permission) bool { return a.Permissions.Has(permission) }

// Require refuses an actor who lacks the permission.
func (a Actor) Require(permission Permission) error {
	if !a.Can(permission) {
		return Forbidden("your role does not have the %s permission", permission)
	}
	return nil
}

// SeesAllConnections reports whether the actor may know of connections whose access list they are not on.
func (a Actor) SeesAllConnections() bool {
	return a.Can(AccessRead) || a.Can(ConnectionsManage) || a.Can(ToolsManage)
}

// RequireExport refuses an actor who may not see all that a workspace's export holds.
func (a Actor) RequireExport() error {
	if missing := a.Lacks(slices.Concat(PermissionSet{SettingsManage}, exportNeeds)); len(missing) > 0 {
		return Forbidden("an export holds what your role may not see: it lacks %s", missing)
	}
	return nil
}

// IsAgent reports whether the actor is a user's agent rather than the user.
func (a Actor) IsAgent() bool { return a.Surface == SurfaceMCP || a.Surface == SurfaceAssistant }

// ToolSurface is the surface that the actor is told about when they ask of this one. An agent hears only of its own.
func (a Actor) ToolSurface(asked Surface) Surface {
	if a.IsAgent() {
		return a.Surface
	}
	return cmp.Or(asked, SurfaceMCP)
}

// LoadActor returns the user's present rights in the workspace. A banned, suspended or lapsed member has none.
func LoadActor(ctx context.Context, q Querier, workspaceID, userID string, surface Surface) (Actor, error) {
	member, err := GetMember(ctx, q, workspaceID, userID)
	if HasCode(err, CodeNotFound) {
		return Actor{}, Forbidden("you are not a member of this workspace")
	} else if err != nil {
		return Actor{}, err
	}
	if member.Suspended {
		return Actor{}, Forbidden("you are suspended until you sign on through the provider again")
	}
	if member.HasLapsed() {
		return Actor{}, Forbidden("your roles in this workspace have ended: ask an admin for one")
	}
	bans, err := activeBans(ctx, q, workspaceID, userID)
	if err != nil {
		return Actor{}, err
	}
	if len(bans) > 0 {
		return Actor{}, Forbidden("you are banned from this workspace %s", bans[0].Until())
	}
	return member.Actor(surface), nil
}

// Change is a transaction on one workspace. Changes to a workspace run one at a time.
type Change struct {
	bun.Tx
	Workspace *Workspace
	Actor     Actor
	Now       time.Time
	// Events are the admin events recorded so far.
	Events []*AdminEvent

	accessChanged, hadAdmin bool
	// userIDs is by address, and has those whom memberEvent has named.
	userIDs map[string]string
	// timedFacts is the history's facts that have an end, once requireGivenBefore has read them.
	timedFacts map[Fact]bool
}

// Change runs fn as the actor. If fn changed access, the workspace's version advances
// in the same commit, which retires every cached snapshot on every replica.
func (db *DB) Change(ctx context.Context, workspaceID string, actor Actor, fn func(*Change) error) error {
	return db.Write(ctx, func(ctx context.Context, tx bun.Tx) error {
		change, err := beginChange(ctx, tx, workspaceID, actor)
		if err != nil {
			return err
		}
		return change.run(ctx, fn)
	})
}

// ErrRollBack is returned from a change's function to discard the change without failing it.
var ErrRollBack = errors.New("rolled back on purpose")

// IgnoreRollBack maps ErrRollBack to success.
func IgnoreRollBack(err error) error {
	if errors.Is(err, ErrRollBack) {
		return nil
	}
	return err
}

func beginChange(ctx context.Context, tx bun.Tx, workspaceID string, actor Actor) (*Change, error) {
	workspace := new(Workspace)
	query := tx.NewSelect().Model(workspace).Where("id = ?", workspaceID)
	if IsPostgres(tx) {
		query = query.For("NO KEY UPDATE")
	}
	if err := query.Scan(ctx); err != nil {
		return nil, OrNotFound(err, "the workspace does not exist")
	}
	if actor.UserID != "" {
		// Read again under the lock: the actor may have lost rights since the request began.
		var err error
		if actor, err = LoadActor(ctx, tx, workspaceID, actor.UserID, actor.Surface); err != nil {
			return nil, err
		}
	}
	return &Change{Tx: tx, Workspace: workspace, Actor: actor, Now: Now()}, nil
}

func (c *Change) run(ctx context.Context, fn func(*Change) error) (err error) {
	if c.hadAdmin, err = c.hasAdmin(ctx); err != nil {
		return err
	}
	if err := fn(c); err != nil || !c.accessChanged {
		return err
	}
	if err := c.KeepsAdmin(ctx); err != nil {
		return err
	}
	if err := c.keepHistory(ctx); err != nil {
		return err
	}
	_, err = c.ExecContext(ctx, "UPDATE workspaces SET version = version + 1 WHERE id = ?", c.Workspace.ID)
	return err
}

// Fields is one side of an admin event: what a thing looked like, by field. It never holds a secret.
type Fields map[string]string

// Record writes the admin event for a change to access.
func (c *Change) Record(ctx context.Context, action, target string, before, after Fields) error {
	c.accessChanged = true
	return c.Note(ctx, action, target, before, after)
}

// Note writes the admin event for something that no decision depends on.
func (c *Change) Note(ctx context.Context, action, target string, before, after Fields) error {
	event := c.newEvent(action, target, before, after)
	if _, err := c.NewInsert().Model(event).Exec(ctx); err != nil {
		return err
	}
	c.Events = append(c.Events, event)
	return nil
}

// JSON writes the fields as one JSON object, keys sorted.
func (f Fields) JSON() string {
	text, _ := json.Marshal(f, json.Deterministic(true)) // stored text is valid UTF-8, so this cannot fail
	return string(text)
}

// Stamp is short text that changes whenever the fields do. A form carries it to prove what its author saw.
func (f Fields) Stamp() string { return Digest(f.JSON())[:16] }
