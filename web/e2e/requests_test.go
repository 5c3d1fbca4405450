package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/behalf-gateway/behalf/models/rawjson"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestARefusedAgentGetsAccessThatEndsAndIsReported(t *testing.T) {
	t.Parallel()
	filesystem, docs := nodeFile(t, ".bin/mcp-server-filesystem"), t.TempDir()
	runbook := filepath.Join(docs, "runbook.md")
	Must(t, os.WriteFile(runbook, []byte("Page the on-call engineer."), 0o600))
	s := install(t).demo()
	const files = `connections: [{name: files, command: [%q, %q], accept_tools: true, access: {approver@example.com: own}}]`
	s.feed(fmt.Sprintf(files, filesystem, docs), "apply", "-")

	var listChanges atomic.Int32
	options := &mcp.ClientOptions{ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { listChanges.Add(1) }}
	transport := &mcp.StreamableClientTransport{Endpoint: s.url + "/mcp", HTTPClient: WithBearer(s.token("viewer", "My editor"))}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, options).Connect(t.Context(), transport, nil)
	Must(t, err)
	defer func() { _ = session.Close() }()
	read := func() string {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "files_read_text_file", Arguments: map[string]string{"path": runbook}})
		Must(t, err)
		return result.Content[0].(*mcp.TextContent).Text
	}
	isListed := func() bool {
		list, err := session.ListTools(t.Context(), nil)
		Must(t, err)
		return slices.ContainsFunc(list.Tools, func(tool *mcp.Tool) bool { return tool.Name == "files_read_text_file" })
	}
	refusal, err := rawjson.ParseObject([]byte(read()))
	Must(t, err)
	Contains(t, refusal.Text("message"), "can request access")

	b := signInFrom(t, "Asia/Tokyo", s.url, "viewer")
	b.open(strings.TrimPrefix(refusal.Text("url"), s.url))
	b.press("Request access")
	b.sees("Access to files", "files_read_text_file")
	b.fill("Reason", "The runbook, for tonight's outage")
	b.inspect("request")
	b.press("Request")
	b.sees("Needs 1 owner of files", "Withdraw this request")
	b.press("Sign out")

	b.signIn("approver")
	b.open("/approvals")
	b.press("Get view access")
	b.sees("viewer@example.com asks for view on files for 2 hours", "tonight's outage", "files_list_directory", "runbook.md")
	b.inspect("request-card")
	b.checkLayout("a request")
	b.fill("Grant for", "10s")
	b.press("Approve")
	Equal(t, "the call once granted", read(), "Page the on-call engineer.")
	Equal(t, "it is listed", isListed(), true)
	b.sees("it is granted")

	Eventually(t, "the client is told of both changes", func() bool { return listChanges.Load() >= 2 })
	Equal(t, "it is listed after the end", isListed(), false)
	Contains(t, read(), "no_connection_access")

	b.do(chromedp.EmulateViewport(1280, 900))
	b.press("Sign out")
	b.signIn("admin")
	b.open("/access?view=history&connection=files")
	b.sees("viewer@example.com", "approver@example.com")
	b.inspect("access-after-request")
	var viewers []string
	for line := range strings.Lines(s.run("access", "report", "--connection", "files")) {
		row, err := rawjson.ParseObject([]byte(line))
		Must(t, err)
		if via, _, _ := strings.Cut(row.Text("via"), ":"); row.Text("user") == "viewer@example.com" {
			viewers = append(viewers, strings.Join([]string{row.Text("level"), via, row.Text("grantedBy"), string(row.Get("calls"))}, " "))
		}
	}
	Equal(t, "the viewer's rows", strings.Join(viewers, "\n"), "view request approver@example.com 1")

	// The demo's own request lasts long enough to look at, and to hand back.
	b.open("/approvals")
	b.press("Get edit access")
	b.press("Approve")
	b.press("Sign out")
	b.signIn("viewer")
	b.press("Request access")
	b.checkLayout("requested access")
	b.press("Hand back")
	b.sees("You have handed back edit on warehouse_production")
}
