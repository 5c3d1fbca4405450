package e2e

import (
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

const (
	readNotes    = `{"path":"notes.md"}`
	writeRunbook = `{"path":"runbook.md","content":"Restart the server first."}`
	makeReports  = `{"path":"reports"}`
)

func rollOutToATeam(g *guide) {
	t, before := g.t, g.run("export")
	g.runTo("--dry-run")
	Equal(t, "the workspace after the dry run", g.run("export"), before)
	g.runTo("apply team.yaml")
	g.picture(g.server, view{
		member: "admin", path: "/members", width: 1100, height: 800, cutAt: 415,
		words: []string{"3 members cannot sign in yet"},
	})
	links := g.runTo("password-link")

	writer, reader := g.connectByOAuth(g.choosePassword("ana", links)), g.connectByOAuth(g.choosePassword("bo", links))
	list := &mcp.CallToolParams{Name: "files_list_directory", Arguments: map[string]string{"path": "."}}
	for _, agent := range []*mcp.ClientSession{writer, reader} {
		result, err := agent.CallTool(t.Context(), list)
		Must(t, err)
		Contains(t, result.Content[0].(*mcp.TextContent).Text, "notes.md")
		tools, err := agent.ListTools(t.Context(), nil)
		Must(t, err)
		writes := func(tool *mcp.Tool) bool { return tool.Name == "files_write_file" }
		Equal(t, "the agent lists a write", slices.ContainsFunc(tools.Tools, writes), agent == writer)
	}
	helpdesk := g.choosePassword("cy", links)
	Contains(t, helpdesk.Get("/audit").Words(), "ana@example.com", "bo@example.com")
	Equal(t, "the help desk's agent", g.agentOf(helpdesk).Call("files_read_text_file", readNotes).Code(),
		"no_connection_access")
	g.runTo("access report")

	g.runTo("member remove")
	_, err := reader.CallTool(t.Context(), list)
	Equal(t, "the removed member's agent is refused", err != nil, true)
	Equal(t, "the calls of theirs that ran", len(g.export("user:bo@example.com outcome:ran")), 1)
}

// connectByOAuth connects an agent that knows only the URL, and has the member allow it.
func (g *guide) connectByOAuth(member *Visitor) *mcp.ClientSession {
	session, _, _ := dialByOAuth(g.t, g.server.url+"/mcp", func(address string) {
		allowed := member.Press(strings.TrimPrefix(address, g.server.url), "Allow")
		Equal(g.t, "back at the client", get(g.t, allowed.Header.Get("Location")).Status, http.StatusOK)
	})
	return session
}

func requireTwoPeople(g *guide) {
	t, agent := g.t, g.agentOf(g.admin)
	g.addMembers(rolledOutTeam, "ana", "bo")
	links := g.runTo("password-link")
	first, second := g.choosePassword("eve", links), g.choosePassword("fay", links)
	g.runTo("explain")

	parked := agent.Call("files_write_file", writeRunbook)
	g.shows("json", parked.Text())
	ref := parked.Refusal().Text("ref")
	Lacks(t, first.Get("/approvals/"+ref).Words(), "Approve and write file")
	g.approve(first, ref)
	Equal(t, "after one approval", agent.Call("files_write_file", writeRunbook).Code(), "awaiting_user_approval")
	Equal(t, "the file exists after one approval", g.exists("runbook.md"), false)
	g.picture(g.server, view{
		member: "fay", path: "/approvals/" + ref, width: 1100, height: 675,
		words: []string{"runbook.md", "1 of 2", "eve@example.com", "Approve and write file"},
	})
	g.approve(second, ref)
	Contains(t, agent.Call("check_approval", `{"ref":"`+ref+`"}`).Text(), "Successfully wrote")
	Equal(t, "the file", read(t, filepath.Join(g.files, "runbook.md")), "Restart the server first.")
	Must(t, os.Remove(filepath.Join(g.files, "runbook.md")))
	agent.Call("check_approval", `{"ref":"`+ref+`"}`)
	Equal(t, "asking again writes it again", g.exists("runbook.md"), false)
	g.runTo("status:approved")

	Equal(t, "a milder write", agent.Call("files_create_directory", makeReports).Code(), "awaiting_user_approval")
	Equal(t, "its folder exists", g.exists("reports"), false)
	Equal(t, "a read", agent.Call("files_read_text_file", readNotes).Text(), notes)

	editLink := regexp.MustCompile(`href="(/rules/\w+)">Edit<span class="sr"> writes in production`)
	rule := editLink.FindStringSubmatch(g.admin.Get("/rules").Body)
	Equal(t, "the rule is listed", rule != nil, true)
	g.admin.Follow(g.admin.PressAndConfirm(rule[1], "Delete this rule"))
	g.runTo("approvers: requester")
	Contains(t, g.run("explain", "admin@example.com", "files_write_file"), "Waits for the requester\n")
	Contains(t, g.run("explain", "admin@example.com", "files_create_directory"), "Outcome: allow")
	Contains(t, g.run("explain", "ana@example.com", "files_create_directory"), "Outcome: allow")
	Contains(t, g.run("explain", "bo@example.com", "files_read_text_file"), "Outcome: allow")
}

// rolledOutTeam is what a reader who has followed team.md already has.
const rolledOutTeam = `
members:
  - {email: ana@example.com, roles: [editor]}
  - {email: bo@example.com, roles: [viewer]}
connections:
  - {name: files, access: {"role:admin": own, "role:editor": edit, "role:viewer": view}}
`

func giveAContractorTwoHours(g *guide) {
	t := g.t
	g.runTo("name: contractor")
	g.giveAccess("role:contractor", "edit")
	earliest := time.Now().Truncate(time.Second).Add(2 * time.Hour)
	g.runTo("until: $UNTIL")
	latest := time.Now().Add(2 * time.Hour)
	contractor := g.choosePassword("dee", g.runTo("password-link"))
	agent := g.agentOf(contractor)
	Equal(t, "their read", agent.Call("files_read_text_file", readNotes).Text(), notes)
	Equal(t, "their look at the members", contractor.Get("/members").Status, http.StatusForbidden)

	_, row, _ := strings.Cut(g.runTo("access report"), "\n")
	end, err := time.Parse(time.RFC3339, g.parse(row).Text("until"))
	Must(t, err)
	if end.Before(earliest) || end.After(latest) {
		t.Errorf("the access ends at %v, and not between %v and %v", end, earliest, latest)
	}
	g.picture(g.server, view{
		member: "admin", path: "/access", width: 1280, height: 800, cutAt: 325,
		words: []string{"dee@example.com", "contractor"},
	})

	g.letTheTimeRunOut()
	Equal(t, "their read afterwards", agent.Call("files_read_text_file", readNotes).Code(), "no_cms_membership")
	Equal(t, "their browser afterwards", contractor.Get("/connect").Status, http.StatusForbidden)
	g.runTo("member remove")
	Contains(t, g.run("access", "report"), "dee@example.com")
	Equal(t, "their calls that ran", len(g.export("user:dee@example.com outcome:ran")), 1)
}

// letTheTimeRunOut moves the end of all access that has one to now.
func (g *guide) letTheTimeRunOut() {
	config := web.Config{Storage: g.storage, Limits: models.DefaultLimits(), Log: slog.Default()}
	app, err := web.Open(g.t.Context(), config)
	Must(g.t, err)
	defer func() { Must(g.t, app.Close()) }()
	workspace, err := models.FindWorkspace(g.t.Context(), app.DB, models.DefaultWorkspace)
	Must(g.t, err)
	(&App{App: app, T: g.t, WorkspaceID: workspace.ID}).EndIn(0)
}

func runABot(g *guide) {
	t, secretFile := g.t, filepath.Join(g.home, "bot.json")
	g.runTo("bot create")
	info, err := os.Stat(secretFile)
	Must(t, err)
	Equal(t, "the mode of the secret's file", info.Mode().Perm(), 0o600)
	g.runTo("bot:true")
	Equal(t, "the file that it tried to empty", read(t, filepath.Join(g.files, "notes.md")), notes)
	ran := g.export("bot:true outcome:ran")
	Equal(t, "its calls that ran", len(ran), 1)
	Equal(t, "whose it is", ran[0].Text("user"), "admin@example.com")

	askForToken := func(credentials string) int {
		bot := g.parse(credentials)
		form := url.Values{
			"grant_type": {"client_credentials"}, "client_id": {bot.Text("client_id")},
			"client_secret": {bot.Text("client_secret")},
		}
		return g.admin.Do(http.MethodPost, "/oauth/token", "application/x-www-form-urlencoded", form.Encode()).Status
	}
	first := read(t, secretFile)
	g.runTo("bot rotate")
	second := read(t, secretFile)
	Contains(t, g.run("explain", "admin@example.com", "files_write_file"), "nightly-report", "Only bots are connected")
	Equal(t, "the old secret", askForToken(first), http.StatusUnauthorized)
	Equal(t, "the new secret", askForToken(second), http.StatusOK)
	g.runTo("bot delete")
	Equal(t, "the deleted bot's secret", askForToken(second), http.StatusUnauthorized)
	Contains(t, g.run("explain", "admin@example.com", "files_write_file"), "No client is connected", "Outcome: approve")
}

// addMembers applies a file, and gives a password to each member that it adds.
func (g *guide) addMembers(file string, names ...string) (members []*Visitor) {
	g.t.Helper()
	g.feed(file, "apply", "-")
	links := g.run("user", "password-link", "--cannot-sign-in")
	for _, name := range names {
		members = append(members, g.choosePassword(name, links))
	}
	return members
}

func explainARefusal(g *guide) {
	t := g.t
	bo := g.addMembers("members: [{email: bo@example.com, roles: [viewer]}]", "bo")[0]
	g.giveAccess("role:viewer", "view")
	agent := g.agentOf(bo)
	Lacks(t, agent.List().Body, "files_create_directory")
	refused := agent.Call("files_create_directory", makeReports)
	g.shows("json", refused.Text())
	ref := refused.Refusal().Text("ref")
	g.set("REF", ref)
	g.picture(g.server, view{
		member: "admin", path: "/audit/" + ref, width: 1000, height: 900, cutAt: 640,
		words: []string{"Refused at gate 7", "Give bo@example.com edit on files"},
	})
	Contains(t, bo.Get("/audit/"+ref).Words(), "Refused at gate 7", "Request access")
	g.runTo("behalf explain")
	Equal(t, "the folder exists before the fix", g.exists("reports"), false)

	g.giveAccess("bo@example.com", "edit")
	g.runTo("behalf explain")
	Equal(t, "the repeat", agent.Call("files_create_directory", makeReports).Code(), "ok")
	Equal(t, "the folder exists after it", g.exists("reports"), true)
	g.removeAccess("bo@example.com")
	Equal(t, "once undone", agent.Call("files_create_directory", makeReports).Code(), "no_connection_access")
}

const auditedTeam = `
members:
  - {email: eve@example.com, roles: [approver]}
  - {email: fay@example.com, roles: [approver]}
  - {email: dee@example.com, roles: [viewer]}
rules:
  - name: destructive in production
    when: connection.environment == "production" && tool.effect == "destructive"
    then: approve
    approvers: {role: approver, count: 2}
`

func answerAnAuditor(g *guide) {
	t := g.t
	approvers := g.addMembers(auditedTeam, "eve", "fay")
	g.giveAccess("dee@example.com", "view")
	g.server.client(g.token("dee", "My editor")).Call("files_write_file", writeRunbook)
	g.removeAccess("dee@example.com")
	ref := g.agentOf(g.admin).Call("files_write_file", writeRunbook).Refusal().Text("ref")
	g.approve(approvers[0], ref)
	g.approve(approvers[1], ref)
	Eventually(t, "the call has run", func() bool { return len(g.export("status:approved")) == 1 })

	g.varies(`\d+ rows in \d+ seals?`)
	g.varies(`Exported \d+ rows\.`)
	g.runTo("--log admin")
	g.awaitSeals()
	g.runTo("ls -1 evidence")
	evidence := filepath.Join(g.home, "evidence")
	for _, name := range []string{"access.csv", "admin.jsonl", "calls.jsonl"} {
		Lacks(t, read(t, filepath.Join(evidence, name)), "Restart the server first.")
	}

	g.exec("UPDATE ai_actions SET tool_name = 'files_read_file' WHERE status = 'approved'")
	Contains(t, g.fail("", "audit", "verify", "--checkpoint", filepath.Join(evidence, "checkpoint.json")), "was edited")
}
