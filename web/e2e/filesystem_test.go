package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models/policy"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestTheInspectorCallsTheFilesystemServerThroughTheGates(t *testing.T) {
	t.Parallel()
	inspector, filesystem := nodeFile(t, ".bin/mcp-inspector"), nodeFile(t, ".bin/mcp-server-filesystem")
	docs := t.TempDir()
	s := install(t).demo()
	Contains(t, s.output.String(), s.url+"/login", s.url+"/mcp", Password)
	Contains(t, s.feed(fmt.Sprintf(`
connections:
  - name: files
    kind: mcp
    environment: staging
    command: [%q, %q]
    accept_tools: true
    access: {"role:editor": edit, "viewer@example.com": view}
    tools:
      write_file: {confirm: false, exempt: scratch folder}
`, filesystem, docs), "apply", "-"), "files: 14 tools accepted")

	editor, viewer := s.token("editor", "inspector"), s.token("viewer", "reading-client")
	inspect := func(token, era string, args ...string) string {
		command := exec.CommandContext(t.Context(), inspector, append([]string{"--cli", s.url + "/mcp", "--protocol-era", era, "--header", "Authorization: Bearer " + token}, args...)...)
		command.Env = append(os.Environ(), "HOME="+t.TempDir())
		output, _ := command.CombinedOutput() // a tool's error is a non-zero exit
		return string(output)
	}
	note := filepath.Join(docs, "note.txt")
	for _, era := range []string{"legacy", "modern"} {
		Contains(t, inspect(editor, era, "--method", "tools/list"), `"files_read_text_file"`, `"files_write_file"`)
		Contains(t, inspect(editor, era, "--method", "tools/call", "--tool-name", "files_write_file", "--tool-arg", "path="+note, "content=by "+era), "Successfully wrote")
		Contains(t, inspect(viewer, era, "--method", "tools/call", "--tool-name", "files_read_text_file", "--tool-arg", "path="+note), "by "+era)
	}
	Lacks(t, inspect(viewer, "legacy", "--method", "tools/list"), "files_write_file")

	// The Inspector lists before it calls, and stops at a tool that is not listed. These go straight to the call.
	write := func(token string) string {
		return s.client(token).Call("files_write_file", fmt.Sprintf(`{"path":%q,"content":"refused"}`, note)).Code()
	}
	Equal(t, "a viewer writes", write(viewer), "no_connection_access")
	s.run("ban", "editor@example.com", "--for", "2h", "--reason", "Lost laptop")
	Equal(t, "after a ban", write(editor), "user_banned")
	s.run("unban", "editor@example.com")
	s.run("delegate", "editor@example.com", "files_read_text_file")
	Equal(t, "after narrowing the delegation", write(editor), "not_delegated")
	s.run("delegate", "editor@example.com", "--all")
	s.run("token", "revoke", "--user", "editor@example.com", "--client", "inspector")
	Equal(t, "after revoking", write(editor), "invalid_token")
	written, err := os.ReadFile(note)
	Must(t, err)
	Equal(t, "the file", string(written), "by modern")

	rows := s.export("connection:files")
	Equal(t, "rows", len(rows), 8)
	b := signIn(t, s.url, "admin")
	b.inspect("overview")
	b.press("Audit")
	b.inspect("audit")
	b.press("Flat")
	for _, row := range rows {
		outcome := "Ran"
		if row.Text("error") != "" {
			gate, err := strconv.Atoi(string(row.Get("gate")))
			Must(t, err)
			outcome = "Refused · " + policy.Gate(gate).Name()
		}
		b.sees(strings.Join([]string{row.Text("toolName"), row.Text("user"), row.Text("client"), row.Text("sessionId")[:12] + "…", outcome}, " "))
	}
	b.press(rows[4].Text("ref"))
	b.sees("viewer@example.com, through reading-client, tried to call files_write_file in files. Nothing ran.", "Refused at gate 7", rows[4].Text("sessionId"))
	b.inspect("audit-action")
	b.press("Reveal")
	b.sees(`"content": "refused"`)
	b.inspect("audit-revealed")
	b.open("/audit?log=admin")
	b.sees("ban.create", "Lost laptop", "on the command line")
	b.inspect("audit-admin")
}

func TestANewUserGoesFromAnEmptyFolderToACallInTheBrowser(t *testing.T) {
	t.Parallel()
	filesystem := nodeFile(t, ".bin/mcp-server-filesystem")
	s := install(t).start("serve")
	b := newBrowser(t, s.url)
	b.open("/")
	b.sees("Behalf is not set up yet")
	b.inspect("login")
	b.open(regexp.MustCompile(`/setup\?token=\w+`).FindString(s.output.String()))
	b.fill("Email", "first@example.com")
	b.fill("Password", Password)
	b.fill("Workspace", "acme")
	b.inspect("setup")
	b.press("Create the admin")
	b.inspect("overview-empty")

	docs := filepath.Join(t.TempDir(), "team docs")
	Must(t, os.Mkdir(docs, 0o700))
	b.press("Add a connection")
	b.fill("Name", "my files")
	b.fill("Environment", "development")
	b.fill("Command", fmt.Sprintf("%q %q", filesystem, docs))
	b.press("Add and test")
	b.sees(`"my files" is not a valid connection name`)
	b.inspect("connection-new")
	b.fill("Name", "files")
	b.press("Add and test")
	Eventually(t, "the test ends", func() bool { return !strings.Contains(b.text(), "Testing") })
	b.sees("Added files.", "Its tools are listed below.", "files_write_file", "No accepted tools", "Healthy")
	b.inspect("connection-review")
	b.toggle("Accept files_move_file")
	b.press("Accept selected")
	b.save("1 member gains 13 tools")
	b.fill("Add or change", "role:viewer")
	b.press("Give access")
	b.save()
	b.sees("role:viewer view")
	b.inspect("connection")
	b.press("Connections")
	b.inspect("connections")

	b.press("Connect a client")
	b.fill("Client name", "My editor")
	b.press("Create token")
	b.inspect("connect-token")
	client := s.client(b.eval(`document.querySelector(".snippet pre").textContent`))
	Contains(t, client.Call("files_list_allowed_directories", `{}`).Text(), "team docs")
	Equal(t, "the tool that was not accepted", client.Call("files_move_file", `{}`).Code(), "unknown_tool")
	b.press("Done")
	b.inspect("connect")
	b.press("Revoke My editor")
	b.press("Revoke it")
	Equal(t, "after revoking", client.Call("files_list_allowed_directories", `{}`).Code(), "invalid_token")
	b.open("/nowhere")
	b.inspect("not-found")
	b.press("Sign out")
	b.open("/audit")
	b.sees("Sign in")
}
