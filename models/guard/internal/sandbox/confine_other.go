//go:build !linux

package sandbox

import "os/exec"

func canConfine() bool { return false }

// These are needed only where canConfine is true, or where /proc tells of other processes.
func confine(*exec.Cmd, access)      {}
func checkAccess(string, bool) error { return nil }
func killProcessesWith(string)       {}
