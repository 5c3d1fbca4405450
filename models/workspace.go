package models

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/uptrace/bun"
)

// DefaultWorkspace is the name of the first workspace unless the operator gives another.
const DefaultWorkspace = "default"

// Plan sets how much a workspace's agents may call.
type Plan string

// The plans. Any other value admits no call.
const (
	PlanStandard  Plan = "standard"
	PlanUnlimited Plan = "unlimited"
	PlanNone      Plan = "none"
)

// StandardCallsPerMinute is each user's allowance on the standard plan.
const StandardCallsPerMinute = 600

// Workspace is a team. Every other row belongs to one.
type Workspace struct {
	bun.BaseModel `bun:"table:workspaces"`

	ID                string `bun:",pk"`
	Name              string
	Plan              Plan
	Pause             Pause
	PagesOn           bool
	OnlyListedClients bool
	RequirePasskey    bool // of those who sign in by password
	FirstRun          FirstRun
	Version           int64 // advances with every change to access
	CreatedAt         time.Time

	KeepRows     Keep
	KeepPayloads Keep
	Site         Site `bun:"embed:site_"`
}

// ListWorkspaces returns every workspace on the server, by name.
func ListWorkspaces(ctx context.Context, q Querier) ([]*Workspace, error) {
	var workspaces []*Workspace
	err := q.NewSelect().Model(&workspaces).Order("name").Scan(ctx)
	return workspaces, err
}

// WorkspacesOf returns the workspaces of which the user is a member, by name.
func WorkspacesOf(ctx context.Context, q Querier, userID string) ([]*Workspace, error) {
	var workspaces []*Workspace
	err := q.NewSelect().Model(&workspaces).
		Where("id IN (SELECT workspace_id FROM members WHERE user_id = ?)", userID).Order("name").Scan(ctx)
	return workspaces, err
}

// WorkspaceOf returns the user's workspace with this name. One that they are not in is refused like one that is absent.
func WorkspaceOf(ctx context.Context, q Querier, userID, name string) (*Workspace, error) {
	workspaces, err := WorkspacesOf(ctx, q, userID)
	if err != nil {
		return nil, err
	}
	for _, workspace := range workspaces {
		if workspace.Name == name {
			return workspace, nil
		}
	}
	return nil, Forbidden("you are not a member of that workspace")
}

// GetWorkspace returns the workspace with this id.
func GetWorkspace(ctx context.Context, q Querier, id string) (*Workspace, error) {
	workspace := new(Workspace)
	err := q.NewSelect().Model(workspace).Where("id = ?", id).Scan(ctx)
	return workspace, OrNotFound(err, "the workspace does not exist")
}

// CreateWorkspace makes a workspace with the built-in roles and runs fn in it, all in one transaction.
func (db *DB) CreateWorkspace(ctx context.Context, name string, actor Actor, fn func(*Change) error) error {
	if !actor.Operator {
		return Forbidden("only the operator may create a workspace")
	}
	if err := CheckName("workspace", name); err != nil {
		return err
	}
	return db.Write(ctx, func(ctx context.Context, tx bun.Tx) error {
		workspace := &Workspace{
			ID: NewID("w"), Name: name, Plan: PlanStandard, FirstRun: FirstRunBegun, KeepPayloads: defaultKeepPayloads,
			Site: Site{Questions: defaultQuestions}, CreatedAt: Now(),
		}
		if err := reserveWorkspaceName(ctx, tx, name); err != nil {
			return err
		}
		if _, err := tx.NewInsert().Model(workspace).Exec(ctx); err != nil {
			return err
		}
		actor.Permissions = AllPermissions()
		change := &Change{Tx: tx, Workspace: workspace, Actor: actor, Now: workspace.CreatedAt}
		if err := cmp.Or(change.createBuiltInRoles(ctx), change.createDefaultRules(ctx)); err != nil {
			return err
		}
		if err := change.Record(ctx, "workspace.create", name, nil, nil); err != nil {
			return err
		}
		return change.run(ctx, fn)
	})
}

// reserveWorkspaceName refuses a name that is taken in any letter case, and keeps it free until tx ends.
func reserveWorkspaceName(ctx context.Context, tx bun.Tx, name string) error {
	if err := LockWorkspaceNames.Acquire(ctx, tx); err != nil {
		return err
	}
	workspaces, err := ListWorkspaces(ctx, tx)
	for _, other := range workspaces {
		if strings.EqualFold(other.Name, name) {
			return Invalid("name", "a workspace named %s already exists", other.Name)
		}
	}
	return err
}

// SetPlan changes the workspace's plan.
func (c *Change) SetPlan(ctx context.Context, plan Plan) error {
	if err := OneOf("plan", plan, PlanStandard, PlanUnlimited, PlanNone); err != nil || plan == c.Workspace.Plan {
		return err
	}
	if !c.Actor.Operator {
		return Forbidden("only the operator may set a plan")
	}
	before := Fields{"plan": string(c.Workspace.Plan)}
	c.Workspace.Plan = plan
	return c.saveWorkspace(ctx, "workspace.plan", before, Fields{"plan": string(plan)})
}

// SetPages switches the Pages app on or off. Off, its tools and routes are gone, and its content is kept.
func (c *Change) SetPages(ctx context.Context, on bool) error {
	if err := c.Actor.Require(SettingsManage); err != nil || on == c.Workspace.PagesOn {
		return err
	}
	c.Workspace.PagesOn = on
	return c.saveWorkspace(ctx, "workspace.settings", Fields{"pages": strconv.FormatBool(!on)}, Fields{"pages": strconv.FormatBool(on)})
}

// SetRequirePasskey stores the switch. Call passkey.SetRequired, which checks that it locks nobody out.
func (c *Change) SetRequirePasskey(ctx context.Context, on bool) error {
	if err := c.Actor.Require(SettingsManage); err != nil || on == c.Workspace.RequirePasskey {
		return err
	}
	c.Workspace.RequirePasskey = on
	before := Fields{"require_passkey": strconv.FormatBool(!on)}
	return c.saveWorkspace(ctx, "workspace.settings", before, Fields{"require_passkey": strconv.FormatBool(on)})
}

func (c *Change) saveWorkspace(ctx context.Context, action string, before, after Fields) error {
	if _, err := c.NewUpdate().Model(c.Workspace).ExcludeColumn("version").WherePK().Exec(ctx); err != nil {
		return err
	}
	return c.Record(ctx, action, c.Workspace.Name, before, after)
}

// FindWorkspace returns the workspace with this name.
func FindWorkspace(ctx context.Context, q Querier, name string) (*Workspace, error) {
	workspace := new(Workspace)
	err := q.NewSelect().Model(workspace).Where("name = ?", Storable(name)).Scan(ctx)
	return workspace, OrNotFound(err, "there is no workspace named %q", Clip(name, 60))
}

// ChangeOrCreate runs fn in the workspace with this name, which it first creates if need be.
func (db *DB) ChangeOrCreate(ctx context.Context, name string, actor Actor, fn func(*Change) error) error {
	workspace, err := FindWorkspace(ctx, db, name)
	if HasCode(err, CodeNotFound) {
		return db.CreateWorkspace(ctx, name, actor, fn)
	} else if err != nil {
		return err
	}
	return db.Change(ctx, workspace.ID, actor, fn)
}
