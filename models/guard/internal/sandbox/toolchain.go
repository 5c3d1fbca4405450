package sandbox

import (
	"bufio"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// maxLinks bounds the chain of links and interpreters that leads from a program to what runs.
const maxLinks = 10

var (
	scriptName = regexp.MustCompile(`\.(js|mjs|cjs|ts|mts|py|pyz|rb|php|pl|sh|jar|dll)$`)
	// supportName is what a program loads from beside itself.
	supportName = regexp.MustCompile(`\.(so(\.\d+)*|node|wasm|pak|deps\.json|runtimeconfig\.json)$|^(icudtl\.dat|\w*snapshot\w*\.bin|vk_\w+\.json|lib|locales|__pycache__)$`)

	programFolders = []string{"bin", "sbin", "shims", "condabin"}
	// installationMarks tell that the folder above a program's is one installation: of Python, conda, pyenv, Node, Java or Go.
	installationMarks = []string{"pyvenv.cfg", "conda-meta", "shims", "include/node", "lib/modules", "pkg/tool", "Cellar"}
	// installationParts is what is granted of a folder that may hold other things too, such as ~/.local.
	installationParts = []string{"bin", "lib", "lib64", "libexec", "share/uv", "share/pipx", "pipx"}
	projectMarks      = []string{"package.json", "pyproject.toml", "setup.py", "requirements.txt", "deno.json", "Gemfile", "composer.json"}
)

// toolchains returns the folders on the search path, and the installations that they belong to.
func toolchains(searchPath []string) (paths []string) {
	for _, folder := range searchPath {
		if filepath.IsAbs(folder) && !isTooWide(folder) {
			paths = append(paths, folder)
			paths = append(paths, installation(folder)...)
			paths = append(paths, installation(realPath(folder))...)
		}
	}
	return paths
}

// isProgram does not go by the mode alone, since some file systems call every file executable.
func isProgram(path string) bool {
	info, err := os.Stat(path)
	switch {
	case err != nil || !info.Mode().IsRegular():
		return false
	case scriptName.MatchString(path):
		return true
	case info.Mode()&0o111 == 0:
		return false
	}
	start := firstLine(path)
	return strings.HasPrefix(start, "#!") || strings.HasPrefix(start, "\x7fELF")
}

// programPaths returns what a program or script reads to run: itself, its installation or project, and its interpreter's.
func programPaths(program string) (paths []string) {
	for range maxLinks {
		folder := realPath(filepath.Dir(program))
		program = filepath.Join(folder, filepath.Base(program))
		if !withinAny(folder, systemFolders) {
			paths = slices.Concat(paths, installation(folder), project(folder), beside(program))
		}
		paths = append(paths, program)
		if program = leadsTo(program); program == "" {
			break
		}
	}
	return paths
}

// leadsTo returns a link's target or a script's interpreter.
func leadsTo(program string) string {
	target, err := os.Readlink(program)
	switch {
	case err != nil:
		return interpreter(program)
	case filepath.IsAbs(target):
		return target
	}
	return filepath.Join(filepath.Dir(program), target)
}

func interpreter(script string) string {
	line, isScript := strings.CutPrefix(firstLine(script), "#!")
	if words := strings.Fields(line); isScript && len(words) > 0 && filepath.IsAbs(words[0]) {
		return words[0]
	}
	return ""
}

func firstLine(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }() // only read

	line, _ := bufio.NewReader(io.LimitReader(file, 512)).ReadString('\n') // it need not end
	return line
}

// installation returns what belongs with a folder of programs.
func installation(folder string) (paths []string) {
	prefix := filepath.Dir(folder)
	if !slices.Contains(programFolders, filepath.Base(folder)) {
		return nil
	}
	if hasAny(prefix, installationMarks) && !isTooWide(prefix) {
		return slices.Concat([]string{prefix}, basePython(prefix), project(filepath.Dir(prefix)))
	}
	for _, part := range installationParts {
		paths = append(paths, filepath.Join(prefix, part))
	}
	return paths
}

var venvHome = regexp.MustCompile(`(?m)^home *= *(/.*?)\r?$`)

// basePython returns the installation from which a virtual environment takes its standard library.
func basePython(prefix string) []string {
	settings, _ := os.ReadFile(filepath.Join(prefix, "pyvenv.cfg")) // without one, it is no such environment
	match := venvHome.FindSubmatch(settings)
	if match == nil {
		return nil
	}
	programs := string(match[1])
	return []string{programs, filepath.Join(filepath.Dir(programs), "lib")}
}

// project returns the nearest project that holds a folder, and each node_modules that Node would look in from there.
func project(folder string) (paths []string) {
	found := false
	for ; !isRoot(folder); folder = filepath.Dir(folder) {
		if !found && hasAny(folder, projectMarks) && !isTooWide(folder) {
			found = true
			paths = append(paths, folder)
		}
		if modules := filepath.Join(folder, "node_modules"); exists(modules) {
			paths = append(paths, modules, filepath.Join(folder, "package.json"))
		}
	}
	return paths
}

// beside returns the code in a program's folder, and none of the other files there.
func beside(program string) (paths []string) {
	folder := filepath.Dir(program)
	entries, _ := os.ReadDir(folder) // what the gateway cannot list, the server could not either
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		isCode := supportName.MatchString(entry.Name()) || isProgram(path) || exists(filepath.Join(path, "__init__.py"))
		if isCode && entry.Type()&os.ModeSymlink == 0 {
			paths = append(paths, path)
		}
	}
	return paths
}

// scriptFolders returns the folders that Python lists to find what a script imports.
func scriptFolders(paths []string) (folders []string) {
	for _, path := range paths {
		if filepath.Ext(path) == ".py" && !isTooWide(filepath.Dir(path)) {
			folders = append(folders, filepath.Dir(path))
		}
	}
	return realPaths(folders)
}

func hasAny(folder string, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return exists(filepath.Join(folder, name)) })
}

// isTooWide reports whether a folder holds far more than one program, whatever lies in it.
func isTooWide(folder string) bool {
	home, _ := os.UserHomeDir() // without one, only the others are compared
	return isRoot(folder) || slices.Contains(realPaths([]string{home, os.TempDir()}), realPath(folder))
}
