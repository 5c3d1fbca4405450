package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

type applyCommand struct {
	Members   int `default:"10000" help:"Members in the file, besides those who call."`
	Tools     int `default:"10" help:"Tools of the connection."`
	placement `embed:""`
}

const (
	// callPause keeps the callers from taking the CPU that the command needs, which is not what is measured.
	callPause = 10 * time.Millisecond
	callers   = 4
	// aftermath covers the server's reload, and a round of sealing.
	aftermath = 2 * time.Second
)

// applyStep is one run of the command.
type applyStep struct {
	name  string
	file  []byte
	flags []string
	says  string // in its output
}

func (c *applyCommand) steps(s setup) []applyStep {
	file := func(first, others string) []byte {
		text := fmt.Appendf(s.file(), "  - {email: person0@example.com, roles: [%s]}\n", first)
		for i := 1; i < c.Members; i++ {
			text = fmt.Appendf(text, "  - {email: person%d@example.com, roles: [%s]}\n", i, others)
		}
		return text
	}
	editors, viewers := file("editor", "editor"), file("viewer", "viewer")
	made, would := fmt.Sprintf("Made %d changes.", c.Members), fmt.Sprintf("%d changes would be made", c.Members)
	return []applyStep{
		{"adds all, --dry-run", editors, []string{"--dry-run"}, would},
		{"adds all", editors, nil, made},
		{"is unchanged", editors, nil, "Nothing to change."},
		{"changes all roles, --dry-run", viewers, []string{"--dry-run"}, would},
		{"changes all roles", viewers, nil, made},
		{"changes one role", file("editor", "viewer"), nil, "Made 1 change."},
		{"removes all, --prune", s.file(), []string{"--prune"}, "member.remove person0@example.com"},
		{"adds all again", editors, nil, made},
	}
}

func (c *applyCommand) Run(ctx context.Context, l *lab) error {
	if c.Members < 2 || c.Tools < 1 {
		return errors.New("give 2 or more members, and a tool")
	}
	upstream, _, err := l.echo(ctx, anyPort, c.Tools)
	if err != nil {
		return err
	}
	s := setup{name: "Behalf", upstream: upstream}
	l.Clients = callers
	gateway, err := c.behalf(ctx, l, s)
	if err == nil {
		err = gateway.connect(ctx, callers)
	}
	if err == nil {
		_, err = gateway.longestCall(ctx, func(context.Context) error { return nil }) // to warm up
	}
	if err != nil {
		return err
	}
	quiet, err := gateway.longestCall(ctx, func(context.Context) error { return nil })
	if err != nil {
		return err
	}
	fmt.Printf("%-30s%14s%14s\n%-30s%12.3f s\n", "A file that", "longest call", "the command", "(none)", quiet.Seconds())
	for _, step := range c.steps(s) {
		var took time.Duration
		longest, err := gateway.longestCall(ctx, func(ctx context.Context) error {
			start := time.Now()
			output, err := gateway.store.run(ctx, step.file, slices.Concat([]string{"apply", "-"}, step.flags)...)
			took = time.Since(start)
			if err == nil && !strings.Contains(output, step.says) {
				return fmt.Errorf("the command did not say %q: %.300s", step.says, output)
			}
			return err
		})
		if err != nil {
			return fmt.Errorf("a file that %s: %w", step.name, err)
		}
		fmt.Printf("%-30s%12.3f s%12.2f s\n", step.name, longest.Seconds(), took.Seconds())
	}
	verified, err := gateway.store.run(ctx, nil, "audit", "verify")
	if err != nil {
		return err
	}
	fmt.Print(verified)
	return gateway.checkTrail(ctx)
}

// longestCall has every client call during the work and its aftermath.
func (t *target) longestCall(ctx context.Context, work func(context.Context) error) (time.Duration, error) {
	longest := make([]time.Duration, len(t.clients))
	group, ctx := errgroup.WithContext(ctx)
	done := make(chan struct{})
	for i, c := range t.clients {
		group.Go(func() error {
			for {
				start := time.Now()
				if err := c.call(ctx); err != nil {
					return err
				}
				longest[i] = max(longest[i], time.Since(start))
				select {
				case <-done:
					return nil
				case <-time.After(callPause):
				}
			}
		})
	}
	group.Go(func() error {
		defer close(done)
		err := work(ctx)
		time.Sleep(aftermath)
		return err
	})
	err := group.Wait()
	return slices.Max(longest), err
}
