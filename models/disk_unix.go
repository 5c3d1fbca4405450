//go:build linux || darwin

package models

import (
	"os"

	"golang.org/x/sys/unix"
)

// freeBytes is how much this process can still write into a folder.
func freeBytes(folder string) (free uint64, known bool) {
	var disk unix.Statfs_t
	if unix.Statfs(folder, &disk) != nil || disk.Blocks == 0 { // some file systems report no size
		return 0, false
	}
	blocks := disk.Bavail
	if os.Geteuid() == 0 {
		blocks = disk.Bfree
	}
	return blocks * uint64(disk.Bsize), true
}
