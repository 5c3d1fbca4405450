package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestAnAdminOpensASiteAndReadersUseIt(t *testing.T) {
	t.Parallel()
	mail, model, i := NewMailServer(t), NewModel(t), install(t)
	s := i.start("demo", "--no-week", "--password", Password, "--smtp-url", mail.URL, "--smtp-from", MailFrom)
	i.feed(model.Settings(), "apply", "-")
	admin := signIn(t, s.url, "admin")
	admin.open("/settings/site")
	admin.toggle("Show a question box")
	admin.inspect("site-settings")
	admin.press("Review and save")
	admin.press("Save")

	reader := newBrowser(t, s.url)
	reader.open("/site/demo")
	reader.inspect("site")
	reader.fill("Search the docs", "agent")
	reader.press("Search")
	reader.sees("page")
	reader.inspect("site-search")
	reader.press("Welcome")
	reader.sees("This page is live")
	reader.inspect("site-page")
	reader.fill("Search the docs", "single sign-on")
	reader.press("Search")
	reader.inspect("site-nothing")
	model.Then(Calls("get_doc", `{"pageId":"welcome"}`), Says("It can read pages, write drafts and suggest changes."))
	reader.fill("Ask a question", "What can an agent do?")
	reader.press("Ask")
	reader.sees("write drafts and suggest changes", "From these pages")
	reader.inspect("site-answer")

	admin.toggle("Addresses at listed domains")
	admin.fill("Domains", "example.com")
	admin.press("Review and save")
	admin.press("Save")
	reader.open("/site/demo/pages/welcome")
	reader.fill("Email", "someone@elsewhere.example")
	reader.press("Mail me a link")
	reader.sees("not open to addresses at elsewhere.example")
	reader.inspect("site-sign-in")
	reader.fill("Email", "reader@example.com")
	reader.press("Mail me a link")
	reader.inspect("site-mailed")
	reader.open(regexp.MustCompile(`/site/\S+`).FindString(mail.To("reader")[0].Text))
	reader.press("Sign in")
	reader.sees("This page is live", "Signed in as reader@example.com")

	session, _, _ := dialByOAuth(t, s.url+"/site/demo/mcp", func(address string) {
		reader.open(strings.TrimPrefix(address, s.url))
		reader.sees("Let Go client read these docs?")
		reader.inspect("site-consent")
		reader.press("Allow")
	})
	page, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "get_doc", Arguments: map[string]string{"pageId": "welcome"}})
	Must(t, err)
	Contains(t, fmt.Sprint(page.StructuredContent), "This page is **live**")

	admin.press("Audit")
	admin.press("Readers")
	admin.sees("elsewhere.example", "single sign-on", "site_agent")
	admin.inspect("audit-readers")
	denied := i.export("--log", "readers", "denied:true", "domain:elsewhere.example")
	Equal(t, "the export", fmt.Sprint(len(denied), denied[0].Text("email"), denied[0].IsTrue("denied")), "1someone@elsewhere.exampletrue")
	Contains(t, i.run("export"), "access: limited", "domains: [example.com]")
}
