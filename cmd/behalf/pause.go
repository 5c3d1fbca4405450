package main

import (
	"context"
	"fmt"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/web"
)

type pauseCommand struct {
	Connection string `placeholder:"NAME" help:"Only this connection's tools."`
	WritesOnly bool   `help:"Let tools that read go on."`
}

func (c *pauseCommand) Run(ctx context.Context, env *environment) error {
	return env.change(ctx, func(_ *web.App, change *models.Change) (_ string, err error) {
		pause, what, where := models.PauseAll, "agents", "in "+change.Workspace.Name
		if c.WritesOnly {
			pause, what = models.PauseWrites, "agents' writes"
		}
		var connection *models.Connection
		if c.Connection != "" {
			if connection, err = models.FindConnection(ctx, change, change.Workspace.ID, c.Connection); err != nil {
				return "", err
			}
			where = "on " + connection.Name
		}
		return fmt.Sprintf("Paused %s %s. `behalf resume` ends it.", what, where), change.SetPause(ctx, connection, pause)
	})
}
