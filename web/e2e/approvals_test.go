package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/views"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestAnApproverOnAPhoneApprovesARealClientsCall(t *testing.T) {
	t.Parallel()
	filesystem, docs := nodeFile(t, ".bin/mcp-server-filesystem"), t.TempDir()
	note := filepath.Join(docs, "runbook.md")
	Must(t, os.WriteFile(note, []byte("# Runbook\nPage the on-call engineer.\n"), 0o600))
	s := install(t).demo()
	s.feed(fmt.Sprintf(`connections: [{name: files, command: [%q, %q], accept_tools: true, access: {"role:editor": edit, "role:approver": view}}]`, filesystem, docs), "apply", "-")

	b := signIn(t, s.url, "admin")
	b.open("/tools/named/files_write_file")
	b.fill("Headline", "Replace the file {path}")
	b.fill("Show what is there now", "read_text_file")
	b.fill("That tool's arguments", "path = {path}")
	b.fill("Argument that holds", "content")
	b.inspect("tool")
	b.press("Review and save")
	b.save()
	b.press("Rules")
	b.inspect("rules")
	b.press("Edit destructive in production")
	b.fill("Approved by", b.eval(`[...document.querySelectorAll("option")].find(o => o.text === "Members of approver").value`))
	b.inspect("rule")
	b.press("Review and save")
	b.save("a call by one of them could not be approved")
	b.press("Sign out")

	b.signIn("approver")
	b.press("Approvals")
	b.sees("Waiting for you · 3", "Read untrusted content")
	b.inspect("approvals")
	b.press("Schedule 2 pages")
	b.inspect("card-schedule")
	b.do(chromedp.EmulateViewport(390, 844))
	b.open("/approvals")

	transport := &mcp.StreamableClientTransport{Endpoint: s.url + "/mcp", HTTPClient: WithBearer(s.token("editor", "My editor"))}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).Connect(t.Context(), transport, nil)
	Must(t, err)
	defer func() { _ = session.Close() }()
	call := func(tool string, arguments map[string]string) string {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments})
		if err != nil {
			return err.Error()
		}
		return result.Content[0].(*mcp.TextContent).Text
	}
	waiting, err := rawjson.ParseObject([]byte(call("files_write_file", map[string]string{"path": note, "content": "# Runbook\nRestart the server first.\n"})))
	Must(t, err)
	Equal(t, "the url", waiting.Text("url"), s.url+"/approvals/"+waiting.Text("ref"))
	result := make(chan string, 1)
	go func() { result <- call("check_approval", map[string]string{"ref": waiting.Text("ref")}) }()

	b.waitFor("Waiting for you · 4")
	b.press("Replace the file")
	b.sees("editor@example.com, through My editor, wants to replace the file", "production", "Page the on-call engineer.", "Restart the server first.")
	b.press("Approve")
	b.waitFor("Approved the card")
	Contains(t, <-result, "Successfully wrote")
	written, err := os.ReadFile(note)
	Must(t, err)
	Contains(t, string(written), "Restart the server first.")
	b.inspect("card-done")
}

func TestACrashAfterApproveNeverRunsItTwice(t *testing.T) {
	t.Parallel()
	s, up := withUpstream(t, upstreamtest.Options{})
	s.feed(`rules: [{name: slow, when: 'tool.name == "up_slow_write"', then: approve}]`, "apply", "-")
	token := s.token("editor", "My editor")
	ref := s.client(token).Call("up_slow_write", `{"ms":600000}`).Refusal().Text("ref")
	editor := (&App{T: t, URL: s.url}).SignIn("editor")
	approve := editor.Form(editor.Get("/approvals/"+ref), "Approve")
	approve.Submit()
	Eventually(t, "the call arrives", func() bool { return len(up.Calls()) == 1 })
	_ = s.stop(os.Kill)

	s = s.demo()
	editor.URL = s.url
	approve.With(views.OnceField, strings.Repeat("x", 26)) // as from a second tab
	Equal(t, "approving again", approve.Submit().Status, http.StatusConflict)
	Contains(t, s.client(token).Call("check_approval", `{"ref":"`+ref+`"}`).Text(), "no known outcome")
	Contains(t, editor.Get("/approvals/"+ref).Words(), "Approved, outcome unknown")
	Equal(t, "runs", len(up.Calls()), 1)
}
