package web_test

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"database/sql"
	"flag"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/bots"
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
	// postgresFolder, in a release's folder, holds a dump with notes of its own.
	postgresFolder = "postgres"
	releaseDump    = "behalf.sql.gz"
)

// release is what a release's folder says about its database.
type release struct {
	Migrations map[string]string `json:"migrations"` // SHA-256 by name
	// TestKey, TestToken and TestBot open nothing but this database.
	TestKey   string            `json:"testKey"`
	TestToken string            `json:"testToken"`
	TestBot   *bots.Credentials `json:"testBot,omitzero"`
	// Signatures counts the signed approvals.
	Signatures int               `json:"signatures,omitzero"`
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

func readNotes(t *testing.T, dir string) (notes release) {
	text, err := os.ReadFile(filepath.Join(dir, releaseNotes))
	Must(t, err)
	Must(t, json.Unmarshal(text, &notes))
	return notes
}

func readPacked(t *testing.T, path string) []byte {
	packed, err := os.ReadFile(path)
	Must(t, err)
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	Must(t, err)
	content, err := io.ReadAll(unpacker)
	Must(t, err)
	return content
}

// unpack puts a release's SQLite database into a new folder, and returns the file.
func unpack(t *testing.T, dir string) string {
	path := filepath.Join(t.TempDir(), web.DatabaseFile)
	Must(t, os.WriteFile(path, readPacked(t, filepath.Join(dir, releaseDatabase)), 0o600))
	return path
}

// restore returns storage that holds the database in dir, as the release left it.
func restore(t *testing.T, dir string, notes release) web.Storage {
	if filepath.Base(dir) != postgresFolder {
		storage := web.Storage{Dir: filepath.Dir(unpack(t, dir))}
		Must(t, os.WriteFile(storage.KeySource(), []byte(notes.TestKey), 0o600))
		return storage
	}
	storage := NewStorage(t)
	storage.SecretKey = notes.TestKey
	connection, err := pgconn.Connect(t.Context(), storage.DatabaseURL)
	Must(t, err)
	Must(t, connection.Exec(t.Context(), string(readPacked(t, filepath.Join(dir, releaseDump)))).Close())
	Must(t, connection.Close(t.Context()))
	return storage
}

// tableRows is a table's rows as text, in some of its columns.
type tableRows struct {
	columns string
	rows    []string
}

// readTables reads every table without migrating it. Given an earlier reading, it reads those tables and columns.
func readTables(t *testing.T, storage web.Storage, earlier map[string]tableRows) map[string]tableRows {
	driver, source := "sqlite", filepath.Join(storage.Dir, web.DatabaseFile)
	// An upgrade makes the fingerprints anew from the secrets. requireItOpensWhole tries them.
	const derivedColumn = "('connections', 'sealed_masks')"
	listTables := `SELECT t.name, group_concat('quote("' || c.name || '")', ' || '','' || ') FROM sqlite_master t, pragma_table_info(t.name) c
		WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite%' AND (t.name, c.name) <> ` + derivedColumn + ` GROUP BY t.name`
	if storage.DatabaseURL != "" {
		driver, source = "pgx", storage.DatabaseURL
		listTables = `SELECT table_name, 'ROW(' || string_agg(quote_ident(column_name), ', ') || ')::text'
			FROM information_schema.columns WHERE table_schema = 'public'
			AND (table_name::text, column_name::text) <> ` + derivedColumn + ` GROUP BY table_name`
	}
	db, err := sql.Open(driver, source)
	Must(t, err)
	defer func() { Must(t, db.Close()) }()
	pairs := func(query string, each func(first, second string)) {
		rows, err := db.QueryContext(t.Context(), query)
		Must(t, err)
		defer func() { _ = rows.Close() }() // Err reports its failures
		for rows.Next() {
			var first, second string
			Must(t, rows.Scan(&first, &second))
			each(first, second)
		}
		Must(t, rows.Err())
	}
	tables := maps.Clone(earlier)
	if earlier == nil {
		tables = map[string]tableRows{}
		pairs(listTables, func(name, columns string) { tables[name] = tableRows{columns: columns} })
	}
	for name, table := range tables {
		table.rows = nil
		pairs("SELECT '', "+table.columns+" FROM "+name, func(_, row string) { table.rows = append(table.rows, row) })
		tables[name] = table
	}
	return tables
}

// requireEveryTable fails unless the database has its release's schema, and rows in every table of it.
func requireEveryTable(t *testing.T, released map[string]tableRows, notes release) {
	Equal(t, "its schema version", len(released["schema_versions"].rows), len(notes.Migrations))
	Equal(t, "it has tables", len(released) > 50, true)
	for name, table := range released {
		Equal(t, name+" has rows", len(table.rows) > 0, true)
	}
}

// requireEveryRow fails if a released row is missing, or differs in a column that it had.
// A migration that moves data on purpose must say here where it went.
func requireEveryRow(t *testing.T, storage web.Storage, released map[string]tableRows) {
	released = maps.Clone(released)
	for _, derived := range []string{"action_index", "action_values", "action_counts", "action_groups", "action_progress"} {
		delete(released, derived) // the index of calls is made anew from the trail
	}
	for name, migrated := range readTables(t, storage, released) {
		lost := slices.DeleteFunc(slices.Clone(released[name].rows), func(row string) bool { return slices.Contains(migrated.rows, row) })
		Equal(t, "rows lost from "+name, len(lost), 0)
	}
}

func requireItOpensWhole(t *testing.T, dir string, notes release) {
	storage := restore(t, dir, notes)
	released := readTables(t, storage, nil)
	requireEveryTable(t, released, notes)
	opened, err := openApp(t, storage)
	Must(t, err)
	requireEveryRow(t, storage, released)

	// The app is never started: its jobs would dial the addresses of servers that are long gone.
	server := httptest.NewServer(opened.Handler)
	defer server.Close()
	app := &App{App: opened, T: t, URL: server.URL, WorkspaceID: notes.Checkpoint.WorkspaceID}
	report, err := app.Chain.Verify(t.Context(), app.WorkspaceID, notes.Checkpoint)
	Must(t, err)
	Equal(t, "rows were verified", report.Rows > 20, true)
	purged, err := models.FindWorkspace(t.Context(), app.DB, "second")
	Must(t, err)
	_, err = app.Chain.Verify(t.Context(), purged.ID, nil)
	Must(t, err)
	client := &Client{T: t, URL: app.URL + "/mcp", Token: notes.TestToken, Version: Legacy}
	Contains(t, client.Call("whoami", `{}`).Text(), "editor@example.com")
	Contains(t, client.List().Body, "up_echo", "own_echo")
	if notes.TestBot != nil {
		Contains(t, testBot{app, *notes.TestBot}.run().Call("whoami", `{}`).Text(), "editor@example.com")
	}
	signed, err := app.Guard.Cards.VerifySignatures(t.Context(), app.WorkspaceID)
	Must(t, err)
	Equal(t, "signatures that verify", signed.Signatures, notes.Signatures)

	editor, admin := app.SignIn("editor"), app.SignIn("admin")
	Lacks(t, admin.Get("/").Words()+editor.Get("/").Words(), "Get started", "Your next step")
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
	masker, err := registry.OpenMasker(app.Key, app.Connection("up"))
	Must(t, err)
	Equal(t, "that secret, where it is repeated", masker.Text(sharedSecret), "[masked]")
	accounts, err := app.Personal.IDs(t.Context())
	Must(t, err)
	own, err := app.Personal.Open(t.Context(), app.Connection("own"), accounts[0])
	Must(t, err)
	Equal(t, "a member's own", own.Secret, ownSecret)
	_, err = rotate(t, storage) // which decrypts all the others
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
		dir := filepath.Dir(path)
		notes := readNotes(t, dir)
		t.Run(filepath.Base(dir)+"/its migrations are unchanged", func(t *testing.T) {
			digests := migrationDigests(t)
			Equal(t, "it has migrations", len(notes.Migrations) > 0, true)
			for name, digest := range notes.Migrations {
				Equal(t, name+" is released, so a change needs a new file; its digest", digests[name], digest)
			}
		})
		t.Run(filepath.Base(dir)+"/its database opens whole", func(t *testing.T) { requireItOpensWhole(t, dir, notes) })
		t.Run(filepath.Base(dir)+"/its PostgreSQL database opens whole", func(t *testing.T) {
			NeedPostgres(t)
			dump := filepath.Join(dir, postgresFolder)
			requireItOpensWhole(t, dump, readNotes(t, dump))
		})
	}
}
