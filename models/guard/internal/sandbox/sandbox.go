// Package sandbox prepares a local server's process: its folders, its environment, and what it may reach.
//
// On Linux the gateway starts its own binary again, which restricts itself with Landlock and then becomes the
// server. Elsewhere a server gets the same folders and environment, but nothing holds it to them.
package sandbox

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"

	"github.com/behalf-gateway/behalf/models"
)

// Host is the machine on which servers run.
type Host struct {
	// Confines is whether the system can hold a process to its paths.
	Confines bool

	private []string
	places  []string
	homes   func() (string, error)
}

// NewHost returns a host that keeps servers' folders in the first of homes that it can make.
// No server reaches a private path, or any folder in homes but its own.
func NewHost(homes, private []string) *Host {
	return &Host{
		Confines: canConfine(),
		private:  private,
		places:   homes,
		homes:    sync.OnceValues(func() (string, error) { return makeFirst(homes) }),
	}
}

// Server is one process of a connection.
type Server struct {
	WorkspaceID, ConnectionID string
	// Home names the folder that this process, and each that follows it for the same member, has to itself.
	Home       string
	Command    []string
	Env        map[string]string
	Paths      models.Paths
	Unconfined bool
}

// Run is a server that is ready to start. Close it once it has ended.
type Run struct {
	Cmd *exec.Cmd
	// Roots is the folders that the server is told of if it asks.
	Roots []string

	server     Server // with ~ spelled out
	named      named
	inherited  map[string]string
	searchPath []string
	confined   bool
	access     access
	temp       *tempFolder
}

// plan works out what a server names and may reach. It makes nothing of the server's.
func (h *Host) plan(s Server) (*Run, error) {
	root, err := h.homes()
	if err != nil {
		return nil, err
	}
	s.Command = expandArguments(s.Command)
	s.Env = expandVariables(s.Env)
	inherited := inheritedEnv()
	dropOverridden(inherited, s.Env)
	searchPath := slices.Concat(filepath.SplitList(inherited["PATH"]), filepath.SplitList(s.Env["PATH"]))
	named := findNamed(s.Command[1:], s.Env, searchPath)
	return &Run{
		server: s, named: named, inherited: inherited, searchPath: searchPath, confined: h.Confines && !s.Unconfined,
		access: access{
			Read: slices.Concat(named.read, s.Paths.Read), Write: slices.Concat(named.write, s.Paths.Write),
			Homes: root, Private: realPaths(h.private),
		},
	}, nil
}

// Prepare makes the server's folders, and the command that starts it.
func (h *Host) Prepare(s Server) (*Run, error) {
	run, err := h.plan(s)
	if err != nil {
		return nil, err
	}
	s = run.server
	root, named, searchPath, inherited := run.access.Homes, run.named, run.searchPath, run.inherited
	program, err := findProgram(s.Command[0], searchPath)
	if err != nil {
		return nil, err
	}
	if !h.Confines && !s.Unconfined {
		if err := run.access.refusePrivate(run.access.reached()); err != nil {
			return nil, err
		}
	}
	if run.confined {
		if err := run.access.makeMissing(named.outputs, s.Paths.Write); err != nil {
			return nil, err
		}
	}
	run.Roots = run.roots(s.Command)

	home, err := makeHome(root, s, run.access.isWithheld)
	if err != nil {
		return nil, fmt.Errorf("make the server's own folder: %w", err)
	}
	if run.temp, err = makeTemp(root); err != nil {
		return nil, fmt.Errorf("make the server's temporary folder: %w", err)
	}
	env := home.env(run.temp.variable)
	if run.Roots != nil {
		// Playwright would keep each page that it sees in the first root, which members share or cannot write.
		env["PLAYWRIGHT_MCP_OUTPUT_DIR"] = filepath.Join(home.path, ".playwright-mcp")
	}
	maps.Copy(env, inherited)
	maps.Copy(env, s.Env)

	run.Cmd = &exec.Cmd{Path: program, Args: s.Command, Env: environ(env), Dir: home.path}
	if named.relative || isRelativePath(s.Command[0]) {
		run.Cmd.Dir = "" // the gateway's, which is what such a path was written for
	}
	if run.confined {
		run.access.Own = []string{home.path, home.downloads, run.temp.path}
		run.access.Read = slices.Concat(run.access.Read, home.borrowed, systemPaths(), toolchains(searchPath), programPaths(program), settingsPaths(inherited))
		confine(run.Cmd, run.access)
	}
	return run, nil
}

// Close ends what the server left running, and removes its temporary folder.
func (r *Run) Close() error { return r.temp.remove() }

func makeFirst(folders []string) (string, error) {
	problems := []error{errors.New("there is nowhere to keep servers' folders: set XDG_STATE_HOME to a folder that Behalf may write")}
	for _, folder := range folders {
		err := os.MkdirAll(filepath.Join(folder, tempFolders), 0o700)
		if err == nil {
			return realPath(folder), nil
		}
		problems = append(problems, err)
	}
	return "", errors.Join(problems...)
}

// existingHomes is where servers' folders are, or "" if no server has run here. It makes nothing.
func (h *Host) existingHomes() string {
	for _, folder := range h.places {
		if exists(filepath.Join(folder, tempFolders)) {
			return realPath(folder)
		}
	}
	return ""
}

func findProgram(name string, searchPath []string) (string, error) {
	if filepath.Base(name) != name {
		program, err := exec.LookPath(name)
		if err != nil {
			return "", err
		}
		return filepath.Abs(program)
	}
	for _, folder := range searchPath {
		if program, err := exec.LookPath(filepath.Join(folder, name)); err == nil && filepath.IsAbs(program) {
			return program, nil
		}
	}
	return "", &exec.Error{Name: name, Err: exec.ErrNotFound}
}
