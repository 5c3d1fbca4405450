package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/behalf-gateway/behalf/web/webtest"
)

// The filesystem server's outputSchema is closed, and is listed only for a tool without confirmation.
func TestTheTypeScriptClientsAreToldThatARepeatRanNothing(t *testing.T) {
	t.Parallel()
	modules, filesystem := nodeFile(t, "."), nodeFile(t, ".bin/mcp-server-filesystem")
	docs := t.TempDir()
	app := New(t)
	command := fmt.Sprintf("command: [%q, %q]", filesystem, docs)
	app.Connect("files", command)
	app.Connect("carded", command, "tools: {write_file: {confirm: false, exempt: it gets a card}}")
	app.Apply(`rules: [{name: cards, when: 'connection.name == "carded"', then: approve}]`)
	note := filepath.Join(docs, "note.txt")
	write := func(text, more string) string { return fmt.Sprintf(`{"path":%q,"content":%q%s}`, note, text, more) }
	agent, editor := app.Client("editor"), app.SignIn("editor")
	const confirm = `,"confirm":true`
	for _, text := range []string{"A", "B"} {
		agent.Call("files_write_file", write(text, ""))
		agent.Call("files_write_file", write(text, confirm))
	}
	for _, text := range []string{"A", "B"} {
		ref := agent.Call("carded_write_file", write(text, "")).Refusal().Text("ref")
		editor.Press("/approvals/"+ref, "Approve")
		Eventually(t, "it has run", func() bool { return app.LastAction().Status == "approved" })
	}

	output, err := exec.CommandContext(t.Context(), "node", "testdata/clients.cjs", modules, agent.URL, agent.Token,
		`{"name":"files_write_file","arguments":`+write("A", confirm)+`}`,
		`{"name":"carded_write_file","arguments":`+write("A", "")+`}`,
		`{"name":"carded_write_file","arguments":`+write("C", "")+`}`).CombinedOutput()
	Must(t, err)
	lines := strings.Split(string(output), "\n")
	Lacks(t, string(output), "threw")
	Equal(t, "clients that got the mark", strings.Count(string(output), `structured {"behalf/replay":{"replay":true`), 3)
	Contains(t, lines[1], "result Successfully wrote", `structured {"behalf/approval":{"approved":true`)
	Contains(t, lines[2], `error {"error":"awaiting_user_approval"`)
	written, err := os.ReadFile(note)
	Must(t, err)
	Equal(t, "the file", string(written), "B")
}
