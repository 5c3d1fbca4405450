package mcpconfig

import (
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

var (
	remotePackage = regexp.MustCompile(`^(npm:)?mcp-remote(@\S*)?$`)
	remoteScript  = regexp.MustCompile(`[/\\]mcp-remote[/\\]dist[/\\]proxy\.js$`)
	runners       = []string{"npx", "bunx", "pnpx", "npm", "pnpm", "yarn", "bun", "node"}
	runnerVerbs   = []string{"dlx", "exec", "x"}
)

func isRemote(word string) bool {
	return remotePackage.MatchString(word) || remoteScript.MatchString(word) || programName(word) == "mcp-remote" &&
		!strings.HasPrefix(word, "@")
}

// remoteArguments returns what a command gives to mcp-remote, if that is what it runs.
func remoteArguments(command []string) ([]string, bool) {
	if isRemote(command[0]) {
		return command[1:], true
	}
	if !slices.Contains(runners, programName(command[0])) {
		return nil, false
	}
	for i := 1; i < len(command); i++ {
		switch word := command[i]; {
		case word == "-p" || word == "--package" || word == "--registry":
			i++
		case isRemote(word):
			return command[i+1:], true
		case !strings.HasPrefix(word, "-") && !slices.Contains(runnerVerbs, word):
			return nil, false
		}
	}
	return nil, false
}

var (
	// These are about mcp-remote's own process, or about what Behalf finds out by itself.
	idleSwitches = []string{"--", "--allow-http", "--debug", "--silent", "--enable-proxy", "-y"}
	idleSettings = []string{"--transport", "--host", "--auth-timeout", "--callback-path"}
	usedSettings = []string{
		"--header", "--ignore-tool", "--static-oauth-client-info", "--static-oauth-client-metadata", "--resource",
	}
	flagName   = regexp.MustCompile(`^--[a-z-]+$`)
	portNumber = regexp.MustCompile(`^\d+$`)
)

// readWrapper makes a URL of an mcp-remote command, which only exists for clients that cannot reach one.
func (r *reader) readWrapper(arguments []string) {
	var address string
	headers := map[string]string{}
	for i := 0; i < len(arguments); i++ {
		flag, value, hasValue := strings.Cut(arguments[i], "=")
		takesValue := slices.Contains(idleSettings, flag) || slices.Contains(usedSettings, flag)
		if takesValue && !hasValue && i+1 < len(arguments) {
			i++
			value = arguments[i]
		}
		switch {
		case takesValue:
			r.readWrapperSetting(flag, value, headers)
		case slices.Contains(idleSwitches, flag):
		case flag == "--disable-resource-parameter":
			r.note("mcp-remote's %s is not carried over.", flag)
		case flagName.MatchString(flag):
			r.fail("Behalf does not know mcp-remote's %s: take it out if the server works without it", shown(flag))
		case address == "":
			address = arguments[i]
		case !portNumber.MatchString(arguments[i]):
			r.fail("mcp-remote has an argument that is neither its URL nor a port: a header's value needs quotes")
		}
	}
	if address == "" {
		r.fail("mcp-remote is given no URL")
	}
	for _, name := range []string{"NODE_EXTRA_CA_CERTS", "NODE_TLS_REJECT_UNAUTHORIZED"} {
		if r.ownEnv[name] != "" {
			r.note("%s is not carried over. For a private certificate, give the connection a ca.", name)
		}
	}
	r.readRemote(address, headers)
	r.note("Behalf reaches its URL directly, without mcp-remote.")
}

func (r *reader) readWrapperSetting(flag, value string, headers map[string]string) {
	switch flag {
	case "--header":
		r.readWrapperHeader(value, headers)
	case "--ignore-tool":
		r.Tools = append(r.Tools, ToolRule{Pattern: "(?i)" + wildcards(value)})
	case "--resource":
		r.note("mcp-remote's --resource is not carried over. Behalf asks for the resource that the server names.")
	case "--static-oauth-client-info", "--static-oauth-client-metadata":
		if path, isFile := strings.CutPrefix(value, "@"); isFile {
			var found bool
			if value, found = r.need(Need{Reference: Reference{File, r.expand(path)}}); !found {
				return
			}
		}
		client := jsontext.Value(strings.TrimSpace(value))
		if !client.IsValid() || client.Kind() != '{' {
			r.fail("mcp-remote's %s is not a JSON object", flag)
		}
		r.readOAuthClient(fields{members(client), r.Server})
	}
}

func (r *reader) readWrapperHeader(line string, headers map[string]string) {
	if strings.HasPrefix(line, "$") || strings.HasPrefix(line, "{") {
		line = r.expand(line) // the name is in the variable too
	}
	name, value, isPair := strings.Cut(line, ":")
	if !isPair && len(r.Missing()) == 0 {
		r.fail("a --header of mcp-remote is not of the form Name: value")
	}
	// mcp-remote fills in ${NAME} itself, also under a client that does not.
	if r.section.dialect == codex || r.section.dialect == opencode {
		value = r.replace(references[braces], value)
	}
	if isPair {
		headers[name] = strings.TrimSpace(value)
	}
}
