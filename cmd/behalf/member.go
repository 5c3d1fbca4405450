package main

import (
	"context"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/bots"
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
		err := bots.RemoveMember(ctx, change, member)
		report := "Removed " + member.User.Email + " from " + change.Workspace.Name + "."
		for _, event := range change.Events {
			if event.Action == models.BotOrphanEvent {
				report += "\nTheir bot " + event.Target + " is stopped until it has a new owner."
			}
		}
		return report, err
	})
}
