package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models/rawjson"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// listenEverything runs the reference server, as "sse" or "streamableHttp", and returns its origin.
func listenEverything(t *testing.T, transport string) (origin string) {
	t.Helper()
	return listenNode(t, nodeFile(t, ".bin/mcp-server-everything"), transport)
}

// listenNode runs a script that serves HTTP, on loopback alone.
func listenNode(t *testing.T, args ...string) (origin string) {
	t.Helper()
	server := exec.CommandContext(t.Context(), "node", append([]string{"--require", "./testdata/loopback.cjs"}, args...)...)
	output := new(Buffer)
	server.Env = []string{"HOME=" + t.TempDir()}
	server.Stdout = output
	Must(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // the test's end kills it
	Eventually(t, "the server listens", func() bool {
		origin = printedURL.FindString(output.String())
		return origin != ""
	})
	return origin
}

func TestTheReferenceServerWorksOverSSEByItsURLAlone(t *testing.T) {
	t.Parallel()
	origin := listenEverything(t, "sse")
	app := New(t)
	app.Connect("old", "url: "+origin+"/sse")
	editor := app.Client("editor")
	Equal(t, "an echo", editor.Call("old_echo", `{"message":"Zürich\nnext"}`).Text(), "Echo: Zürich\nnext")
	Contains(t, app.Client("viewer").Call("old_get_sum", `{"a":2,"b":3}`).Text(), "is 5")
	Contains(t, editor.Call("old_trigger_long_running_operation", `{"duration":0.1,"steps":2}`).Text(), "completed")

	_, problem, _ := install(t).demo().try(localServer("wrong", "url: '"+origin+"/mcp'"), "apply", "-")
	Contains(t, problem, "HTTP status 404", "usually ends in /mcp or /sse")
	Lacks(t, problem, "<")
}

func TestAStreamThatTheTypeScriptSDKClosesIsResumed(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.Connect("polling", "url: "+listenNode(t, "testdata/resumable.cjs", nodeFile(t, "."))+"/mcp")
	editor := app.Client("editor")
	Equal(t, "the first write", editor.Call("polling_count", `{}`).Text(), "run 1")
	Equal(t, "the second", editor.Call("polling_count", `{}`).Text(), "run 2")
}

func TestTheFilesystemServerKeepsItsFoldersAndGainsThePaths(t *testing.T) {
	t.Parallel()
	filesystem := nodeFile(t, ".bin/mcp-server-filesystem")
	docs, out, other := t.TempDir(), filepath.Join(t.TempDir(), "team out"), t.TempDir()
	Must(t, os.Mkdir(out, 0o700))
	for _, folder := range []string{docs, out, other} {
		Must(t, os.WriteFile(filepath.Join(folder, "note.txt"), []byte("in "+folder), 0o600))
	}
	app := New(t)
	paths := fmt.Sprintf("paths: {write: [%q]}", out)
	app.Connect("both", fmt.Sprintf("command: [%q, %q]", filesystem, docs), paths)
	app.Connect("bare", fmt.Sprintf("command: [%q]", filesystem), paths)
	read := func(connection, path string) string {
		return app.Client("viewer").Call(connection+"_read_text_file", fmt.Sprintf(`{"path":%q}`, path)).Text()
	}
	for _, connection := range []string{"both", "bare"} {
		Equal(t, connection+": the first call", read(connection, filepath.Join(out, "note.txt")), "in "+out)
		Contains(t, read(connection, filepath.Join(other, "note.txt")), "outside allowed directories")
	}
	Equal(t, "the argument's folder", read("both", filepath.Join(docs, "note.txt")), "in "+docs)
	Equal(t, "a relative path", read("both", "note.txt"), "in "+docs)
}

func TestPlaywrightKeepsAMembersPagesOutOfItsRoots(t *testing.T) {
	t.Parallel()
	command := playwrightCommand(t)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "<h1>The editor's payslip</h1>")
	}))
	t.Cleanup(site.Close)
	out := t.TempDir()
	app := New(t)
	app.Apply(localServer("browser", fmt.Sprintf("command: %s, paths: {write: [%q]}", rawjson.Must(command), out)))
	opened := app.Client("editor").Call("browser_browser_navigate", fmt.Sprintf(`{"url":%q}`, site.URL))
	Equal(t, "opening the page", opened.Code(), "ok")
	Equal(t, "a snapshot was saved", strings.Contains(opened.Text(), ".playwright-mcp"), true)
	shared, err := os.ReadDir(out)
	Must(t, err)
	Equal(t, "files in the folder that members share", len(shared), 0)
}
