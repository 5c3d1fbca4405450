package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/landlock-lsm/go-landlock/landlock"
	llsyscall "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// confinerName is the name under which the gateway's binary restricts itself and becomes a server.
const confinerName = "behalf-confine"

// This is in init so that every binary that can start a server, tests too, is also its own confiner.
func init() {
	if len(os.Args) > 0 && os.Args[0] == confinerName {
		fmt.Fprintln(os.Stderr, "behalf:", becomeServer(os.Args[1:]))
		os.Exit(126)
	}
}

func landlockVersion() int {
	version, err := llsyscall.LandlockGetABIVersion()
	if err != nil {
		return 0
	}
	return version
}

func canConfine() bool { return landlockVersion() > 0 }

// checkAccess returns why the gateway's process may not read a path, or write it.
func checkAccess(path string, writes bool) error {
	if writes {
		return unix.Access(path, unix.W_OK)
	}
	return unix.Access(path, unix.R_OK)
}

// endOfAccess parts the confiner's arguments from the server's.
const endOfAccess = "--"

// confine puts the confiner in front of a command. Each readable path is an argument, as one argument has a small limit.
func confine(cmd *exec.Cmd, a access) {
	read := slices.Compact(slices.Sorted(slices.Values(a.Read)))
	a.Read = nil
	rest, _ := json.Marshal(a, jsontext.AllowInvalidUTF8(true)) // strings always encode
	cmd.Args = slices.Concat([]string{confinerName, string(rest)}, read, []string{endOfAccess, cmd.Path}, cmd.Args)
	cmd.Path = "/proc/self/exe" // which is still this binary after an upgrade has replaced its file
}

// becomeServer returns only if it failed.
func becomeServer(arguments []string) error {
	// Capabilities belong to a thread, and exec keeps those of the one that calls it.
	runtime.LockOSThread()
	var a access
	if err := json.Unmarshal([]byte(arguments[0]), &a); err != nil {
		return err
	}
	end := slices.Index(arguments, endOfAccess)
	a.Read = arguments[1:end]
	program, command := arguments[end+1], arguments[end+2:]

	// The network stays open. Best effort leaves out only what an older kernel lacks, since canConfine has seen one.
	config := landlock.V9
	config.HandledAccessNet = 0
	if err := config.BestEffort().Restrict(a.rules(landlockVersion())...); err != nil {
		return fmt.Errorf("the server could not be confined: %w", err)
	}
	if err := dropCapabilities(); err != nil {
		return fmt.Errorf("the server could not be confined: %w", err)
	}
	return fmt.Errorf("exec %s: %w", program, syscall.Exec(program, command, os.Environ()))
}

func capabilities() (header unix.CapUserHeader, held [2]unix.CapUserData, err error) {
	header.Version = unix.LINUX_CAPABILITY_VERSION_3
	err = unix.Capget(&header, &held[0])
	return header, held, err
}

// hasPrivileges reports whether a server would be root, or would keep a right that can make it so.
func hasPrivileges() bool {
	_, held, err := capabilities()
	return err != nil || os.Getuid() == 0 || os.Geteuid() == 0 || held[0].Permitted&keptCapabilities != 0
}

const keptCapabilities = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_SETGID | 1<<unix.CAP_SETUID

// dropCapabilities leaves root only its rights over files and users. The others reach around Landlock, into the kernel's
// or the gateway's memory. Landlock has set no_new_privs, so exec gives none back.
func dropCapabilities() error {
	header, held, err := capabilities()
	if err != nil {
		return err
	}
	left := [2]unix.CapUserData{{Effective: held[0].Effective & keptCapabilities, Permitted: held[0].Permitted & keptCapabilities}}
	return unix.Capset(&header, &left[0])
}
