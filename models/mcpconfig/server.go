// Package mcpconfig reads the files in which MCP clients keep their servers: those of Claude, Cursor, VS Code,
// Gemini CLI, opencode and Codex. No error or note of it quotes a value, since any value may be a secret.
package mcpconfig

import (
	"slices"

	"github.com/behalf-gateway/behalf/models"
)

// Server is one entry of a config, with its variables filled in.
type Server struct {
	Name string
	// Project is the folder for which Claude Code keeps the entry, if it keeps it for only one.
	Project string

	URL     string
	Headers map[string]string
	Command []string
	Env     map[string]string
	// OAuth is what the entry says about signing in. Its Mode is set if the entry is sure that the server wants that.
	OAuth   models.Identity
	NoOAuth bool

	Disabled bool
	Tools    ToolFilter
	// Secrets are the values that came from a password's prompt, a file, or a variable that is named like a secret.
	Secrets []string

	// Needs are the values that the entry refers to, whether or not they were there.
	Needs []Need
	Notes []string
	// Problem says why the entry cannot work, whatever values it is given.
	Problem string
}

// Missing returns the values without which the entry cannot work.
func (s *Server) Missing() (missing []Need) {
	for _, need := range s.Needs {
		if !need.Given && !need.Optional {
			missing = append(missing, need)
		}
	}
	return missing
}

// Kind is where a client would get a value from.
type Kind string

// The kinds of reference.
const (
	Variable Kind = "variable"
	Input    Kind = "input"    // VS Code prompts for it
	File     Kind = "file"     // its text is the value
	EnvFile  Kind = "env_file" // its lines are variables
	Folder   Kind = "folder"   // ProjectFolder or HomeFolder
)

// The names of the folders.
const (
	ProjectFolder = "workspaceFolder"
	HomeFolder    = "userHome"
)

// Reference names a value that a config does not hold itself.
type Reference struct {
	Kind Kind
	Name string
}

// String names the value within a sentence.
func (r Reference) String() string {
	name := shown(r.Name)
	switch {
	case r.Kind == Folder && r.Name == HomeFolder:
		return "the home folder"
	case r.Kind == Folder:
		return "the project's folder"
	case r.Kind == EnvFile:
		return "the file " + name
	}
	return "the " + string(r.Kind) + " " + name
}

// Need is an entry's use of a reference.
type Need struct {
	Reference
	Description string // the config's own, of an input
	Optional    bool
	Given       bool
}

// Source is where a config came from.
type Source struct {
	// Path is the file's full path, or empty for pasted text. It tells whose file it is, and of which project.
	Path string
	// Lookup is the only way in which a variable, an input or a file is read.
	Lookup func(Reference) (value string, found bool)
}

// shown makes a name from the config fit for a sentence.
func shown(name string) string { return models.Clip(models.OneLine(name), 80) }

// NeedsOf returns each value that one of the servers can use, once.
func NeedsOf(servers []*Server) (needs []Need) {
	for _, server := range servers {
		if server.Problem != "" {
			continue
		}
		for _, need := range server.Needs {
			needs = withNeed(needs, need)
		}
	}
	return needs
}

// withNeed adds a need. A value is optional only if each use of it is.
func withNeed(needs []Need, need Need) []Need {
	at := slices.IndexFunc(needs, func(other Need) bool { return other.Reference == need.Reference })
	if at < 0 {
		return append(needs, need)
	}
	needs[at].Optional = needs[at].Optional && need.Optional
	return needs
}
