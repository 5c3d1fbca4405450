//go:build unix

package mcp_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models/guard/internal/connector/mcp"
	"github.com/behalf-gateway/behalf/models/guard/internal/sandbox"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
)

// behindShell runs script with the server's command as "$@".
func behindShell(script string, command ...string) mcp.Target {
	return mcp.Target{Command: append([]string{"sh", "-c", script, "sh"}, command...)}
}

// shellHandshake opens as a modern server, after which the script is on its own.
const shellHandshake = `read line; echo '{"jsonrpc":"2.0","id":1,"result":{"supportedVersions":["2026-07-28"]}}'; `

func awaitDeath(t *testing.T, pids ...int) {
	t.Helper()
	for _, pid := range pids {
		eventually(t, "a process to end", func() bool { return !upstreamtest.Alive(pid) })
	}
}

func signal(t *testing.T, pid int, s syscall.Signal) {
	t.Helper()
	if pid <= 0 {
		t.Fatalf("no process to signal: pid %d", pid)
	}
	if err := syscall.Kill(pid, s); err != nil {
		t.Fatal(err)
	}
}

func TestAwkwardStarters(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		script string
		modern bool
	}{
		"ignores discover":  {`read line; exec "$@"`, false},
		"exits on discover": {`read line; case $line in *discover*) exit 1;; esac; { echo "$line"; cat; } | "$@"`, false},
		"slow legacy":       {`sleep 1; exec "$@"`, false},
		"slow modern":       {`sleep 1; exec "$@"`, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := upstreamtest.NewStdio(t, upstreamtest.Options{Modern: test.modern})
			c := newClient(t, behindShell(test.script, server.Command...), mcp.Options{})
			equal(t, "text", c.text("write", `{"a":1}`), `{"a":1}`)
			equal(t, "starts", len(server.PIDs()), 1)
			c.wantHealth("up")
		})
	}
}

func TestStartOutlivesTheCallerThatCausedIt(t *testing.T) {
	t.Parallel()
	server := upstreamtest.NewStdio(t, upstreamtest.Options{})
	gate := t.TempDir() + "/open"
	target := behindShell(`until [ -e "$GATE" ]; do sleep 0.02; done; exec "$@"`, server.Command...)
	target.Env = map[string]string{"GATE": gate}
	c := newClient(t, target, mcp.Options{})

	ctx, cancel := context.WithCancel(t.Context())
	first := c.start(ctx, "write", "")
	eventually(t, "the start", func() bool { return len(c.active()) == 1 })
	second := c.start(t.Context(), "write", "")
	cancel()
	equal(t, "MayHaveRun", wantError(t, <-first, "cancelled").MayHaveRun, false)
	if err := os.WriteFile(gate, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	equal(t, "second caller's error", <-second, nil)
	equal(t, "starts", len(server.PIDs()), 1)
	equal(t, "calls", len(server.Calls()), 1)
}

func TestFailedStarts(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		target          mcp.Target
		limit           time.Duration
		message, detail string
	}{
		"missing": {mcp.Target{Command: []string{"/no/such/server"}}, time.Minute, "the upstream could not be started", "/no/such/server"},
		"exits":   {behindShell(`echo no key >&2; exit 7`), time.Minute, "the upstream process exited", "exit status 7: no key"},
		"silent":  {behindShell(`cat >/dev/null; :`), time.Second, "the upstream did not start within the time limit of 1s", ""},
		"empty":   {mcp.Target{}, time.Minute, "the connection needs either a command or a URL", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newClient(t, test.target, mcp.Options{StartTimeout: test.limit})
			err := c.fails("write", "", "")
			equal(t, "message", err.Message, test.message)
			equal(t, "detail "+err.Detail, strings.Contains(err.Detail, test.detail), true)
			equal(t, "MayHaveRun", err.MayHaveRun, false)
			equal(t, "active", len(c.active()), 0)
			c.wantHealth("down")
		})
	}
}

func TestAShortCallLimitDoesNotCutAStartShort(t *testing.T) {
	t.Parallel()
	server := upstreamtest.NewStdio(t, upstreamtest.Options{})
	c := newClient(t, behindShell(`sleep 0.3; exec "$@"`, server.Command...), mcp.Options{CallTimeout: 100 * time.Millisecond})
	c.fails("wait", forever, "did not answer within the time limit of 100ms")
	equal(t, "starts", len(server.PIDs()), 1)
}

func TestKilledLeaderLeavesNoOrphan(t *testing.T) {
	t.Parallel()
	server := upstreamtest.NewStdio(t, upstreamtest.Options{SpawnChild: true})
	c := newClient(t, mcp.Target{Command: server.Command}, mcp.Options{})
	c.text("echo", "")
	signal(t, c.State("c").PID, syscall.SIGKILL)
	awaitDeath(t, server.ChildPIDs()[0])
	c.wantHealth("up", "down")
	equal(t, "running", c.State("c").Running, false)

	c.text("write", "")
	c.Close()
	equal(t, "leader alive after Close", upstreamtest.Alive(server.PIDs()[1]), false)
	awaitDeath(t, server.ChildPIDs()[1])
}

func TestWriteThatTheDeadProcessNeverReadIsResent(t *testing.T) {
	t.Parallel()
	server := upstreamtest.NewStdio(t, upstreamtest.Options{})
	target := behindShell(`[ -e started ] && exec "$@"; : >started; `+shellHandshake+`sleep 0.5`, server.Command...)
	newClient(t, target, mcp.Options{}).text("write", "")
	equal(t, "calls", len(server.Calls()), 1)
}

func TestDeafStubbornProcessBlocksNobody(t *testing.T) {
	t.Parallel()
	c := newClient(t, behindShell(`trap '' TERM; `+shellHandshake+`exec sleep 600`), mcp.Options{})
	eventually(t, "the start", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		_, err := c.call(ctx, "write", `{"fills the pipe":"`+strings.Repeat("x", 200_000)+`"}`)
		return wantError(t, err, "cancelled").MayHaveRun
	})
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err := c.call(ctx, "write", "")
	equal(t, "MayHaveRun", wantError(t, err, "cancelled").MayHaveRun, false)

	pid := c.State("c").PID
	c.Close()
	equal(t, "alive after Close", upstreamtest.Alive(pid), false)
}

func TestGarbledAnswerFailsItsCall(t *testing.T) {
	t.Parallel()
	script := shellHandshake + `read line; echo '{"jsonrpc":"2.0","result":{"x":NaN},"id":2}'; cat >/dev/null`
	newClient(t, behindShell(script), mcp.Options{}).fails("echo", "", "not valid MCP")
}

func TestIdleProcessStopsButABusyOneDoesNot(t *testing.T) {
	t.Parallel()
	server := upstreamtest.NewStdio(t, upstreamtest.Options{SpawnChild: true})
	c := newClient(t, mcp.Target{Command: server.Command}, mcp.Options{IdleTimeout: 30 * time.Millisecond})
	c.text("slow_write", `{"ms":150}`)
	awaitDeath(t, server.PIDs()[0], server.ChildPIDs()[0])
	equal(t, "active", len(c.active()), 0)
	c.text("write", "")
	equal(t, "starts", len(server.PIDs()), 2)
	c.wantHealth("up")
}

func TestNewRevisionLetsRunningCallsFinish(t *testing.T) {
	t.Parallel()
	server := upstreamtest.NewStdio(t, upstreamtest.Options{})
	c := newClient(t, mcp.Target{Command: server.Command}, mcp.Options{})
	ctx, cancel := context.WithCancel(t.Context())
	old := c.start(ctx, "wait", forever)
	awaitCalls(t, server, 1)

	c.target.Revision = 2
	c.text("echo", "")
	equal(t, "active", fmt.Sprint(c.active()), "[2]")
	equal(t, "PID", c.State("c").PID, server.PIDs()[1])
	cancel()
	wantError(t, <-old, "cancelled")
	awaitDeath(t, server.PIDs()[0])
}

func TestChildGetsOnlyItsOwnEnvironment(t *testing.T) {
	t.Setenv("BEHALF_SECRET_KEY", "the gateway's")
	c := newClient(t, mcp.Target{
		Command: upstreamtest.NewStdio(t, upstreamtest.Options{}).Command,
		Env:     map[string]string{"KEY": "hunter2"},
		Mask:    strings.NewReplacer("hunter2", "***").Replace,
	}, mcp.Options{})
	equal(t, "the gateway's key in the environment", strings.Contains(c.text("env", ""), "the gateway's"), false)
	c.Close()
	equal(t, "masked key in stderr", strings.Contains(c.Stderr("c"), "KEY=***"), true)
}

func init() {
	childModes["gateway"] = func(args []string) {
		pool := mcp.NewPool(mcp.Options{Host: sandbox.NewHost(args[:1], nil)})
		_, _ = pool.ListTools(context.Background(), mcp.Target{ID: "c", Command: args[1:]})
	}
}

func TestAKilledGatewayLeavesNoOrphan(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs the parent-death signal and /proc")
	}
	t.Parallel()
	homes, folder := t.TempDir(), t.TempDir()
	const script = `env -i sleep 60 & child=$!; setsid sleep 60 & echo $$ $child $! >"$0/pids"; wait`
	gateway := exec.CommandContext(t.Context(), os.Args[0], "gateway", homes, "sh", "-c", script, folder)
	if err := gateway.Start(); err != nil {
		t.Fatal(err)
	}
	var shell, child, daemon int
	eventually(t, "the children", func() bool {
		text, _ := os.ReadFile(folder + "/pids")
		_, err := fmt.Sscanln(string(text), &shell, &child, &daemon)
		group, _ := syscall.Getpgid(daemon)
		return err == nil && group == daemon
	})
	next := sandbox.NewHost([]string{homes}, nil)
	equal(t, "tidying beside a live gateway", next.RemoveOrphans(), nil)
	equal(t, "all alive", upstreamtest.Alive(shell) && upstreamtest.Alive(child) && upstreamtest.Alive(daemon), true)

	signal(t, gateway.Process.Pid, syscall.SIGKILL)
	_ = gateway.Wait()
	awaitDeath(t, shell)
	awaitDeath(t, child)
	equal(t, "tidying at the next start", next.RemoveOrphans(), nil)
	awaitDeath(t, daemon)
}
