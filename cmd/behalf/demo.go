package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/behalf-gateway/behalf/web"
	"github.com/behalf-gateway/behalf/web/deploys"
)

type demoCommand struct {
	serveCommand
	Password string `placeholder:"P" help:"The password of every demo member. Default: a random one, printed at each start."`
	NoWeek   bool   `help:"Leave out the past week of trail, and start a few seconds sooner."`
}

func (c *demoCommand) Run(ctx context.Context, env *environment) error {
	if host, _, _ := net.SplitHostPort(c.Listen); host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return fmt.Errorf("the demo listens on loopback only, such as 127.0.0.1:8080, not on %q: use `behalf serve` for that", c.Listen)
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	var password string
	seed := func(app *web.App) (err error) {
		fmt.Println("Preparing the demo: its agents are making their calls.")
		if password, err = app.SeedDemo(ctx, c.Password); err != nil {
			return err
		}
		return app.StageDemo(ctx, web.DemoOptions{Server: []string{self, "demo-server"}, Week: !c.NoWeek})
	}
	return c.serve(ctx, env, seed, func(app *web.App) error {
		storage := ""
		if env.Data != "" {
			storage = " --data " + shellquote.Join(env.Data)
		}
		fmt.Printf(`The Behalf demo is running.

Sign in
  Address   %[1]s/login
  Email     %[2]s (or %[3]s@example.com)
  Password  %[4]s
  Cards wait under Approvals, most of them for approver@example.com.

Connect an MCP client
  URL       %[1]s/mcp
  Header    Authorization: Bearer TOKEN
  Token     from %[1]s/connect, or:
            behalf token create --user %[5]s --client my-client%[6]s

`, app.BaseURL(), web.DemoEmail(web.DemoRoles[0]), strings.Join(web.DemoRoles[1:], "@, "), password, web.DemoEmail("editor"), storage)
		return nil
	})
}

// demoServerCommand is the MCP server that the demo puts behind the gateway.
type demoServerCommand struct{}

func (demoServerCommand) Run(ctx context.Context) error { return deploys.Serve(ctx) }
