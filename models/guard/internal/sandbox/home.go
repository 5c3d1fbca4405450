package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
)

// Servers' folders are laid out as WORKSPACE/CONNECTION/HOME. Beside the homes, a connection has its downloads.
const downloadsFolder = "downloads"

// The parts of the operator's home that a server's home links to, and may read.
var (
	borrowedSettings = []string{
		".npmrc", ".yarnrc", ".yarnrc.yml", ".bunfig.toml", ".config/pip/pip.conf", ".pip/pip.conf", ".config/uv/uv.toml",
		".condarc", ".mambarc", ".tool-versions", ".config/mise/config.toml",
	}
	borrowedPrograms = []string{
		".nvm", ".pyenv", ".asdf", ".volta", ".rustup", ".local/lib/python*", ".local/share/mise", ".local/share/uv/python",
		// Only the browsers: Playwright also keeps signed-in profiles here.
		".cache/ms-playwright/chromium*", ".cache/ms-playwright/firefox*", ".cache/ms-playwright/webkit*", ".cache/ms-playwright/ffmpeg*",
		"Library/Caches/ms-playwright/chromium*", ".cache/puppeteer/*",
	}
)

// home is one member's folder on one connection.
type home struct {
	path      string
	downloads string   // shared by the connection's homes
	borrowed  []string // of the operator's
}

func makeHome(root string, s Server, isWithheld func(string) bool) (home, error) {
	connection := filepath.Join(root, s.WorkspaceID, s.ConnectionID)
	h := home{path: filepath.Join(connection, s.Home), downloads: filepath.Join(connection, downloadsFolder)}
	npmDownloads := filepath.Join(h.downloads, "npm")
	// With node_modules here, npm does not take a folder further up for the project.
	if err := errors.Join(os.MkdirAll(filepath.Join(h.path, "node_modules"), 0o700), os.MkdirAll(npmDownloads, 0o700)); err != nil {
		return h, err
	}
	if runtime.GOOS == "windows" {
		return h, nil // links need a privilege there, and programs look elsewhere
	}
	// An earlier process may have left links here. A root follows none that leads out.
	folder, err := os.OpenRoot(h.path)
	if err != nil {
		return h, err
	}
	defer func() { _ = folder.Close() }() // it holds nothing to flush

	// Only what npm downloads is shared. Each member has their own installed copy, since some servers keep their state in it.
	link(folder, npmDownloads, ".npm/_cacache")
	operator, _ := os.UserHomeDir() // without one, there is nothing to borrow
	for _, name := range matching(operator, slices.Concat(borrowedSettings, borrowedPrograms)) {
		if path := filepath.Join(operator, name); !isWithheld(realPath(path)) {
			link(folder, path, name)
			h.borrowed = append(h.borrowed, path)
		}
	}
	h.borrowed = append(h.borrowed, certificatesNamedIn(h.borrowed)...)
	return h, nil
}

func matching(folder string, patterns []string) (names []string) {
	for _, pattern := range patterns {
		matches, _ := fs.Glob(os.DirFS(folder), pattern) // the patterns are well formed
		names = append(names, matches...)
	}
	return names
}

// link leaves alone whatever the server has put in the link's place.
func link(folder *os.Root, target, name string) {
	if folder.MkdirAll(filepath.Dir(name), 0o700) == nil {
		_ = folder.Symlink(target, name)
	}
}

// env points a server at its own folders.
func (h home) env(temp string) map[string]string {
	env := map[string]string{
		"HOME": h.path, "TMPDIR": temp,
		"npm_config_cache": filepath.Join(h.path, ".npm"), // the operator's settings may name another
		"UV_CACHE_DIR":     filepath.Join(h.downloads, "uv"),
	}
	if !exists(filepath.Join(h.path, ".local/share/uv/python")) {
		env["UV_PYTHON_INSTALL_DIR"] = filepath.Join(h.downloads, "python")
	}
	if runtime.GOOS == "windows" {
		env["TEMP"] = temp
		env["npm_config_cache"] = filepath.Join(h.downloads, "npm")
	}
	return env
}

// RemoveHomes removes a workspace's folders that are no longer wanted: those of a connection when home is "",
// and otherwise one home. Wanted is asked after the folder was seen, so a new one is never mistaken for an old one.
func (h *Host) RemoveHomes(workspaceID string, wanted func(connectionID, home string) bool) (err error) {
	root := h.existingHomes()
	if root == "" {
		return nil
	}
	workspace := filepath.Join(root, workspaceID)
	for _, folder := range matching(workspace, []string{"*", "*/*"}) {
		connectionID, home := filepath.Dir(folder), filepath.Base(folder)
		if connectionID == "." {
			connectionID, home = folder, ""
		}
		if home != downloadsFolder && !wanted(connectionID, home) {
			err = errors.Join(err, removeAll(filepath.Join(workspace, folder)))
		}
	}
	return err
}

// removeAll also removes folders that a program made read-only, as Go does with what it downloads.
func removeAll(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	_ = filepath.WalkDir(path, func(inner string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(inner, 0o700) // the second attempt reports what still fails
		}
		return nil
	})
	return os.RemoveAll(path)
}
