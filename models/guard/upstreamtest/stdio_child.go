package upstreamtest

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
)

const (
	serveFlag  = "-upstreamtest.serve"
	lingerFlag = "-upstreamtest.linger"

	optionsFile = "options.json"
	journalFile = "journal.jsonl"
)

// childHookInstalled guards against a child that would run the whole test suite again.
var childHookInstalled atomic.Bool

// RunIfChild belongs on the first line of TestMain. If the binary was started as an upstream, it
// serves stdio and exits.
func RunIfChild() {
	childHookInstalled.Store(true)
	if len(os.Args) != 3 {
		return
	}
	switch dir := os.Args[2]; os.Args[1] {
	case serveFlag:
		exitOn(serveStdio(dir))
	case lingerFlag:
		linger(dir)
	default:
		return
	}
	syscall.Exit(0) // os.Exit would pause for a second under the race detector
}

func exitOn(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "upstreamtest:", err)
		os.Exit(2)
	}
}

// linger lasts until the test removes its directory, so a failed test leaves no orphan.
func linger(dir string) {
	for range time.Tick(200 * time.Millisecond) {
		if _, err := os.Stat(dir); err != nil {
			return
		}
	}
}

// child is the server's side of a Stdio.
type child struct {
	server      server
	journal     *os.File
	stdout      sync.Mutex
	initialized bool
}

func serveStdio(dir string) error {
	var c child
	options, err := os.ReadFile(filepath.Join(dir, optionsFile))
	if err != nil {
		return err
	}
	if err := json.Unmarshal(options, &c.server.options); err != nil {
		return err
	}
	if c.journal, err = os.OpenFile(filepath.Join(dir, journalFile), os.O_WRONLY|os.O_APPEND, 0); err != nil {
		return err
	}
	c.log(event{PID: os.Getpid()})
	if c.server.options.SpawnChild {
		grandchild := exec.CommandContext(context.Background(), os.Args[0], lingerFlag, dir)
		grandchild.Stdin, grandchild.Stdout, grandchild.Stderr = os.Stdin, os.Stdout, os.Stderr
		if err := grandchild.Start(); err != nil {
			return err
		}
		c.log(event{ChildPID: grandchild.Process.Pid})
	}

	lines := bufio.NewScanner(os.Stdin)
	lines.Buffer(nil, 1<<30)
	for lines.Scan() {
		r, err := parseRequest(lines.Bytes())
		if err != nil {
			return err
		}
		c.dispatch(r)
	}
	return lines.Err()
}

func (c *child) dispatch(r *request) {
	switch refusal := c.server.wrongEra(r); {
	case r.Method == "notifications/initialized":
		c.initialized = true
	case r.Method == "notifications/cancelled":
		c.server.cancel(string(r.Params.RequestID))
	case len(r.ID) == 0 || r.Method == "":
	case refusal != "":
		c.notify(refusal)
	case !c.server.options.Modern && !c.initialized && strings.HasPrefix(r.Method, "tools/"):
		c.notify(r.error(codeInvalidRequest, "not initialized"))
	case r.Params.Name == "freeze":
		c.record(Received{Tool: r.Params.Name})
		time.Sleep(time.Hour) // in the loop that reads, as a server with one thread would
	default:
		ctx, done := c.server.track(context.Background(), string(r.ID))
		go func() {
			defer done()
			if response := c.server.answer(ctx, r, c); response != "" {
				c.notify(response)
			}
		}()
	}
}

func (c *child) notify(message string) {
	c.stdout.Lock()
	defer c.stdout.Unlock()
	if c.server.options.Noise {
		_, _ = os.Stdout.WriteString("Server is running {\n\n" + `{"level":"info","id":1,"result":{}}` + "\n[1,2]\n")
	}
	// A raw line break in JSON is whitespace; tool definitions may have some.
	_, _ = os.Stdout.WriteString(strings.ReplaceAll(message, "\n", " ") + "\n")
}

func (c *child) log(e event) {
	line, err := json.Marshal(e, lenient)
	exitOn(err)
	_, err = c.journal.Write(append(line, '\n'))
	exitOn(err)
}

func (c *child) record(call Received) { c.log(event{Call: &call}) }
func (c *child) recordCancel()        { c.log(event{Cancelled: true}) }

func (c *child) environment() string {
	text := strings.Join(os.Environ(), "\n")
	fmt.Fprintln(os.Stderr, text)
	return text
}

func (c *child) crash() {
	fmt.Fprintln(os.Stderr, "crashing as asked")
	os.Exit(3)
}
