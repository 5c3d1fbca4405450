package mcpconfig

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

var known = map[Reference]string{
	{Variable, "TOKEN"}:       "t0ken",
	{Variable, "MY_KEY"}:      "k3y",
	{Input, "api-key"}:        "typed",
	{Folder, HomeFolder}:      "/home/ana",
	{File, "key.txt"}:         "from-file\n",
	{EnvFile, "/srv/p/.env"}:  "# keys\r\nexport A=\"one\\ntwo\"\r\nB='$x' # why\r\nC=three # why\r\n",
	{File, "/srv/oauth.json"}: `{"client_id": "id", "client_secret": "shh"}`,
}

func sourceAt(path string) Source {
	return Source{Path: path, Lookup: func(reference Reference) (string, bool) {
		value, found := known[reference]
		return value, found
	}}
}

// describe puts on one line what an import would make of a server.
func describe(s *Server) string {
	if s.Problem != "" {
		return s.Name + " fails: " + s.Problem
	}
	parts := []string{s.Name}
	if missing := s.Missing(); len(missing) > 0 {
		return fmt.Sprint(s.Name, " lacks ", missing[0].Reference)
	} else if s.URL != "" {
		parts = append(parts, s.URL)
	} else {
		parts = append(parts, fmt.Sprintf("%q", s.Command))
	}
	for _, values := range []map[string]string{s.Env, s.Headers} {
		for _, name := range slices.Sorted(maps.Keys(values)) {
			parts = append(parts, name+"="+values[name])
		}
	}
	if s.OAuth.Mode != "" {
		parts = append(parts, fmt.Sprint("oauth ", s.OAuth.ClientID, " ", s.OAuth.ClientSecret, " ", s.OAuth.Scopes))
	}
	for _, tool := range []string{"read", "write", "delete"} {
		if !s.Tools.Allows(tool) {
			parts = append(parts, "no "+tool)
		}
	}
	if s.Disabled {
		parts = append(parts, "disabled")
	}
	return strings.Join(parts, " | ")
}

func expect(t *testing.T, config, path, want string) {
	t.Helper()
	servers, err := Read([]byte(config), sourceAt(path))
	if err != nil {
		t.Fatal(err)
	}
	var lines []string
	for _, server := range servers {
		lines = append(lines, describe(server))
	}
	if got := strings.Join(lines, "\n"); got != want {
		t.Errorf("%s\ngot  %s\nwant %s", config, got, want)
	}
}

var samples = map[string][]string{
	"claude_desktop_config.json": {
		`notes | ["node" "/srv/notes/index.js" "--title" "Café menu"] | NOTES_TOKEN=pa$sw0rd-$NOT | PORT=8123`,
		`tracker | https://tracker.example.com/sse | Authorization=Bearer written-token`,
	},
	"claude.json": {
		`wiki | https://wiki.example.com/mcp | Authorization=Bearer t0ken`,
		`orders | ["node" "/srv/shop/tools/orders.js"]`,
		`old | https://old.example.com/sse | disabled`,
	},
	"cursor.json": {
		`files | ["node" "/srv/files.js" "/home/ana/docs"] | API_KEY=t0ken`,
		`crm | https://crm.example.com/mcp | oauth behalf t0ken [read write]`,
	},
	"vscode.jsonc": {
		`search | https://search.example.com/eu/mcp | X-Key=typed`,
		`local | ["node" "/srv/local.js" "t0ken"]`,
	},
	"gemini.json": {
		`repos | https://repos.example.com/mcp | Authorization=Bearer t0ken | no write | no delete`,
		`spare | ["node" "/srv/spare.js"] | KEY=a-t0ken-t0ken | disabled`,
	},
	"opencode.jsonc": {
		`builds | ["node" "/srv/builds.js"] | KEY=t0ken | no delete`,
		`docs | https://docs.example.com/mcp | X-Key=t0ken | disabled`,
	},
	"codex.toml": {
		`charts | ["node" "/srv/charts.js" "${left alone}"] | THEME=dark | TOKEN=t0ken | no delete`,
		`design files | https://design.example.com/mcp | Authorization=Bearer t0ken | X-Region=eu | X-Trace=t0ken`,
	},
}

func sample(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestEachClientsFileIsReadHoweverItWasSaved(t *testing.T) {
	for name, want := range samples {
		t.Run(name, func(t *testing.T) {
			text := sample(t, name)
			wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
			if err != nil {
				t.Fatal(err)
			}
			crlf := strings.ReplaceAll(text, "\n", "\r\n")
			fenced := "```json\n" + text + "```\n"
			for _, saved := range []string{text, "\ufeff" + text, wide, crlf, fenced, "\n\n" + strings.TrimSpace(text)} {
				expect(t, saved, "", strings.Join(want, "\n"))
			}
		})
	}
}

func TestServersAreFoundWhereverAClientKeepsThem(t *testing.T) {
	const entry, want = `{"url": "https://a.example/mcp"}`, "a | https://a.example/mcp"
	for _, config := range []string{
		`{"a": %s}`, `"a": %s,`, `"mcpServers": {"a": %s}`, `{"mcpServers": {"a": %s}} // the end`,
		`{"editor.tabSize": 2, "mcp": {"servers": {"a": %s}}}`, `{"mcp.servers": {"a": %s}}`,
		`{"folders": [], "settings": {"mcp": {"servers": {"a": %s}}}}`,
		`{"mcpServers": {"a": {"command": "first"}, "a": %s, "gone": null}}`,
	} {
		expect(t, fmt.Sprintf(config, entry), "", want)
	}
}

func TestEntries(t *testing.T) {
	for entry, want := range map[string]string{
		// Variables
		`"command": "x", "env": {"A": "${UNSET}"}`:                  `a lacks the variable UNSET`,
		`"command": "x", "env": {"A": "${UNSET:-${TOKEN}}"}`:        `a | ["x"] | A=t0ken`,
		`"command": "x", "env": {"TOKEN": "${TOKEN}"}`:              `a | ["x"] | TOKEN=t0ken`,
		`"command": "x", "env": {"A": "$MY_KEY", "B": "$ECR3T"}`:    `a | ["x"] | A=k3y | B=$ECR3T`,
		`"command": "x", "args": ["${input:other}"]`:                `a lacks the input other`,
		`"command": "x", "args": ["${workspaceFolder}/db"]`:         `a | ["x" "/srv/p/db"]`,
		`"command": "x", "envFile": "${workspaceFolder}/.env"`:      "a | [\"x\"] | A=one\ntwo | B=$x | C=three",
		`"command": "x", "envFile": "other.env"`:                    `a lacks the file /srv/p/other.env`,
		`"command": "sh", "args": ["-c", "x ${K}"], "env": {"K":1}`: `a | ["sh" "-c" "x ${K}"] | K=1`,

		// Commands
		`"command": "cmd", "args": ["/c", "npx.cmd", "-y", "x"]`: `a | ["npx" "-y" "x"]`,
		`"command": "/opt/My Tools/x", "args": [1, true]`:        `a | ["/opt/My Tools/x" "1" "true"]`,
		`"command": "./bin/x", "args": ["--db=../d", "a/b"]`:     `a | ["/srv/p/bin/x" "--db=/srv/d" "a/b"]`,
		`"command": "node", "args": ["x.js"], "cwd": "tools"`: `a | ["sh" "-c" "cd \"$0\" && exec \"$@\"" ` +
			`"/srv/p/tools" "node" "/srv/p/tools/x.js"]`,
		`"command": "mcp-server-filesystem", "args": ["docs"]`: `a | ["mcp-server-filesystem" "/srv/p/docs"]`,
		`"command": "docker", "args": ["run", "./x"]`:          `a | ["docker" "run" "./x"]`,

		// URLs
		`"type": " HTTP ", "url": " https://h "`:                        `a | https://h`,
		`"url": "https://h", "auth": {"CLIENT_SECRET": "s"}`:            `a fails: its OAuth client has a secret, but no client ID`,
		`"url": "https://u:p@h/mcp", "headers": {"accept": "*/*"}`:      `a | https://h/mcp | Authorization=Basic dTpw`,
		`"type": "streamable-http", "url": "https://h", "command": "x"`: `a | https://h`,

		// mcp-remote
		`"command": "mcp-remote", "args": ["https://h", "3334", "--transport", "sse-only"]`:     `a | https://h`,
		`"command": "cmd", "args": ["/c", "npx -y mcp-remote https://h --allow-http"]`:          `a | https://h`,
		`"command": "pnpm", "args": ["dlx", "mcp-remote", "--header=K: ${TOKEN}", "https://h"]`: `a | https://h | K=t0ken`,
		`"command": "npx", "args": ["mcp-remote", "https://h", "--ignore-tool", "DEL*"]`:        `a | https://h | no delete`,
		`"command": "npx mcp-remote https://h --static-oauth-client-info @/srv/oauth.json"`:     `a | https://h | oauth id shh []`,
		`"command": "npx", "args": ["@other/mcp-remote", "x"]`:                                  `a | ["npx" "@other/mcp-remote" "x"]`,
		`"command": "npx", "args": ["mcp-remote"]`:                                              `a fails: mcp-remote is given no URL`,
		`"command": "npx mcp-remote https://h --new"`: `a fails: Behalf does not know mcp-remote's --new: ` +
			`take it out if the server works without it`,

		// Faults
		``:                                   `a fails: it has no command or url`,
		`"type": "http", "command": "x"`:     `a fails: it has no url`,
		`"url": "https://h", "command": "x"`: `a fails: it has both a command and a url, and no type to choose by`,
		`"type": "ws", "url": "wss://h"`:     `a fails: its transport is ws, and Behalf speaks stdio, Streamable HTTP and SSE`,
		`"command": "x", "args": "-y z"`:     `a fails: args must be a list, such as ["a", "b"]`,
		`"command": "x", "env": ["A=1"]`:     `a fails: env must be a set of names and values`,
		`"command": "x", "disabled": "true"`: `a fails: disabled must be true or false, without quotes`,
		`"url": "https://h", "headersHelper": "x"`: `a fails: its headers come from a program (headersHelper), ` +
			`which Behalf does not run: give them as headers`,
	} {
		// The entry beside it is never harmed.
		config := `{"mcpServers": {"a": {` + entry + `}, "b": {"command": "b"}}}`
		expect(t, config, "/srv/p/.cursor/mcp.json", want+"\n"+`b | ["b"]`)
	}
}

func TestAConfigForAllProjectsHasNoProjectFolder(t *testing.T) {
	for _, path := range []string{"", "/home/ana/.cursor/mcp.json", "/home/ana/.config/Code/User/mcp.json"} {
		expect(t, `{"mcpServers": {"a": {"command": "x", "args": ["."]}}}`, path, "a lacks the project's folder")
	}
}

func TestAnExcludedServerIsDisabledHoweverItIsSpelt(t *testing.T) {
	expect(t, `{"mcp": {"excluded": [" A "]}, "mcpServers": {"a": {"command": "x"}}}`, "", `a | ["x"] | disabled`)
}

func TestOpencodesRulesPickTools(t *testing.T) {
	for rules, want := range map[string]string{
		`"tools": {"bash": false, "b_*": false}`:                                  ``,
		`"tools": {"a*": false, "a_read": true}`:                                  ` | no write | no delete`,
		`"permission": {"*": "ask", "a_delete": "deny"}`:                          ` | no delete`,
		`"permission": "deny"`:                                                    ` | no read | no write | no delete`,
		`"permission": {"*_write": {"*": "deny"}}`:                                ` | no write`,
		`"permissions": [{"action": "a_w*", "resource": "*", "effect": "deny"}]`:  ` | no write`,
		`"permissions": [{"action": "*", "resource": "*.env", "effect": "deny"}]`: ``,
	} {
		const server = `{"a": {"type": "local", "command": ["x", "{file:key.txt}"]}}`
		for _, servers := range []string{server, `{"servers": ` + server + `}`} {
			expect(t, `{"mcp": `+servers+`, `+rules+`}`, "", `a | ["x" "from-file"]`+want)
		}
	}
}

func TestAConfigThatCannotBeReadSaysWhyAndQuotesNoValue(t *testing.T) {
	many := `{"mcpServers": {`
	for i := range MaxServers + 1 {
		many += fmt.Sprintf(`"s%d": {},`, i)
	}
	for config, want := range map[string]string{
		" \n":                                     "is empty",
		`{"theme": "hunter2"}`:                    "no MCP servers",
		"{\n\"a\": {\"url\": hunter2}}":           "line 2, column 14",
		`{"a": {"url": "C:\hunter2"}}`:            `a single \`,
		`{"a": {"url": "hunter2"}`:                "not valid JSON",
		"{\n“a”: \"hunter2\"}":                    "line 2 has curly quotes",
		"```json\n{\"a\": \"hunter2\"}":           "code fence",
		"[mcp_servers.a]\nurl = hunter2":          "line 2",
		"{\"a\": {\"url\": \"hunter2\xe9\"}}":     "save it as UTF-8",
		many + "}}":                               "more than 500 servers",
		strings.Repeat(`{"a":`, maxBrackets+1):    "lists and objects",
		"a = " + strings.Repeat("[", maxBrackets): "TOML",
	} {
		_, err := Read([]byte(config), sourceAt(""))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.60q: got %v, want %q", config, err, want)
		}
	}
}

func TestThisMachineKeepsBehalfsOwnSecrets(t *testing.T) {
	project, data := t.TempDir(), t.TempDir()
	for _, err := range []error{
		os.WriteFile(filepath.Join(project, "key.txt"), []byte("theirs"), 0o600),
		os.WriteFile(filepath.Join(data, "secret.key"), []byte("ours"), 0o600),
		os.Symlink(filepath.Join(data, "secret.key"), filepath.Join(project, "link")),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("BEHALF_SECRET_KEY", "ours")
	t.Setenv("INPUT_API_KEY", "theirs")
	source := OnThisMachine(filepath.Join(project, "opencode.json"), data)
	for reference, want := range map[Reference]string{
		{File, "key.txt"}: "theirs", {Input, "api-key"}: "theirs", {Variable, "INPUT_API_KEY"}: "theirs",
		{File, "link"}: "", {File, filepath.Join(data, "secret.key")}: "", {File, "."}: "",
		{Variable, "BEHALF_SECRET_KEY"}: "",
	} {
		if got, found := source.Lookup(reference); got != want || found != (want != "") {
			t.Errorf("%s: got %q, want %q", reference, got, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	for name := range samples {
		f.Add(sample(f, name))
	}
	f.Add(`{"a": {"command": ["cmd", "/c", ""], "cwd": "~", "envFile": ".env"}}`)
	f.Fuzz(func(t *testing.T, config string) {
		servers, err := Read([]byte(config), sourceAt("/srv/p/mcp.json"))
		if (err == nil) == (len(servers) == 0) {
			t.Fatalf("%d servers, with the error %v", len(servers), err)
		}
		for _, server := range servers {
			if server.Problem == "" && server.URL != "" && len(server.Command) > 0 {
				t.Errorf("%s has a URL and a command", describe(server))
			}
			if words := fmt.Sprint(server.Problem, server.Notes); strings.Contains(words, "typed") && !strings.Contains(config, "cwd") &&
				!strings.Contains(config, "typed") {
				t.Errorf("a value that was looked up is quoted: %s", words)
			}
		}
	})
}
