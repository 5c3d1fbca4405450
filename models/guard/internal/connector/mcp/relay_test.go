package mcp_test

import (
	"context"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector/mcp"
)

func init() {
	childModes["asking"] = func(args []string) {
		server := sdk.NewServer(&sdk.Implementation{Name: "asking", Version: "1"}, nil)
		add := func(name string, run func(context.Context, *sdk.CallToolRequest) string) {
			server.AddTool(&sdk.Tool{Name: name, InputSchema: jsontext.Value(`{"type":"object"}`)}, func(ctx context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
				return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: run(ctx, r)}}}, nil
			})
		}
		add("ask", func(ctx context.Context, r *sdk.CallToolRequest) string {
			// The SDK samples without looking at the client's capabilities.
			if _, err := r.Session.CreateMessage(ctx, &sdk.CreateMessageParams{MaxTokens: 1}); err != nil { //nolint:staticcheck // Legacy servers still ask.
				return err.Error()
			}
			return "answered"
		})
		add("hold", func(ctx context.Context, r *sdk.CallToolRequest) string {
			_ = r.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{ProgressToken: r.Params.GetProgressToken(), Progress: 1})
			<-ctx.Done()
			return ""
		})
		add("grow", func(context.Context, *sdk.CallToolRequest) string {
			add("grown", nil)
			return ""
		})
		if len(args) > 0 {
			server.AddReceivingMiddleware(legacyOnly)
		}
		_ = server.Run(context.Background(), &sdk.StdioTransport{})
		syscall.Exit(0) // os.Exit would pause for a second under the race detector
	}
}

func TestALegacyProcessAsksOnlyACallerWhoIsCertain(t *testing.T) {
	t.Parallel()
	c := newClient(t, mcp.Target{Command: []string{os.Args[0], "asking", "legacy"}}, mcp.Options{})
	var asked atomic.Int32
	relay := func(caller string) connector.Relay {
		return connector.Relay{Caller: caller, Ask: func(context.Context, string, jsontext.Value) connector.Answer {
			asked.Add(1)
			return connector.Answer{Result: jsontext.Value("{\"role\":\"assistant\",\n\"model\":\"m\",\"content\":{\"type\":\"text\",\"text\":\"t\"}}")}
		}}
	}
	ask := func(what, caller, want string) {
		t.Helper()
		result, err := c.Call(t.Context(), c.target, mcp.Call{Tool: "ask", Relay: relay(caller)})
		if err != nil || !strings.Contains(string(result.JSON), want) {
			t.Errorf("%s: result = %s, %v", what, result.JSON, err)
		}
	}
	const declined = "has no caller to put it to"
	ask("shared", "a", declined)
	c.target.Owner = "user"
	ask("personal and alone", "a", "answered")

	ctx, cancel := context.WithCancel(t.Context())
	holding, left := make(chan struct{}), make(chan error)
	go func() {
		_, err := c.Call(ctx, c.target, mcp.Call{Tool: "hold", Relay: relay("b"), OnProgress: func(connector.Progress) { close(holding) }})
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
		c := newClient(t, mcp.Target{Command: command}, mcp.Options{OnToolsChanged: func(id string) { announced.Store(id == "c") }})
		eventually(t, "the announcement", func() bool {
			c.text("grow", "")
			time.Sleep(50 * time.Millisecond) // the SDK announces once changes pause
			return announced.Load()
		})
	}
}
