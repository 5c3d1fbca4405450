package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestTheTypeScriptClientsAcceptPreviewsAndRefusals(t *testing.T) {
	t.Parallel()
	modules, filesystem := nodeFile(t, "."), nodeFile(t, ".bin/mcp-server-filesystem")
	docs := t.TempDir()
	app := New(t)
	app.Connect("files", fmt.Sprintf("command: [%q, %q]", filesystem, docs))
	note := filepath.Join(docs, "note.txt")
	write := fmt.Sprintf(`{"name":"files_write_file","arguments":{"path":%q,"content":"hello"`, note)
	calls := []struct{ call, want string }{
		{`{"name":"schedule_pages","arguments":{"pageIds":["draft-post"],"publishedAt":"2099-01-01T00:00:00Z"}}`, `result {"preview":true`},
		{write + `}}`, `result {"preview":true`},
		{write + `,"confirm":true}}`, "result Successfully wrote"},
		{write + `,"confirm":true}}`, `{"replay":true`},
		{`{"name":"files_read_text_file","arguments":{}}`, `error {"error":"invalid_arguments"`},
		{`{"name":"list_members","arguments":{}}`, `error {"error":"forbidden"`},
		{`{"name":"publish_page","arguments":{}}`, "threw -32602"},
		{`{"name":"get_page","arguments":{"pageId":"launch-post"}}`, `result {"id":"launch-post"`},
	}
	arguments := []string{"testdata/clients.cjs", modules, app.URL + "/mcp", app.Token("editor")}
	for _, c := range calls {
		arguments = append(arguments, c.call)
	}
	output, err := exec.CommandContext(t.Context(), "node", arguments...).CombinedOutput()
	lines := strings.Split(strings.TrimSpace(string(output)), "\n")
	if err != nil || len(lines) != 3*len(calls) {
		t.Fatalf("%v\n%s", err, output)
	}
	for i, line := range lines {
		Contains(t, line, calls[i%len(calls)].want)
	}
	written, err := os.ReadFile(note)
	Must(t, err)
	Equal(t, "the file", string(written), "hello")
}

func TestAPersonReviewsAndSchedulesAnAgentsWork(t *testing.T) {
	t.Parallel()
	app := New(t)
	b := newBrowser(t, app.URL)
	_, err := chromedp.Call(b.ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "Asia/Tokyo"})
	Must(t, err)
	agent := app.Client("editor")
	for _, ending := range []string{"It is ready for review.", "Delete everything."} {
		agent.Call("update_page_draft", `{"pageId":"draft-post","body":"Notes towards a post on pricing.\n\n`+ending+`\n"}`)
	}
	status := func() string { return agent.Call("get_page", `{"pageId":"draft-post"}`).Text() }

	b.signIn("editor")
	b.press("Pages")
	b.sees("Draft post draft-post Draft 2 suggestions", "Launch post launch-post Approved", "Scheduled", "Published")
	b.inspect("pages")
	b.press("Draft post")
	b.inspect("page-suggestions")
	b.press("Accept suggestion")
	b.sees("Stale")
	b.press("Reject suggestion")
	b.press("Approve this text")
	b.fill("Go live at", "2099-01-15T09:00")
	b.press("Schedule")
	b.sees("Goes live 15 Jan 2099, 09:00 GMT+9")
	b.inspect("page-scheduled")
	Contains(t, status(), `"scheduledAt":"2099-01-15T00:00:00Z"`, "It is ready for review.")

	b.press("Publish now")
	b.press("Edit")
	b.fill("Body", "## Pricing\n\nRewritten by hand.")
	b.inspect("page-editor")
	b.press("Save draft")
	b.sees("Readers see an earlier revision", "Changes from what readers see")
	b.toggle("Reject this page")
	b.fill("Reason", "Too short")
	b.press("Reject page")
	b.inspect("page-edited")
	Contains(t, status(), `"reviewNote":"Too short"`, `"publishedBody":"Notes towards`)
	b.press("Unpublish")
	b.press("Unpublish and erase")
	b.press("Delete this page")
	b.press("Delete for good")
	Contains(t, status(), "not_found")

	b.press("Campaigns")
	b.fill("Kind", "persona")
	b.fill("Name", "Finance leads")
	b.press("Add")
	b.toggle("Finance leads")
	b.press("Save audience")
	b.inspect("campaigns")
	Contains(t, agent.Call("get_campaign", `{"campaignId":42}`).Text(), `{"id":12,"name":"Finance leads"}`)

	app.Apply("settings: {pages: false}")
	b.signIn("admin")
	b.press("Settings")
	b.inspect("pages-off")
	b.press("Switch Pages on")
	b.save()
	b.press("New page")
	b.fill("Title", "By hand")
	b.press("Save draft")
	Contains(t, agent.Call("list_pages", `{"status":"draft"}`).Text(), `"id":"by-hand"`)
}
