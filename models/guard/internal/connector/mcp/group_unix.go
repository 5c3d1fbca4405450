//go:build unix

package mcp

import (
	"context"
	"os/exec"
	"sync"
	"syscall"
)

// killGroupAtEOF waits for its input to close, which the system does for a gateway that is killed.
const killGroupAtEOF = `trap "" TERM; read _; kill -KILL 0`

// processGroup is the group that a child leads; see processAttributes.
type processGroup struct {
	id      int
	watcher *exec.Cmd
	killed  sync.Once
}

// newProcessGroup puts a shell in the group, to end it if the gateway cannot.
func newProcessGroup(leader int) (*processGroup, error) {
	g := &processGroup{id: leader, watcher: exec.CommandContext(context.Background(), "/bin/sh", "-c", killGroupAtEOF)}
	g.watcher.Env = []string{}
	g.watcher.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: leader}
	if _, err := g.watcher.StdinPipe(); err != nil {
		return g, err
	}
	_ = g.watcher.Start() // where there is no shell, the next gateway ends what is left
	return g, nil
}

// Signalling fails only when no member is left.
func (g *processGroup) terminate() { _ = syscall.Kill(-g.id, syscall.SIGTERM) }

func (g *processGroup) kill() {
	g.killed.Do(func() {
		_ = syscall.Kill(-g.id, syscall.SIGKILL)
		_ = g.watcher.Wait() // it was killed too
	})
}
