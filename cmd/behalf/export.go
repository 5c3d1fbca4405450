package main

import (
	"context"
	"os"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/config"
	"github.com/behalf-gateway/behalf/web"
)

type exportCommand struct{}

func (exportCommand) Run(ctx context.Context, env *environment) error {
	return env.inWorkspace(ctx, func(app *web.App, workspace *models.Workspace) error {
		text, err := config.Export(ctx, app.DB, app.Registry, workspace.ID, models.Operator(models.SurfaceCLI))
		if err == nil {
			_, err = os.Stdout.Write(text)
		}
		return err
	})
}
