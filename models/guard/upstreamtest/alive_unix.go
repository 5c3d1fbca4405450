//go:build unix

package upstreamtest

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"runtime"
	"strconv"
)

// Alive reports whether a process exists and is not a zombie.
func Alive(pid int) bool {
	var state []byte
	var err error
	if runtime.GOOS == "linux" {
		state, err = os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
		state = state[bytes.LastIndexByte(state, ')')+1:] // the state follows the name
	} else {
		state, err = exec.CommandContext(context.Background(), "ps", "-o", "state=", "-p", strconv.Itoa(pid)).Output()
	}
	state = bytes.TrimSpace(state)
	return err == nil && len(state) > 0 && state[0] != 'Z' && state[0] != 'X'
}
