package main

import (
	"context"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/web"
)

type resumeCommand struct {
	Connection string `placeholder:"NAME" help:"End only this connection's pause. Default: every pause in the workspace."`
}

func (c *resumeCommand) Run(ctx context.Context, env *environment) error {
	return env.change(ctx, func(_ *web.App, change *models.Change) (string, error) {
		paused, err := c.targets(ctx, change)
		for i := 0; err == nil && i < len(paused); i++ {
			err = change.SetPause(ctx, paused[i], models.PauseNone)
		}
		var names []string
		for _, event := range change.Events {
			names = append(names, event.Target)
		}
		if len(names) == 0 {
			return "Nothing was paused.", err
		}
		return "Resumed agents: " + strings.Join(names, ", ") + ".", err
	})
}

// targets returns what to resume. The nil connection is the workspace itself.
func (c *resumeCommand) targets(ctx context.Context, change *models.Change) ([]*models.Connection, error) {
	if c.Connection != "" {
		connection, err := models.FindConnection(ctx, change, change.Workspace.ID, c.Connection)
		return []*models.Connection{connection}, err
	}
	connections, err := models.ListConnections(ctx, change, change.Workspace.ID)
	return append([]*models.Connection{nil}, connections...), err
}
