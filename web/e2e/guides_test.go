package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models/rawjson"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// guides has, for each page of docs/guides, what its reader does between the blocks and what must come of it.
var guides = map[string]func(*guide){
	"auditor.md":         answerAnAuditor,
	"bot.md":             runABot,
	"contractor.md":      giveAContractorTwoHours,
	"refused.md":         explainARefusal,
	"team.md":            rollOutToATeam,
	"tls-and-sign-on.md": putItBehindTLS,
	"two-people.md":      requireTwoPeople,
}

// TestGuides follows every guide. Add -pictures to retake their pictures, or -shell zsh to paste them into zsh.
func TestGuides(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob("../../docs/guides/*.md")
	Must(t, err)
	Equal(t, "guides, each of which has a test", len(paths), len(guides))
	for _, path := range paths {
		name := filepath.Base(path)
		t.Run(strings.TrimSuffix(name, ".md"), func(t *testing.T) {
			t.Parallel()
			if guides[name] == nil {
				t.Fatalf("no test follows %s", path)
			}
			checkPasteable(t, readMarkdown(t, path))
			guides[name](startGuide(t, name))
		})
	}
}

var (
	heredoc      = regexp.MustCompile(`(?ms)<<'?EOF'?\n.*?^EOF$`)
	shellComment = regexp.MustCompile(`(^|\s)#`)
)

// checkPasteable looks for comments, which zsh takes for commands or arguments when they are pasted.
func checkPasteable(t *testing.T, p markdown) {
	for _, block := range p.blocks {
		if block.language == "sh" && shellComment.MatchString(heredoc.ReplaceAllString(block.text, "")) {
			t.Errorf("%s has a comment, so it cannot be pasted into zsh", block.place)
		}
	}
}

// guide is a reader who has done what the README says: served, made the first admin, and imported a config.
type guide struct {
	*manual
	server *server
	admin  *Visitor
	// files is the folder that the connection of that name serves.
	files string
}

const notes = "Page the on-call engineer.\n"

func startGuide(t *testing.T, name string) *guide {
	needPrograms(t, "curl", "jq")
	filesystem, i := nodeFile(t, ".bin/mcp-server-filesystem"), install(t)
	g := &guide{files: t.TempDir(), server: i.start("serve")}
	Must(t, os.WriteFile(filepath.Join(g.files, "notes.md"), []byte(notes), 0o600))

	setupLink := regexp.MustCompile(`/setup\?token=\w+`)
	Eventually(t, "the setup link is printed", func() bool { return setupLink.MatchString(g.server.output.String()) })
	g.admin = (&App{T: t, URL: g.server.url}).Stranger()
	link := setupLink.FindString(g.server.output.String())
	g.admin.Follow(g.admin.Press(link, "Create the admin", "email", "admin@example.com", "password", Password))

	config := fmt.Sprintf(`{"mcpServers": {"files": {"command": %q, "args": [%q]}}}`, filesystem, g.files)
	Contains(t, i.feed(config, "import", "-", "--access", "role:admin=edit"), "files: added (production)")

	g.manual = i.follow("docs/guides/" + name)
	g.alias("http://127.0.0.1:8080", g.server.url)
	return g
}

// choosePassword opens the link that was printed for NAME@example.com, and returns that member signed in.
func (g *guide) choosePassword(name, printed string) *Visitor {
	g.t.Helper()
	link := regexp.MustCompile(name + `@example\.com \S+(/reset\?token=\w+)`).FindStringSubmatch(printed)
	if link == nil {
		g.t.Fatalf("no link for %s in:\n%s", name, printed)
	}
	member := (&App{T: g.t, URL: g.server.url}).Stranger()
	member.Follow(member.Press(link[1], "Set the password", "password", Password))
	return member
}

// agentOf makes a token under Connect a client.
func (g *guide) agentOf(member *Visitor) *Client {
	g.t.Helper()
	page := member.Press("/connect", "Create token", "client", "My editor")
	if page.Status == http.StatusSeeOther {
		page = member.Follow(page)
	}
	token := regexp.MustCompile(`eyJ[\w.-]+`).FindString(page.Body)
	if token == "" {
		g.t.Fatalf("no token on this page: %s", page.Words())
	}
	return g.server.client(token)
}

// giveAccess has the admin add an entry to the access list of files.
func (g *guide) giveAccess(subject, level string) {
	g.t.Helper()
	g.admin.Save(g.admin.Press("/connections/files", "Give access", "subject", subject, "level", level))
}

func (g *guide) removeAccess(subject string) {
	g.t.Helper()
	g.admin.Save(g.admin.Press("/connections/files", "Remove "+subject))
}

func (g *guide) approve(approver *Visitor, ref string) {
	g.t.Helper()
	approver.Follow(approver.Press("/approvals/"+ref, "Approve"))
}

func (g *guide) exists(name string) bool {
	_, err := os.Stat(filepath.Join(g.files, name))
	return err == nil
}

func (g *guide) parse(line string) rawjson.Object {
	g.t.Helper()
	object, err := rawjson.ParseObject([]byte(line))
	Must(g.t, err)
	return object
}
