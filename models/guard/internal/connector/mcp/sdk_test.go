package mcp_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector/mcp"
)

const regionSchema = `{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}`

func sdkServer() *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "sdk", Version: "1"}, &sdk.ServerOptions{PageSize: 1})
	add := func(name string, run func(context.Context, *sdk.CallToolRequest) string) {
		server.AddTool(&sdk.Tool{Name: name, InputSchema: jsontext.Value(regionSchema)},
			func(ctx context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
				return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: run(ctx, r)}}}, nil
			})
	}
	add("echo", func(ctx context.Context, r *sdk.CallToolRequest) string {
		err := r.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{ProgressToken: r.Params.GetProgressToken(), Progress: 1})
		return fmt.Sprint(string(r.Params.Arguments), err)
	})
	add("version", func(_ context.Context, r *sdk.CallToolRequest) string { return r.ProtocolVersion() })
	add("views", func(_ context.Context, r *sdk.CallToolRequest) string {
		return fmt.Sprint(r.ClientCapabilities().Extensions["io.modelcontextprotocol/ui"])
	})
	add("ask", func(ctx context.Context, r *sdk.CallToolRequest) string {
		roots, err := r.Session.ListRoots(ctx, nil) //nolint:staticcheck // Legacy servers still ask.
		if err != nil {
			return err.Error()
		}
		return fmt.Sprint(r.Session.Ping(ctx, nil), " ", len(roots.Roots))
	})
	return server
}

// legacyOnly keeps the SDK's stdio server from offering the modern era.
func legacyOnly(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, r sdk.Request) (sdk.Result, error) {
		if method == "server/discover" {
			return &sdk.DiscoverResult{SupportedVersions: []string{"2025-11-25"}}, nil
		}
		return next(ctx, method, r)
	}
}

func init() {
	childModes["sdk"] = func(args []string) {
		server := sdkServer()
		if len(args) > 0 {
			server.AddReceivingMiddleware(legacyOnly)
		}
		_ = server.Run(context.Background(), &sdk.StdioTransport{})
		syscall.Exit(0) // os.Exit would pause for a second under the race detector
	}
}

func sdkOverHTTP(t *testing.T, stateless bool) mcp.Target {
	t.Helper()
	server := sdkServer()
	web := httptest.NewServer(sdk.NewStreamableHTTPHandler(
		func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: stateless}))
	t.Cleanup(web.Close)
	return mcp.Target{URL: web.URL}
}

func sdkOverSSE(t *testing.T) mcp.Target {
	t.Helper()
	server := sdkServer()
	return mcp.Target{URL: serve(t, sdk.NewSSEHandler(func(*http.Request) *sdk.Server { return server }, nil).ServeHTTP)}
}

func TestOfficialSDKServer(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		target  mcp.Target
		version string // empty where a slow start may settle on either
	}{
		"stateless":    {sdkOverHTTP(t, true), "2026-07-28"},
		"stateful":     {sdkOverHTTP(t, false), "2025-11-25"},
		"HTTP+SSE":     {sdkOverSSE(t), "2025-11-25"},
		"stdio":        {mcp.Target{Command: []string{os.Args[0], "sdk"}}, ""},
		"legacy stdio": {mcp.Target{Command: []string{os.Args[0], "sdk", "legacy"}}, "2025-11-25"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newClient(t, test.target, mcp.Options{})
			tools, err := c.ListTools(t.Context(), c.target)
			equal(t, "listing error", err, nil)
			equal(t, "tools", len(tools), 4)

			updates := 0
			result, err := c.Call(t.Context(), c.target, mcp.Call{
				Tool:        "echo",
				Arguments:   jsontext.Value(`{"region":" Zürich","id":9007199254740993}`),
				InputSchema: jsontext.Value(regionSchema),
				OnProgress:  func(connector.Progress) { updates++ },
			})
			if err != nil || !strings.Contains(string(result.JSON), "9007199254740993") {
				t.Errorf("result = %s, %v", result.JSON, err)
			}
			equal(t, "updates", updates, 1)
			c.fails("absent", "", "unknown tool")
			equal(t, "the declared views", c.text("views", ""), "map[mimeTypes:[text/html;profile=mcp-app]]")

			if test.version != "" {
				equal(t, "version", c.text("version", ""), test.version)
			}
			if test.version == "2025-11-25" {
				equal(t, "ping's error and the number of roots", c.text("ask", ""), "<nil> 0")
			}
			c.wantHealth("up")
		})
	}
}
