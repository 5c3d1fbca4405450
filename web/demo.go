package web

import (
	"cmp"
	"context"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/accounts"
	"github.com/behalf-gateway/behalf/models/content"
)

// DemoWorkspace is the name of the workspace that SeedDemo makes.
const DemoWorkspace = "demo"

// DemoRoles are the demo's members: each is ROLE@example.com and has that role.
var DemoRoles = []string{models.RoleAdmin, "editor", "viewer", "approver", "support"}

// DemoEmail is the address of the demo member with this role.
func DemoEmail(role string) string { return role + "@example.com" }

// SeedDemo makes the demo workspace, once, and returns its members' password.
// With no password given it keeps the earlier one, or makes one up.
func (a *App) SeedDemo(ctx context.Context, password string) (string, error) {
	const place = string(models.SettingDemoPassword)
	sealed, err := models.SettingDemoPassword.Get(ctx, a.DB)
	if err != nil {
		return "", err
	}
	_, err = models.FindWorkspace(ctx, a.DB, DemoWorkspace)
	if err != nil && !models.HasCode(err, models.CodeNotFound) {
		return "", err
	}
	seeded := err == nil && sealed != ""
	if seeded {
		if earlier, err := a.Key.OpenText(sealed, place); err != nil || password == "" || password == earlier {
			return earlier, err
		}
		err = a.resetDemoPasswords(ctx, password)
	} else {
		if password == "" {
			password = "demo-" + models.NewRef()
		}
		err = a.createDemo(ctx, password)
	}
	if err != nil {
		return "", err
	}
	return password, models.SettingDemoPassword.Set(ctx, a.DB, a.Key.SealText(password, place))
}

func (a *App) createDemo(ctx context.Context, password string) error {
	// The demo's admin is an operator, which must not appear on a server that is in real use.
	if inUse, err := models.HasOperator(ctx, a.DB); err != nil {
		return err
	} else if inUse {
		return models.Conflict("this database is already set up: give the demo a folder of its own with --data")
	}
	hash, err := accounts.HashPassword(password)
	if err != nil {
		return err
	}
	return a.DB.ChangeOrCreate(ctx, DemoWorkspace, models.Operator(models.SurfaceCLI), func(c *models.Change) error {
		for _, role := range DemoRoles {
			if _, err := accounts.Provision(ctx, c, DemoEmail(role), hash, role, role == models.RoleAdmin); err != nil {
				return err
			}
		}
		public := models.SiteSpec{Access: models.SitePublic}
		if err := cmp.Or(c.SetPages(ctx, true), c.SetSite(ctx, public), c.FinishFirstRun(ctx)); err != nil {
			return err
		}
		return content.AddSamples(ctx, c)
	})
}

func (a *App) resetDemoPasswords(ctx context.Context, password string) error {
	for _, role := range DemoRoles {
		user, err := models.FindUser(ctx, a.DB, DemoEmail(role))
		if err == nil {
			err = accounts.ResetPassword(ctx, a.DB, user, password)
		}
		if err != nil && !models.HasCode(err, models.CodeNotFound) { // they may have been removed
			return err
		}
	}
	return nil
}
