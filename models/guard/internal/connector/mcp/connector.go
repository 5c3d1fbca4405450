package mcp

import (
	"context"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
)

// Connector reaches MCP servers through a pool.
type Connector struct{ Pool *Pool }

// List returns the server's tools.
func (c Connector) List(ctx context.Context, target connector.Target) (connector.Offer, error) {
	tools, err := c.Pool.ListTools(ctx, targetOf(target))
	return connector.Offer{Tools: tools}, err
}

// Call runs one of them.
func (c Connector) Call(ctx context.Context, target connector.Target, request connector.Request) (connector.Result, error) {
	tool := request.Tool
	call := Call{
		Tool: tool.UpstreamName, Arguments: request.Arguments, InputSchema: tool.Schema.JSON,
		ReadOnly: tool.Effect == models.EffectRead, OnProgress: request.OnProgress, Relay: request.Relay,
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
