package agents

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/rawjson"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// startBridge starts the server of a snippet's entry, as a client of local servers does.
func startBridge(c *computer, snippet string) (*process, mcp.Transport) {
	c.t.Helper()
	var entry struct {
		Command string            `json:"command"`
		Args    []string          `json:"args"`
		Env     map[string]string `json:"env"`
	}
	Must(c.t, json.Unmarshal(parse(c.t, snippet).Object("mcpServers").Get("behalf"), &entry))
	Lacks(c.t, strings.Join(entry.Args, " "), "Bearer") // every user of a machine can read a process's arguments
	command := c.command(c.path("bin/"+entry.Command), entry.Args...)
	// With no registry in reach, npx must find the package where it starts.
	Must(c.t, os.Symlink(agentModules, filepath.Join(command.Dir, "node_modules")))
	command.Env = append(command.Env, "npm_config_update_notifier=false")
	for name, value := range entry.Env {
		command.Env = append(command.Env, name+"="+value)
	}
	requests, err := command.StdinPipe()
	Must(c.t, err)
	answers, err := command.StdoutPipe()
	Must(c.t, err)
	return c.start(command), &mcp.IOTransport{Reader: answers, Writer: requests}
}

func callThroughBridge(t *testing.T, g *gateway, bridge mcp.Transport) {
	t.Helper()
	client := mcp.NewClient(&mcp.Implementation{Name: "desktop", Version: "1"}, nil)
	session, err := client.Connect(t.Context(), bridge, nil)
	Must(t, err)
	defer func() { _ = session.Close() }()
	call := func(tool, arguments string) string {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: jsontext.Value(arguments)})
		Must(t, err)
		return string(rawjson.Must(result.Content))
	}
	Contains(t, call("files_read_text_file", fmt.Sprintf(`{"path":%q}`, g.path("note"))), "the note's words")
	refusal := call("files_write_file", fmt.Sprintf(`{"path":%q,"content":"by the agent"}`, g.path("secret")))
	Contains(t, refusal, "denied_by_rule", g.LastAction().Ref)
	Equal(t, "the refused file", g.file("secret"), "")
}

func TestMCPRemoteSignsIn(t *testing.T) {
	t.Parallel()
	g, c := newGateway(t, models.ListAll), newComputer(t)
	bridge, transport := startBridge(c, setupOn(t, g.user.Get("/connect"), "mcp-remote").snippet)
	g.consent(c, bridge)
	callThroughBridge(t, g, transport)
	Equal(t, "requests for consent", len(c.opened()), 1)
}

func TestMCPRemoteCallsWithAToken(t *testing.T) {
	t.Parallel()
	g, c := newGateway(t, models.ListAll), newComputer(t)
	_, transport := startBridge(c, g.newToken(t, "mcp-remote").snippet)
	callThroughBridge(t, g, transport)
	Equal(t, "the caller", g.LastAction().Client, "mcp-remote")
	Equal(t, "requests for consent", len(c.opened()), 0)
}
