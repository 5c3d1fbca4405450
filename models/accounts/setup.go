package accounts

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"slices"
	"strings"
	"time"

	"github.com/behalf-gateway/behalf/models"
)

// SetupLifetime is how long a setup link works.
const SetupLifetime = 30 * time.Minute

var errSetupLink = models.Forbidden("this setup link was used or has expired; if nobody has set Behalf up yet, restart the server to print a new one")

// OpenSetup returns the token of a new one-time setup link, or "" if the first admin exists.
func OpenSetup(ctx context.Context, db *models.DB) (string, error) {
	if done, err := models.HasOperator(ctx, db); done || err != nil {
		return "", err
	}
	token := rand.Text()
	return token, models.SettingSetupLink.Set(ctx, db, models.Digest(token)+" "+time.Now().Add(SetupLifetime).Format(time.RFC3339))
}

// CheckSetup refuses a token that does not open the setup. It returns the stored link.
func CheckSetup(ctx context.Context, q models.Querier, token string) (string, error) {
	stored, err := models.SettingSetupLink.Get(ctx, q)
	if err != nil {
		return "", err
	}
	done, err := models.HasOperator(ctx, q)
	if err != nil {
		return "", err
	}
	want, expiry, _ := strings.Cut(stored, " ")
	expiresAt, err := time.Parse(time.RFC3339, expiry)
	if done || err != nil || time.Now().After(expiresAt) || subtle.ConstantTimeCompare([]byte(want), []byte(models.Digest(token))) != 1 {
		return "", errSetupLink
	}
	return stored, nil
}

// Setup is what the first admin enters.
type Setup struct{ Token, Email, Password, Workspace string }

// Complete makes the first admin, who is an operator, in the named workspace. It creates that if there is none yet.
func (s Setup) Complete(ctx context.Context, db *models.DB) (user *models.User, err error) {
	link, err := CheckSetup(ctx, db, s.Token)
	if err != nil {
		return nil, err
	}
	actor := models.Operator(models.SurfaceBrowser)
	if actor.Email, err = models.CleanEmail(s.Email); err != nil {
		return nil, err
	}
	workspace := strings.TrimSpace(s.Workspace)
	if err := requireExistingOrFirst(ctx, db, workspace); err != nil {
		return nil, err
	}
	hash, err := HashPassword(s.Password)
	if err != nil {
		return nil, err
	}
	err = db.ChangeOrCreate(ctx, workspace, actor, func(c *models.Change) error {
		if consumed, err := models.SettingSetupLink.Consume(ctx, c, link); err != nil {
			return err
		} else if !consumed {
			return errSetupLink
		}
		user, err = Provision(ctx, c, s.Email, hash, models.RoleAdmin, true)
		return err
	})
	return user, err
}

// requireExistingOrFirst keeps the first admin from landing beside the workspace that a command has already filled.
func requireExistingOrFirst(ctx context.Context, q models.Querier, name string) error {
	workspaces, err := models.ListWorkspaces(ctx, q)
	isNamed := func(workspace *models.Workspace) bool { return workspace.Name == name }
	if err != nil || len(workspaces) == 0 || slices.ContainsFunc(workspaces, isNamed) {
		return err
	}
	const problem = "an import or a file has already made the workspace %s: choose it, and create others in Settings"
	return models.Invalid("name", problem, workspaces[0].Name)
}

// Provision makes a verified member with a password, on the operator's word.
func Provision(ctx context.Context, c *models.Change, email, passwordHash, role string, operator bool) (*models.User, error) {
	if !c.Actor.Operator {
		return nil, models.Forbidden("only the operator may set another user's password")
	}
	user, err := c.EnsureUser(ctx, email)
	if err != nil {
		return nil, err
	}
	user.PasswordHash, user.Verified, user.Operator = passwordHash, true, operator
	if err := models.SaveUser(ctx, c, user); err != nil {
		return nil, err
	}
	if operator {
		if err := c.Note(ctx, "user.operator", user.Email, nil, nil); err != nil {
			return nil, err
		}
	}
	return user, c.SetMember(ctx, user, []string{role})
}
