package main

import (
	"context"
	"fmt"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/grants"
	"github.com/behalf-gateway/behalf/web"
)

type tokenCommand struct {
	Create    tokenCreateCommand `cmd:"" help:"Print a new token, under a grant of its own."`
	Revoke    tokenRevokeCommand `cmd:"" help:"Revoke a user's grants, and with them their tokens."`
	RotateKey tokenRotateCommand `cmd:"" help:"Sign new tokens with a new key."`
}

type tokenRotateCommand struct {
	Retire bool `help:"Also stop the tokens of earlier keys. OAuth clients refresh; other tokens must be made again."`
}

func (c *tokenRotateCommand) Run(ctx context.Context, env *environment) error {
	return env.withApp(ctx, existing, func(app *web.App) error {
		err := app.Tokens.Rotate(ctx, c.Retire)
		if err == nil {
			fmt.Println("New tokens are signed with a new key.")
		}
		return err
	})
}

type tokenCreateCommand struct {
	User    string             `required:"" placeholder:"EMAIL" help:"The member whom the client acts for."`
	Client  string             `required:"" placeholder:"NAME" help:"The name under which its calls appear."`
	For     duration           `default:"90d" help:"How long the token lasts."`
	Listing models.ToolListing `default:"all" enum:"all,search" help:"Whether the client is given a list of all its tools, or a search for them: all or search."`
}

func (c *tokenCreateCommand) Run(ctx context.Context, env *environment) error {
	return env.changeMember(ctx, c.User, func(app *web.App, change *models.Change, member *models.Member) (string, error) {
		return app.Tokens.Issue(ctx, change, member.User, c.Client, grants.Terms{Lifetime: time.Duration(c.For), Listing: c.Listing})
	})
}

type tokenRevokeCommand struct {
	User   string `required:"" placeholder:"EMAIL" help:"Whose grants to revoke."`
	Client string `placeholder:"NAME" help:"Only those of this client."`
}

func (c *tokenRevokeCommand) Run(ctx context.Context, env *environment) error {
	return env.change(ctx, func(_ *web.App, change *models.Change) (string, error) {
		user, err := models.FindUser(ctx, change, c.User)
		if err != nil {
			return "", err
		}
		revoked, err := change.RevokeGrants(ctx, models.GrantFilter{UserID: user.ID, Client: c.Client})
		if err == nil && revoked == 0 && c.Client != "" {
			// A mistyped name must not look like a success.
			return "", fmt.Errorf("%s has no live grant for a client named %q", user.Email, c.Client)
		}
		return fmt.Sprintf("Revoked %s of %s.", models.Plural(revoked, "grant"), user.Email), err
	})
}
