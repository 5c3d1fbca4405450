package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/bots"
	"github.com/behalf-gateway/behalf/web"
)

type banCommand struct {
	Email  string   `arg:""`
	For    duration `placeholder:"2h" help:"How long the ban lasts. Default: until it is lifted."`
	Reason string   `placeholder:"TEXT" help:"Shown to admins and support, not to the member."`
	Server bool     `help:"Ban them from every workspace on this server."`
}

func (c *banCommand) Run(ctx context.Context, env *environment) error {
	return env.changeMember(ctx, c.Email, func(_ *web.App, change *models.Change, member *models.Member) (string, error) {
		terms := models.BanTerms{Reason: c.Reason, WholeServer: c.Server}
		if c.For > 0 {
			terms.ExpiresAt = change.Now.Add(time.Duration(c.For))
		}
		ban := models.Ban{ExpiresAt: terms.ExpiresAt}
		all, err := models.ListBots(ctx, change, change.Workspace.ID)
		if err != nil {
			return "", err
		}
		report := fmt.Sprintf("Banned %s %s. %s", member.User.Email, ban.Until(), bots.StoppedByBan(all, member.User.ID))
		return strings.TrimSpace(report), change.Ban(ctx, member, terms)
	})
}
