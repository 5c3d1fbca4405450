package main

import (
	"context"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/web"
)

type unbanCommand struct {
	Email  string `arg:""`
	Server bool   `help:"Lift their ban from the whole server."`
}

func (c *unbanCommand) Run(ctx context.Context, env *environment) error {
	return env.change(ctx, func(_ *web.App, change *models.Change) (string, error) {
		user, err := models.FindUser(ctx, change, c.Email)
		if err != nil {
			return "", err
		}
		return "Lifted the ban of " + user.Email + ".", change.Unban(ctx, user, c.Server)
	})
}
