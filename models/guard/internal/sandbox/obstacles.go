package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// An obstacle is a named path that the gateway's own process cannot use, so that no rule can give it to a server.
// A server reports that badly if at all: Node's recursive mkdir calls a read-only folder missing.

// What the systemd unit takes away, by ProtectHome and by PrivateTmp.
var (
	homeFolders    = []string{"/home", "/root", "/run/user"}
	privateFolders = []string{"/tmp", "/var/tmp"}
)

// isService reports whether systemd started this process.
func isService() bool { return os.Getenv("INVOCATION_ID") != "" }

// findObstacles returns a sentence for each path that is closed to the gateway, or that it cannot write.
func (r *Run) findObstacles() (obstacles []string) {
	s := r.server
	for _, path := range slices.Concat(wholePaths(s), s.Paths.Read, s.Paths.Write) {
		if err := checkAccess(path, false); errors.Is(err, fs.ErrPermission) {
			obstacles = append(obstacles, whyClosed(path))
		}
	}
	for _, path := range r.access.Write {
		isOutput := slices.Contains(r.named.outputs, path)
		if isOutput && !exists(path) {
			path = filepath.Dir(path)
		}
		// Any other file is more likely a server's settings than something that it changes.
		mayChange := isOutput || isFolder(path) || slices.Contains(s.Paths.Write, path)
		if mayChange && checkAccess(path, false) == nil {
			obstacles = append(obstacles, whyUnwritable(path, checkAccess(path, true))...)
		}
	}
	slices.Sort(obstacles)
	return slices.Compact(obstacles)
}

// wholePaths returns the arguments and variables that are an absolute path, whether or not it can be found.
func wholePaths(s Server) (paths []string) {
	for _, argument := range s.Command[1:] {
		if flag, value, isPair := strings.Cut(argument, "="); isPair && strings.HasPrefix(flag, "-") {
			argument = value
		}
		paths = append(paths, argument)
	}
	for name, value := range s.Env {
		if !searchVariable.MatchString(name) {
			paths = append(paths, value)
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool { return !filepath.IsAbs(path) })
}

func whyClosed(path string) string {
	why := fmt.Sprintf("Behalf's user may not open %s, so neither may the server. Give that user the permission.", path)
	if isService() && withinAny(filepath.Clean(path), homeFolders) {
		why += " The systemd unit also hides home folders: there, move it under /srv."
	}
	return why
}

func whyUnwritable(path string, cause error) []string {
	const onlyRead = "The server can read %[1]s but not write it: "
	switch {
	case errors.Is(cause, syscall.EROFS):
		const fix = "it is mounted read-only for Behalf. Under systemd, add ReadWritePaths=%[1]s to the unit."
		return []string{fmt.Sprintf(onlyRead+fix, path)}
	case errors.Is(cause, fs.ErrPermission):
		const fix = "Behalf's user lacks the permission. If agents are to write there, give it to the user with id %[2]d."
		return []string{fmt.Sprintf(onlyRead+fix, path, os.Geteuid())}
	}
	return nil
}

// findMissing returns a sentence for each argument that counts as a path, and leads nowhere.
func (r *Run) findMissing(counts func(argument string) bool) (missing []string) {
	for _, path := range wholePaths(Server{Command: r.server.Command}) {
		_, err := os.Stat(path)
		willBeMade := slices.Contains(r.named.outputs, path) || slices.Contains(r.server.Paths.Write, path)
		if !errors.Is(err, fs.ErrNotExist) || willBeMade || !counts(path) {
			continue
		}
		why := fmt.Sprintf("Its command names %s, which does not exist. Make it, or correct the command.", path)
		if isService() && withinAny(filepath.Clean(path), privateFolders) {
			why += " Under the systemd unit, Behalf has temporary folders of its own."
		}
		missing = append(missing, why)
	}
	return missing
}

// mayBePath leaves out a line for a shell, a pattern and a list.
func mayBePath(argument string) bool {
	return !strings.ContainsAny(argument, "\n;&|*") && len(pathsIn(argument)) == 0
}

// isLikelyPath also leaves out what begins with no folder of this machine, such as a URL's /api/v1.
func isLikelyPath(argument string) bool {
	top, _, _ := strings.Cut(strings.TrimPrefix(argument, "/"), "/")
	return mayBePath(argument) && isFolder("/"+top)
}

// StartAdvice returns the paths that may have kept the server from starting, a sentence for each.
func (r *Run) StartAdvice() []string {
	return slices.Concat(r.findObstacles(), r.findMissing(mayBePath))
}
