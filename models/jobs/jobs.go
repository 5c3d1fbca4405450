// Package jobs runs background work so that a panic ends that work, and never the process.
//
// A panic is written to the default logger, with its stack. Work that others wait for must
// release them in a defer, or be run by Try, which returns the panic as an error.
package jobs

import (
	"errors"
	"log/slog"
	"runtime/debug"
	"sync"
)

// ErrPanicked is what Try returns for a panic. It leaves the cause to the log, so a caller may be shown it.
var ErrPanicked = errors.New("the gateway failed unexpectedly; its log has the cause")

// Try runs work and returns its error, or ErrPanicked.
func Try(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			slog.Error("recovered from a panic", "cause", cause, "stack", string(debug.Stack()))
			err = ErrPanicked
		}
	}()
	return work()
}

// Run is Try for work that has no error of its own.
func Run(work func()) error {
	return Try(func() error {
		work()
		return nil
	})
}

// Contained returns a function that runs work and survives its panic, for time.AfterFunc and the like.
func Contained(work func()) func() {
	return func() { _ = Run(work) }
}

// Go runs work on a goroutine of its own.
func Go(work func()) { go Contained(work)() }

// Group runs goroutines that can be waited for. Its zero value is ready to use.
type Group struct {
	running sync.WaitGroup
}

// Go runs work on a goroutine of its own.
func (g *Group) Go(work func()) { g.running.Go(Contained(work)) }

// Wait returns once all the work has returned or panicked.
func (g *Group) Wait() { g.running.Wait() }
