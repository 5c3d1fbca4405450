package main

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/web"
)

type resumeCommand struct {
	Connection string  `placeholder:"NAME" xor:"whom" help:"End only this connection's pause. Default: every pause in the workspace."`
	User       *string `placeholder:"EMAIL" xor:"whom" help:"End only the pause of this member's agents."`
}

func (c *resumeCommand) Run(ctx context.Context, env *environment) error {
	if c.User != nil {
		return resumeMember(ctx, env, *c.User)
	}
	return env.change(ctx, func(_ *web.App, change *models.Change) (string, error) {
		paused, err := c.targets(ctx, change)
		for i := 0; err == nil && i < len(paused); i++ {
			err = change.SetPause(ctx, paused[i], models.PauseNone)
		}
		if err == nil && c.Connection == "" {
			err = resumeMembers(ctx, change)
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

func resumeMember(ctx context.Context, env *environment, email string) error {
	return env.changeMember(ctx, email, func(_ *web.App, change *models.Change, member *models.Member) (string, error) {
		err := change.PauseMember(ctx, member, models.PauseNone)
		if len(change.Events) == 0 {
			return member.User.Email + " had no pause of their own.", err
		}
		return "Resumed agents for " + member.User.Email + ".", err
	})
}

func resumeMembers(ctx context.Context, change *models.Change) error {
	pauses, err := models.ListMemberPauses(ctx, change, change.Workspace.ID)
	if err != nil {
		return err
	}
	for _, userID := range slices.Sorted(maps.Keys(pauses)) {
		member, err := models.GetMember(ctx, change, change.Workspace.ID, userID)
		if err != nil {
			return err
		}
		if err := change.PauseMember(ctx, member, models.PauseNone); err != nil {
			return err
		}
	}
	return nil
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
