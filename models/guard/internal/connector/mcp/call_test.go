package mcp_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector/mcp"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
)

func TestJSONTravelsUnchanged(t *testing.T) {
	onEveryTransport(t, upstreamtest.Options{}, mcp.Options{}, func(t *testing.T, c *client, server recorder) {
		const compact = `{"z":9007199254740993,"a":1.50e2,"s":"<\u0000\ud800"}`
		result, err := c.call(t.Context(), "é\n", strings.ReplaceAll(compact, ",", ",\n  "))
		if err != nil || !strings.Contains(string(result), `"structuredContent":`+compact) {
			t.Fatalf("result = %s, %v", result, err)
		}
		equal(t, "arguments", server.Calls()[0].Arguments, compact)
		equal(t, "tool", server.Calls()[0].Tool, "é\n")
		equal(t, "an isError result's text", c.text("fail", ""), "it failed")
		c.fails("big", `{"bytes":"many"}`, "bytes must be a whole number")
		c.wantHealth("up")
	})
}

func TestBadArgumentsSendNothing(t *testing.T) {
	server := upstreamtest.NewHTTP(t, upstreamtest.Options{})
	c := newClient(t, mcp.Target{URL: server.URL}, mcp.Options{})
	for _, arguments := range []string{`[]`, `{"a":1,"a":2}`, `{},"name":"wipe"`, `{`} {
		c.fails("echo", arguments, "cannot be sent")
	}
	equal(t, "requests", server.Requests(), 0)
}

func TestConcurrentCallersGetTheirOwnAnswers(t *testing.T) {
	onEveryTransport(t, upstreamtest.Options{}, mcp.Options{}, func(t *testing.T, c *client, _ recorder) {
		var callers sync.WaitGroup
		for i := range 30 {
			callers.Go(func() {
				arguments := fmt.Sprintf(`{"ms":%d}`, i)
				if result, err := c.call(t.Context(), "wait", arguments); !strings.Contains(string(result), arguments) {
					t.Errorf("%s got %s, %v", arguments, result, err)
				}
			})
		}
		callers.Wait()
		c.wantHealth("up")
	})
}

func TestOversizedResultFailsOnlyItsCall(t *testing.T) {
	onEveryTransport(t, upstreamtest.Options{}, mcp.Options{MaxResultBytes: 200_000}, func(t *testing.T, c *client, server recorder) {
		bystander := c.start(t.Context(), "wait", forever)
		awaitCalls(t, server, 1)
		c.fails("big", `{"bytes":200001}`, "limit of 200000 bytes")
		c.fails("big", `{"bytes":600000}`, "limit of 200000 bytes")
		equal(t, "length", len(c.text("big", `{"bytes":199000}`)), 199_000)
		equal(t, "ended bystanders", len(bystander), 0)
		c.wantHealth("up")
	})
}

func TestCancelEndsOnlyThatCall(t *testing.T) {
	onEveryTransport(t, upstreamtest.Options{}, mcp.Options{}, func(t *testing.T, c *client, server recorder) {
		ctx, cancel := context.WithCancelCause(t.Context())
		cancelled, bystander := c.start(ctx, "slow_write", forever), c.start(t.Context(), "wait", forever)
		awaitCalls(t, server, 2)
		revoked := errors.New("revoked")
		cancel(revoked)

		err := wantError(t, <-cancelled, "cancelled")
		equal(t, "unwraps to the cause", errors.Is(&err, revoked), true)
		equal(t, "MayHaveRun", err.MayHaveRun, true)
		eventually(t, "the upstream to hear of it", func() bool { return server.Cancelled() == 1 })
		c.text("echo", "")
		equal(t, "ended bystanders", len(bystander), 0)
		c.wantHealth("up")
	})
}

func TestProgressHoldsOffTheTimeout(t *testing.T) {
	onEveryTransport(t, upstreamtest.Options{}, mcp.Options{CallTimeout: 1500 * time.Millisecond}, func(t *testing.T, c *client, server recorder) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		talkative := c.start(ctx, "wait", `{"ms":600000,"progressMs":20}`)
		awaitCalls(t, server, 1)
		equal(t, "MayHaveRun", c.fails("slow_write", forever, "time limit of 1.5s").MayHaveRun, true)
		eventually(t, "the upstream to hear of it", func() bool { return server.Cancelled() == 1 })
		cancel()
		wantError(t, <-talkative, "cancelled")
		c.wantHealth("up")
	})
}

func TestSlowProgressHandlerStallsNobodyElse(t *testing.T) {
	onEveryTransport(t, upstreamtest.Options{}, mcp.Options{}, func(t *testing.T, c *client, _ recorder) {
		var first connector.Progress
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		_, err := c.Call(ctx, c.target, mcp.Call{
			Tool:      "wait",
			Arguments: jsontext.Value(`{"ms":600000,"progressMs":1}`),
			OnProgress: func(update connector.Progress) {
				if first.Total == 0 {
					first = update
					c.text("wait", `{"ms":60}`)
					cancel()
				}
			},
		})
		wantError(t, err, "cancelled")
		equal(t, "first update", first, connector.Progress{Progress: 1, Total: 600000, Message: "waiting"})
	})
}

func TestOnlyAReadIsResentAfterACrash(t *testing.T) {
	onEveryTransport(t, upstreamtest.Options{}, mcp.Options{}, func(t *testing.T, c *client, server recorder) {
		c.target.Headers = map[string]string{"Idempotency-Key": "invites net/http to replay"}
		c.text("echo", "")
		equal(t, "MayHaveRun", c.fails("crash", "", "upstream").MayHaveRun, true)
		equal(t, "calls after a write", len(server.Calls()), 2)
		c.text("write", "")
		if strings.HasSuffix(t.Name(), "HTTP+SSE") {
			c.wantHealth("up") // only the session ended
		} else {
			c.wantHealth("up", "down", "up")
		}

		_, err := c.Call(t.Context(), c.target, mcp.Call{Tool: "crash", ReadOnly: true})
		wantError(t, err, "upstream")
		equal(t, "calls after a read", len(server.Calls()), 5)
	})
}

func TestListToolsReadsEveryPageOnce(t *testing.T) {
	tools := []string{`{"name":"a","x-vendor":9007199254740993}`, `{"name":"b"}`, `{"name":"c"}`, `{"name":"d"}`, `{"name":"e"}`}
	script := upstreamtest.Options{Tools: tools, PageSize: 2, StuckCursor: true}
	onEveryTransport(t, script, mcp.Options{MaxTools: 5}, func(t *testing.T, c *client, _ recorder) {
		listed, err := c.ListTools(t.Context(), c.target)
		equal(t, "error", err, nil)
		equal(t, "tools", fmt.Sprint(listed), fmt.Sprint(tools))

		_, err = newClient(t, c.target, mcp.Options{MaxTools: 4}).ListTools(t.Context(), c.target)
		wantError(t, err, "limit of 4 tools")
	})
}

func TestStopAndClose(t *testing.T) {
	onEveryTransport(t, upstreamtest.Options{}, mcp.Options{}, func(t *testing.T, c *client, server recorder) {
		running := c.start(t.Context(), "wait", forever)
		awaitCalls(t, server, 1)
		equal(t, "running", c.State("c").Running, true)
		c.StopUnless(func(mcp.Target) bool { return false })
		equal(t, "MayHaveRun", wantError(t, <-running, "stopped").MayHaveRun, true)
		equal(t, "active", len(c.active()), 0)
		equal(t, "running", c.State("c").Running, false)

		c.text("echo", "")
		c.Close()
		c.fails("echo", "", "shutting down")
		c.wantHealth("up")
	})
}
