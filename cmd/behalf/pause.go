package main

import (
	"context"
	"fmt"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/web"
)

type pauseCommand struct {
	Connection string  `placeholder:"NAME" xor:"whom" help:"Only this connection's tools."`
	User       *string `placeholder:"EMAIL" xor:"whom" help:"Only this member's agents."`
	WritesOnly bool    `help:"Let tools that read go on."`
}

func (c *pauseCommand) Run(ctx context.Context, env *environment) error {
	return env.change(ctx, func(_ *web.App, change *models.Change) (_ string, err error) {
		pause, what, where := models.PauseAll, "agents", "in "+change.Workspace.Name
		if c.WritesOnly {
			pause, what = models.PauseWrites, "agents' writes"
		}
		if c.User != nil {
			member, err := models.FindMember(ctx, change, change.Workspace.ID, *c.User)
			if err != nil {
				return "", err
			}
			const paused = "Paused %s for %s. `behalf resume --user %[2]s` ends it."
			return fmt.Sprintf(paused, what, member.User.Email), change.PauseMember(ctx, member, pause)
		}
		var connection *models.Connection
		resume := "behalf resume"
		if c.Connection != "" {
			if connection, err = models.FindConnection(ctx, change, change.Workspace.ID, c.Connection); err != nil {
				return "", err
			}
			where = "on " + connection.Name
			resume += " --connection " + connection.Name
		}
		return fmt.Sprintf("Paused %s %s. `%s` ends it.", what, where, resume), change.SetPause(ctx, connection, pause)
	})
}
