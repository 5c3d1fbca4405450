// Package dbtest gives the domain's tests a real SQLite database with a workspace and members.
//
// It works inside a testing/synctest bubble, where the test sets the clock. Call New inside the bubble.
package dbtest

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
)

// Roles are the workspace's first members: each is ROLE@example.com and has that role.
var Roles = []string{models.RoleAdmin, "editor", "viewer", "approver", "support"}

// Operator is whoever runs the command line.
var Operator = models.Operator(models.SurfaceCLI)

// Email is the address of the member with this name.
func Email(name string) string { return name + "@example.com" }

// Workspace is one workspace of a database that lasts as long as the test.
type Workspace struct {
	T  testing.TB
	DB *models.DB
	ID string
}

// New makes a migrated database with one workspace, and a member for each of Roles.
func New(t testing.TB) *Workspace {
	t.Helper()
	path := filepath.Join(t.TempDir(), "behalf.db")
	Must(t, os.WriteFile(path, Migrated(t), 0o600))
	db, err := models.OpenSQLite(path)
	Must(t, err)
	t.Cleanup(func() { Must(t, db.Close()) })
	return create(t, db, models.DefaultWorkspace)
}

// Another makes a second workspace in the same database, with the same first members.
func (w *Workspace) Another(name string) *Workspace {
	w.T.Helper()
	return create(w.T, w.DB, name)
}

func create(t testing.TB, db *models.DB, name string) *Workspace {
	t.Helper()
	w := &Workspace{T: t, DB: db}
	Must(t, db.CreateWorkspace(t.Context(), name, Operator, func(c *models.Change) error {
		w.ID = c.Workspace.ID
		for _, role := range Roles {
			if err := setMember(t.Context(), c, role, role); err != nil {
				return err
			}
		}
		return nil
	}))
	return w
}

func setMember(ctx context.Context, c *models.Change, name string, roles ...string) error {
	user, err := c.EnsureUser(ctx, Email(name))
	if err != nil {
		return err
	}
	return c.SetMember(ctx, user, roles)
}

// AddMember adds NAME@example.com, or gives that member exactly these roles.
func (w *Workspace) AddMember(name string, roles ...string) {
	w.T.Helper()
	w.Change(func(ctx context.Context, c *models.Change) error { return setMember(ctx, c, name, roles...) })
}

// Member returns the member NAME@example.com.
func (w *Workspace) Member(name string) *models.Member {
	w.T.Helper()
	member, err := models.FindMember(w.T.Context(), w.DB, w.ID, Email(name))
	Must(w.T, err)
	return member
}

// Actor returns NAME@example.com as they act in a browser.
func (w *Workspace) Actor(name string) models.Actor {
	w.T.Helper()
	actor, err := models.LoadActor(w.T.Context(), w.DB, w.ID, w.Member(name).User.ID, models.SurfaceBrowser)
	Must(w.T, err)
	return actor
}

// Role returns the role with this name.
func (w *Workspace) Role(name string) *models.Role {
	w.T.Helper()
	roles, err := models.ListRoles(w.T.Context(), w.DB, w.ID)
	Must(w.T, err)
	role := models.RoleNamed(roles, name)
	if role == nil {
		w.T.Fatalf("there is no role %s", name)
	}
	return role
}

// Try makes a change as the actor.
func (w *Workspace) Try(actor models.Actor, fn func(context.Context, *models.Change) error) error {
	ctx := w.T.Context()
	return w.DB.Change(ctx, w.ID, actor, func(c *models.Change) error { return fn(ctx, c) })
}

// Change makes a change as the operator, and ends the test if it is refused.
func (w *Workspace) Change(fn func(context.Context, *models.Change) error) {
	w.T.Helper()
	Must(w.T, w.Try(Operator, fn))
}

// Write runs a transaction that is no change to access, and ends the test if it fails.
func (w *Workspace) Write(fn func(context.Context, models.Querier) error) {
	w.T.Helper()
	Must(w.T, w.DB.Write(w.T.Context(), func(ctx context.Context, tx bun.Tx) error { return fn(ctx, tx) }))
}

// Events returns the workspace's admin events with this action, oldest first.
func (w *Workspace) Events(action string) []*models.AdminEvent {
	w.T.Helper()
	var events []*models.AdminEvent
	query := w.DB.NewSelect().Model(&events).Where("workspace_id = ? AND action = ?", w.ID, action).Order("id")
	Must(w.T, query.Scan(w.T.Context()))
	return events
}
