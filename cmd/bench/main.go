// Command bench measures Behalf against a bare reverse proxy. An echo server, the proxy and each
// gateway are separate processes, which take the load in turns so that noise falls on all alike.
package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
)

type options struct {
	Clients  int           `default:"16" help:"Clients that call at once."`
	Rounds   int           `default:"7" help:"Turns that each target gets. Figures are medians over them."`
	Turn     time.Duration `default:"3s" help:"Length of one turn."`
	Binary   string        `type:"existingfile" help:"The behalf to measure. Default: one built from this clone."`
	Dir      string        `type:"existingdir" help:"Where its data goes. Choose a real disk. Default: the temporary folder."`
	Postgres string        `placeholder:"URL" env:"BEHALF_TEST_DATABASE_URL" help:"A PostgreSQL server on which databases may be created."`
}

type commands struct {
	options `embed:""`

	Calls    callsCommand    `cmd:"" default:"withargs" help:"Calls a second and CPU a call, against the proxy's."`
	Against  againstCommand  `cmd:"" help:"The same, against another build of Behalf."`
	List     listCommand     `cmd:"" help:"The time of a long tools/list, against the proxy's."`
	Scale    scaleCommand    `cmd:"" help:"The cost of a call in a small workspace and in a large one."`
	Soak     soakCommand     `cmd:"" help:"Memory under a long load, then the cost of a call on that trail and on an empty one."`
	Distance distanceCommand `cmd:"" help:"Calls a second with PostgreSQL across a network, against the same nearby."`
	Trips    tripsCommand    `cmd:"" help:"Round trips to PostgreSQL for one call."`
	Replicas replicasCommand `cmd:"" help:"Calls a second of two replicas, each with all the clients, against one."`
	Listen   listenCommand   `cmd:"" help:"The CPU of idle streams, and how soon a ban closes one."`
	Apply    applyCommand    `cmd:"" help:"Calls' longest wait while a file of many members is applied."`
	Otel     otelCommand     `cmd:"" help:"What traces, and sending the trail, add to the cost of a call."`
	Delay    delayCommand    `cmd:"" hidden:""`
	Echo     echoCommand     `cmd:"" hidden:""`
	Proxy    proxyCommand    `cmd:"" hidden:""`

	Large       largeCommand       `cmd:"" help:"CPU for a large result, against the proxy's."`
	Secrets     secretsCommand     `cmd:"" help:"CPU for a result of 1 MB with many secrets, against none."`
	Burst       burstCommand       `cmd:"" help:"Peak memory when many large results come at once."`
	LargeServer largeServerCommand `cmd:"" hidden:""`
}

func main() {
	var cli commands
	command := kong.Parse(&cli, kong.Name("bench"), kong.Description("Measures Behalf, or another gateway, against a bare reverse proxy."))
	if min(cli.Clients, cli.Rounds) < 1 || cli.Turn <= 0 {
		command.Fatalf("--clients, --rounds and --turn must be positive")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	command.BindTo(ctx, (*context.Context)(nil))
	lab := &lab{options: cli.options}
	err := errors.Join(command.Run(lab), lab.close())
	stop()
	command.FatalIfErrorf(err)
}
