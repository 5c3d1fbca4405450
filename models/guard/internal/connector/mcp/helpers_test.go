package mcp_test

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector/mcp"
	"github.com/behalf-gateway/behalf/models/guard/internal/sandbox"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
)

// childModes are the other things that the test binary can be, by first argument.
var childModes = map[string]func(args []string){}

func TestMain(m *testing.M) {
	upstreamtest.RunIfChild()
	if len(os.Args) > 1 && childModes[os.Args[1]] != nil {
		childModes[os.Args[1]](os.Args[2:])
		return
	}
	os.Exit(m.Run())
}

const forever = `{"ms":600000}`

// client is a pool, one target, and the health reports so far.
type client struct {
	*mcp.Pool
	t      *testing.T
	target mcp.Target

	mu      sync.Mutex
	reports []string
}

func newClient(t *testing.T, target mcp.Target, o mcp.Options) *client {
	t.Helper()
	if testing.Short() && len(target.Command) > 0 {
		t.Skip("-short starts no server process")
	}
	target.ID = "c"
	target.Shared = true
	target.Dialling.ByOperator = true
	o.Host = sandbox.NewHost([]string{t.TempDir()}, nil)
	c := &client{t: t, target: target}
	o.OnHealth = func(id string, err error) {
		c.State(id) // would deadlock under the pool's lock
		c.mu.Lock()
		defer c.mu.Unlock()
		if err != nil {
			c.reports = append(c.reports, "down")
		} else {
			c.reports = append(c.reports, "up")
		}
	}
	c.Pool = mcp.NewPool(o)
	t.Cleanup(c.Close)
	return c
}

func (c *client) call(ctx context.Context, tool, arguments string) (jsontext.Value, error) {
	result, err := c.Call(ctx, c.target, mcp.Call{Tool: tool, Arguments: jsontext.Value(arguments)})
	return result.JSON, err
}

// targets returns the target of everything that is starting or running.
func (c *client) targets() (targets []mcp.Target) {
	c.StopUnless(func(target mcp.Target) bool {
		targets = append(targets, target)
		return true
	})
	return targets
}

// active returns their revisions.
func (c *client) active() (revisions []int64) {
	for _, target := range c.targets() {
		revisions = append(revisions, target.Revision)
	}
	return revisions
}

// text calls a tool that must succeed, and returns its one text item.
func (c *client) text(tool, arguments string) string {
	c.t.Helper()
	raw, err := c.call(c.t.Context(), tool, arguments)
	if e, failed := errors.AsType[*connector.Error](err); failed {
		c.t.Fatalf("%s: %s", tool, e.Detail)
	}
	var result struct {
		Content []struct {
			Text string `json:"text"`
		} `json:"content"`
	}
	if err := json.Unmarshal(raw, &result); err != nil || len(result.Content) != 1 {
		c.t.Fatalf("%s returned %.200s: %v", tool, raw, err)
	}
	return result.Content[0].Text
}

// fails calls a tool that must fail with a message that holds want.
func (c *client) fails(tool, arguments, want string) connector.Error {
	c.t.Helper()
	_, err := c.call(c.t.Context(), tool, arguments)
	return wantError(c.t, err, want)
}

// start calls a tool in the background.
func (c *client) start(ctx context.Context, tool, arguments string) <-chan error {
	done, call, target := make(chan error, 1), mcp.Call{Tool: tool, Arguments: jsontext.Value(arguments)}, c.target
	go func() {
		_, err := c.Call(ctx, target, call)
		done <- err
	}()
	return done
}

func (c *client) wantHealth(want ...string) {
	c.t.Helper()
	reports := func() []string {
		c.mu.Lock()
		defer c.mu.Unlock()
		return slices.Clone(c.reports)
	}
	eventually(c.t, "the health reports", func() bool { return len(reports()) >= len(want) })
	if got := reports(); !slices.Equal(got, want) {
		c.t.Errorf("health reports = %v, want %v", got, want)
	}
}

func wantError(t *testing.T, err error, want string) connector.Error {
	t.Helper()
	e, ok := errors.AsType[*connector.Error](err)
	if !ok || !strings.Contains(e.Message, want) {
		t.Fatalf("error = %#v, want an *Error with %q", err, want)
	}
	return *e
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

type recorder interface {
	Calls() []upstreamtest.Received
	Cancelled() int
}

func awaitCalls(t *testing.T, server recorder, n int) {
	t.Helper()
	eventually(t, "the calls to arrive", func() bool { return len(server.Calls()) >= n })
}

// onEveryTransport runs test in both eras, over stdio, HTTP with JSON and HTTP with event streams; and over HTTP+SSE.
func onEveryTransport(t *testing.T, script upstreamtest.Options, o mcp.Options, test func(*testing.T, *client, recorder)) {
	t.Parallel()
	t.Run("HTTP+SSE", func(t *testing.T) {
		t.Parallel()
		script := script
		script.OnlySSE = true
		server := upstreamtest.NewHTTP(t, script)
		test(t, newClient(t, mcp.Target{URL: server.URL}, o), server)
	})
	for _, era := range []string{"legacy", "modern"} {
		for _, transport := range []string{"stdio", "json", "sse"} {
			t.Run(era+" "+transport, func(t *testing.T) {
				t.Parallel()
				script := script
				script.Modern, script.SSE, script.Noise = era == "modern", transport == "sse", true
				if transport == "stdio" {
					server := upstreamtest.NewStdio(t, script)
					test(t, newClient(t, mcp.Target{Command: server.Command}, o), server)
					return
				}
				server := upstreamtest.NewHTTP(t, script)
				test(t, newClient(t, mcp.Target{URL: server.URL}, o), server)
			})
		}
	}
}
