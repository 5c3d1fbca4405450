package mcpconfig

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

// writtenCommand is the program and its arguments, before any variable is filled in.
func (r *reader) writtenCommand() []string {
	if r.entry.Get("command").Kind() == '[' {
		return append(r.entry.list("command"), r.entry.list("args")...)
	}
	program := strings.TrimSpace(r.entry.text("command"))
	if program == "" {
		return nil
	}
	return append(splitLine(program), r.entry.list("args")...)
}

// splitLine takes apart a whole command line, as Cursor allows it. A path may have spaces of its own.
func splitLine(line string) []string {
	words, err := shellquote.Split(line)
	if err != nil || len(words) < 2 || strings.Contains(line, `\`) {
		return []string{line}
	}
	if strings.Contains(words[0], "/") && !isFile(words[0]) {
		return []string{line}
	}
	return words
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}

var windowsSuffix = regexp.MustCompile(`(?i)\.(exe|cmd|bat)$`)

// programName is a program without its folder, on whichever system the config was written.
func programName(word string) string {
	return strings.ToLower(windowsSuffix.ReplaceAllString(word[strings.LastIndexAny(word, `/\`)+1:], ""))
}

// withoutCmd takes away the `cmd /c` that Windows needs to start npx.
func withoutCmd(command []string) []string {
	at := slices.IndexFunc(command, func(word string) bool { return strings.EqualFold(word, "/c") })
	if programName(command[0]) != "cmd" || at < 0 || at == len(command)-1 {
		return command
	}
	return append(splitLine(command[at+1]), command[at+2:]...)
}

var scriptFlag = regexp.MustCompile(`^-[a-z]*c$`)

func (r *reader) readCommand(written []string) {
	r.readEnvFile()
	if arguments, isWrapper := remoteArguments(withoutCmd(written)); isWrapper {
		r.readWrapper(arguments)
		return
	}
	if runtime.GOOS != "windows" {
		written = withoutCmd(written)
		if !strings.ContainsAny(written[0], `/\`) {
			written[0] = windowsSuffix.ReplaceAllString(written[0], "")
		}
	}
	for i, word := range written {
		if i > 1 && strings.HasSuffix(programName(written[0]), "sh") && scriptFlag.MatchString(written[i-1]) {
			r.Command = append(r.Command, r.expandScript(word))
		} else {
			r.Command = append(r.Command, r.expand(word))
		}
	}
	r.readEnv()
	r.locate()
	if r.entry.is("sandboxEnabled", true) {
		r.note("VS Code's sandbox rules are not carried over. Behalf's own sandbox leaves the network open.")
	}
}

// expandScript leaves the entry's own variables to the shell, which has them, and would run what is in their values.
func (r *reader) expandScript(script string) string {
	pattern := references[r.section.dialect]
	if pattern == nil {
		return script
	}
	return pattern.ReplaceAllStringFunc(script, func(written string) string {
		name := strings.Trim(written, "${}")
		_, isOwn := r.ownEnv[name]
		if _, isInFile := r.fromFile[name]; isOwn || isInFile {
			return written
		}
		return r.expand(written)
	})
}

func (r *reader) readEnv() {
	r.Env = map[string]string{}
	maps.Copy(r.Env, r.fromFile)
	for _, element := range rawjson.Elements(r.entry.Get("env_vars")) {
		name := members(element).Text("name")
		if name == "" {
			name = r.entry.scalar("each of env_vars", element)
		}
		if value, found := r.optionalVariable(name); found {
			r.Env[name] = value
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.ownEnv)) {
		r.Env[name] = r.expandOwn(r.ownEnv[name])
	}
}

// inFolder starts a command in a folder. A connection has no setting for that.
func inFolder(folder string, command []string) []string {
	return append([]string{"sh", "-c", `cd "$0" && exec "$@"`, filepath.Clean(folder)}, command...)
}

// Program is what has to be installed for the command to start.
func (s *Server) Program() string {
	wrapper := inFolder("", nil)
	if len(s.Command) > len(wrapper) && slices.Equal(s.Command[:len(wrapper)-1], wrapper[:len(wrapper)-1]) {
		return s.Command[len(wrapper)]
	}
	return s.Command[0]
}
