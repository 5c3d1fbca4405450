package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestReadme(t *testing.T) {
	t.Parallel()
	filesystem := nodeFile(t, ".bin/mcp-server-filesystem")
	g := &guide{files: t.TempDir(), manual: install(t).follow("README.md")}
	g.pictures = nil // of the demo, whose cards have a test of their own
	Equal(t, "the first commands", g.take("sh").text, "go run ./cmd/behalf demo\ngo test ./...\n")
	Equal(t, "installing", g.take("sh").text, "go install ./cmd/behalf\n")

	g.server = g.leaveRunning("behalf serve")
	setupLink := regexp.MustCompile(`(http://\S+)(/setup\?token=\w+)\n`)
	var link []string
	Eventually(t, "the setup link is printed", func() bool {
		link = setupLink.FindStringSubmatch(g.server.output.String())
		return link != nil
	})
	g.server.url = link[1]
	g.alias("http://127.0.0.1:8080", g.server.url)
	g.admin = (&App{T: t, URL: g.server.url}).Stranger()
	g.admin.Follow(g.admin.Press(link[2], "Create the admin", "email", "admin@example.com", "password", Password))

	config := fmt.Sprintf(`{"mcpServers": {"files": {"command": %q, "args": [%q]}}}`, filesystem, g.files)
	Must(t, os.Mkdir(filepath.Join(g.home, ".cursor"), 0o700))
	Must(t, os.WriteFile(filepath.Join(g.home, ".cursor", "mcp.json"), []byte(config), 0o600))
	g.runTo("behalf import")

	// The real agents' tests run the commands that this page shows.
	commands := g.withAliases(g.take("sh").text)
	for _, command := range regexp.MustCompile(`.+`).FindAllString(commands, -1) {
		Contains(t, g.admin.Get("/connect").Words(), command)
	}
	agent := g.agentOf(g.admin)
	parked := agent.Call("files_write_file", writeRunbook)
	Equal(t, "a write", parked.Code(), "awaiting_user_approval")
	Equal(t, "the file exists before the approval", g.exists("runbook.md"), false)
	g.approve(g.admin, parked.Refusal().Text("ref"))
	Equal(t, "the file", read(t, filepath.Join(g.files, "runbook.md")), "Restart the server first.")
}
