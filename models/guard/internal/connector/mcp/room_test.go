//go:build unix

package mcp_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/behalf-gateway/behalf/models/guard/internal/connector/mcp"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
)

func TestAListingDoesNotMakeAnotherMemberGiveWay(t *testing.T) {
	t.Parallel()
	server := upstreamtest.NewStdio(t, upstreamtest.Options{})
	target := behindShell(`tee -a "$3/sent" | "$@"`, server.Command...)
	c := newClient(t, target, mcp.Options{MaxProcesses: 2})
	c.target.Shared = false
	unowned := c.target
	for _, owner := range []string{"active", "idle", "active"} {
		c.target.Owner = owner
		c.text("echo", "")
	}

	// The listing borrows the newest process, which is held still so that it stays borrowed.
	idle := server.PIDs()[1]
	signal(t, idle, syscall.SIGSTOP)
	listed := make(chan error, 1)
	go func() {
		_, err := c.ListTools(t.Context(), unowned)
		listed <- err
	}()
	eventually(t, "the listing", func() bool {
		sent, err := os.ReadFile(filepath.Join(server.Command[2], "sent"))
		return err == nil && bytes.Contains(sent, []byte("tools/list"))
	})
	c.target.Owner = "new"
	called := c.start(t.Context(), "echo", "")
	eventually(t, "room", func() bool {
		return slices.ContainsFunc(c.targets(), func(target mcp.Target) bool { return target.Owner == "new" })
	})
	signal(t, idle, syscall.SIGCONT)

	equal(t, "the listing's error", <-listed, nil)
	equal(t, "the new member's error", <-called, nil)
	equal(t, "the active member's process is alive", upstreamtest.Alive(server.PIDs()[0]), true)
	awaitDeath(t, idle)
}
