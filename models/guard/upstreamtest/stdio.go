package upstreamtest

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-json-experiment/json"
)

// Stdio is an upstream that runs as a process. The test's TestMain must call RunIfChild.
type Stdio struct {
	// Command starts the server. It may be run any number of times.
	Command []string

	t       testing.TB
	journal string
}

// event is one line of the journal that the processes append to.
type event struct {
	PID       int       `json:",omitzero"`
	ChildPID  int       `json:",omitzero"`
	Call      *Received `json:",omitzero"`
	Cancelled bool      `json:",omitzero"`
}

// NewStdio prepares a command that runs the test binary as a stdio server. It starts nothing.
func NewStdio(t testing.TB, o Options) *Stdio {
	t.Helper()
	if testing.Short() {
		t.Skip("-short starts no scripted process")
	}
	if !childHookInstalled.Load() {
		t.Fatal("upstreamtest: TestMain must call RunIfChild")
	}
	binary, err := os.Executable()
	if err != nil {
		t.Fatalf("upstreamtest: %v", err)
	}
	options, err := json.Marshal(o)
	if err != nil {
		t.Fatalf("upstreamtest: %v", err)
	}
	// The options go in a file that an argument names, as a long tool list would not fit in one.
	dir := t.TempDir()
	for name, content := range map[string][]byte{optionsFile: options, journalFile: nil} {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatalf("upstreamtest: %v", err)
		}
	}
	return &Stdio{Command: []string{binary, serveFlag, dir}, t: t, journal: filepath.Join(dir, journalFile)}
}

// Calls returns every call that reached a tool, in any process, oldest first.
func (s *Stdio) Calls() []Received {
	return collect(s, func(e event) (Received, bool) {
		if e.Call == nil {
			return Received{}, false
		}
		return *e.Call, true
	})
}

// Cancelled counts the calls that were ended by notifications/cancelled.
func (s *Stdio) Cancelled() int {
	return len(collect(s, func(e event) (event, bool) { return e, e.Cancelled }))
}

// PIDs returns the id of every server process started so far, oldest first.
func (s *Stdio) PIDs() []int {
	return collect(s, func(e event) (int, bool) { return e.PID, e.PID != 0 })
}

// ChildPIDs returns the id of every process started because of Options.SpawnChild.
func (s *Stdio) ChildPIDs() []int {
	return collect(s, func(e event) (int, bool) { return e.ChildPID, e.ChildPID != 0 })
}

func collect[T any](s *Stdio, pick func(event) (T, bool)) []T {
	journal, err := os.ReadFile(s.journal)
	if err != nil {
		s.t.Errorf("upstreamtest: %v", err)
	}
	var picked []T
	for line := range bytes.Lines(journal) {
		if !bytes.HasSuffix(line, []byte("\n")) {
			break // still being written
		}
		var e event
		if err := json.Unmarshal(line, &e); err != nil {
			s.t.Errorf("upstreamtest: %v", err)
		}
		if value, ok := pick(e); ok {
			picked = append(picked, value)
		}
	}
	return picked
}
