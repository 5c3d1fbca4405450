package sandbox

import (
	"bytes"
	"os"
	"strconv"
)

// killProcessesWith kills every process that was started with this NAME=VALUE in its environment.
func killProcessesWith(variable string) {
	wanted := []byte("\x00" + variable + "\x00")
	hasVariable := func(pid string) bool {
		env, _ := os.ReadFile("/proc/" + pid + "/environ") // another user's process is none of ours
		return bytes.Contains(append([]byte{0}, env...), wanted)
	}
	entries, _ := os.ReadDir("/proc") // without it, only the process group is ended
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || !hasVariable(entry.Name()) {
			continue
		}
		// Checked again once it is held, in case its id has passed to another process.
		if process, err := os.FindProcess(pid); err == nil {
			if hasVariable(entry.Name()) {
				_ = process.Kill() // it may have ended by itself
			}
			_ = process.Release()
		}
	}
}
