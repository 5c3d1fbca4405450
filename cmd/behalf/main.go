// Command behalf is a gateway for AI agents' tool calls, and the tool that operates it.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/behalf-gateway/behalf/models/grants"
)

type commandLine struct {
	environment

	Serve    serveCommand    `cmd:"" help:"Run the gateway and the dashboard."`
	Demo     demoCommand     `cmd:"" help:"Seed a demo workspace once, then serve it on loopback."`
	Apply    applyCommand    `cmd:"" help:"Create or update what a file names, in one transaction."`
	Import   importCommand   `cmd:"" help:"Add the servers of an MCP client's config as connections."`
	Export   exportCommand   `cmd:"" help:"Print the workspace as a file for apply, without secrets."`
	Pause    pauseCommand    `cmd:"" help:"Hold agents' calls, and cancel those that are running."`
	Resume   resumeCommand   `cmd:"" help:"End a pause."`
	Token    tokenCommand    `cmd:"" help:"Create and revoke tokens for MCP clients."`
	Bot      botCommand      `cmd:"" help:"Manage bots: clients that run unattended, with an owner's rights."`
	Ban      banCommand      `cmd:"" help:"Ban a member and their agents."`
	Unban    unbanCommand    `cmd:"" help:"Lift a ban."`
	Member   memberCommand   `cmd:"" help:"Manage members."`
	User     userCommand     `cmd:"" help:"Manage accounts."`
	SSO      ssoCommand      `cmd:"" name:"sso" help:"Set up single sign-on, and turn passwords on or off."`
	Delegate delegateCommand `cmd:"" help:"Set which tools a member lets agents use."`
	Explain  explainCommand  `cmd:"" help:"Show what each gate would make of a call, without running it."`
	Audit    auditCommand    `cmd:"" help:"Read the trail."`
	Access   accessCommand   `cmd:"" help:"Report who had access, and when."`
	Doctor   doctorCommand   `cmd:"" help:"Check the installation, and say what to change. It changes nothing."`
	Backup   backupCommand   `cmd:"" help:"Copy the SQLite database to a file, also while it is served."`
	Key      keyCommand      `cmd:"" help:"Manage the secret key."`
	Version  versionCommand  `cmd:"" help:"Print the version."`

	DemoServer demoServerCommand `cmd:"" hidden:""`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	if err := run(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "behalf:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	var cli commandLine
	ignored := ignoredVariables{}
	parser, err := kong.New(&cli,
		kong.Name("behalf"),
		kong.Description("A gateway for AI agents' tool calls. An agent borrows its user's rights, and every call is recorded."),
		kong.DefaultEnvars("BEHALF"),
		kong.PostBuild(ignored.restrict),
		kong.Vars{"listen": grants.DefaultListen},
		limitDefaults(),
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
	)
	if err != nil {
		return err
	}
	arguments := os.Args[1:]
	if len(arguments) == 0 {
		arguments = []string{"--help"}
	}
	command, err := parser.Parse(arguments)
	if refused, ok := errors.AsType[*kong.ParseError](err); ok && refused.Context != nil {
		ignored.warn(refused.Context) // an ignored variable may be why a flag is missing
	}
	if err != nil {
		return fmt.Errorf("%w (see behalf --help)", err)
	}
	ignored.warn(command)
	return command.Run(&cli.environment)
}
