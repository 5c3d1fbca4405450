package sandbox

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
)

// named is the paths in a server's arguments and variables.
type named struct {
	read, write []string
	// outputs are those of write that the server is likely to make or to save over.
	outputs []string
	// relative is whether one of them starts from the gateway's working folder.
	relative bool
}

var (
	// searchVariable lists folders to look in. The server does not get to write them.
	searchVariable = regexp.MustCompile(`^(PATH|(PYTHON|NODE_|CLASS|LD_LIBRARY_|GEM_)PATH|(JAVA|PYTHON)_?HOME|VIRTUAL_ENV|CONDA_PREFIX)$`)
	// outputSetting is a flag or variable whose path the server is likely to create.
	outputSetting = regexp.MustCompile(`(?i)(^|[-_])(out|output|log|logs|cache|data|db|database|memory|store)($|[-_])`)
	databaseFile  = regexp.MustCompile(`\.(db|sqlite3?|duckdb)$`)
	fileURL       = regexp.MustCompile(`(?i)\b(file|sqlite3?|duckdb):(//)?/`)
	otherURL      = regexp.MustCompile(`(?i)\b[a-z][a-z0-9+.-]*://[^\s?]*`)
	pathSeparator = regexp.MustCompile(`[\s"'=,:;?&|<>()\[\]{}]+`)
)

func findNamed(arguments []string, env map[string]string, searchPath []string) named {
	var found named
	for i, argument := range arguments {
		setting := ""
		if name, value, isPair := strings.Cut(argument, "="); isPair && !strings.ContainsAny(name, " /") {
			setting, argument = name, value
		} else if i > 0 && strings.HasPrefix(arguments[i-1], "-") {
			setting = arguments[i-1]
		}
		found.add(setting, argument)
		found.addPrograms(argument, searchPath)
	}
	for name, value := range env {
		found.add(name, value)
	}
	return found
}

func (n *named) add(setting, value string) {
	if isOutput(setting, value) {
		n.addOutput(value)
		return
	}
	for _, path := range pathsIn(value) {
		n.relative = n.relative || !filepath.IsAbs(path)
		path, err := filepath.Abs(path)
		switch {
		case err != nil:
		case isProgram(path):
			n.read = append(n.read, programPaths(path)...)
		case searchVariable.MatchString(setting) || withinAny(realPath(path), systemFolders):
			n.read = append(n.read, path)
		default:
			n.write = append(n.write, path)
		}
	}
}

func isOutput(setting, value string) bool {
	parent := filepath.Dir(value)
	if !filepath.IsAbs(value) || !isFolder(parent) || isRoot(parent) || withinAny(parent, systemFolders) || scriptName.MatchString(value) {
		return false
	}
	return outputSetting.MatchString(setting) || databaseFile.MatchString(value) && exists(value)
}

func (n *named) addOutput(path string) {
	// A server that may save over a file may also have left a link in its place, to be granted the target.
	if _, err := os.Readlink(path); err == nil && hasExtension(path) {
		return
	}
	n.outputs = append(n.outputs, path)
	n.write = append(n.write, path)
	if hasExtension(path) && !isFolder(path) && hasOwnFolder(path) {
		n.write = append(n.write, filepath.Dir(path))
	}
}

// hasOwnFolder reports whether a file's folder holds nothing else but its journal or temporary copies.
// Many programs write those beside a file to save it, and such a folder gives away nothing more.
func hasOwnFolder(file string) bool {
	entries, err := os.ReadDir(filepath.Dir(file))
	isOther := func(entry os.DirEntry) bool { return !strings.HasPrefix(entry.Name(), filepath.Base(file)) }
	return err == nil && !isTooWide(filepath.Dir(file)) && !slices.ContainsFunc(entries, isOther)
}

// addPrograms covers a program that another starts by its name, as in `sh -c "server --flag"`.
func (n *named) addPrograms(argument string, searchPath []string) {
	for _, word := range pathSeparator.Split(argument, -1) {
		if filepath.Base(word) != word {
			continue
		}
		if program, err := findProgram(word, searchPath); err == nil {
			n.read = append(n.read, programPaths(program)...)
		}
	}
}

// pathsIn returns the value if it is a path, or else the paths within it: in a list, a URL, JSON or a line for a shell.
func pathsIn(value string) []string {
	if isPath(value) {
		return []string{value}
	}
	value = fileURL.ReplaceAllString(value, "/")
	value = otherURL.ReplaceAllString(value, " ")
	words, _ := shellquote.Split(value) // what is no line for a shell is still split below
	words = append(words, pathSeparator.Split(value, -1)...)
	slices.Sort(words)
	// Within other text, slashes and dots alone are punctuation.
	return slices.DeleteFunc(slices.Compact(words), func(word string) bool { return strings.Trim(word, "/.") == "" || !isPath(word) })
}

func isPath(word string) bool { return (filepath.IsAbs(word) || isRelativePath(word)) && exists(word) }

// isRelativePath leaves out a bare word, such as "run", which only happens to be a folder's name too.
func isRelativePath(word string) bool {
	return !filepath.IsAbs(word) && (filepath.Base(word) != word || filepath.Ext(word) != "" && exists(word))
}

func isRoot(path string) bool { return filepath.Dir(path) == path }

// expandArguments spells out ~, which a server would take for its own folder rather than the operator's.
func expandArguments(command []string) []string {
	expanded := make([]string, len(command))
	for i, word := range command {
		expanded[i] = expandHome(word)
		if flag, value, isPair := strings.Cut(word, "="); isPair && strings.HasPrefix(flag, "-") {
			expanded[i] = flag + "=" + expandHome(value)
		}
	}
	return expanded
}

func expandVariables(env map[string]string) map[string]string {
	expanded := make(map[string]string, len(env))
	for name, value := range env {
		expanded[name] = expandHome(value)
	}
	return expanded
}

func expandHome(word string) string {
	home, err := os.UserHomeDir()
	if err != nil || word != "~" && !strings.HasPrefix(word, "~/") {
		return word
	}
	return home + word[1:]
}
