package sandbox

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

const tempFolders = "tmp"

// maxTempPath leaves a browser room for its sockets, whose whole path may have about a hundred bytes.
const maxTempPath = 50

// tempFolder is one process's TMPDIR. Whoever started the process holds its lock, so a free lock means that they died.
type tempFolder struct {
	path     string
	variable string // the path, or a shorter link to it
	lock     *flock.Flock
}

func tempAt(path string) *tempFolder {
	return &tempFolder{path: path, variable: path, lock: flock.New(path + ".lock")}
}

func makeTemp(root string) (*tempFolder, error) {
	if err := os.MkdirAll(filepath.Join(root, tempFolders), 0o700); err != nil {
		return nil, err
	}
	t := tempAt(filepath.Join(root, tempFolders, rand.Text()[:8]))
	if err := t.lock.Lock(); err != nil {
		return nil, err
	}
	if err := os.Mkdir(t.path, 0o700); err != nil {
		return nil, errors.Join(err, t.lock.Close())
	}
	if len(t.path) > maxTempPath && os.Symlink(t.path, t.shortLink()) == nil {
		t.variable = t.shortLink()
	}
	return t, nil
}

func (t *tempFolder) shortLink() string { return "/tmp/behalf-" + filepath.Base(t.path) }

func (t *tempFolder) remove() error {
	// A descendant that left the process group still has the variable that it was started with.
	killProcessesWith("TMPDIR=" + t.path)
	if target, _ := os.Readlink(t.shortLink()); target == t.path {
		killProcessesWith("TMPDIR=" + t.shortLink())
		_ = os.Remove(t.shortLink()) // a link that leads nowhere does no harm
	}
	return errors.Join(removeAll(t.path), t.lock.Close(), os.RemoveAll(t.lock.Path()))
}

// RemoveOrphans ends the processes that a gateway left behind when it was killed, and removes their temporary folders.
func (h *Host) RemoveOrphans() (err error) {
	root := h.existingHomes()
	if root == "" {
		return nil
	}
	entries, err := os.ReadDir(filepath.Join(root, tempFolders))
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		t := tempAt(filepath.Join(root, tempFolders, entry.Name()))
		if abandoned, _ := t.lock.TryLock(); abandoned {
			err = errors.Join(err, t.remove())
		}
	}
	return err
}
