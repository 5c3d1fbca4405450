package main

import (
	"context"
	"fmt"
	"net"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/behalf-gateway/behalf/web"
)

type demoCommand struct {
	serveCommand
	Password string `placeholder:"P" help:"The password of every demo member. Default: a random one, printed at each start."`
}

func (c *demoCommand) Run(ctx context.Context, env *environment) error {
	if host, _, _ := net.SplitHostPort(c.Listen); host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return fmt.Errorf("the demo listens on loopback only, such as 127.0.0.1:8080, not on %q: use `behalf serve` for that", c.Listen)
	}
	return c.serve(ctx, env, func(app *web.App) error {
		password, err := app.SeedDemo(ctx, c.Password)
		if err != nil {
			return err
		}
		if err := app.StageDemo(ctx); err != nil {
			return err
		}
		storage := ""
		if env.Data != "" {
			storage = " --data " + shellquote.Join(env.Data)
		}
		fmt.Printf(`The Behalf demo is running.

Sign in
  Address   %[1]s/login
  Email     %[2]s (or %[3]s@example.com)
  Password  %[4]s

Connect an MCP client
  URL       %[1]s/mcp
  Header    Authorization: Bearer TOKEN
  Token     from %[1]s/connect, or:
            behalf token create --user %[5]s --client my-client%[6]s

`, app.BaseURL(), web.DemoEmail(web.DemoRoles[0]), strings.Join(web.DemoRoles[1:], "@, "), password, web.DemoEmail("editor"), storage)
		return nil
	})
}
