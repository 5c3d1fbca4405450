package main

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
)

type burstCommand struct {
	largeResult `embed:""`
	Calls       int      `default:"64" help:"Calls at once, each by a member of its own."`
	Bytes       int      `default:"10000000" help:"Size of each result."`
	Flag        []string `help:"A further flag for behalf serve, such as --flag=--max-in-flight=128MiB."`
}

func (c *burstCommand) Run(ctx context.Context, l *lab) error {
	upstream, _, err := l.largeUpstream(ctx, c.largeResult, c.Bytes)
	if err != nil {
		return err
	}
	l.Clients = c.Calls
	gateway, err := l.behalf(ctx, setup{
		name: "Behalf", upstream: upstream, members: c.Calls, flags: c.Flag,
		connection: fmt.Sprintf(", sharing: shared, max_calls: %d", c.Calls),
	})
	if err != nil {
		return err
	}
	if err := gateway.connect(ctx, c.Calls); err != nil {
		return err
	}
	call := callLarge(c.json(c.Bytes))
	fmt.Printf("At rest: %.0f MB resident\n", gateway.memory("VmRSS"))
	for range l.Rounds {
		start := time.Now()
		group, ctx := errgroup.WithContext(ctx)
		for _, client := range gateway.clients {
			group.Go(func() error { return call(client, ctx) })
		}
		if err := group.Wait(); err != nil {
			return err
		}
		const line = "%d results of %.0f MB answered in %.1f s. Peak memory: %.0f MB\n"
		fmt.Printf(line, c.Calls, float64(c.Bytes)/megabyte, time.Since(start).Seconds(), gateway.memory("VmHWM"))
	}
	return gateway.checkTrail(ctx)
}
