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
		if err == nil && c.Connection == "" {
			var clients []string
			clients, err = resumeClients(ctx, change)
			names = append(names, clients...)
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

// resumeClients ends the pauses that approvers have put on single clients, and names those.
func resumeClients(ctx context.Context, change *models.Change) (names []string, err error) {
	paused, err := models.PausedGrants(ctx, change, change.Workspace.ID, change.Actor)
	if err != nil {
		return nil, err
	}
	for _, grant := range paused {
		if _, err := change.ResumeGrant(ctx, grant.ID); err != nil {
			return nil, err
		}
		names = append(names, models.OneLine(grant.Client)+" of "+grant.Email)
	}
	return names, nil
}
