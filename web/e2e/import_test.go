package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/rawjson"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func teamConfig(up *upstreamtest.HTTPServer, process *upstreamtest.Stdio) string {
	return fmt.Sprintf(`{
  "inputs": [{"id": "crm-key", "description": "From the CRM's console", "password": true}],
  "servers": {
    "crm": {"url": %q, "headers": {"X-Tenant": "${input:crm-key}"}}, // hosted
    "team files": {"command": %s, "env": {"API_TOKEN": "${env:TEAM_TOKEN}"}},
    "laptop": {"command": "/Applications/Nowhere.app/server"},
    "greedy": {"url": %[1]q, "headers": {"X-Key": "${env:BEHALF_SECRET_KEY}"}},
  },
}`, up.URL, rawjson.Must(process.Command))
}

func TestImportOnTheCommandLine(t *testing.T) {
	t.Parallel()
	const key, token = "sesame-of-the-crm", "the-teams-t0ken"
	i := install(t)
	i.env = append(i.env, "INPUT_CRM_KEY="+key, "TEAM_TOKEN="+token)
	i.feed("members: [{email: editor@example.com, roles: [editor]}, {email: admin@example.com, roles: [admin]}]", "apply", "-")
	up, process := upstreamtest.NewHTTP(t, upstreamtest.Options{}), upstreamtest.NewStdio(t, upstreamtest.Options{})
	file := filepath.Join(t.TempDir(), "mcp.json")
	Must(t, os.WriteFile(file, []byte(teamConfig(up, process)), 0o600))
	trail := func() string {
		lines := strings.Split(i.run("audit", "export", "--log", "admin"), "\n")
		isExport := func(line string) bool { return strings.Contains(line, `"audit.export"`) }
		return strings.Join(slices.DeleteFunc(lines, isExport), "\n")
	}

	before := trail()
	dry := i.run("import", file, "--dry-run", "--access", "role:editor=edit")
	Contains(t, dry, "crm: would be added (production)", "Dry run. Found 4 servers, which would be: 2 added, 2 not imported.",
		"the variable TEAM_TOKEN", "is not installed here", "BEHALF_SECRET_KEY is Behalf's own")
	for flags, cause := range map[string]string{
		"--access role:nobody=edit": "there is no role", "--access role:editor": "lacks its level",
		"--access role:editor=all": "view", "--environment moon": "staging",
	} {
		Contains(t, i.fail("", append([]string{"import", file}, strings.Fields(flags)...)...), cause)
	}
	Contains(t, i.fail("", "import", file+".missing"), "no such file")
	Equal(t, "the trail", trail(), before)
	Equal(t, "contacts", up.Requests()+len(process.PIDs()), 0)

	first := i.run("import", file)
	Contains(t, first, "crm: added", "team-files: added", "9 tools accepted", "crm_echo", "Nobody gets access")
	Equal(t, "a process outlives the command", slices.ContainsFunc(process.PIDs(), upstreamtest.Alive), false)
	s := i.start("serve")
	editor := s.client(s.token("editor", "a"))
	Equal(t, "without --access", editor.Call("crm_echo", `{}`).Code(), "no_connection_access")
	Contains(t, i.run("import", file, "--access", "role:editor=edit"), "2 already there", "Access: role:editor=edit")
	Equal(t, "with it", editor.Call("crm_echo", `{}`).Code(), "ok")
	Equal(t, "the header", up.Calls()[0].Header.Get("X-Tenant"), key)

	before = trail()
	again := i.run("import", file, "--access", "role:editor=edit")
	i.run("import", file, "--access", "role:editor=view")
	Equal(t, "the trail after importing again", trail(), before)
	Lacks(t, dry+first+again+before+i.run("export")+editor.Call("crm_env", `{}`).Text(), key, token)

	i.feed("connections: [{name: crm, access: {}}]", "apply", "-")
	Contains(t, i.run("import", file, "--access", "role:editor=edit"), "Its access list stays as it is")
	Equal(t, "after an admin took access away", editor.Call("crm_echo", `{}`).Code(), "no_connection_access")

	_, problem, err := i.try(`{"a": {"url": "ftp://127.0.0.1"}}`, "import", "-")
	Contains(t, fmt.Sprint(problem, err), "none of the file's servers", "exit status 1")
}

func TestImportInTheBrowser(t *testing.T) {
	t.Parallel()
	up, process := upstreamtest.NewHTTP(t, upstreamtest.Options{}), upstreamtest.NewStdio(t, upstreamtest.Options{})
	b := signIn(t, install(t).demo().url, "admin")
	b.press("Connections")
	b.inspect("import-link")
	b.press("Import a config")
	b.inspect("import-form")
	b.fill("Config", teamConfig(up, process))
	b.fill("Environment", "staging")
	b.fill("Who gets access", "role:editor")
	b.press("Show what it holds")
	b.sees("Found 4 servers, 0 to import.")
	b.fill("The input crm-key", "sesame-of-the-crm")
	b.fill("The variable TEAM_TOKEN", "the-teams-t0ken")
	b.press("Use these values")
	b.inspect("import-preview")
	b.press("Import 2 servers")
	b.sees("2 added, 2 not imported.", "role:editor gets edit access")
	b.inspect("import-done")
}
