package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/accounts"
	"github.com/behalf-gateway/behalf/web"
)

type userPasswordLinkCommand struct {
	Emails       []string `arg:"" optional:"" name:"email"`
	CannotSignIn bool     `help:"Make one for each member of the workspace who cannot sign in yet."`
	For          duration `default:"1d" placeholder:"1d" help:"How long the links work: 1d unless given, and 7d at most."`
}

func (c *userPasswordLinkCommand) Run(ctx context.Context, env *environment) error {
	if c.CannotSignIn == (len(c.Emails) > 0) {
		return errors.New("give either addresses or --cannot-sign-in")
	}
	return env.withApp(ctx, existing, func(app *web.App) error {
		emails, err := c.addresses(ctx, env, app)
		if err != nil {
			return err
		}
		if len(emails) == 0 {
			fmt.Fprintln(os.Stderr, "Every member can sign in already.")
			return nil
		}
		lifetime := time.Duration(c.For)
		links, err := app.Resets.Print(ctx, operator, emails, lifetime)
		if err != nil {
			return err
		}
		for _, link := range links {
			fmt.Println(link.Email, link.URL)
		}
		fmt.Fprintf(os.Stderr, "Made %s. Give each person only their own: it sets their password, once, within %s.\n",
			models.Plural(len(links), "link"), models.FormatDuration(lifetime))
		return nil
	})
}

func (c *userPasswordLinkCommand) addresses(ctx context.Context, env *environment, app *web.App) ([]string, error) {
	if !c.CannotSignIn {
		return c.Emails, nil
	}
	workspace, err := env.workspace(ctx, app)
	if err != nil {
		return nil, err
	}
	return accounts.Newcomers(ctx, app.DB, workspace.ID)
}
