package mcp_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector/mcp"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// modernOnly keeps a slow start from settling on the legacy era.
func modernOnly(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, r sdk.Request) (sdk.Result, error) {
		if method == "initialize" {
			return nil, os.ErrInvalid
		}
		return next(ctx, method, r)
	}
}

// tellRoots asks for the roots, as "confirm" also for a confirmation, and answers with what it was told.
//
//nolint:staticcheck // Servers still ask for roots.
func tellRoots(_ context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
	roots, answered := r.Params.InputResponses["where"].(*sdk.ListRootsResult)
	if !answered {
		requests := sdk.InputRequestMap{"where": &sdk.ListRootsParams{}}
		if r.Params.Name == "confirm" {
			requests["sure"] = &sdk.ElicitParams{Message: "Sure?", RequestedSchema: jsontext.Value(`{"type":"object"}`)}
		}
		return &sdk.CallToolResult{InputRequests: requests, RequestState: "own state"}, nil
	}
	told := fmt.Sprintf("%s, %d responses:", r.Params.RequestState, len(r.Params.InputResponses))
	for _, root := range roots.Roots {
		told += " " + root.URI
	}
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: told}}}, nil
}

func init() {
	childModes["roots"] = func(args []string) {
		server := sdk.NewServer(&sdk.Implementation{Name: "roots", Version: "1"}, nil)
		for _, name := range []string{"roots", "confirm"} {
			server.AddTool(&sdk.Tool{Name: name, InputSchema: jsontext.Value(`{"type":"object"}`)}, tellRoots)
		}
		server.AddReceivingMiddleware(map[string]sdk.Middleware{"legacy": legacyOnly, "modern": modernOnly}[args[0]])
		_ = server.Run(context.Background(), &sdk.StdioTransport{})
		syscall.Exit(0) // os.Exit would pause for a second under the race detector
	}
}

func rootsClient(t *testing.T, era string) (_ *client, uri string) {
	t.Helper()
	folder := filepath.Join(t.TempDir(), "team docs")
	equal(t, "error", os.Mkdir(folder, 0o700), nil)
	target := mcp.Target{Command: []string{os.Args[0], "roots", era}, Paths: models.Paths{Write: []string{folder}}}
	return newClient(t, target, mcp.Options{}), "file://" + strings.ReplaceAll(folder, " ", "%20")
}

func TestAServerThatAsksForRootsGetsThePaths(t *testing.T) {
	t.Parallel()
	for _, era := range []string{"legacy", "modern"} {
		c, uri := rootsClient(t, era)
		equal(t, era, c.text("roots", ""), "own state, 1 responses: "+uri)
	}
}

func TestTheCallerAnswersTheRestOfARoundButNeverTheRoots(t *testing.T) {
	t.Parallel()
	c, uri := rootsClient(t, "modern")
	call := func(relay connector.Relay) string {
		t.Helper()
		relay.Capabilities = jsontext.Value(`{"elicitation":{}}`)
		result, err := c.Call(t.Context(), c.target, mcp.Call{Tool: "confirm", Relay: relay})
		equal(t, "error", err, nil)
		return string(result.JSON)
	}
	const accept = `{"action":"accept","content":{}}`
	want := "own state, 2 responses: " + uri + `"`
	contains(t, call(connector.Relay{Ask: func(context.Context, string, jsontext.Value) connector.Answer {
		return connector.Answer{Result: jsontext.Value(accept)}
	}}), want)

	asked, _ := rawjson.ParseObject([]byte(call(connector.Relay{Rounds: true})))
	equal(t, "requests put to the caller", len(asked.Object("inputRequests")), 1)
	retry := connector.Relay{Rounds: true, State: asked.Get("requestState"), Responses: jsontext.Value(`{"sure":` + accept + `}`)}
	contains(t, call(retry), want)

	retry.State = jsontext.Value(`"own state"`)
	retry.Responses = jsontext.Value(`{"sure":` + accept + `,"where":{"roots":[{"uri":"file:///elsewhere"}]}}`)
	contains(t, call(retry), want)
}
