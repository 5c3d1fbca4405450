package main

import (
	"context"
	"fmt"
	"os"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/web"
)

type keyCommand struct {
	Rotate keyRotateCommand `cmd:"" help:"Encrypt everything under a new secret key: a new key file, or else BEHALF_NEW_SECRET_KEY."`
}

type keyRotateCommand struct{}

func (*keyRotateCommand) Run(ctx context.Context, env *environment) error {
	return env.withApp(ctx, existing, func(app *web.App) error {
		count, err := app.RotateKey(ctx, os.Getenv("BEHALF_NEW_SECRET_KEY"))
		if err != nil {
			return err
		}
		fmt.Printf("Encrypted %s under the new key.\n", models.Plural(count, "value"))
		if storage := app.Storage(); storage.SecretKey == "" {
			fmt.Printf("It is in %s: keep a copy, apart from your backups.\n", storage.KeySource())
		} else {
			fmt.Println("Set BEHALF_SECRET_KEY to it, wherever Behalf runs.")
		}
		fmt.Println("Running servers stop, and must be started again. Earlier backups still need the earlier key.")
		return nil
	})
}
