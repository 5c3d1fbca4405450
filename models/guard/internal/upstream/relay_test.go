package upstream_test

import (
	"context"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/behalf-gateway/behalf/models/guard/internal/upstream"
)

func init() {
	childModes["asking"] = func(args []string) {
		server := mcp.NewServer(&mcp.Implementation{Name: "asking", Version: "1"}, nil)
		add := func(name string, run func(context.Context, *mcp.CallToolRequest) string) {
			server.AddTool(&mcp.Tool{Name: name, InputSchema: jsontext.Value(`{"type":"object"}`)}, func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: run(ctx, r)}}}, nil
			})
		}
		add("ask", func(ctx context.Context, r *mcp.CallToolRequest) string {
			// The SDK samples without looking at the client's capabilities.
			if _, err := r.Session.CreateMessage(ctx, &mcp.CreateMessageParams{MaxTokens: 1}); err != nil { //nolint:staticcheck // Legacy servers still ask.
				return err.Error()
			}
			return "answered"
		})
		add("hold", func(ctx context.Context, r *mcp.CallToolRequest) string {
			_ = r.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: r.Params.GetProgressToken(), Progress: 1})
			<-ctx.Done()
			return ""
		})
		add("grow", func(context.Context, *mcp.CallToolRequest) string {
			add("grown", nil)
			return ""
		})
		if len(args) > 0 {
			server.AddReceivingMiddleware(legacyOnly)
		}
		_ = server.Run(context.Background(), &mcp.StdioTransport{})
		syscall.Exit(0) // os.Exit would pause for a second under the race detector
	}
}

func TestALegacyProcessAsksOnlyACallerWhoIsCertain(t *testing.T) {
	t.Parallel()
	c := newClient(t, upstream.Target{Command: []string{os.Args[0], "asking", "legacy"}}, upstream.Options{})
	var asked atomic.Int32
	relay := func(caller string) upstream.Relay {
		return upstream.Relay{Caller: caller, Ask: func(context.Context, string, jsontext.Value) upstream.Answer {
			asked.Add(1)
			return upstream.Answer{Result: jsontext.Value("{\"role\":\"assistant\",\n\"model\":\"m\",\"content\":{\"type\":\"text\",\"text\":\"t\"}}")}
		}}
	}
	ask := func(what, caller, want string) {
		t.Helper()
		result, err := c.Call(t.Context(), c.target, upstream.Call{Tool: "ask", Relay: relay(caller)})
		if err != nil || !strings.Contains(string(result), want) {
			t.Errorf("%s: result = %s, %v", what, result, err)
		}
	}
	const declined = "has no caller to put it to"
	ask("shared", "a", declined)
	c.target.Owner = "user"
	ask("personal and alone", "a", "answered")

	ctx, cancel := context.WithCancel(t.Context())
	holding, left := make(chan struct{}), make(chan error)
	go func() {
		_, err := c.Call(ctx, c.target, upstream.Call{Tool: "hold", Relay: relay("b"), OnProgress: func(upstream.Progress) { close(holding) }})
		left <- err
	}()
	<-holding
	ask("beside another call", "a", declined)
	cancel()
	wantError(t, <-left, "cancelled")
	ask("after another client's call was left running", "a", declined)
	ask("after the client's own was", "b", "answered")
	equal(t, "questions put", asked.Load(), 2)
}

func TestAProcessAnnouncesChangedTools(t *testing.T) {
	t.Parallel()
	for _, command := range [][]string{{os.Args[0], "asking"}, {os.Args[0], "asking", "legacy"}} {
		var announced atomic.Bool
		c := newClient(t, upstream.Target{Command: command}, upstream.Options{OnToolsChanged: func(id string) { announced.Store(id == "c") }})
		eventually(t, "the announcement", func() bool {
			c.text("grow", "")
			time.Sleep(50 * time.Millisecond) // the SDK announces once changes pause
			return announced.Load()
		})
	}
}
