package mcpconfig

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

// MaxServers is how many entries a config may have.
const MaxServers = 500

// dialect is a way of naming variables.
type dialect int

const (
	braces   dialect = iota // Claude, Cursor and VS Code
	gemini                  // also $NAME
	opencode                // {env:NAME} and {file:path}
	codex                   // none within a value
)

// section is a set of servers, and what around it bears on them.
type section struct {
	servers rawjson.Object
	dialect dialect
	around  rawjson.Object
	inputs  jsontext.Value
	project string
}

// Read returns a config's servers in its order. It fails only if the config as a whole cannot be read.
func Read(data []byte, source Source) ([]*Server, error) {
	root, err := parse(data)
	if err != nil {
		return nil, err
	}
	var servers []*Server
	for _, section := range sectionsOf(members(root.JSON()), source.Path) {
		if len(servers)+len(section.servers) > MaxServers {
			return nil, invalid("the config has more than %d servers: import it in parts", MaxServers)
		}
		for _, entry := range section.servers {
			servers = append(servers, readEntry(entry, section, source))
		}
	}
	if len(servers) == 0 {
		return nil, invalid("the config has no MCP servers under mcpServers, servers, mcp or mcp_servers")
	}
	return servers, nil
}

func sectionsOf(root rawjson.Object, path string) []section {
	common := section{servers: members(root.Get("mcpServers")), around: root}
	if isGemini(root, common.servers, path) {
		common.dialect = gemini
	}
	sections := []section{
		common,
		{servers: members(root.Get("servers")), inputs: root.Get("inputs")},
		{servers: members(root.Get("mcp.servers")), inputs: root.Get("mcp.inputs")},
		{servers: members(root.Get("mcp_servers")), dialect: codex},
		underMCP(root),
		underMCP(members(root.Get("settings"))), // of a .code-workspace file
	}
	for _, project := range members(root.Get("projects")) {
		settings := members(project.Value)
		servers := members(settings.Get("mcpServers"))
		sections = append(sections, section{servers: servers, around: settings, project: project.Key})
	}
	if slices.ContainsFunc(sections, func(s section) bool { return len(s.servers) > 0 }) {
		return sections
	}
	// Claude Code's plugins, and many a README, give the servers with nothing around them.
	return []section{{servers: slices.DeleteFunc(root, func(m rawjson.Member) bool { return !isEntry(m) })}}
}

func isEntry(member rawjson.Member) bool {
	return fields{Object: members(member.Value)}.has("command", "url", "httpUrl", "serverUrl")
}

// underMCP reads the key that VS Code's settings, opencode and Gemini CLI each use in their own way.
func underMCP(root rawjson.Object) section {
	mcp := members(root.Get("mcp"))
	nested := rawjson.Member{Value: mcp.Get("servers")}
	if nested.Value == nil || isEntry(nested) {
		isSetting := func(m rawjson.Member) bool {
			return m.Value.Kind() != '{' || !isEntry(m) && !fields{Object: members(m.Value)}.has("type", "enabled")
		}
		return section{servers: slices.DeleteFunc(mcp, isSetting), dialect: opencode, around: root}
	}
	servers := members(nested.Value)
	isOpencodes := func(m rawjson.Member) bool {
		kind := members(m.Value).Text("type")
		return kind == "local" || kind == "remote"
	}
	if slices.ContainsFunc(servers, isOpencodes) {
		return section{servers: servers, dialect: opencode, around: root}
	}
	return section{servers: servers, inputs: mcp.Get("inputs")}
}

// isGemini tells Gemini CLI's file from Claude's and Cursor's, in which a $ is only a character.
func isGemini(root, servers rawjson.Object, path string) bool {
	hasItsKeys := func(m rawjson.Member) bool {
		return fields{Object: members(m.Value)}.has("httpUrl", "trust", "includeTools", "excludeTools")
	}
	return filepath.Base(path) == "settings.json" || strings.Contains(path, ".gemini") ||
		fields{Object: root}.has("selectedAuthType", "security", "general", "ui", "mcp") ||
		slices.ContainsFunc(servers, hasItsKeys)
}
