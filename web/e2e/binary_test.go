package e2e

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

var buildDir string

var buildBinary = sync.OnceValues(func() (string, error) {
	binary := filepath.Join(buildDir, "behalf")
	build := exec.CommandContext(context.Background(), "go", "build", "-o", binary, "../../cmd/behalf")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, output)
	}
	return binary, nil
})

func TestMain(m *testing.M) {
	upstreamtest.RunIfChild()
	flag.Parse()
	if testing.Short() {
		return // these tests build and run the binary
	}
	var err error
	if buildDir, err = os.MkdirTemp("", "behalf-e2e-"); err != nil {
		panic(err)
	}
	code := m.Run()
	_ = os.RemoveAll(buildDir)
	os.Exit(code)
}

// installation is the binary with an empty data folder or database.
type installation struct {
	t       *testing.T
	binary  string
	storage web.Storage
	env     []string
}

func install(t *testing.T) *installation {
	t.Helper()
	binary, err := buildBinary()
	Must(t, err)
	storage := NewStorage(t)
	env := append(os.Environ(), "BEHALF_DATA="+storage.Dir, "BEHALF_DATABASE_URL="+storage.DatabaseURL, "BEHALF_SECRET_KEY="+storage.SecretKey, "XDG_STATE_HOME="+storage.Homes)
	return &installation{t, binary, storage, env}
}

// commandsFor runs the program's commands on the storage of an app that is served in process.
func commandsFor(t *testing.T, app *App) *installation {
	t.Helper()
	cli, storage := install(t), app.Storage()
	cli.env = append(cli.env,
		"BEHALF_DATA="+storage.Dir, "BEHALF_DATABASE_URL="+storage.DatabaseURL, "BEHALF_SECRET_KEY="+storage.SecretKey)
	return cli
}

func (i *installation) command(args ...string) *exec.Cmd {
	command := exec.CommandContext(context.Background(), i.binary, args...)
	command.Env, command.Dir = i.env, i.t.TempDir()
	return command
}

func (i *installation) try(stdin string, args ...string) (stdout, stderr string, err error) {
	command := i.command(args...)
	var out, problems bytes.Buffer
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(stdin), &out, &problems
	err = command.Run()
	return out.String(), problems.String(), err
}

// feed runs a command that must succeed, and returns what it printed.
func (i *installation) feed(stdin string, args ...string) string {
	i.t.Helper()
	stdout, stderr, err := i.try(stdin, args...)
	if err != nil {
		i.t.Fatalf("behalf %s: %v\n%s", strings.Join(args, " "), err, stderr)
	}
	return stdout
}

func (i *installation) run(args ...string) string {
	i.t.Helper()
	return i.feed("", args...)
}

// fail runs a command that must fail and print nothing but its error, and returns that.
func (i *installation) fail(stdin string, args ...string) string {
	i.t.Helper()
	stdout, stderr, err := i.try(stdin, args...)
	if err == nil || stdout != "" {
		i.t.Errorf("behalf %s should fail, but printed %q with error %v", strings.Join(args, " "), stdout, err)
	}
	return stderr
}

func (i *installation) token(name, client string) string {
	i.t.Helper()
	return strings.TrimSuffix(i.run("token", "create", "--user", name+"@example.com", "--client", client), "\n")
}

// export returns the rows that `audit export` prints.
func (i *installation) export(args ...string) []rawjson.Object {
	i.t.Helper()
	var rows []rawjson.Object
	for line := range strings.Lines(i.run(append([]string{"audit", "export"}, args...)...)) {
		row, err := rawjson.ParseObject([]byte(line))
		Must(i.t, err)
		rows = append(rows, row)
	}
	return rows
}

// server is a running `serve` or `demo`.
type server struct {
	*installation
	url    string
	output *Buffer
	log    *Buffer
	// stop signals the process and returns how it exited.
	stop func(os.Signal) error
}

var printedURL = regexp.MustCompile(`http://127\.0\.0\.1:\d+`)

// spawn starts a server and does not wait for it.
func (i *installation) spawn(args ...string) *server {
	i.t.Helper()
	command := i.command(args...)
	s := &server{installation: i, output: new(Buffer), log: new(Buffer)}
	command.Stdout, command.Stderr = s.output, s.log

	Must(i.t, command.Start())
	wait := sync.OnceValue(command.Wait)
	s.stop = func(signal os.Signal) error {
		_ = command.Process.Signal(signal) // it may have ended already
		return wait()
	}
	i.t.Cleanup(func() {
		_ = s.stop(os.Interrupt)
		if i.t.Failed() {
			i.t.Log("the server's log:\n", s.log)
		}
	})
	return s
}

func (i *installation) start(args ...string) *server {
	i.t.Helper()
	s := i.spawn(append(args, "--listen", "127.0.0.1:0")...)
	Eventually(i.t, "the server prints its address", func() bool { s.url = printedURL.FindString(s.output.String()); return s.url != "" })
	Equal(i.t, "/healthz", s.health(), http.StatusOK)
	return s
}

func (i *installation) demo() *server {
	i.t.Helper()
	return i.start("demo", "--password", Password, "--no-week")
}

func (s *server) client(token string) *Client {
	return &Client{T: s.t, URL: s.url + "/mcp", Token: token, Version: Legacy}
}

// nodeFile is a file of the packages that `npm ci --prefix .ci` installs.
func nodeFile(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("..", "..", ".ci", "node_modules", name))
	Must(t, err)
	if _, err := os.Stat(path); err != nil {
		Missing(t, name+", which `npm ci --prefix .ci` installs")
	}
	if _, err := exec.LookPath("node"); err != nil {
		Missing(t, "Node.js")
	}
	return path
}

// exec runs SQL behind the program's back.
func (i *installation) exec(statement string, args ...any) {
	i.t.Helper()
	app, err := web.Open(i.t.Context(), web.Config{Storage: i.storage, Limits: models.DefaultLimits(), Log: slog.Default()})
	Must(i.t, err)
	_, err = app.DB.WriteOne(i.t.Context(), statement, args...)
	Must(i.t, errors.Join(err, app.Close()))
}
