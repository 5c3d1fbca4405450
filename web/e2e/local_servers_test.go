package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models/rawjson"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func localServer(name, address string) string {
	return fmt.Sprintf("connections:\n  - {name: %s, environment: staging, accept_tools: true, %s, access: {'role:editor': edit, 'role:viewer': view},\n"+
		"     tools: {browser_navigate: {confirm: false, exempt: a test}}}\n", name, address)
}

func playwrightCommand(t *testing.T) []string {
	t.Helper()
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		Missing(t, "Chromium")
	}
	return []string{nodeFile(t, "@playwright/mcp/cli.js"), "--headless", "--isolated", "--no-sandbox", "--executable-path", chromium}
}

// servePlaywright runs the server at a URL until the test ends.
func servePlaywright(t *testing.T, command []string) (address string) {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	Must(t, err)
	host := listener.Addr().String()
	Must(t, listener.Close())
	_, port, _ := strings.Cut(host, ":")
	server := exec.CommandContext(t.Context(), command[0], append(command[1:], "--host", "127.0.0.1", "--port", port, "--allowed-hosts", host)...)
	output := new(Buffer)
	server.Dir = t.TempDir()
	server.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + server.Dir}
	server.Stderr = output
	server.Cancel = func() error { return server.Process.Signal(os.Interrupt) }
	Must(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	Eventually(t, "Playwright listens", func() bool { return strings.Contains(output.String(), "Listening") })
	return "http://" + host + "/mcp"
}

func TestTwoMembersCannotSeeEachOthersBrowser(t *testing.T) {
	t.Parallel()
	command := playwrightCommand(t)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		_, _ = w.Write([]byte("<h1>The editor's payslip</h1>"))
	}))
	defer site.Close()

	s := install(t).demo()
	editor, viewer := s.client(s.token("editor", "a")), s.client(s.token("viewer", "b"))
	for name, address := range map[string]string{"local": "command: " + string(rawjson.Must(command)), "remote": "url: '" + servePlaywright(t, command) + "'"} {
		Contains(t, s.feed(localServer(name, address), "apply", "-"), "tools accepted")
		Equal(t, name+": opening the page", editor.Call(name+"_browser_navigate", fmt.Sprintf(`{"url":%q}`, site.URL)).Code(), "ok")
		Contains(t, editor.Call(name+"_browser_snapshot", `{}`).Text(), "payslip")
		others := viewer.Call(name+"_browser_snapshot", `{}`).Text()
		Contains(t, others, "about:blank")
		Lacks(t, others, "payslip", site.URL)
	}
}

func TestTheFilesystemServerServesWhatLiesBesideTheKey(t *testing.T) {
	t.Parallel()
	filesystem := nodeFile(t, ".bin/mcp-server-filesystem")
	share := t.TempDir()
	data, note := filepath.Join(share, "data"), filepath.Join(share, "note.txt")
	Must(t, os.WriteFile(note, []byte("deploy to production"), 0o600))
	i := install(t)
	i.env = append(i.env, "BEHALF_DATA="+data, "BEHALF_DATABASE_URL=", "BEHALF_SECRET_KEY=")
	s := i.demo()
	_, warning, err := s.try(localServer("files", fmt.Sprintf("command: [%q, %q]", filesystem, share)), "apply", "-")
	Must(t, err)
	if strings.Contains(warning, "cannot confine") {
		t.Skip("needs Landlock")
	}

	viewer := s.client(s.token("viewer", "reader"))
	call := func(tool, path string) string {
		return viewer.Call("files_"+tool, fmt.Sprintf(`{"path":%q}`, path)).Text()
	}
	Equal(t, "the other file", call("read_text_file", note), "deploy to production")
	Contains(t, call("list_directory", share), "note.txt")
	for _, name := range []string{"secret.key", "behalf.db"} {
		Contains(t, call("read_text_file", filepath.Join(data, name)), "EACCES")
	}
}

func TestAPasswordOnTheCommandLineIsHiddenFromOtherProcesses(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("needs /proc")
	}
	const sender = "hidden-password@example.com"
	install(t).start("serve", "--smtp-url", "smtp://app:hunter2@127.0.0.1:1", "--smtp-from", sender)
	commandLines, err := filepath.Glob("/proc/[0-9]*/cmdline")
	Must(t, err)
	found := 0
	for _, path := range commandLines {
		if line, _ := os.ReadFile(path); strings.Contains(string(line), "--smtp-from\x00"+sender) {
			found++
			Lacks(t, string(line), "hunter2")
		}
	}
	Equal(t, "servers found", found, 1)
}
