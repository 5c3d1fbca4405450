package mcpconfig

import (
	"regexp"
	"strings"
)

// envLine is NAME=value, with the value in quotes, which may span lines, or bare up to a comment.
var envLine = regexp.MustCompile(`(?m)^[ \t]*(?:export[ \t]+)?([A-Za-z_]\w*)[ \t]*=[ \t]*` +
	`(?:"((?:\\.|[^"\\])*)"|'([^']*)'|(.*?))(?:[ \t]+#.*)?[ \t]*$`)

var envEscapes = strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\"`, `"`)

// parseEnvFile reads a .env file. As in VS Code, a $ in it is only a character.
func parseEnvFile(text string) map[string]string {
	variables := map[string]string{}
	for _, match := range envLine.FindAllStringSubmatch(strings.ReplaceAll(text, "\r\n", "\n"), -1) {
		variables[match[1]] = envEscapes.Replace(match[2]) + match[3] + match[4]
	}
	return variables
}

func (r *reader) readEnvFile() {
	path := r.entry.text("envFile")
	if path == "" {
		return
	}
	// Pasted text has no folder, and whoever is asked for the file's lines need not name one.
	if r.source.Path != "" {
		path = r.inProject(r.expand(path))
	}
	text, _ := r.need(Need{Reference: Reference{EnvFile, path}})
	r.fromFile = parseEnvFile(text)
}
