package main

import (
	"context"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/web"
)

type memberCommand struct {
	Remove memberRemoveCommand `cmd:"" help:"Take a user out of the workspace."`
}

type memberRemoveCommand struct {
	Email string `arg:""`
}

func (c *memberRemoveCommand) Run(ctx context.Context, env *environment) error {
	return env.changeMember(ctx, c.Email, func(_ *web.App, change *models.Change, member *models.Member) (string, error) {
		return "Removed " + member.User.Email + " from " + change.Workspace.Name + ".", change.RemoveMember(ctx, member)
	})
}
