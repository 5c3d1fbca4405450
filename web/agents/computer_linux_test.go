package agents

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/rawjson"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// patience only catches a hang. It measures nothing.
const patience = 2 * time.Minute

// computer is a user's own: a new home, the agents on its PATH, and a browser that notes the addresses it is given.
type computer struct {
	t    *testing.T
	home string
	env  []string
}

func newComputer(t *testing.T) *computer {
	t.Helper()
	needAgents(t)
	c := &computer{t: t, home: t.TempDir()}
	c.write("bin/browser", "#!/bin/sh\nprintf '%s\\n' \"$1\" >> \"$HOME/opened\"\n")
	Must(t, os.Chmod(c.path("bin/browser"), 0o700))
	commands := programs()
	commands["xdg-open"] = c.path("bin/browser")
	for _, name := range tools {
		path, err := exec.LookPath(name)
		Must(t, err)
		commands[name] = path
	}
	for name, path := range commands {
		Must(t, os.Symlink(path, c.path("bin/"+name)))
	}
	c.env = []string{
		"HOME=" + c.home, "TMPDIR=" + t.TempDir(), "PATH=" + c.path("bin") + ":/usr/bin:/bin",
		"BROWSER=" + c.path("bin/browser"), "TERM=xterm-256color", "SHELL=/bin/sh",
	}
	return c
}

func (c *computer) path(name string) string { return filepath.Join(c.home, name) }

func (c *computer) write(name, text string) {
	c.t.Helper()
	Must(c.t, os.MkdirAll(filepath.Dir(c.path(name)), 0o700))
	Must(c.t, os.WriteFile(c.path(name), []byte(text), 0o600))
}

// read returns a file of the home, or "" if there is none.
func (c *computer) read(name string) string {
	c.t.Helper()
	text, err := os.ReadFile(c.path(name))
	if !errors.Is(err, fs.ErrNotExist) {
		Must(c.t, err)
	}
	return string(text)
}

// add puts text into a file of settings, beside what is there.
func (c *computer) add(name, text string) {
	c.t.Helper()
	old := c.read(name)
	if old == "" || filepath.Ext(name) != ".json" {
		c.write(name, old+"\n"+text+"\n")
		return
	}
	c.write(name, string(append(parse(c.t, old), parse(c.t, text)...).JSON()))
}

func parse(t *testing.T, text string) rawjson.Object {
	t.Helper()
	object, err := rawjson.ParseObject(jsontext.Value(text))
	if err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	return object
}

// opened returns the addresses that programs have opened in the browser.
func (c *computer) opened() []string { return strings.Fields(c.read("opened")) }

// command runs in a new folder, so that what holds only for one project does not reach the next command.
func (c *computer) command(name string, args ...string) *exec.Cmd {
	command := exec.CommandContext(c.t.Context(), name, args...)
	command.Env, command.Dir = c.env, c.t.TempDir()
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	command.WaitDelay = time.Second
	return command
}

// process is a program that was started on a computer.
type process struct {
	t       *testing.T
	command *exec.Cmd
	output  *Buffer
	ended   chan struct{}
	// keys types into its terminal, if it has one.
	keys io.Writer
}

func (c *computer) start(command *exec.Cmd) *process {
	c.t.Helper()
	p := &process{t: c.t, command: command, output: new(Buffer), ended: make(chan struct{})}
	command.Stderr = p.output
	if command.Stdout == nil {
		command.Stdout = p.output
	}
	Must(c.t, command.Start())
	go func() {
		_ = command.Wait() // wait reports how it ended
		close(p.ended)
	}()
	c.t.Cleanup(func() {
		<-p.ended
		if printed := p.output.String(); c.t.Failed() {
			c.t.Logf("%s printed:\n%s", command, printed[max(0, len(printed)-4000):])
		}
	})
	return p
}

// shell runs lines with no standard input.
func (c *computer) shell(lines string) *process {
	c.t.Helper()
	return c.start(c.command("/bin/sh", "-ec", lines))
}

// terminal runs lines in a terminal of their own, which signing in needs.
func (c *computer) terminal(lines string) *process {
	c.t.Helper()
	command := c.command(c.path("bin/script"), "-qec", "set -e; stty cols 120 rows 40\n"+lines, "/dev/null")
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) } // it passes that on
	command.WaitDelay = 10 * time.Second
	keys, err := command.StdinPipe()
	Must(c.t, err)
	p := c.start(command)
	p.keys = keys
	return p
}

// wait waits for the process to end well.
func (p *process) wait() {
	p.t.Helper()
	select {
	case <-p.ended:
		Equal(p.t, fmt.Sprint("the exit status of ", p.command), p.command.ProcessState.ExitCode(), 0)
	case <-time.After(patience):
		p.t.Fatalf("%s did not end", p.command)
	}
}

// until waits for a condition that the process is to bring about.
func (p *process) until(what string, holds func() bool) {
	p.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		select {
		case <-p.ended:
			deadline = time.Time{}
		default:
		}
		if time.Now().After(deadline) && !holds() {
			p.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (p *process) shows(text string) {
	p.t.Helper()
	p.until("it shows "+text, func() bool { return strings.Contains(p.output.String(), text) })
}

// press types keys in the process's terminal.
func (p *process) press(keys string) {
	p.t.Helper()
	_, err := io.WriteString(p.keys, keys)
	Must(p.t, err)
}

func (p *process) stop() {
	p.t.Helper()
	Must(p.t, p.command.Cancel())
	<-p.ended
}
