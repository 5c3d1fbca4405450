package main

import (
	"bufio"
	"context"
	"fmt"
	"os"

	"golang.org/x/term"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/accounts"
	"github.com/behalf-gateway/behalf/models/passkey"
	"github.com/behalf-gateway/behalf/web"
)

type userCommand struct {
	Password     userPasswordCommand     `cmd:"" help:"Set a user's password from standard input, and end their browser sessions."`
	PasswordLink userPasswordLinkCommand `cmd:"" help:"Print a link for each user, with which they choose a password."`
	Passkeys     userPasskeysCommand     `cmd:"" help:"Manage a user's passkeys."`
	Verify       userVerifyCommand       `cmd:"" help:"Vouch that whoever holds an account owns its address."`
}

type userPasskeysCommand struct {
	Clear userPasskeysClearCommand `cmd:"" help:"Remove all of a user's passkeys, and end their browser sessions."`
}

type userPasskeysClearCommand struct {
	Email string `arg:""`
}

func (c *userPasskeysClearCommand) Run(ctx context.Context, env *environment) error {
	return env.withApp(ctx, existing, func(app *web.App) error {
		user, err := models.FindUser(ctx, app.DB, c.Email)
		if err != nil {
			return err
		}
		cleared, err := passkey.Clear(ctx, app.DB, models.Operator(models.SurfaceCLI), user)
		if err != nil {
			return err
		}
		if cleared == 0 {
			fmt.Printf("%s has no passkeys.\n", user.Email)
			return nil
		}
		fmt.Printf("Cleared %s of %s, and signed their browsers out.\n", models.Plural(cleared, "passkey"), user.Email)
		return nil
	})
}

type userVerifyCommand struct {
	Email string `arg:""`
}

func (c *userVerifyCommand) Run(ctx context.Context, env *environment) error {
	return env.withApp(ctx, existing, func(app *web.App) error {
		user, err := models.FindUser(ctx, app.DB, c.Email)
		if err == nil {
			err = accounts.Verify(ctx, app.DB, user)
		}
		if err == nil {
			fmt.Printf("%s is verified.\n", user.Email)
		}
		return err
	})
}

type userPasswordCommand struct {
	Email string `arg:""`
}

func (c *userPasswordCommand) Run(ctx context.Context, env *environment) error {
	return env.withApp(ctx, existing, func(app *web.App) error {
		user, err := models.FindUser(ctx, app.DB, c.Email)
		if err != nil {
			return err
		}
		password, err := readPassword()
		if err != nil {
			return err
		}
		if err := accounts.ResetPassword(ctx, app.DB, user, password); err != nil {
			return err
		}
		fmt.Printf("Set the password of %s.\n", user.Email)
		return nil
	})
}

func readPassword() (string, error) {
	if input := int(os.Stdin.Fd()); term.IsTerminal(input) {
		fmt.Fprint(os.Stderr, "New password: ")
		defer fmt.Fprintln(os.Stderr)
		password, err := term.ReadPassword(input)
		return string(password), err
	}
	lines := bufio.NewScanner(os.Stdin)
	lines.Scan()
	return lines.Text(), lines.Err()
}
