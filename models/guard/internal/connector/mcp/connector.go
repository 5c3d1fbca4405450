package mcp

import (
	"context"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// Connector reaches MCP servers through a pool.
type Connector struct{ Pool *Pool }

// List returns what the server offers.
func (c Connector) List(ctx context.Context, target connector.Target) (connector.Offer, error) {
	return c.Pool.List(ctx, targetOf(target))
}

// Call runs a tool, reads a resource or gets a prompt.
func (c Connector) Call(ctx context.Context, target connector.Target, request connector.Request) (connector.Result, error) {
	tool := request.Tool
	call := Call{
		Tool: tool.UpstreamName, Arguments: request.Arguments, InputSchema: tool.Schema.JSON,
		ReadOnly: tool.Effect == models.EffectRead, OnProgress: request.OnProgress, Relay: request.Relay,
		Traceparent: request.Traceparent,
	}
	if tool.Kind != models.OfferTool {
		call.Method, call.Tool, call.InputSchema = request.Method, tool.Key, nil
		call.Completing, call.IsPrompt, call.Subscriber = request.Completing, tool.Kind == models.OfferPrompt, request.Subscriber
	}
	if request.Method.NamesURI() {
		arguments, _ := rawjson.ParseObject(request.Arguments) // the gates have read them
		call.Tool = arguments.Text("uri")
	}
	if request.OnReset != nil {
		call.OnReset = func(why Reset) { request.OnReset(string(why)) }
	}
	result, err := c.Pool.Call(ctx, targetOf(target), call)
	return connector.Result{JSON: result}, err
}

// WatchesHealth marks that the pool reports through Options.OnHealth.
func (Connector) WatchesHealth() {}

// Close ends every process and session.
func (c Connector) Close() { c.Pool.Close() }
