package views

import (
	"fmt"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

// clientSetup is what a user does to connect one client. The tests of web/agents follow those that are not untried.
type clientSetup struct {
	client string
	how    string
	// file is where text goes, if it is not run or pasted.
	file string
	text string
	// then is what to type in the client afterwards, if anything.
	then    string
	untried bool
}

const (
	runToSignIn   = "Run this. It opens your browser to sign in."
	addToFile     = "Add this to"
	forStdio      = "For a client that only starts local servers. Add this to its configuration."
	reachedByHost = " Its servers must be able to reach this address."
)

func oauthSetups(endpoint string) []clientSetup {
	word, address := shellquote.Join(endpoint), string(rawjson.String(endpoint))
	return []clientSetup{
		{
			client: "Claude Code", how: runToSignIn,
			text: "claude mcp add --scope user --transport http behalf " + word + "\nclaude mcp login behalf",
		},
		{client: "Codex", how: runToSignIn, text: "codex mcp add behalf --url " + word},
		{
			client: "Gemini CLI", how: "Run this.", then: "/mcp auth behalf",
			text: "gemini mcp add --scope user --transport http behalf " + word,
		},
		{
			client: "opencode", how: runToSignIn,
			text: "opencode mcp add behalf --url " + word + "\nopencode mcp auth behalf",
		},
		{client: "mcp-remote", how: forStdio, text: serverEntry("mcpServers", mcpRemote(endpoint))},
		{
			client: "Claude", how: "In its settings, add a custom connector with this URL." + reachedByHost,
			text: endpoint, untried: true,
		},
		{
			client: "ChatGPT", how: "In developer mode, create a connector with this URL and OAuth." + reachedByHost,
			text: endpoint, untried: true,
		},
		{
			client: "Cursor", how: addToFile, file: ".cursor/mcp.json",
			text: serverEntry("mcpServers", `"url":`+address), untried: true,
		},
		{
			client: "VS Code", how: addToFile, file: ".vscode/mcp.json",
			text: serverEntry("servers", `"type":"http","url":`+address), untried: true,
		},
	}
}

// tokenSetups are entries for the user's own files. A command would leave the token in the shell's history and the
// list of processes, and a project's file in its repository.
func tokenSetups(endpoint, token string) []clientSetup {
	address, bearer := string(rawjson.String(endpoint)), string(rawjson.String("Bearer "+token))
	withToken := `"url":` + address + `,"headers":{"Authorization":` + bearer + `}`
	overHTTP := serverEntry("mcpServers", `"type":"http",`+withToken)
	bridge := mcpRemote(endpoint, "--no-oauth", "--header", "Authorization:${BEHALF_AUTHORIZATION}")
	return []clientSetup{
		{client: "Claude Code", how: addToFile, file: "~/.claude.json", text: overHTTP},
		{
			client: "Codex", how: addToFile, file: "~/.codex/config.toml",
			text: fmt.Sprintf("[mcp_servers.behalf]\nurl = %s\nhttp_headers = { Authorization = %s }", address, bearer),
		},
		{client: "Gemini CLI", how: addToFile, file: "~/.gemini/settings.json", text: overHTTP},
		{
			client: "opencode", how: addToFile, file: "~/.config/opencode/opencode.json",
			text: serverEntry("mcp", `"type":"remote","oauth":false,`+withToken),
		},
		{
			client: "mcp-remote", how: forStdio,
			text: serverEntry("mcpServers", bridge+`,"env":{"BEHALF_AUTHORIZATION":`+bearer+`}`),
		},
		{client: "Another client", how: "Many read an entry like this one.", text: overHTTP},
	}
}

// serverEntry is a client's configuration with one server, which has these JSON members.
func serverEntry(section, members string) string {
	return indented(`{"` + section + `":{"behalf":{` + members + `}}}`)
}

// mcpRemote is the members of an entry that starts mcp-remote.
func mcpRemote(endpoint string, flags ...string) string {
	args := append([]string{"-y", "mcp-remote", endpoint}, flags...)
	if strings.HasPrefix(endpoint, "http:") {
		args = append(args, "--allow-http")
	}
	return `"command":"npx","args":` + string(rawjson.Must(args))
}
