package importer

import (
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/mcpconfig"
	"github.com/behalf-gateway/behalf/models/netguard"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// isBehalf reports whether a URL is the MCP endpoint of one of these base URLs.
func isBehalf(address string, own ...string) bool {
	given, err := url.Parse(address)
	if err != nil || strings.TrimSuffix(given.Path, "/") != "/mcp" {
		return false
	}
	return slices.ContainsFunc(own, func(base string) bool {
		parsed, err := url.Parse(base)
		return err == nil && base != "" && hostAndPort(parsed) == hostAndPort(given)
	})
}

func hostAndPort(address *url.URL) string {
	host := strings.ToLower(address.Hostname())
	if ip, err := netip.ParseAddr(host); err == nil && (ip.IsLoopback() || ip.IsUnspecified()) {
		host = "localhost"
	}
	return host + " " + netguard.Port(address)
}

// checkProgram refuses a command that is not installed here, as one from a laptop's config often is not.
func checkProgram(server *mcpconfig.Server) error {
	if len(server.Command) == 0 || server.Disabled {
		return nil
	}
	program := server.Program()
	candidates := []string{program}
	if rest, inHome := strings.CutPrefix(program, "~/"); inHome {
		home, _ := os.UserHomeDir() // without one, it is not found
		candidates = []string{filepath.Join(home, rest)}
	}
	for _, folder := range filepath.SplitList(server.Env["PATH"]) {
		candidates = append(candidates, filepath.Join(folder, program))
	}
	for _, candidate := range candidates {
		if _, err := exec.LookPath(candidate); err == nil {
			return nil
		}
	}
	shown := secrets.Finder{}.MaskLine(program, secrets.Masked)
	return models.Invalid("command", "its program, %s, is not installed here", models.Clip(models.OneLine(shown), 200))
}

var labelAtEnd = regexp.MustCompile(`([A-Za-z_][\w.-]*)=$`)

// secretNames returns what Behalf must be told to mask: the variables, headers, flags and parameters that hold one of
// the config's secrets, which it would not know for one by its looks.
func secretNames(server *mcpconfig.Server) []string {
	names := []string{}
	for _, secret := range server.Secrets {
		for _, values := range []map[string]string{server.Env, server.Headers} {
			for name, value := range values {
				if strings.Contains(secrets.Hide(value, secrets.Finder{}.Value(name, value), ""), secret) {
					names = append(names, name)
				}
			}
		}
		words := maskedWords(server, nil)
		for i, word := range words {
			before, _, holdsIt := strings.Cut(word, secret)
			if label := labelAtEnd.FindStringSubmatch(before); holdsIt && label != nil {
				names = append(names, label[1])
			} else if word == secret && i > 0 && strings.HasPrefix(words[i-1], "-") {
				names = append(names, strings.TrimLeft(words[i-1], "-"))
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// maskedWords is the command, or else the URL, as a connection stores it in the clear.
func maskedWords(server *mcpconfig.Server, names []string) []string {
	finder := secrets.Finder{Secret: names}
	if len(server.Command) == 0 {
		return []string{secrets.Hide(server.URL, finder.Text(server.URL), secrets.Masked)}
	}
	words := slices.Clone(server.Command)
	for i, found := range finder.Command(words) {
		words[i] = secrets.Hide(words[i], found, secrets.Masked)
	}
	return words
}

// shortestSecret is the length below which a value is in an address by chance, as "app" is in "/app".
const shortestSecret = 6

// checkSecrets refuses an address in which a secret would be stored, and shown, in the clear.
func checkSecrets(server *mcpconfig.Server) error {
	for _, word := range maskedWords(server, secretNames(server)) {
		isBare := func(secret string) bool {
			return word == secret || len(secret) >= shortestSecret && strings.Contains(word, secret)
		}
		if slices.ContainsFunc(server.Secrets, isBare) {
			return models.Invalid("command", "a secret stands in its address where Behalf could not keep it encrypted: "+
				"give it in a variable or a header, after a flag, or as a parameter")
		}
	}
	return nil
}
