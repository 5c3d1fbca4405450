package mcpconfig

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

var (
	// clientFolders lie in a project, or in the home folder.
	clientFolders = []string{".vscode", ".cursor", ".gemini", ".codex", ".opencode", ".claude"}
	// usersFolder holds settings that are for every project.
	usersFolder = regexp.MustCompile(`[/\\](\.config|\.vscode-server|Application Support|Roaming)[/\\]`)

	fromHere   = regexp.MustCompile(`^\.\.?($|[/\\])`)
	scriptName = regexp.MustCompile(`^\w[\w./-]*\.([cm]?[jt]s|py|rb|sh|jar)$`)
)

// projectFolder is where the client would start the server. A config for all projects has none: taking the home
// folder for it would hand a server all of that.
func (r *reader) projectFolder() (string, bool) {
	if folder := r.knownProjectFolder(); folder != "" {
		return folder, true
	}
	folder, found := r.need(Need{Reference: Reference{Folder, ProjectFolder}})
	if found && !filepath.IsAbs(folder) {
		r.fail("the project's folder must be given as a full path")
	}
	return folder, found
}

func (r *reader) knownProjectFolder() string {
	if r.Project != "" || r.source.Path == "" {
		return r.Project
	}
	if _, isNamed := r.source.Lookup(Reference{Folder, ProjectFolder}); isNamed {
		return ""
	}
	folder := filepath.Dir(r.source.Path)
	if slices.Contains(clientFolders, filepath.Base(folder)) {
		folder = filepath.Dir(folder)
	}
	home, _ := r.source.Lookup(Reference{Folder, HomeFolder})
	if folder == filepath.Clean(home) || usersFolder.MatchString(r.source.Path) {
		return ""
	}
	return folder
}

func (r *reader) inProject(path string) string {
	if filepath.IsAbs(path) || strings.HasPrefix(path, "~") || strings.HasPrefix(path, "${") {
		return path
	}
	folder, found := r.projectFolder()
	if !found {
		return path
	}
	return filepath.Join(folder, path)
}

// locate makes the command mean the same wherever Behalf runs.
func (r *reader) locate() {
	cwd := r.expand(r.entry.text("cwd"))
	if rest, inHome := strings.CutPrefix(cwd, "~"); inHome {
		home, _ := r.need(Need{Reference: Reference{Folder, HomeFolder}})
		cwd = home + rest
	} else if cwd != "" {
		cwd = r.inProject(cwd)
	}
	if strings.Contains(r.Command[0], "/") {
		r.Command[0] = r.fullPath(cwd, r.Command[0])
	}
	if !hasOwnFolder(r.Command) {
		r.locateArguments(cwd)
	}
	switch {
	case cwd == "":
	case runtime.GOOS == "windows":
		r.fail("Behalf cannot start a command in a folder (cwd) on Windows: use full paths instead")
	default:
		r.Command = inFolder(cwd, r.Command)
		r.note("It starts in %s, and so may read and write there.", shown(cwd))
	}
}

// hasOwnFolder reports whether a command's relative paths start from somewhere that it chooses itself.
func hasOwnFolder(command []string) bool {
	choosesFolder := func(word string) bool {
		flag, _, _ := strings.Cut(word, "=")
		return slices.Contains([]string{"--directory", "--cwd", "-C"}, flag)
	}
	at := slices.IndexFunc(command, choosesFolder)
	isFull := at >= 0 && (strings.Contains(command[at], "=/") || at+1 < len(command) && filepath.IsAbs(command[at+1]))
	return isFull || slices.Contains([]string{"docker", "podman", "ssh", "wsl"}, programName(command[0]))
}

func (r *reader) locateArguments(cwd string) {
	for i := 1; i < len(r.Command); i++ {
		word := r.Command[i]
		flag, value, isPair := strings.Cut(word, "=")
		switch {
		case isPair && strings.HasPrefix(flag, "-"):
			r.Command[i] = flag + "=" + r.located(cwd, value)
		case i == 1 && scriptName.MatchString(word) && programName(r.Command[0]) != "npx":
			r.Command[i] = r.fullPath(cwd, word)
		case !strings.HasPrefix(word, "-") && slices.ContainsFunc(r.Command[:i], takesOnlyFolders):
			r.Command[i] = r.fullPath(cwd, word)
		default:
			r.Command[i] = r.located(cwd, word)
		}
	}
	for name, value := range r.Env {
		r.Env[name] = r.located(cwd, value)
	}
}

// takesOnlyFolders knows the reference filesystem server. To any other, a bare word may be a subcommand.
func takesOnlyFolders(word string) bool {
	return strings.Contains(word, "@modelcontextprotocol/server-filesystem") || filepath.Base(word) == "mcp-server-filesystem"
}

// located spells out a word that is a relative path. One like owner/repo is that only if there is such a file.
func (r *reader) located(cwd, word string) string {
	if fromHere.MatchString(word) {
		return r.fullPath(cwd, word)
	}
	if cwd == "" {
		cwd = r.knownProjectFolder()
	}
	if cwd == "" || !filepath.IsLocal(word) || !strings.ContainsAny(word, "/.") {
		return word
	}
	if _, err := os.Stat(filepath.Join(cwd, word)); err != nil {
		return word
	}
	return filepath.Join(cwd, word)
}

func (r *reader) fullPath(cwd, path string) string {
	if cwd == "" || filepath.IsAbs(path) || strings.HasPrefix(path, "~") {
		return r.inProject(path)
	}
	return filepath.Join(cwd, path)
}
