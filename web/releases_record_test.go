package web_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/grants"
	"github.com/behalf-gateway/behalf/models/history"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// record writes a release's folder: its data on PostgreSQL, and on SQLite.
func record(t *testing.T, dir string) {
	if os.Getenv("BEHALF_TEST_DATABASE_URL") == "" {
		t.Fatal("recording a release needs BEHALF_TEST_DATABASE_URL, and pg_dump")
	}
	storage, notes := fillEveryTable(t)
	notes.TestKey = storage.SecretKey
	dump, err := exec.CommandContext(t.Context(), "pg_dump", "--rows-per-insert=1000", "--no-owner", "--no-privileges", storage.DatabaseURL).Output()
	Must(t, err)
	writeRelease(t, filepath.Join(dir, postgresFolder), releaseDump, unportable.ReplaceAll(dump, nil), notes)

	t.Setenv("BEHALF_TEST_DATABASE_URL", "")
	storage, notes = fillEveryTable(t)
	key, err := os.ReadFile(storage.KeySource())
	Must(t, err)
	notes.TestKey = strings.TrimSpace(string(key))
	backup := filepath.Join(t.TempDir(), web.DatabaseFile)
	Must(t, storage.Backup(t.Context(), backup))
	database, err := os.ReadFile(backup)
	Must(t, err)
	writeRelease(t, dir, releaseDatabase, database, notes)
}

// unportable is the lines of a dump that only psql, or only a later server, understands.
var unportable = regexp.MustCompile(`(?m)^(\\(un)?restrict |SET transaction_timeout ).*\n`)

func writeRelease(t *testing.T, dir, name string, database []byte, notes release) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err := packer.Write(database)
	Must(t, err)
	Must(t, packer.Close())
	text, err := json.Marshal(notes, json.Deterministic(true), jsontext.WithIndent("  "))
	Must(t, err)
	Must(t, os.MkdirAll(dir, 0o755))
	Must(t, os.WriteFile(filepath.Join(dir, name), packed.Bytes(), 0o644))
	Must(t, os.WriteFile(filepath.Join(dir, releaseNotes), append(text, '\n'), 0o644))
}

// fillEveryTable uses the app until no table is empty, and stops it. A new table needs a step here.
func fillEveryTable(t *testing.T) (web.Storage, release) {
	s := withEverySecret(t)
	notes := release{
		Migrations: migrationDigests(t),
		Pages:      map[string]string{s.chatPath: firstPrompt, s.path(): "write in up", "/pages/welcome": "Welcome"},
	}
	fillAccess(s)
	fillPages(s)
	fillIndex(s.App)
	fillSite(s)
	fillLimits(s)
	collector := NewCollector(t)
	s.App = s.Restart(OnLocalhost, logsTo(collector))
	s.client.URL = s.URL + "/mcp"
	notes.Signatures = fillPasskeys(s)
	bot := addBot(s.App, "nightly", "editor", "whoami")
	Equal(t, "a bot's call", bot.run().Call("whoami", `{}`).Code(), "ok")
	notes.TestBot = &bot.Credentials
	fillBrowser(s)
	editor := s.User("editor")
	s.Change(func(ctx context.Context, c *models.Change) (err error) {
		notes.TestToken, err = s.Tokens.Issue(ctx, c, editor, "lasting", grants.Terms{Lifetime: 100 * 365 * 24 * time.Hour})
		return err
	})
	awaitEachOnce(s.App, collector)
	var err error
	notes.Checkpoint, err = s.Chain.Checkpoint(t.Context(), s.WorkspaceID)
	Must(t, err)
	s.Stop()
	return s.Storage(), notes
}

func fillAccess(s *secretive) {
	s.Client("viewer").Call("create_page_draft", `{"title":"Refused"}`)
	s.Delegate("viewer", "whoami")
	s.Ban("support")
	s.AddMember("leaver", "viewer")
	s.Remove("leaver")
	admin := s.SignIn("admin")
	admin.Press("/invites", "Make invite links", "emails", "invited@example.com")
	_, err := s.Resets.Print(s.T.Context(), Operator, []string{"viewer@example.com"}, time.Hour)
	Must(s.T, err)
	admin.Press("/clients/apps", "Block it", "client", "unwanted")
	oauth := newOAuthClient(s.App)
	oauth.refresh(oauth.connect())
	oauth.post("/oauth/token", "code", "no such code")

	s.Apply(`connections: [{name: up, tools: {echo: {mask: [note]}}}]
rules: [{name: slow, when: 'tool.name == "up_slow_write"', then: approve, allow_hour: true, approvers: {role: approver}}]`)
	s.SignIn("approver").Press("/approvals/"+s.parks("up_slow_write", `{}`), "Approve", "hour", "yes")
	s.Connect("api", "kind: openapi", "url: "+s.up.URL, "spec: testdata/ping.openapi.json")
}

func fillPages(s *secretive) {
	s.client.Call("update_page_draft", `{"pageId":"draft-post","body":"A suggestion"}`)
	s.client.Call("create_page_draft", `{"title":"Mistake"}`)
	editor := s.SignIn("editor")
	question := editor.Post("/pages/mistake/delete", "version", editor.Get("/pages/mistake").Field("version"))
	editor.Form(question, "Delete for good").Submit()
}

// fillIndex makes enough calls to be indexed, in a second workspace, and purges their payloads.
func fillIndex(app *App) {
	second := app.Another("second")
	second.Apply("retention: {payloads: 1d}")
	client := second.Client("second-admin")
	for range 260 {
		Equal(app.T, "a call", client.Call("whoami", `{}`).Code(), "ok")
	}
	Must(app.T, audit.Index(app.T.Context(), app.DB))
	Must(app.T, purgeIn(app, 2))

	// Its history of access is read from its admin log, as that of a workspace from the first release is.
	app.Exec("DELETE FROM access_history WHERE workspace_id = '" + second.WorkspaceID + "'")
	app.Exec("INSERT INTO access_history_starts (workspace_id) VALUES ('" + second.WorkspaceID + "')")
	Must(app.T, app.DB.Write(app.T.Context(), history.Reconstruct))
}

// fillLimits also leaves a resource's link, access with an end, and a request for access.
func fillLimits(s *secretive) {
	s.Apply(`paused_members: {approver@example.com: writes}
rules: [{name: few, when: 'tool.name == "list_campaigns"', over: {calls: 1, per: 1h}, then: deny}]
connections: [{name: api, access: {"role:admin": own, approver@example.com: {level: view, until: 2126-01-01T00:00:00Z}}}]`)
	editor := s.Client("editor")
	editor.Call("list_campaigns", `{}`)
	Equal(s.T, "a call past the limit", editor.Call("list_campaigns", `{}`).Code(), "denied_by_rule")
	connectLibrary(s.App, "lib", Legacy)
	Equal(s.T, "a link", editor.Call("lib_link", `{"uri":"tmp://made"}`).Code(), "ok")
	s.SignIn("viewer").Press("/requests/new?connection=api", "Request", "reason", "An outage")
	s.AwaitNotices()
}

// fillPasskeys returns how many approvals were signed.
func fillPasskeys(s *secretive) int {
	s.Apply(`rules: [{name: signed, when: 'tool.name == "up_echo" && has(args.signed)', then: approve, passkey: true}]`)
	editor := s.SignIn("editor")
	key := editor.Enrol("Phone")
	editor.PressWith(key, "/approvals/"+s.parks("up_echo", `{"signed":true}`), "Approve")
	unanswered := editor.Form(editor.Get("/approvals/"+s.parks("up_echo", `{"signed":false}`)), "Approve")
	unanswered.Options()
	return 1
}

// fillBrowser leaves a form that was sent after its session had ended.
func fillBrowser(s *secretive) {
	form := banForm(s.SignIn("admin"))
	s.Exec("DELETE FROM browser_sessions")
	form.Submit()
	s.SignIn("editor")
}

func fillSite(s *secretive) {
	s.Apply("site: {agent: true}")
	s.model.Then(Calls("search_docs", `{"query":"agent"}`), Says("It drafts."))
	s.Stranger().Post(demoSite+"/ask", "question", "What does it do?")
	mail := NewMailServer(s.T)
	s.App = s.Restart(mail.Use)
	s.Apply("site: {access: limited, domains: [partner.example]}")
	limitedSite{s.App, mail}.askForLink(s.Stranger(), demoSite, "reader@partner.example")
}
