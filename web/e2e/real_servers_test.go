package e2e

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/rawjson"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// configEntry is a server as a client's config has it.
type configEntry struct {
	Type    string            `json:"type,omitempty"`
	URL     string            `json:"url,omitempty"`
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	Cwd     string            `json:"cwd,omitempty"`
}

// realServer is a server, and what testdata/compare.cjs is to ask of it besides all that it lists.
type realServer struct {
	// entry is called for each client, so that the two can keep their data apart.
	entry func() configEntry
	asks  string
}

const everythingAsks = `{
	"calls": [
		{"name": "echo", "arguments": {"message": "héllo <b>\n"}},
		{"name": "get-sum", "arguments": {"a": 1.5, "b": 2}},
		{"name": "get-tiny-image"},
		{"name": "get-annotated-message", "arguments": {"messageType": "error", "includeImage": true}},
		{"name": "get-structured-content", "arguments": {"location": "Chicago"}},
		{"name": "get-resource-reference", "arguments": {"resourceType": "Blob", "resourceId": 2}},
		{"name": "get-resource-links", "arguments": {"count": 2}},
		{"name": "gzip-file-as-resource", "arguments": {"name": "a.gz", "data": "data:text/plain,hello"}},
		{"name": "trigger-long-running-operation", "arguments": {"duration": 0.2, "steps": 2}}
	],
	"reads": ["demo://resource/dynamic/text/7", "demo://resource/dynamic/blob/8"],
	"prompts": [
		{"name": "simple-prompt"},
		{"name": "args-prompt", "arguments": {"city": "Oslo"}},
		{"name": "completable-prompt", "arguments": {"department": "Sales", "name": "Eve"}},
		{"name": "resource-prompt", "arguments": {"resourceType": "Text", "resourceId": "3"}}
	],
	"completions": [
		{"ref": {"type": "ref/prompt", "name": "completable-prompt"}, "argument": {"name": "department", "value": "S"}},
		{"ref": {"type": "ref/prompt", "name": "completable-prompt"}, "argument": {"name": "name", "value": ""},
			"context": {"arguments": {"department": "Sales"}}},
		{"ref": {"type": "ref/resource", "uri": "demo://resource/dynamic/text/{resourceId}"},
			"argument": {"name": "resourceId", "value": "4"}}
	]
}`

func bareEnvironment(t *testing.T) []string {
	return []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}
}

func repositoryWithACommit(t *testing.T) string {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		Missing(t, "git")
	}
	folder := t.TempDir()
	Must(t, os.WriteFile(filepath.Join(folder, "notes.txt"), []byte("Café at nine\n"), 0o600))
	for _, line := range []string{"init -b main", "add .", "-c user.name=editor -c user.email=editor@example.com commit -m Begin"} {
		git := exec.CommandContext(t.Context(), "git", strings.Fields(line)...)
		git.Dir, git.Env = folder, bareEnvironment(t)
		Must(t, git.Run())
	}
	return folder
}

func realServers(t *testing.T) map[string]realServer {
	t.Helper()
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		Missing(t, "Chromium")
	}
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		_, _ = w.Write([]byte("<title>Menu</title><h1>Soup of the day</h1>"))
	}))
	t.Cleanup(site.Close)
	docs, repository := t.TempDir(), repositoryWithACommit(t)
	always := func(entry configEntry) func() configEntry { return func() configEntry { return entry } }
	program := func(name string, args ...string) configEntry {
		return configEntry{Command: nodeFile(t, ".bin/"+name), Args: args}
	}
	return map[string]realServer{
		"stdio": {always(program("mcp-server-everything", "stdio")), everythingAsks},
		"http":  {always(configEntry{Type: "http", URL: listenEverything(t, "streamableHttp") + "/mcp"}), everythingAsks},
		"sse":   {always(configEntry{Type: "sse", URL: listenEverything(t, "sse") + "/sse"}), everythingAsks},
		"files": {always(program("mcp-server-filesystem", docs)), fmt.Sprintf(`{"calls": [
			{"name": "write_file", "arguments": {"path": %q, "content": "één\n"}},
			{"name": "read_text_file", "arguments": {"path": %[1]q}},
			{"name": "directory_tree", "arguments": {"path": %q}},
			{"name": "list_allowed_directories"}
		]}`, filepath.Join(docs, "a.txt"), docs)},
		"memory": {func() configEntry {
			entry := program("mcp-server-memory")
			entry.Env = map[string]string{"MEMORY_FILE_PATH": filepath.Join(t.TempDir(), "memory.jsonl")}
			return entry
		}, `{"calls": [
			{"name": "create_entities", "arguments": {"entities": [{"name": "Soup", "entityType": "dish", "observations": ["hot"]}]}},
			{"name": "search_nodes", "arguments": {"query": "hot"}},
			{"name": "read_graph"}
		]}`},
		"thinking": {always(program("mcp-server-sequential-thinking")), `{"calls": [{"name": "sequentialthinking",
			"arguments": {"thought": "First", "thoughtNumber": 1, "totalThoughts": 2, "nextThoughtNeeded": true}}]}`},
		"browser": {func() configEntry {
			entry := program("playwright-mcp", "--headless", "--isolated", "--no-sandbox", "--executable-path", chromium)
			entry.Cwd = t.TempDir()
			return entry
		}, fmt.Sprintf(`{"calls": [{"name": "browser_navigate", "arguments": {"url": %q}}, {"name": "browser_snapshot"}]}`, site.URL)},
		"git": {func() configEntry {
			entry := program("git-mcp-server")
			entry.Env = map[string]string{"MCP_TRANSPORT_TYPE": "stdio", "GIT_BASE_DIR": repository, "LOGS_DIR": t.TempDir()}
			return entry
		}, fmt.Sprintf(`{"calls": [
			{"name": "git_status", "arguments": {"path": %q}},
			{"name": "git_log", "arguments": {"path": %[1]q}},
			{"name": "git_show", "arguments": {"path": %[1]q, "object": "HEAD"}}
		]}`, repository)},
	}
}

func TestImportedServersAnswerAsTheyDoDirectly(t *testing.T) {
	t.Parallel()
	servers, entries := realServers(t), map[string]configEntry{}
	exemptions := "connections:\n"
	for name, server := range servers {
		entries[name] = server.entry()
		exemptions += "  - {name: " + name + ", tools: {'*': {confirm: false, exempt: a test}}}\n"
	}
	s := install(t).demo()
	config := fmt.Sprintf(`{"mcpServers": %s}`, rawjson.Must(entries))
	printed := s.feed(config, "import", "-", "--access", "role:editor=edit", "--environment", "development")
	Contains(t, printed, "Found 8 servers: 8 added.", "4 prompts")
	Lacks(t, printed, "could not be listed")
	s.feed(exemptions, "apply", "-")

	token := s.token("editor", "compare")
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		t.Run(name, func(t *testing.T) { compareAnswers(t, s.url+"/mcp", token, name, servers[name]) })
	}
}

func compareAnswers(t *testing.T, gateway, token, name string, server realServer) {
	script := exec.CommandContext(t.Context(), "node", "testdata/compare.cjs")
	plan := rawjson.Must(struct {
		Modules string         `json:"modules"`
		Gateway string         `json:"gateway"`
		Token   string         `json:"token"`
		Name    string         `json:"name"`
		Entry   configEntry    `json:"entry"`
		Asks    jsontext.Value `json:"asks"`
	}{nodeFile(t, "."), gateway, token, name, server.entry(), jsontext.Value(server.asks)})
	problems := new(Buffer)
	script.Env, script.Stdin, script.Stderr = bareEnvironment(t), bytes.NewReader(plan), problems
	output, err := script.Output()
	if err != nil {
		t.Errorf("%v: %s", err, problems)
	}
	counts := map[string]int{}
	for line := range bytes.Lines(output) {
		var pair struct{ What, Directly, Behind string }
		Must(t, json.Unmarshal(line, &pair, json.MatchCaseInsensitiveNames(true)))
		Equal(t, pair.What, pair.Behind, pair.Directly)
		Lacks(t, pair.Directly, `"isError":true`)
		counts[strings.Fields(pair.What)[0]]++
	}
	t.Log("compared:", counts)
	kinds := []string{"list", "call"}
	if server.asks == everythingAsks {
		kinds = append(kinds, "read", "template", "link", "prompt", "complete")
	}
	for _, kind := range kinds {
		Equal(t, "a "+kind+" was compared", counts[kind] > 0, true)
	}
}

func TestAConfigsChoiceOfToolsLeavesResourcesAndPrompts(t *testing.T) {
	t.Parallel()
	s := install(t).demo()
	config := fmt.Sprintf(`{"few": {"httpUrl": "%s/mcp", "includeTools": ["echo"]}}`, listenEverything(t, "streamableHttp"))
	Contains(t, s.feed(config, "import", "-", "--access", "role:editor=edit"), "tools hidden")
	editor := s.client(s.token("editor", "a"))
	tools := editor.List().Tools()
	Equal(t, "only echo is listed", tools["few_echo"] != nil && tools["few_get_sum"] == nil, true)
	for method, want := range map[string]string{"prompts/list": "few_simple_prompt", "resources/list": "demo://resource"} {
		answer, err := editor.Request(t.Context(), method, "", "")
		Must(t, err)
		Contains(t, string(answer.Result().JSON()), want)
	}
	const handshake = `"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"a","version":"1"}`
	opened, err := editor.Request(t.Context(), "initialize", "", handshake)
	Must(t, err)
	Contains(t, opened.Result().Text("instructions"), "From the server few")
	Contains(t, s.feed(config, "import", "-"), "1 already there")
}
