package models

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/uptrace/bun"
)

// User is an account. It reaches a workspace only as a Member.
type User struct {
	bun.BaseModel `bun:"table:users,alias:u"`

	ID           string `bun:",pk"`
	Email        string
	PasswordHash string // empty until one is set
	Verified     bool
	Operator     bool
	CreatedAt    time.Time
	CreatedIn    string // the workspace that made the account
	SessionSalt  string // replaced to end the user's browser sessions
}

// GetUser returns the user with this id.
func GetUser(ctx context.Context, q Querier, id string) (*User, error) {
	user := new(User)
	err := q.NewSelect().Model(user).Where("id = ?", Storable(id)).Scan(ctx)
	return user, OrNotFound(err, "no such user")
}

// FindUser returns the user with this address, in any case.
func FindUser(ctx context.Context, q Querier, email string) (*User, error) {
	spelled := asSpelled(email)
	user := new(User)
	err := q.NewSelect().Model(user).Where("email = ?", spelled).Scan(ctx)
	if !errors.Is(err, sql.ErrNoRows) {
		return user, err
	}
	email, invalid := CleanEmail(email)
	if invalid != nil {
		return nil, invalid
	}
	if email != spelled {
		err = q.NewSelect().Model(user).Where("email = ?", email).Scan(ctx)
	}
	return user, OrNotFound(err, "no user has the address %s", email)
}

// HasOperator reports whether the first admin has been set up.
func HasOperator(ctx context.Context, q Querier) (bool, error) {
	return q.NewSelect().Model((*User)(nil)).Where("operator").Exists(ctx)
}

// EnsureUser returns the account with this address, creating it without a password if need be.
func (c *Change) EnsureUser(ctx context.Context, email string) (*User, error) {
	if user, err := FindUser(ctx, c, email); !HasCode(err, CodeNotFound) {
		return user, err
	}
	email, err := CleanEmail(email)
	if err != nil {
		return nil, err
	}
	user := &User{ID: NewID("u"), Email: email, Verified: c.Actor.Operator, CreatedAt: c.Now, CreatedIn: c.Workspace.ID}
	if _, err := c.NewInsert().Model(user).On("CONFLICT (email) DO NOTHING").Exec(ctx); err != nil {
		return nil, err
	}
	return FindUser(ctx, c, email)
}

// SaveUser stores the user's password hash and flags.
func SaveUser(ctx context.Context, tx Querier, user *User) error {
	_, err := tx.NewUpdate().Model(user).Column("password_hash", "verified", "operator").WherePK().Exec(ctx)
	return err
}

// EndSessions signs the users out of every browser.
func EndSessions(ctx context.Context, tx Querier, userIDs ...string) error {
	_, err := tx.ExecContext(ctx, "UPDATE users SET session_salt = ? WHERE id IN (?)", NewRef(), listOf(tx, userIDs))
	return err
}

// ChangeEverywhere runs fn once in each workspace of which the user is a member, in one
// transaction. It serves what belongs to the account, such as a sign-in or a new password.
func (db *DB) ChangeEverywhere(ctx context.Context, userID string, actor Actor, fn func(*Change) error) error {
	return db.Write(ctx, func(ctx context.Context, tx bun.Tx) error {
		return ChangeEverywhereIn(ctx, tx, userID, actor, fn)
	})
}

// ChangeEverywhereIn is ChangeEverywhere in a transaction that is already open.
func ChangeEverywhereIn(ctx context.Context, tx bun.Tx, userID string, actor Actor, fn func(*Change) error) error {
	workspaces, err := WorkspacesOf(ctx, tx, userID)
	if err != nil {
		return err
	}
	return ChangeEach(ctx, tx, workspaces, actor, fn)
}

// ChangeEach runs fn once in each of the workspaces. They must be in order of name, since each is locked in turn.
func ChangeEach(ctx context.Context, tx bun.Tx, workspaces []*Workspace, actor Actor, fn func(*Change) error) error {
	actor.UserID = "" // the actor's rights here do not come from membership
	for _, workspace := range workspaces {
		change, err := beginChange(ctx, tx, workspace.ID, actor)
		if err != nil {
			return err
		}
		if err := change.run(ctx, fn); err != nil {
			return err
		}
	}
	return nil
}
