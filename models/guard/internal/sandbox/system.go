package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

const settingsFolder = "/etc"

// systemFolders are only ever read, also when an argument names something in them.
var systemFolders = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/proc", "/sys", "/nix/store", "/snap",
	"/opt/google/chrome", "/opt/microsoft/msedge", "/var/cache/fontconfig", "/var/lib/ca-certificates", settingsFolder,
}

// devices leaves out disks, terminals and /dev/shm, which others use too.
var devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"}

// systemPaths returns what every server may read.
func systemPaths() []string {
	paths := slices.DeleteFunc(slices.Clone(systemFolders), func(folder string) bool { return folder == settingsFolder })
	// The resolver's settings are often a link to a file under /run, which is replaced whenever they change.
	if resolver := filepath.Dir(realPath("/etc/resolv.conf")); within(filepath.Dir(resolver), "/run") {
		paths = append(paths, resolver)
	}
	paths = append(paths, "/etc/resolv.conf")
	public, _ := publicPaths(settingsFolder)
	return append(paths, public...)
}

// publicPaths covers a folder but for what the gateway's user may read and others may not, such as /etc/shadow for root.
func publicPaths(folder string) (paths []string, whole bool) {
	entries, _ := os.ReadDir(folder) // what the gateway cannot list, the server could not either
	whole = true
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		switch {
		case entry.Type()&fs.ModeSymlink != 0:
		case isPrivileged(path, entry):
			whole = false
		case entry.IsDir():
			inner, innerWhole := publicPaths(path)
			paths = append(paths, inner...)
			whole = whole && innerWhole
		default:
			paths = append(paths, path)
		}
	}
	if whole {
		return []string{folder}, true
	}
	return paths, false
}

func isPrivileged(path string, entry fs.DirEntry) bool {
	info, err := entry.Info()
	return err == nil && info.Mode()&0o004 == 0 && checkAccess(path, false) == nil
}
