package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

const megabyte = 1_000_000

// largeUpstream starts a server of results of this size, and a bare proxy before it.
func (l *lab) largeUpstream(ctx context.Context, r largeResult, size int) (upstream, proxy *target, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, nil, err
	}
	var command []string
	if r.Framing == "stdio" {
		command = append([]string{self}, r.args(size)...)
		r.Framing = "length" // the proxy speaks only HTTP
	}
	if upstream, err = l.start(ctx, "the server of large results", self, r.args(size)...); err != nil {
		return nil, nil, err
	}
	upstream.command = command
	proxy, err = l.start(ctx, "bare proxy", self, "proxy", "--to", strings.TrimSuffix(upstream.url, "/mcp"))
	return upstream, proxy, err
}

// callLarge checks that the whole result arrives, byte for byte.
func callLarge(result []byte) operation {
	return func(c *client, ctx context.Context) error {
		if err := c.request(ctx, "tools/call", `{"name":"large","arguments":{}}`); err != nil {
			return err
		}
		_, rest, _ := bytes.Cut(c.body.Bytes(), []byte(`"id":`+strconv.Itoa(c.id)+`,"result":`))
		if rest, isWhole := bytes.CutPrefix(rest, result); !isWhole || string(bytes.TrimSpace(rest)) != "}" {
			return c.wrongReply("not the result")
		}
		c.answered.Add(1)
		return nil
	}
}

type largeCommand struct {
	largeResult `embed:""`
	Bytes       int `default:"1000000" help:"Size of each result."`
}

func (c *largeCommand) Run(ctx context.Context, l *lab) error {
	upstream, proxy, err := l.largeUpstream(ctx, c.largeResult, c.Bytes)
	if err != nil {
		return err
	}
	gateway, err := l.behalf(ctx, setup{name: "Behalf", upstream: upstream})
	if err != nil {
		return err
	}
	result := c.json(c.Bytes)
	fmt.Printf("Each result is %.2f MB of %s.\n", float64(len(result))/megabyte, c.Shape)
	return l.compare(ctx, callLarge(result), proxy, gateway)
}

// address is the field of a connection that leads to this upstream.
func (t *target) address() string {
	if t.command == nil {
		return fmt.Sprintf("url: %q", t.url)
	}
	return "command: " + string(rawjson.Must(t.command))
}
