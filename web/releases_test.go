package web_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/chain"
	"github.com/behalf-gateway/behalf/models/registry"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

var recordRelease = flag.String("record-release", "", "write testdata/releases/`VERSION` with this build; a published release's is never written again")

const (
	releasesDir     = "testdata/releases"
	releaseDatabase = web.DatabaseFile + ".gz"
	releaseNotes    = "release.json"
)

// release is what a release's folder says about its database.
type release struct {
	Migrations map[string]string `json:"migrations"` // SHA-256 by name
	// TestKey and TestToken open nothing but this database.
	TestKey    string            `json:"testKey"`
	TestToken  string            `json:"testToken"`
	Checkpoint *chain.Checkpoint `json:"checkpoint"`
	// Pages holds words that the editor must find at each path.
	Pages map[string]string `json:"pages"`
}

func migrationDigests(t *testing.T) map[string]string {
	paths, err := filepath.Glob("../migrations/*.sql")
	Must(t, err)
	digests := map[string]string{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		Must(t, err)
		digests[filepath.Base(path)] = fmt.Sprintf("%x", sha256.Sum256(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))))
	}
	return digests
}

func record(t *testing.T, dir string) {
	t.Setenv("BEHALF_TEST_DATABASE_URL", "")
	s := withEverySecret(t)
	notes := release{Migrations: migrationDigests(t), Pages: map[string]string{s.chatPath: firstPrompt, s.path(): "write in up", "/pages/welcome": "Welcome"}}
	s.Client("viewer").Call("create_page_draft", `{"title":"Refused"}`)
	s.Delegate("viewer", "whoami")
	s.Ban("support")
	s.Another("second")
	s.SignIn("admin").Press("/invites", "Make invite links", "emails", "invited@example.com")
	oauth := newOAuthClient(s.App)
	oauth.refresh(oauth.connect())
	editor := s.User("editor")
	s.Change(func(ctx context.Context, c *models.Change) (err error) {
		notes.TestToken, err = s.Tokens.Issue(ctx, c, editor, "lasting", 100*365*24*time.Hour)
		return err
	})
	s.AwaitNotices()
	key, err := os.ReadFile(s.Storage().KeySource())
	Must(t, err)
	notes.TestKey = strings.TrimSpace(string(key))
	notes.Checkpoint, err = s.Chain.Checkpoint(t.Context(), s.WorkspaceID)
	Must(t, err)
	s.Stop()

	backup := filepath.Join(t.TempDir(), web.DatabaseFile)
	Must(t, s.Storage().Backup(t.Context(), backup))
	database, err := os.ReadFile(backup)
	Must(t, err)
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err = packer.Write(database)
	Must(t, err)
	Must(t, packer.Close())
	text, err := json.Marshal(notes, json.Deterministic(true), jsontext.WithIndent("  "))
	Must(t, err)
	Must(t, os.MkdirAll(dir, 0o755))
	Must(t, os.WriteFile(filepath.Join(dir, releaseDatabase), packed.Bytes(), 0o644))
	Must(t, os.WriteFile(filepath.Join(dir, releaseNotes), append(text, '\n'), 0o644))
}

// unpack puts a release's database into a new folder, and returns the file.
func unpack(t *testing.T, dir string) string {
	packed, err := os.ReadFile(filepath.Join(dir, releaseDatabase))
	Must(t, err)
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	Must(t, err)
	database, err := io.ReadAll(unpacker)
	Must(t, err)
	path := filepath.Join(t.TempDir(), web.DatabaseFile)
	Must(t, os.WriteFile(path, database, 0o600))
	return path
}

// requireEveryRow fails if a row of the original file is missing from db, or differs in a column that it had.
// A migration that moves data on purpose must say here where it went.
func requireEveryRow(t *testing.T, db *models.DB, original string) {
	ctx := t.Context()
	connection, err := db.Conn(ctx)
	Must(t, err)
	defer func() { Must(t, connection.Close()) }()
	_, err = connection.ExecContext(ctx, "ATTACH ? AS released", original)
	Must(t, err)
	var tables []struct{ Name, Columns string }
	Must(t, connection.NewRaw(`SELECT t.name, group_concat('"' || c.name || '"') AS columns
		FROM released.sqlite_master t, pragma_table_info(t.name, 'released') c WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite%' GROUP BY t.name`).Scan(ctx, &tables))
	Equal(t, "it has tables", len(tables) > 30, true)
	for _, table := range tables {
		var lost int
		query := fmt.Sprintf("SELECT COUNT(*) FROM (SELECT %[2]s FROM released.%[1]s EXCEPT SELECT %[2]s FROM main.%[1]s)", table.Name, table.Columns)
		Must(t, connection.NewRaw(query).Scan(ctx, &lost))
		Equal(t, "rows lost from "+table.Name, lost, 0)
	}
	_, err = connection.ExecContext(ctx, "DETACH released")
	Must(t, err)
}

func requireItOpensWhole(t *testing.T, dir string, notes release) {
	storage := web.Storage{Dir: filepath.Dir(unpack(t, dir))}
	Must(t, os.WriteFile(storage.KeySource(), []byte(notes.TestKey), 0o600))
	opened, err := openApp(t, storage)
	Must(t, err)
	requireEveryRow(t, opened.DB, unpack(t, dir))

	// The app is never started: its jobs would dial the addresses of servers that are long gone.
	server := httptest.NewServer(opened.Handler)
	defer server.Close()
	app := &App{App: opened, T: t, URL: server.URL, WorkspaceID: notes.Checkpoint.WorkspaceID}
	report, err := app.Chain.Verify(t.Context(), app.WorkspaceID, notes.Checkpoint)
	Must(t, err)
	Equal(t, "rows were verified", report.Rows > 20, true)
	client := &Client{T: t, URL: app.URL + "/mcp", Token: notes.TestToken, Version: Legacy}
	Contains(t, client.Call("whoami", `{}`).Text(), "editor@example.com")
	Contains(t, client.List().Body, "up_echo", "own_echo")

	editor, admin := app.SignIn("editor"), app.SignIn("admin")
	for path, words := range notes.Pages {
		page := editor.Get(path)
		Equal(t, path, page.Status, http.StatusOK)
		Contains(t, page.Words(), words)
	}
	for path, words := range map[string]string{"/members": "new@example.com", "/bans": "support@example.com", "/rules": "writes", "/connections": "own", "/audit": "editor@example.com", notifications: "chat"} {
		Contains(t, admin.Get(path).Words(), words)
	}
	shared, err := registry.OpenCredentials(app.Key, app.Connection("up"))
	Must(t, err)
	Equal(t, "a connection's secret", shared.Headers["X-Key"], sharedSecret)
	accounts, err := app.Personal.IDs(t.Context())
	Must(t, err)
	own, err := app.Personal.Open(t.Context(), app.Connection("own"), accounts[0])
	Must(t, err)
	Equal(t, "a member's own", own.Secret, ownSecret)
	_, err = app.RotateKey(t.Context(), "") // which decrypts all the others
	Must(t, err)
}

func TestReleases(t *testing.T) {
	if *recordRelease != "" {
		record(t, filepath.Join(releasesDir, *recordRelease))
	} else {
		t.Parallel()
	}
	paths, err := filepath.Glob(filepath.Join(releasesDir, "*", releaseNotes))
	Must(t, err)
	Equal(t, "there is a release", len(paths) > 0, true)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		Must(t, err)
		var notes release
		Must(t, json.Unmarshal(text, &notes))
		dir := filepath.Dir(path)
		t.Run(filepath.Base(dir)+"/its migrations are unchanged", func(t *testing.T) {
			digests := migrationDigests(t)
			Equal(t, "it has migrations", len(notes.Migrations) > 0, true)
			for name, digest := range notes.Migrations {
				Equal(t, name+" is released, so a change needs a new file; its digest", digests[name], digest)
			}
		})
		t.Run(filepath.Base(dir)+"/its database opens whole", func(t *testing.T) { requireItOpensWhole(t, dir, notes) })
	}
}
