package agents

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	. "github.com/behalf-gateway/behalf/web/webtest"
)

// isolatedVariable tells this program that it was started in a namespace of its own.
const isolatedVariable = "BEHALF_TEST_ISOLATED"

// missing names what the tests lack. Unless it is empty, no agent is started.
var missing string

func TestMain(m *testing.M) {
	flag.Parse()
	if testing.Short() {
		return
	}
	if missing = missingProgram(); missing != "" {
		os.Exit(m.Run())
	}
	if os.Getenv(isolatedVariable) != "" {
		if err := raiseOnlyLoopback(); err != nil {
			panic(err)
		}
		os.Exit(m.Run())
	}
	err := runIsolated()
	if failed := new(exec.ExitError); errors.As(err, &failed) {
		os.Exit(1)
	} else if err != nil {
		missing = fmt.Sprintf("a network namespace (%v)", err)
		os.Exit(m.Run())
	}
}

// runIsolated runs this program again in a new network namespace. No database server is in reach there.
func runIsolated() error {
	runtime.LockOSThread() // Pdeathsig follows the thread
	self, err := os.Executable()
	if err != nil {
		return err
	}
	command := exec.CommandContext(context.Background(), self, os.Args[1:]...)
	command.Env = append(os.Environ(), isolatedVariable+"=1", "BEHALF_TEST_DATABASE_URL=")
	command.Stdout, command.Stderr = os.Stdout, os.Stderr
	command.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWNET | syscall.CLONE_NEWUSER, // with the second, it needs no privilege
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		Pdeathsig:   syscall.SIGKILL,
	}
	return command.Run()
}

// raiseOnlyLoopback brings up a new namespace's loopback. It fails in any other, where some interface is up already.
func raiseOnlyLoopback() error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	for _, device := range interfaces {
		if device.Flags&net.FlagUp != 0 {
			return fmt.Errorf("this is no new network namespace: %s is up", device.Name)
		}
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(socket) }()
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}

// inCI is the absolute path of a file under .ci.
func inCI(name string) string {
	path, _ := filepath.Abs(filepath.Join("..", "..", ".ci", name)) // without it, the program counts as missing
	return path
}

var (
	agentModules     = inCI("agents/node_modules")
	filesystemServer = inCI("node_modules/.bin/mcp-server-filesystem")
)

// programs are the agents' commands. Two are taken from their platform's package, so that no install script need run.
func programs() map[string]string {
	platform := "linux-" + runtime.GOARCH
	opencode := platform
	if runtime.GOARCH == "amd64" {
		platform, opencode = "linux-x64", "linux-x64-baseline"
	}
	return map[string]string{
		"claude":   filepath.Join(agentModules, "@anthropic-ai/claude-code-"+platform, "claude"),
		"codex":    filepath.Join(agentModules, ".bin/codex"),
		"gemini":   filepath.Join(agentModules, ".bin/gemini"),
		"opencode": filepath.Join(agentModules, "opencode-"+opencode, "bin/opencode"),
	}
}

// tools are the commands that an agent gets from this process's PATH.
var tools = []string{"node", "npx", "script"}

func missingProgram() string {
	for name, path := range programs() {
		if _, err := os.Stat(path); err != nil {
			return name + ", which `npm ci --prefix .ci/agents --ignore-scripts` installs"
		}
	}
	if _, err := os.Stat(filesystemServer); err != nil {
		return "the filesystem server, which `npm ci --prefix .ci` installs"
	}
	for _, name := range tools {
		if _, err := exec.LookPath(name); err != nil {
			return name
		}
	}
	return ""
}

func needAgents(t *testing.T) {
	t.Helper()
	if missing != "" {
		Missing(t, missing)
	}
}
