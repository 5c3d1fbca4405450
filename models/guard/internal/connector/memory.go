package connector

import (
	"errors"

	"github.com/behalf-gateway/behalf/models/inflight"
)

// Memory is a call's part in the budget of bytes in flight. The zero value bounds nothing.
//
// A connector collects a result in a spool, and then waits for room. If it does not, the guard waits afterwards.
type Memory struct {
	Budget *inflight.Budget
	// Wait takes the room of a result of this size, in place of any that the call held. It knows no time limit, and
	// fails only if the call is cancelled.
	Wait func(size int) error
}

// Take is Wait, if there is one.
func (m Memory) Take(size int) error {
	if m.Wait == nil {
		return nil
	}
	return m.Wait(size)
}

// Release gives back the room that the call holds.
func (m Memory) Release() { _ = m.Take(0) } // which never waits, and so cannot fail

// Load waits for room for a result of this size, returns the bytes from which it will be made, and closes their spool.
func (m Memory) Load(spool *inflight.Spool, size int) ([]byte, error) {
	defer spool.Close()
	if err := m.Take(size); err != nil {
		return nil, err
	}
	return spool.Take()
}

// NotLoaded explains an error of Take or Load. The tool has run by then.
func NotLoaded(err error) *Error {
	if errors.Is(err, inflight.ErrUnreadable) {
		return &Error{Message: err.Error(), Detail: err.Error(), MayHaveRun: true}
	}
	return &Error{Message: "the call was cancelled", MayHaveRun: true, Cause: err}
}
