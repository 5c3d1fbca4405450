package webtest

import (
	"context"
	"encoding/base64"
	"fmt"

	"golang.org/x/crypto/argon2"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/accounts"
	"github.com/behalf-gateway/behalf/models/content"
	"github.com/behalf-gateway/behalf/web"
)

// cheapHash hashes Password at argon2id's least cost. A hash names its own cost, so the app checks this one like any
// other, and still makes its own at full cost.
func cheapHash() string {
	const memoryKiB, passes, lanes = 8, 1, 1
	salt := []byte("a salt for tests")
	sum := argon2.IDKey([]byte(Password), salt, passes, memoryKiB, lanes, 32)
	encode := base64.RawStdEncoding.EncodeToString
	cost := fmt.Sprintf("m=%d,t=%d,p=%d", memoryKiB, passes, lanes)
	return fmt.Sprintf("$argon2id$v=%d$%s$%s$%s", argon2.Version, cost, encode(salt), encode(sum))
}

// seed makes what SeedDemo makes, but with cheapHash. A test holds the two together.
func (a *App) seed() {
	a.T.Helper()
	ctx := a.T.Context()
	Must(a.T, a.DB.CreateWorkspace(ctx, web.DemoWorkspace, Operator, func(c *models.Change) error {
		a.WorkspaceID = c.Workspace.ID
		return fillDemo(ctx, c)
	}))
	sealed := a.Key.SealText(Password, string(models.SettingDemoPassword))
	Must(a.T, models.SettingDemoPassword.Set(ctx, a.DB, sealed))
}

func fillDemo(ctx context.Context, c *models.Change) error {
	hash := cheapHash()
	for _, role := range web.DemoRoles {
		isOperator := role == models.RoleAdmin
		if _, err := accounts.Provision(ctx, c, web.DemoEmail(role), hash, role, isOperator); err != nil {
			return err
		}
	}
	if err := c.SetPages(ctx, true); err != nil {
		return err
	}
	if err := c.SetSite(ctx, models.SiteSpec{Access: models.SitePublic}); err != nil {
		return err
	}
	if err := c.FinishFirstRun(ctx); err != nil {
		return err
	}
	return content.AddSamples(ctx, c)
}
