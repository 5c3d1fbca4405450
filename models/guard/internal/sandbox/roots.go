package sandbox

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
)

// roots returns the folders to name to a server that asks for them. Without paths there are none.
//
// Servers put roots in place of the folders in their arguments, so those are named too, and first.
// A root cannot be marked read-only, so paths.read is named only where the kernel keeps it so.
func (r *Run) roots(command []string) (roots []string) {
	paths := r.server.Paths.Write
	if r.confined {
		paths = slices.Concat(paths, r.server.Paths.Read)
	}
	isUseless := func(path string) bool { return !isFolder(path) || r.access.isWithheld(realPath(path)) }
	if !slices.ContainsFunc(paths, func(path string) bool { return !isUseless(path) }) {
		return nil
	}
	for _, path := range slices.Concat(operands(command), paths) {
		if path, err := filepath.Abs(path); err == nil && !isUseless(path) && !slices.Contains(roots, path) {
			roots = append(roots, path)
		}
	}
	return roots
}

// runsFolder is the programs whose first argument may be a folder that holds the server's code.
var runsFolder = []string{"node", "bun", "python", "python3", "npx"}

// operands returns the paths that stand alone in a command, also in its line for a shell.
// One that follows a flag may be the launcher's, and so is left out.
func operands(command []string) (paths []string) {
	for i := 1; i < len(command); i++ {
		word, before := command[i], command[i-1]
		switch {
		case before == "-c" || before == "-lc":
			words, _ := shellquote.Split(word) // what is no line for a shell names nothing
			paths = append(paths, operands(words)...)
		case before != "--" && strings.HasPrefix(before, "-"):
		case slices.Contains(runsFolder, filepath.Base(before)):
		case isPath(word):
			paths = append(paths, word)
		}
	}
	return paths
}
