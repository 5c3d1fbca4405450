package main

import (
	"context"
	"fmt"
	"strings"
	"time"
)

type distanceCommand struct {
	Away time.Duration `default:"1ms" help:"The round trip to the far database."`
}

func (c *distanceCommand) Run(ctx context.Context, l *lab) error {
	upstream, _, err := l.echo(ctx, anyPort, small)
	if err != nil {
		return err
	}
	near, err := l.onPostgres(ctx, setup{name: "PostgreSQL here", upstream: upstream, members: l.Clients}, 0, 1)
	if err != nil {
		return err
	}
	name := fmt.Sprintf("PostgreSQL %s away", c.Away)
	far, err := l.onPostgres(ctx, setup{name: name, upstream: upstream, members: l.Clients}, c.Away, 1)
	if err != nil {
		return err
	}
	return l.compare(ctx, (*client).call, near, far)
}

type replicasCommand struct {
	Away time.Duration `default:"10ms" help:"The round trip to the database."`
}

func (c *replicasCommand) Run(ctx context.Context, l *lab) error {
	upstream, _, err := l.echo(ctx, anyPort, small)
	if err != nil {
		return err
	}
	one, err := l.onPostgres(ctx, setup{name: "one replica", upstream: upstream}, c.Away, 1)
	if err != nil {
		return err
	}
	two, err := l.onPostgres(ctx, setup{name: "two replicas", upstream: upstream}, c.Away, 2)
	if err != nil {
		return err
	}
	return l.compare(ctx, (*client).call, one, two)
}

type tripsCommand struct {
	Away time.Duration `default:"50ms" help:"The round trip to the database. It must dwarf a call's own time."`
}

// asWrites makes every tool a write, which the workspace's default limit counts.
func asWrites() string {
	var tools []string
	for i := range small {
		tools = append(tools, toolName(i)+": {effect: write}")
	}
	return ", tools: {" + strings.Join(tools, ", ") + "}"
}

func (c *tripsCommand) Run(ctx context.Context, l *lab) error {
	upstream, _, err := l.echo(ctx, anyPort, small)
	if err != nil {
		return err
	}
	for _, s := range []setup{
		{name: "a read", upstream: upstream},
		{name: "a write that a limit counts", upstream: upstream, connection: asWrites()},
	} {
		gateway, err := l.onPostgres(ctx, s, c.Away, 1)
		if err != nil {
			return err
		}
		if err := gateway.connect(ctx, 1); err != nil {
			return err
		}
		const roundTrips = 40 // fewer calls than the limit allows
		figures, err := gateway.load(ctx, roundTrips*c.Away, (*client).call)
		if err != nil {
			return err
		}
		fmt.Printf("%s: %.0f ms, or %.1f round trips\n", s.name, figures.latency, figures.latency/gateway.distance)
		if err := gateway.checkTrail(ctx); err != nil {
			return err
		}
	}
	return nil
}
