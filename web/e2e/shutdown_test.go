//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"syscall"
	"testing"

	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// terminate signals the server and returns once it takes no more requests. The channel gets its exit.
func (s *server) terminate() <-chan error {
	exited := make(chan error, 1)
	go func() { exited <- s.stop(syscall.SIGTERM) }()
	Eventually(s.t, "the server stops listening", func() bool { return s.health() == 0 })
	return exited
}

func TestShutdownLetsRunningCallsFinish(t *testing.T) {
	t.Parallel()
	i, up := install(t), NewHeld(t)
	i.setUpTeam(up.URL)
	s := i.start("serve")
	running := s.client(i.token("editor", "writer")).Start(t.Context(), "up_write", `{"held":1}`)
	up.Await(t, 1)
	exited := s.terminate()
	up.Release()
	Equal(t, "the answer", (<-running).Text(), `{"held":1}`)
	Must(t, <-exited)
	Lacks(t, i.run("audit", "verify"), "Not sealed yet")
	Equal(t, "its row", i.export()[0].Text("status"), "auto_run")
}

// No request holds a card's run open, once Approve has stopped waiting for it.
func TestShutdownLetsAnApprovedCardFinish(t *testing.T) {
	t.Parallel()
	i, up := install(t), NewHeld(t)
	i.setUpTeam(up.URL)
	s, token := i.start("serve"), i.token("editor", "writer")
	const arguments = `{"card":1,"held":1,"ms":500}`
	ref := s.client(token).Call("up_slow_write", arguments).Refusal().Text("ref")
	Equal(t, "approving", s.signIn("approver").Press("/approvals/"+ref, "Approve").Status, http.StatusSeeOther)
	up.Await(t, 1)
	exited := s.terminate()
	up.Release()
	Must(t, <-exited)
	Equal(t, "the outcome after a restart", i.start("serve").client(token).Call("check_approval", `{"ref":"`+ref+`"}`).Text(), arguments)
}

func TestShutdownCancelsWhatOutlastsItAndLeavesNoProcess(t *testing.T) {
	t.Parallel()
	i, process := install(t), upstreamtest.NewStdio(t, upstreamtest.Options{SpawnChild: true})
	i.feed(processFile(process), "apply", "-")
	s := i.start("serve")
	client := s.client(i.token("editor", "writer"))
	write, read := client.Start(t.Context(), "up_slow_write", `{"ms":600000}`), client.Start(t.Context(), "up_wait", `{"ms":600000}`)
	Eventually(t, "both run", func() bool { return len(process.Calls()) == 2 })
	// A stopped process heeds neither the end of its input nor SIGTERM.
	pids := process.PIDs()
	Must(t, syscall.Kill(-pids[len(pids)-1], syscall.SIGSTOP))

	Must(t, s.stop(syscall.SIGTERM))
	Contains(t, (<-write).Text(), "shutting down", "not known whether it took effect")
	Equal(t, "the read", (<-read).Code(), "cancelled")
	Equal(t, "rows", fmt.Sprint(len(i.export("status:unknown")), len(i.export("status:cancelled"))), "1 1")
	Eventually(t, "no process is left", func() bool {
		return !slices.ContainsFunc(append(process.PIDs(), process.ChildPIDs()...), upstreamtest.Alive)
	})
}
