package main

import (
	"context"
	"fmt"
	"os"

	"golang.org/x/term"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/sso"
	"github.com/behalf-gateway/behalf/web"
)

type ssoCommand struct {
	Set       ssoSetCommand       `cmd:"" help:"Set the OpenID Connect provider. Its client secret is read from BEHALF_SSO_CLIENT_SECRET or standard input."`
	Off       ssoOffCommand       `cmd:"" help:"Forget the provider, and turn passwords on."`
	Passwords ssoPasswordsCommand `cmd:"" help:"Turn sign-in by password on or off."`
	Link      ssoLinkCommand      `cmd:"" help:"Link an account to a subject, for a provider that does not verify addresses."`
	Unlink    ssoUnlinkCommand    `cmd:"" help:"Part an account from the provider, and end its sessions and grants."`
}

type ssoSetCommand struct {
	Issuer   string `required:"" placeholder:"URL" env:"BEHALF_SSO_ISSUER" help:"The issuer, exactly as the provider spells it."`
	ClientID string `required:"" name:"client-id" placeholder:"ID" env:"BEHALF_SSO_CLIENT_ID" help:"Behalf's client ID at the provider."`
	Label    string `placeholder:"NAME" env:"BEHALF_SSO_LABEL" help:"What the sign-in page calls the provider."`
	Scopes   string `placeholder:"LIST" env:"BEHALF_SSO_SCOPES" help:"Ask for exactly these scopes, and openid. Put commas or spaces between them. Left out, Behalf chooses again."`
}

func (c *ssoSetCommand) Run(ctx context.Context, env *environment) error {
	return env.withApp(ctx, existing, func(app *web.App) error {
		secret, err := readClientSecret()
		if err == nil {
			spec := sso.Spec{Issuer: c.Issuer, ClientID: c.ClientID, Secret: secret, Label: c.Label, Scopes: c.Scopes}
			err = app.SSO.SetProvider(ctx, operator, spec)
		}
		return printIfDone(err, "Sign-on is on. The provider must allow the redirect URI "+app.BaseURL()+sso.CallbackPath)
	})
}

func readClientSecret() (string, error) {
	if secret := os.Getenv("BEHALF_SSO_CLIENT_SECRET"); secret != "" {
		return secret, nil
	}
	input := int(os.Stdin.Fd())
	if !term.IsTerminal(input) {
		return readPassword()
	}
	fmt.Fprint(os.Stderr, "Client secret: ")
	defer fmt.Fprintln(os.Stderr)
	secret, err := term.ReadPassword(input)
	return string(secret), err
}

type ssoOffCommand struct{}

func (*ssoOffCommand) Run(ctx context.Context, env *environment) error {
	return env.withApp(ctx, existing, func(app *web.App) error {
		return printIfDone(app.SSO.TurnOff(ctx, operator), "Sign-on is off, and passwords are on.")
	})
}

type ssoPasswordsCommand struct {
	State string `arg:"" enum:"on,off" help:"on or off."`
}

func (c *ssoPasswordsCommand) Run(ctx context.Context, env *environment) error {
	return env.withApp(ctx, existing, func(app *web.App) error {
		on := c.State == "on"
		err := printIfDone(app.SSO.SetPasswords(ctx, operator, on), "Passwords are "+c.State+".")
		if err != nil || on {
			return err
		}
		return warnOfLockOut(ctx, app)
	})
}

// warnOfLockOut does not refuse, as the dashboard does: a script may set up a server before anyone has signed on.
func warnOfLockOut(ctx context.Context, app *web.App) error {
	if linked, err := sso.HasLinkedOperator(ctx, app.DB); linked || err != nil {
		return err
	}
	printWarnings([]string{
		"no operator has signed on yet. If the provider does not let you in, run: behalf sso passwords on",
	})
	return nil
}

type ssoLinkCommand struct {
	Email   string `arg:""`
	Subject string `arg:"" help:"The sub claim. The event and the log line of a refused sign-on show it."`
}

func (c *ssoLinkCommand) Run(ctx context.Context, env *environment) error {
	return env.withApp(ctx, existing, func(app *web.App) error {
		user, err := models.FindUser(ctx, app.DB, c.Email)
		if err != nil {
			return err
		}
		return printIfDone(app.SSO.Link(ctx, operator, user, c.Subject), user.Email+" is linked.")
	})
}

type ssoUnlinkCommand struct {
	Email string `arg:""`
}

func (c *ssoUnlinkCommand) Run(ctx context.Context, env *environment) error {
	return env.withApp(ctx, existing, func(app *web.App) error {
		user, err := models.FindUser(ctx, app.DB, c.Email)
		if err != nil {
			return err
		}
		return printIfDone(app.SSO.Unlink(ctx, operator, user), user.Email+" is unlinked.")
	})
}

func printIfDone(err error, report string) error {
	if err == nil {
		fmt.Println(report)
	}
	return err
}
