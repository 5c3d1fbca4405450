package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/kballard/go-shellquote"

	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

var (
	printedImport = regexp.MustCompile(`(?m)^  behalf (import .*)$`)
	printedSetup  = regexp.MustCompile(`/setup\?token=\w+`)
)

func TestEachCommandOfAFirstRunNamesTheNextStep(t *testing.T) {
	t.Parallel()
	i := install(t)
	file := filepath.Join(t.TempDir(), "my mcp.json")
	config := fmt.Appendf(nil, `{"mcpServers": {"up": {"url": %q}}}`, upstreamtest.NewHTTP(t, upstreamtest.Options{}).URL)
	Must(t, os.WriteFile(file, config, 0o600))

	Contains(t, i.fail("", "import", file, "--access", "ana@example.com=edit"), "Nothing was imported", "role:admin=edit")
	Contains(t, i.run("import", file), "Nobody gets access to up", "--access role:admin=edit",
		"No server has run on", "behalf serve")

	s := i.start("serve")
	Eventually(t, "serve names the import", func() bool { return printedImport.MatchString(s.output.String()) })
	Contains(t, i.run("import", file), "Open the setup link")
	ana := (&App{T: t, URL: s.url}).Stranger()
	setup := printedSetup.FindString(s.output.String())
	ana.Press(setup, "Create the admin", "email", "ana@example.com", "password", Password)
	Contains(t, ana.Get("/").Words(), "1 of 5 done", "Give access to up")

	client := s.client(s.token("ana", "laptop"))
	Equal(t, "an admin without access", client.Call("up_echo", `{}`).Code(), "no_connection_access")
	line, err := shellquote.Split(printedImport.FindStringSubmatch(i.run("import", file))[1])
	Must(t, err)
	granted := i.run(line...)
	Contains(t, granted, "Access: ana@example.com=edit", "Next, connect your client at "+s.url+"/connect")
	Lacks(t, granted, "Nobody gets access", "setup link")
	Equal(t, "after the printed line", client.Call("up_echo", `{}`).Code(), "ok")

	const lists = "roles: [{name: writer, permissions: [pages.read]}]\n" +
		"bots: [{name: nightly, owner: ana@example.com, tools: [list_pages, up_echo]}]"
	i.feed(lists, "apply", "-")
	LacksPages(t, "serve and import", s.output.String()+granted)
	const member = "members: [{email: bo@example.com, roles: [editor, writer]}]"
	LacksPages(t, "a review", i.feed(member, "apply", "-", "--dry-run"))
	for _, command := range [][]string{
		{"bot", "list"}, {"explain", "ana@example.com", "nothing"}, {"explain", "ana@example.com", "whoami"},
		{"access", "report"}, {"audit", "verify"},
	} {
		LacksPages(t, fmt.Sprint(command), i.run(command...))
	}
}
