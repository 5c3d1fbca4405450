package mcpconfig

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

var (
	notInVariable = regexp.MustCompile(`[^A-Z0-9]+`)
	// ownVariable is one of Behalf's secrets. A config from elsewhere must not be able to send it to a server.
	ownVariable = regexp.MustCompile(`^BEHALF_(\w*SECRET\w*|DATABASE_URL|SMTP_URL|METRICS_TOKEN)$`)
)

// OnThisMachine is the source of a file at this full path, whose values are in this process's environment and files.
// The path is empty for standard input. The files in Behalf's data folder, its key among them, are never read.
func OnThisMachine(path, dataFolder string) Source {
	return Source{Path: path, Lookup: func(reference Reference) (string, bool) {
		switch name := reference.variable(); {
		case reference == Reference{Folder, HomeFolder}:
			home, err := os.UserHomeDir()
			return home, err == nil
		case name == "":
			return readFile(filepath.Dir(path), reference.Name, dataFolder)
		case ownVariable.MatchString(name):
			return "", false
		default:
			return os.LookupEnv(name)
		}
	}}
}

// variable is the environment variable that gives the value on this machine, or "" for a file.
func (r Reference) variable() string {
	switch r.Kind {
	case Input:
		return "INPUT_" + notInVariable.ReplaceAllString(strings.ToUpper(r.Name), "_")
	case Variable, Folder:
		return r.Name
	}
	return ""
}

// WhyMissing says why OnThisMachine has no such value, and how to give it one.
func (r Reference) WhyMissing() string {
	switch name := r.variable(); {
	case name == "":
		return r.String() + " cannot be read, is Behalf's own, or is not text of up to a megabyte"
	case ownVariable.MatchString(name):
		return r.String() + " is Behalf's own, which no server gets"
	case r.Kind == Variable || r.Name == HomeFolder:
		return r.String() + " is not set"
	default:
		return r.String() + " is not known: give it in the variable " + shown(name)
	}
}

func readFile(folder, path, withheld string) (string, bool) {
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", false
		}
		path = filepath.Join(home, rest)
	} else if !filepath.IsAbs(path) {
		path = filepath.Join(folder, path)
	}
	// A pipe or a device might never end.
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || liesIn(withheld, path) {
		return "", false
	}
	file, err := os.Open(path)
	if err != nil {
		return "", false
	}
	defer func() { _ = file.Close() }() // only read
	data, err := io.ReadAll(io.LimitReader(file, maxFilled+1))
	if err != nil || len(data) > maxFilled {
		return "", false
	}
	text, err := decode(data)
	return string(text), err == nil
}

// liesIn reports whether a file is directly in the folder, by whatever links it is named.
func liesIn(folder, path string) bool {
	wanted, err := os.Stat(folder)
	if err != nil {
		return false
	}
	path, err = filepath.EvalSymlinks(path)
	if err != nil {
		return true
	}
	parent, err := os.Stat(filepath.Dir(path))
	return err != nil || os.SameFile(parent, wanted)
}
