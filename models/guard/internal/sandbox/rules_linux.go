package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// Rights over paths. Nobody may make a device, which could be the disk itself.
const (
	listRights  landlock.AccessFSSet = ll.AccessFSReadDir
	readRights                       = listRights | ll.AccessFSReadFile | ll.AccessFSExecute
	writeRights                      = readRights | fileRights | ll.AccessFSRefer | ll.AccessFSRemoveDir | ll.AccessFSRemoveFile |
		ll.AccessFSMakeDir | ll.AccessFSMakeReg | ll.AccessFSMakeSock | ll.AccessFSMakeFifo | ll.AccessFSMakeSym
	// fileRights are those that mean something for what is not a folder.
	fileRights landlock.AccessFSSet = ll.AccessFSReadFile | ll.AccessFSExecute | ll.AccessFSWriteFile | ll.AccessFSTruncate |
		ll.AccessFSIoctlDev | ll.AccessFSResolveUnix
)

// kernelFolders are not granted along with the root folder.
var kernelFolders = []string{"/dev", "/proc", "/sys"}

// ruleSet collects Landlock's rules, which can only allow.
type ruleSet struct {
	access
	supported landlock.AccessFSSet
	rules     []landlock.Rule
}

func (a access) rules(version int) []landlock.Rule {
	set := ruleSet{access: a, supported: writeRights}
	if version < 2 {
		set.supported &^= ll.AccessFSRefer // asking for it there would make the library restrict nothing
	}
	for _, path := range slices.Concat(a.Own, devices) {
		if opened, found := openPath(path, 0); found {
			set.add(opened, writeRights)
		}
	}
	// Chromium's own sandbox needs /proc/self/uid_map, and no rule can name a process that is yet to start.
	// A privileged server could reach the kernel's settings this way, and Chromium has no sandbox for root anyway.
	if opened, found := openPath("/proc", 0); found && !hasPrivileges() {
		set.add(opened, ll.AccessFSWriteFile|ll.AccessFSTruncate)
	}
	for _, path := range a.Write {
		set.grant(path, writeRights, 0)
	}
	for _, path := range a.Read {
		set.grant(path, readRights, 0)
	}
	for _, folder := range scriptFolders(a.Read) {
		set.grant(folder, listRights, 0)
	}
	return set.rules
}

// grant allows a path, but for what is withheld: of a folder that holds any such thing, it allows the other entries.
func (s *ruleSet) grant(path string, rights landlock.AccessFSSet, flags int) {
	opened, found := openPath(path, flags)
	switch {
	case !found || s.isWithheld(opened.path):
		return
	case !s.holdsWithheld(opened.path):
		s.add(opened, rights)
		return
	case !within(s.Homes, opened.path):
		// Listing reaches all the way down. The names in the data folder tell nothing, but those in a member's home may.
		s.add(opened, listRights)
	}
	entries, _ := os.ReadDir(opened.handle) // what cannot be listed is not granted
	for _, entry := range entries {
		// A link is not followed: a server may have made it, to be granted its target.
		if inner := filepath.Join(opened.path, entry.Name()); !slices.Contains(kernelFolders, inner) {
			s.grant(inner, rights, unix.O_NOFOLLOW)
		}
	}
}

func (s *ruleSet) add(opened openedPath, rights landlock.AccessFSSet) {
	if !opened.isFolder {
		rights &= fileRights
	}
	if rights &= s.supported; rights != 0 {
		s.rules = append(s.rules, landlock.PathAccess(rights, opened.handle))
	}
}

// openedPath pins a file, so that what was judged is what is granted, whatever another process does to its name.
type openedPath struct {
	path     string // its real one
	handle   string // names the open file; exec closes it
	isFolder bool
}

func openPath(path string, flags int) (opened openedPath, found bool) {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC|flags, 0)
	if err != nil {
		return opened, false
	}
	var info unix.Stat_t
	if err := unix.Fstat(fd, &info); err != nil || info.Mode&unix.S_IFMT == unix.S_IFLNK {
		return opened, false
	}
	opened.isFolder = info.Mode&unix.S_IFMT == unix.S_IFDIR
	opened.handle = "/proc/self/fd/" + strconv.Itoa(fd)
	opened.path, err = os.Readlink(opened.handle)
	// A pipe or a socket, as behind /dev/stdout, has no path and needs no rule.
	return opened, err == nil && filepath.IsAbs(opened.path)
}
