package main

import (
	"context"
	"fmt"
	"time"
)

// small is how many members and tools a workspace has unless a measurement says otherwise.
const small = 10

type callsCommand struct {
	URL      string `name:"url" help:"Measure the gateway with this MCP address instead. Point it at --upstream."`
	Upstream string `default:"127.0.0.1:8765" help:"With --url: where the echo server listens. Its path is /mcp."`
	Token    string `help:"With --url: the bearer token."`
	Prefix   string `help:"With --url: what that gateway puts before a tool's name."`
	PID      int    `name:"pid" help:"With --url: its process, for CPU and memory."`
}

func (c *callsCommand) Run(ctx context.Context, l *lab) error {
	if c.URL == "" {
		return l.againstProxy(ctx, (*client).call, small)
	}
	upstream, proxy, err := l.echo(ctx, c.Upstream, small)
	if err != nil {
		return err
	}
	other := &target{name: "the gateway", url: c.URL, pid: c.PID, tokens: []string{c.Token}, tools: small, prefix: c.Prefix}
	fmt.Printf("The echo server is at %s. Waiting up to a minute for %s to relay a call.\n", upstream.url, c.URL)
	for start := time.Now(); ; time.Sleep(time.Second) {
		if err = other.connect(ctx, 1); err == nil {
			err = other.clients[0].call(ctx)
		}
		if other.clients = nil; err == nil {
			return l.compare(ctx, (*client).call, proxy, other)
		} else if ctx.Err() != nil || time.Since(start) > time.Minute {
			return err
		}
	}
}

func (l *lab) againstProxy(ctx context.Context, do operation, tools int) error {
	upstream, proxy, err := l.echo(ctx, anyPort, tools)
	if err != nil {
		return err
	}
	gateway, err := l.behalf(ctx, setup{name: "Behalf", upstream: upstream})
	if err != nil {
		return err
	}
	return l.compare(ctx, do, proxy, gateway)
}

type againstCommand struct {
	Other string `arg:"" type:"existingfile" help:"The other build of behalf."`
}

func (c *againstCommand) Run(ctx context.Context, l *lab) error {
	upstream, _, err := l.echo(ctx, anyPort, small)
	if err != nil {
		return err
	}
	gateway, err := l.behalf(ctx, setup{name: "this build", upstream: upstream})
	if err != nil {
		return err
	}
	other, err := l.behalf(ctx, setup{name: "the other build", upstream: upstream, binary: c.Other})
	if err != nil {
		return err
	}
	return l.compare(ctx, (*client).call, other, gateway)
}

type listCommand struct {
	Tools int `default:"1000" help:"Tools in the list."`
}

func (c *listCommand) Run(ctx context.Context, l *lab) error {
	return l.againstProxy(ctx, (*client).list, c.Tools)
}

type scaleCommand struct {
	Size int `default:"5000" help:"Members, and tools, of the large workspace."`
}

func (c *scaleCommand) Run(ctx context.Context, l *lab) error {
	var gateways []*target
	for _, size := range []int{small, max(c.Size, 1)} {
		upstream, _, err := l.echo(ctx, anyPort, size)
		if err != nil {
			return err
		}
		gateway, err := l.behalf(ctx, setup{name: fmt.Sprintf("%d members and tools", size), upstream: upstream, members: size})
		if err != nil {
			return err
		}
		gateways = append(gateways, gateway)
	}
	return l.compare(ctx, (*client).call, gateways...)
}

type soakCommand struct {
	For  time.Duration `default:"5m" help:"The least time under load."`
	Rows int64         `default:"1000000" help:"The least number of calls."`
}

func (c *soakCommand) Run(ctx context.Context, l *lab) error {
	upstream, _, err := l.echo(ctx, anyPort, small)
	if err != nil {
		return err
	}
	soaked, err := l.behalf(ctx, setup{name: "long trail", upstream: upstream})
	if err == nil {
		err = soaked.connect(ctx, l.Clients)
	}
	const looks = 10
	for look := 1; err == nil && (look <= looks || soaked.answered.Load() < c.Rows); look++ {
		var figures turn
		figures, err = soaked.load(ctx, c.For/looks, (*client).call)
		fmt.Printf("%8s  %8d rows  %6.0f a second  %4.0f MB resident\n", c.For/looks*time.Duration(look), soaked.answered.Load(), figures.rate, soaked.memory("VmRSS"))
	}
	if err != nil {
		return err
	}
	fresh, err := l.behalf(ctx, setup{name: "new trail", upstream: upstream})
	if err != nil {
		return err
	}
	return l.compare(ctx, (*client).call, fresh, soaked)
}
