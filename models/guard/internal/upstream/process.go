package upstream

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"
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

func startProcess(t Target, stderr io.Writer) (*process, error) {
	env, err := childEnv(t.Env)
	if err != nil {
		return nil, err
	}
	p := &process{exited: make(chan struct{}), stderrRead: make(chan struct{})}
	var childStdout, childStderr *os.File
	var stdinErr, stdoutErr, stderrErr error
	p.childStdin, p.stdin, stdinErr = os.Pipe()
	p.stdout, childStdout, stdoutErr = os.Pipe()
	p.stderr, childStderr, stderrErr = os.Pipe()
	defer closeFiles(childStdout, childStderr)

	if err = errors.Join(stdinErr, stdoutErr, stderrErr); err == nil {
		cmd := exec.Command(t.Command[0], t.Command[1:]...) //nolint:gosec,noctx // The operator's command; stop ends it.
		cmd.Env, cmd.SysProcAttr = env, processAttributes()
		cmd.Stdin, cmd.Stdout, cmd.Stderr = p.childStdin, childStdout, childStderr
		started := make(chan error)
		go p.run(cmd, started)
		err = <-started
	}
	if err != nil {
		closeFiles(p.childStdin, p.stdin, p.stdout, p.stderr)
		return nil, err
	}
	go func() {
		_, _ = io.Copy(stderr, p.stderr)
		close(p.stderrRead)
	}()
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

func childEnv(configured map[string]string) ([]string, error) {
	env := []string{} // not nil, which would inherit everything
	for _, name := range inheritedEnv {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	for name, value := range configured {
		if name == "" || strings.Contains(name, "=") {
			return nil, fmt.Errorf("invalid environment variable name %q", name)
		}
		env = append(env, name+"="+value)
	}
	return env, nil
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
