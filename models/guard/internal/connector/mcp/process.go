package mcp

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"runtime"
	"time"

	"github.com/behalf-gateway/behalf/models/jobs"
)

// stopGrace is how long a process gets to heed one request to stop before a firmer one follows.
const stopGrace = 500 * time.Millisecond

// process is a child and all its descendants. It owns its pipes, because os/exec's would make
// Wait depend on grandchildren that inherited them.
type process struct {
	pid   int
	group *processGroup

	stdin, stdout, stderr *os.File
	childStdin            *os.File // kept open to learn what the child never read
	stderrRead            chan struct{}

	exited chan struct{} // closed when the leader is gone
	status string        // set before exited
}

func startProcess(cmd *exec.Cmd, stderr io.Writer) (*process, error) {
	p := &process{exited: make(chan struct{}), stderrRead: make(chan struct{})}
	var childStdout, childStderr *os.File
	var stdinErr, stdoutErr, stderrErr error
	p.childStdin, p.stdin, stdinErr = os.Pipe()
	p.stdout, childStdout, stdoutErr = os.Pipe()
	p.stderr, childStderr, stderrErr = os.Pipe()
	defer closeFiles(childStdout, childStderr)

	err := errors.Join(stdinErr, stdoutErr, stderrErr)
	if err == nil {
		cmd.SysProcAttr = processAttributes()
		cmd.Stdin, cmd.Stdout, cmd.Stderr = p.childStdin, childStdout, childStderr
		started := make(chan error)
		jobs.Go(func() { p.run(cmd, started) })
		err = <-started
	}
	if err != nil {
		closeFiles(p.childStdin, p.stdin, p.stdout, p.stderr)
		return nil, err
	}
	jobs.Go(func() {
		defer close(p.stderrRead)
		_, _ = io.Copy(stderr, p.stderr)
	})
	return p, nil
}

func (p *process) run(cmd *exec.Cmd, started chan<- error) {
	// Linux sends the parent-death signal when the starting thread ends, so this one must last.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	err := cmd.Start()
	if err != nil {
		started <- err
		return
	}
	p.pid = cmd.Process.Pid
	if p.group, err = newProcessGroup(p.pid); err != nil {
		_ = cmd.Process.Kill()
	}
	started <- err

	p.status = "exit status 0"
	if err := cmd.Wait(); err != nil {
		p.status = err.Error()
	}
	close(p.exited)
}

// stop ends the leader: by closing stdin, then by asking, then by force.
func (p *process) stop() {
	closeFiles(p.stdin)
	if closesInTime(p.exited) {
		return
	}
	p.group.terminate()
	if closesInTime(p.exited) {
		return
	}
	p.group.kill()
	<-p.exited
}

// sweep ends what the leader left behind, and returns once all output has been read.
func (p *process) sweep(outputRead <-chan struct{}) {
	closeFiles(p.stdin)
	p.group.terminate()
	closesInTime(outputRead)
	p.group.kill()
	// A descendant that left the group can hold the pipes open for ever.
	closesInTime(outputRead)
	closesInTime(p.stderrRead)
	closeFiles(p.stdout, p.stderr)
	<-outputRead
}

// unreadInput counts what is left in stdin after sweep. A request found there has not run.
func (p *process) unreadInput() int64 {
	defer closeFiles(p.childStdin)
	n, _ := io.Copy(io.Discard, p.childStdin) // counting too little is the safe side
	return n
}

func closesInTime(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case <-time.After(stopGrace):
		return false
	}
}

// closeFiles closes pipes, which have nothing to flush and may be nil or closed already.
func closeFiles(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}
