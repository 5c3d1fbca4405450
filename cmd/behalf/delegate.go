package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/registry"
	"github.com/behalf-gateway/behalf/web"
)

type delegateCommand struct {
	Email string   `arg:""`
	Tools []string `arg:"" optional:"" help:"The only tools that agents may use, named as agents see them."`
	All   bool     `help:"Every tool, now and later."`
	None  bool     `help:"No tool."`
}

// Validate is called by the parser.
func (c *delegateCommand) Validate() error {
	if named := len(c.Tools) > 0; c.All && c.None || named == (c.All || c.None) {
		return errors.New("give exactly one of --all, --none, or the names of tools")
	}
	return nil
}

func (c *delegateCommand) Run(ctx context.Context, env *environment) error {
	return env.changeMember(ctx, c.Email, func(app *web.App, change *models.Change, member *models.Member) (string, error) {
		state, err := app.Registry.Load(ctx, change, change.Workspace.ID)
		if err != nil {
			return "", err
		}
		old, err := models.GetDelegation(ctx, change, change.Workspace.ID, member.User.ID)
		if err != nil {
			return "", err
		}
		list := &models.Delegation{UserID: member.User.ID, Locked: old.Locked}
		if list.Scope, err = registry.ScopeOfTools(state, c.Tools); err != nil {
			return "", err
		}
		list.Scope.All = c.All
		report := fmt.Sprintf("%s delegates %s.", member.User.Email, registry.DescribeScope(state, list.Scope))
		return report, registry.SetDelegation(ctx, change, state, list)
	})
}
