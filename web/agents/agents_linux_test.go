package agents

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"
)

// agent is a real agent, and how it is pointed at a scripted model. Nothing here tells it of Behalf.
type agent struct {
	// name is the one under which Connect a client has its snippets.
	name      string
	wire      wire
	configure func(c *computer, modelURL string)
	// run is the command for one turn in which every call is allowed.
	run string
	// signIn types a command in the agent, if its snippet does not sign in.
	signIn func(c *computer, typed string, consent func(*process))
}

var agents = []agent{claudeCode, codex, geminiCLI, opencode}

var claudeCode = agent{
	name: "Claude Code", wire: anthropicMessages, run: "claude -p go --allowedTools mcp__behalf",
	configure: func(c *computer, modelURL string) {
		c.env = append(c.env, "ANTHROPIC_BASE_URL="+modelURL, "ANTHROPIC_API_KEY=made-up", "DISABLE_AUTOUPDATER=1",
			"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "ENABLE_TOOL_SEARCH=false")
	},
}

// codexAsking runs only the calls for which Codex would not ask its user.
const codexAsking = "codex exec --skip-git-repo-check go"

var codex = agent{
	name: "Codex", wire: openAIResponses,
	run: codexAsking + ` -c 'mcp_servers.behalf.default_tools_approval_mode="approve"'`,
	configure: func(c *computer, modelURL string) {
		c.env = append(c.env, "SCRIPTED_KEY=made-up")
		c.write(".codex/config.toml", fmt.Sprintf(`model = "scripted"
model_provider = "scripted"
mcp_oauth_credentials_store = "file"
check_for_update_on_startup = false
analytics.enabled = false

[model_providers.scripted]
name = "scripted"
base_url = "%s/v1"
env_key = "SCRIPTED_KEY"
wire_api = "responses"
`, modelURL))
	},
}

var geminiCLI = agent{
	name: "Gemini CLI", wire: geminiContents, run: "gemini -m gemini-2.5-flash -p go --yolo",
	configure: func(c *computer, modelURL string) {
		c.env = append(c.env, "GOOGLE_GEMINI_BASE_URL="+modelURL, "GEMINI_API_KEY=made-up", "GEMINI_CLI_NO_RELAUNCH=1")
		c.write(".gemini/settings.json", `{
			"security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": false}},
			"privacy": {"usageStatisticsEnabled": false},
			"general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false}}`)
	},
	signIn: signInToGemini,
}

var terminalCodes = regexp.MustCompile(`\x1b\[[0-9;?]*[a-zA-Z]`)

func signInToGemini(c *computer, typed string, consent func(*process)) {
	const suggestion, newFrame = "Authenticate with an OAuth", "\x1b[?2026h"
	gemini := c.terminal("DISPLAY=:none exec gemini -m gemini-2.5-flash") // with no display, it opens no browser
	gemini.shows("Type your message")
	// Until its commands have loaded, it would send this one to the model. A suggestion shows that they have.
	lastWord := strings.LastIndex(typed, " ")
	gemini.press(typed[:lastWord])
	gemini.shows(suggestion)
	gemini.press(typed[lastWord:])
	gemini.until("Enter would no longer take that suggestion", func() bool {
		printed := gemini.output.String()
		screen := terminalCodes.ReplaceAllString(printed[max(0, strings.LastIndex(printed, newFrame)):], "")
		return strings.Contains(screen, "> "+typed) && !strings.Contains(screen, suggestion)
	})
	// Enter sends the command, and then agrees to open the browser. One that follows a key too soon does neither.
	gemini.until("it opens the browser", func() bool {
		time.Sleep(300 * time.Millisecond)
		gemini.press("\r")
		return len(c.opened()) > 0
	})
	consent(gemini)
	gemini.shows("Successfully authenticated")
	gemini.stop()
}

var opencode = agent{
	name: "opencode", wire: chatCompletions, run: "opencode run go",
	configure: func(c *computer, modelURL string) {
		for _, feature := range []string{"MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"} {
			c.env = append(c.env, "OPENCODE_DISABLE_"+feature+"=1")
		}
		c.write(".config/opencode/opencode.json", fmt.Sprintf(`{"model": "scripted/scripted", "provider": {"scripted": {
			"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": "%s/v1", "apiKey": "made-up"},
			"models": {"scripted": {}}}}}`, modelURL))
	},
}

// installed is an agent on a computer of its own, with its model.
type installed struct {
	agent
	*computer
	model *model
}

func (a agent) install(t *testing.T) installed {
	t.Helper()
	i := installed{a, newComputer(t), newModel(t, a.wire)}
	a.configure(i.computer, i.model.url)
	return i
}

// chat runs the agent until it first asks its model.
func (i installed) chat(command string) *chat {
	i.t.Helper()
	c := &chat{t: i.t, model: i.model, agent: i.shell(command)}
	c.awaitTurn()
	return c
}
