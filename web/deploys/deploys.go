// Package deploys is the MCP server behind the demo: a pretend platform that runs four services.
// It knows nothing of Behalf, which starts and confines it like any other local server.
package deploys

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type named struct {
	Service string `json:"service" jsonschema:"the service's name"`
}

type release struct {
	named
	Version string `json:"version" jsonschema:"such as 2.4.1"`
}

type settings struct {
	named
	Config string `json:"config" jsonschema:"the whole new configuration"`
}

// Serve speaks MCP on standard input and output. It keeps its state in the working folder.
func Serve(ctx context.Context) error {
	platform, err := openPlatform("services.json")
	if err != nil {
		return err
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "deploys", Version: "1.0.0"}, nil)
	reads := mcp.ToolAnnotations{ReadOnlyHint: true}
	writes := mcp.ToolAnnotations{DestructiveHint: new(false)}
	replaces := mcp.ToolAnnotations{DestructiveHint: new(true)}
	addTool(server, "list_services", "Lists the services and their versions.", reads, platform.list)
	addTool(server, "read_logs", "Returns a service's latest log lines.", reads, platform.logs)
	addTool(server, "get_config", "Returns a service's configuration.", reads, platform.config)
	addTool(server, "restart", "Restarts a service, one instance at a time.", writes, platform.restart)
	addTool(server, "deploy", "Replaces the running version of a service.", replaces, platform.deploy)
	addTool(server, "set_config", "Replaces a service's configuration.", replaces, platform.setConfig)
	return server.Run(ctx, &mcp.StdioTransport{})
}

func addTool[In any](
	server *mcp.Server, name, description string, hints mcp.ToolAnnotations, run func(In) (string, error),
) {
	tool := &mcp.Tool{Name: name, Description: description, Annotations: &hints}
	mcp.AddTool(server, tool, func(_ context.Context, _ *mcp.CallToolRequest, in In) (*mcp.CallToolResult, any, error) {
		text, err := run(in)
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, err
	})
}

func (p *platform) list(struct{}) (string, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(p.services)) {
		lines = append(lines, name+" "+p.services[name].Version)
	}
	return strings.Join(lines, "\n"), nil
}

// logs holds a customer's address, for the connection to redact.
func (p *platform) logs(in named) (string, error) {
	s, err := p.get(in.Service)
	const lines = "INFO %s %s started, restart %d\nWARN slow request (2.4 s) for customer-44@example.org"
	return fmt.Sprintf(lines, in.Service, s.Version, s.Restarts), err
}

func (p *platform) config(in named) (string, error) {
	s, err := p.get(in.Service)
	return s.Config, err
}

func (p *platform) restart(in named) (string, error) {
	return in.Service + " was restarted.", p.update(in.Service, func(s *service) { s.Restarts++ })
}

func (p *platform) deploy(in release) (string, error) {
	return in.Service + " now runs " + in.Version + ".", p.update(in.Service, func(s *service) { s.Version = in.Version })
}

func (p *platform) setConfig(in settings) (string, error) {
	return in.Service + " has its new configuration.", p.update(in.Service, func(s *service) { s.Config = in.Config })
}
