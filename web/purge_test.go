package web_test

import (
	"database/sql"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func onSQLite(t *testing.T) {
	if os.Getenv("BEHALF_TEST_DATABASE_URL") != "" {
		t.Skip("it is about SQLite's files")
	}
}

// inFolder counts the different words with this prefix and a number in a data folder's files.
// It stops the app first: closing a file that this process has open would drop SQLite's locks on it.
func inFolder(app *App, prefix string) int {
	app.Stop()
	found := map[string]bool{}
	entries, err := os.ReadDir(app.Storage().Dir)
	Must(app.T, err)
	for _, entry := range entries {
		if content, err := os.ReadFile(filepath.Join(app.Storage().Dir, entry.Name())); !entry.IsDir() {
			Must(app.T, err)
			for _, word := range regexp.MustCompile(prefix+`\d+`).FindAll(content, -1) {
				found[string(word)] = true
			}
		}
	}
	return len(found)
}

func TestPurgedPayloadsAreInNoFile(t *testing.T) {
	t.Parallel()
	onSQLite(t)
	const calls = 300
	app := New(t)
	other := app.Another("other")
	other.Apply("retention: {payloads: forever}")
	app.Client("editor").Call("whoami", `{}`)
	template := *app.LastAction()
	// As with real calls, rows of two workspaces share pages, and grow when their results come.
	rows := make([]models.Action, 2*calls)
	for i := range rows {
		rows[i] = template
		rows[i].ID = 0
		rows[i].Ref = models.NewRef()
		rows[i].InputsJSON = fmt.Sprintf(`{"a":"gone%d %s"}`, i, strings.Repeat("x", i*37%300))
		if i%2 == 1 {
			rows[i].WorkspaceID = other.WorkspaceID
			rows[i].InputsJSON = fmt.Sprintf(`{"a":"kept%d "}`, i)
		}
	}
	_, err := app.DB.NewInsert().Model(&rows).Exec(t.Context())
	Must(t, err)
	app.Exec("UPDATE ai_actions SET result_json = REPLACE(PRINTF('%.*c', id % 7 * (id % 5), 'x'), 'x', inputs_json)")
	Must(t, audit.Index(t.Context(), app.DB))
	Equal(t, "words in the index", countRows(app, "call_index WHERE words LIKE '% gone%'") > 200, true)

	Must(t, purgeIn(app, 31))
	log, err := os.Stat(filepath.Join(app.Storage().Dir, web.DatabaseFile+"-wal"))
	Must(t, err)
	Equal(t, "the write-ahead log was emptied", log.Size() < 100<<10, true) // the server's jobs go on writing
	Equal(t, "the chain", verdict(app, nil), "intact")
	Equal(t, "damage", countRows(app, "pragma_integrity_check WHERE integrity_check <> 'ok'"), 0)
	Equal(t, "purged payloads in the folder", inFolder(app, "gone"), 0)
	Equal(t, "the others are there", inFolder(app, "kept") >= calls, true)
}

func TestWhatAnEarlierReleaseDeletedGoesAtTheUpgrade(t *testing.T) {
	t.Parallel()
	onSQLite(t)
	app := New(t)
	app.Stop()
	earlier, err := sql.Open("sqlite", filepath.Join(app.Storage().Dir, web.DatabaseFile))
	Must(t, err)
	_, err = earlier.ExecContext(t.Context(), `INSERT INTO settings VALUES ('old', REPLACE(PRINTF('%.*c', 9000, 'x'), 'x', 'gone1 '));
		DELETE FROM settings WHERE name = 'old'; PRAGMA user_version = 0`)
	Must(t, err)
	Must(t, earlier.Close())
	Equal(t, "before", inFolder(app, "gone"), 1)
	Equal(t, "after", inFolder(app.Restart(), "gone"), 0)
}

// snapshot copies the database as a migration does.
func snapshot(app *App) string {
	path := filepath.Join(app.Storage().Dir, "behalf-schema-12-"+models.Now().Format("20060102-150405.000")+".db")
	Must(app.T, app.DB.CopyTo(app.T.Context(), path))
	return path
}

func TestASnapshotIsPurgedTooAndStillRestores(t *testing.T) {
	t.Parallel()
	onSQLite(t)
	p := park(t, writesNeedAnApprover)
	p.Apply("retention: {payloads: 1d}")
	p.client.Call("up_echo", `{"a":"gone1"}`)
	Must(t, p.Chain.Seal(t.Context()))
	p.client.Call("up_echo", `{"a":"gone2"}`)
	path := snapshot(p.App)
	Must(t, purgeIn(p.App, 2))
	Equal(t, "purged payloads in the folder", inFolder(p.App, "gone"), 0)

	storage := web.Storage{Dir: t.TempDir()}
	Must(t, os.Rename(path, filepath.Join(storage.Dir, web.DatabaseFile)))
	Must(t, os.Rename(p.Storage().KeySource(), storage.KeySource()))
	restored := Serve(t, storage)
	restored.WorkspaceID = p.WorkspaceID
	Equal(t, "its chain", verdict(restored, nil), "intact")
	Equal(t, "its calls", len(restored.Actions()), 3)
	Equal(t, "its cards with arguments", countRows(restored, "approvals WHERE sealed_arguments IS NOT NULL"), 0)
}

func TestASnapshotGoesWhenItIsOldOrCannotBePurged(t *testing.T) {
	t.Parallel()
	onSQLite(t)
	app := New(t)
	exists := func(path string) bool {
		_, err := os.Stat(path)
		return err == nil
	}
	path := snapshot(app)
	Must(t, purgeIn(app, 6))
	Equal(t, "it is there after six days", exists(path), true)
	Must(t, purgeIn(app, 8))
	Equal(t, "it is there after eight", exists(path), false)

	app.Apply("retention: {payloads: 1d}")
	app.Client("editor").Call("whoami", `{}`)
	Must(t, os.WriteFile(path, []byte(strings.Repeat("not a database ", 100)), 0o600))
	_ = purgeIn(app, 2) // the server's own purge may be the one that reports it
	Equal(t, "a damaged one is there", exists(path), false)
}

func runInChat(app *App, editor *Visitor, tool, arguments string) (path string) {
	id, err := app.Assistant.RunTool(app.T.Context(), app.WorkspaceID, app.User("editor").ID, tool, []byte(arguments))
	Must(app.T, err)
	app.AwaitChats()
	Equal(app.T, "the chat", editor.Get("/assistant/"+id).Status, http.StatusOK)
	return "/assistant/" + id
}

func TestAChatLosesThePayloadsOfPurgedCalls(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	editor := app.SignIn("editor")
	old := runInChat(app, editor, "up_echo", `{"a":"first-payload"}`)
	between := models.Now()
	recent := runInChat(app, editor, "up_echo", `{"a":"second-payload"}`)
	app.Exec("UPDATE chats SET updated_at = '2999-01-01 00:00:00+00:00'") // both are still in use
	Equal(t, "copies before", strings.Count(editor.Get(old).Body, "first-payload"), 2)

	Must(t, app.Chain.Purge(t.Context(), between.Add(30*day)))
	Lacks(t, editor.Get(old).Body, "first-payload")
	Contains(t, editor.Get(old).Words(), "Run up_echo", "purged")
	Equal(t, "copies of a call that is kept", strings.Count(editor.Get(recent).Body, "second-payload"), 2)
	Must(t, purgeIn(app, 31))
	Lacks(t, editor.Get(recent).Body, "second-payload")
}

func TestAChatKeepsItsMarkWhenItsUntrustedReadIsPurged(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{}, "untrusted: true")
	editor := app.SignIn("editor")
	marked := runInChat(app, editor, "up_echo", `{}`)
	read := app.LastAction().Ref
	plain := runInChat(app, editor, "whoami", `{}`)
	app.Apply("retention: {rows: 7d}")
	Must(t, app.Chain.Purge(t.Context(), time.Now().Add(8*day)))
	Equal(t, "calls", len(app.Actions()), 0)

	for path, want := range map[string]string{marked: read, plain: ""} {
		Equal(t, "the chat", editor.Get(path).Status, http.StatusOK)
		mark, err := audit.UntrustedRead(t.Context(), app.DB, "", "chat:"+filepath.Base(path), "")
		Must(t, err)
		Equal(t, "its mark", mark, want)
	}
}
