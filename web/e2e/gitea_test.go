package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// giteaUserHeader names the user to Gitea, as a reverse proxy would.
const giteaUserHeader = "X-WEBAUTH-USER"

const giteaConfig = `RUN_USER = %s
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %d
ROOT_URL = %s/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[service]
ENABLE_REVERSE_PROXY_AUTHENTICATION = true
ENABLE_REVERSE_PROXY_AUTHENTICATION_API = true
[oauth2]
INVALIDATE_REFRESH_TOKENS = true
[cron.update_checker]
ENABLED = false
`

// gitea is a real Gitea on loopback that lasts as long as the test.
type gitea struct {
	t   testing.TB
	url string // without a trailing slash
	// adminToken is a personal token of the site's admin, root.
	adminToken string

	dir, program string
	account      *user.User
}

func startGitea(t testing.TB) *gitea {
	t.Helper()
	program, err := exec.LookPath("gitea")
	if err != nil {
		Missing(t, "gitea")
	}
	g := &gitea{t: t, program: program}
	g.dir, err = os.MkdirTemp("", "behalf-gitea-") // no other user may enter t.TempDir
	Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(g.dir) })
	g.account, err = user.Current()
	Must(t, err)
	if os.Geteuid() == 0 {
		g.leaveRoot()
	}
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	Must(t, err)
	g.url = "http://" + listener.Addr().String()
	config := filepath.Join(g.dir, "app.ini")
	Must(t, os.WriteFile(config, fmt.Appendf(nil, giteaConfig, g.account.Username, listener.Addr().(*net.TCPAddr).Port, g.url), 0o600))
	uid, err := strconv.Atoi(g.account.Uid)
	Must(t, errors.Join(err, os.Chown(g.dir, uid, -1), os.Chown(config, uid, -1)))
	g.run("migrate")
	g.addUser("root", "--admin")
	g.adminToken = g.token("root")

	server, log := g.command("web"), new(Buffer)
	server.Stdout, server.Stderr = log, log
	Must(t, listener.Close())
	Must(t, server.Start())
	t.Cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait()
		if t.Failed() {
			t.Log("Gitea's log:\n", log)
		}
	})
	health, err := http.NewRequestWithContext(t.Context(), http.MethodGet, g.url+"/api/healthz", nil)
	Must(t, err)
	Eventually(t, "Gitea answers", func() bool {
		response, err := Send(http.DefaultClient, health)
		return err == nil && response.Status == http.StatusOK
	})
	return g
}

// leaveRoot makes Gitea, which refuses root, run as nobody: from a copy, since nobody cannot enter root's home.
func (g *gitea) leaveRoot() {
	var err error
	g.account, err = user.Lookup("nobody")
	Must(g.t, err)
	binary, err := os.ReadFile(g.program)
	Must(g.t, err)
	g.program = filepath.Join(g.dir, "gitea")
	Must(g.t, os.WriteFile(g.program, binary, 0o755))
}

func (g *gitea) command(args ...string) *exec.Cmd {
	args = append([]string{g.program, "--config", filepath.Join(g.dir, "app.ini")}, args...)
	if os.Geteuid() == 0 {
		args = append([]string{"setpriv", "--reuid", g.account.Uid, "--regid", g.account.Gid, "--clear-groups"}, args...)
	}
	command := exec.CommandContext(context.Background(), args[0], args[1:]...)
	command.Dir, command.Env = g.dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + g.dir, "GITEA_WORK_DIR=" + g.dir, "USER=" + g.account.Username}
	return command
}

// run runs one of Gitea's commands, and returns the last word that it printed.
func (g *gitea) run(args ...string) string {
	g.t.Helper()
	output, err := g.command(args...).CombinedOutput()
	if err != nil {
		g.t.Fatalf("gitea %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	text := strings.TrimSpace(string(output))
	return text[strings.LastIndexAny(text, " \n")+1:]
}

// addUser adds NAME, with the address NAME@example.com and Password.
func (g *gitea) addUser(name string, flags ...string) {
	g.t.Helper()
	g.run(append([]string{"admin", "user", "create", "--username", name, "--password", Password, "--email", name + "@example.com", "--must-change-password=false"}, flags...)...)
}

// token makes a personal token with every scope.
func (g *gitea) token(name string) string {
	g.t.Helper()
	return g.run("admin", "user", "generate-access-token", "--username", name, "--token-name", models.NewRef(), "--scopes", "all", "--raw")
}

// api calls a path under /api/v1 as the user, named by giteaUserHeader.
func (g *gitea) api(name, method, path, body string) Response {
	g.t.Helper()
	request, err := http.NewRequestWithContext(g.t.Context(), method, g.url+"/api/v1"+path, strings.NewReader(body))
	Must(g.t, err)
	request.Header.Set(giteaUserHeader, name)
	request.Header.Set("Content-Type", "application/json")
	response, err := Send(http.DefaultClient, request)
	Must(g.t, err)
	return response
}

// oauthApp registers a confidential OAuth application.
func (g *gitea) oauthApp(redirectURI string) (clientID, secret string) {
	g.t.Helper()
	response := g.api("root", http.MethodPost, "/user/applications/oauth2", fmt.Sprintf(`{"name":"Behalf","confidential_client":true,"redirect_uris":[%q]}`, redirectURI))
	Equal(g.t, "registering an application: "+response.Body, response.Status, http.StatusCreated)
	var app struct {
		ID     string `json:"client_id"`
		Secret string `json:"client_secret"`
	}
	Must(g.t, json.Unmarshal([]byte(response.Body), &app))
	return app.ID, app.Secret
}

// authorize takes a browser from Gitea's sign-in page through its consent page.
func (g *gitea) authorize(b *browser, name string) {
	g.t.Helper()
	b.fill("Username", name)
	b.fill("Password", Password)
	b.eval(`document.querySelector("nav")?.remove() ?? ""`) // it has a link with the button's words
	b.press("Sign In")
	b.press("Authorize Application")
}
