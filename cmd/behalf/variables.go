package main

import (
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/behalf-gateway/behalf/models"
)

// Variables outlive the command that they were set for. So they may describe the installation, and only the command
// line says what is destroyed, or who is let in. A flag that is not named here takes no variable.
var (
	variableFlags = []string{
		"data", "database-url", "workspace", "dry-run",
		"listen", "public-url", "trusted-proxy", "smtp-url", "smtp-from", "drain-delay",
		"no-client-documents", "hide-issuer-support",
		"issuer", "client-id", "label", "scopes", // of sso set, as BEHALF_SSO_*
	}
	variableGroups = []string{"Limits", "Monitoring"}
)

// widens reports whether a value that would otherwise be taken from a variable lets more in than a variable may.
func widens(flag, value string) bool {
	switch flag {
	case "max-grant-age":
		age, err := models.ParseDuration(value)
		return err == nil && age > models.DefaultLimits().GrantAge
	case "trusted-proxy":
		return slices.ContainsFunc(strings.Split(value, ","), func(text string) bool {
			prefix, err := netip.ParsePrefix(text)
			return err == nil && prefix.Bits() == 0
		})
	}
	return false
}

// ignoredVariables holds the flags whose variable is set and is not read, with that variable's name.
type ignoredVariables map[*kong.Flag]string

// restrict takes the variable from every flag that may not have one.
func (ignored ignoredVariables) restrict(parser *kong.Kong) error {
	return kong.Visit(parser.Model, func(node kong.Visitable, next kong.Next) error {
		flag, isFlag := node.(*kong.Flag)
		if !isFlag || len(flag.Envs) == 0 {
			return next(nil)
		}
		value := os.Getenv(flag.Envs[0])
		listed := slices.Contains(variableFlags, flag.Name) ||
			flag.Group != nil && slices.Contains(variableGroups, flag.Group.Key)
		if listed && !widens(flag.Name, value) {
			return next(nil)
		}
		if value != "" {
			ignored[flag] = flag.Envs[0]
		}
		flag.Envs, flag.Tag.Envs = nil, nil
		return next(nil)
	})
}

// warn names the ignored variables of the command's flags, unless the command line gives the flag.
func (ignored ignoredVariables) warn(command *kong.Context) {
	for _, flag := range command.Flags() {
		given := slices.ContainsFunc(command.Path, func(part *kong.Path) bool { return part.Flag == flag })
		if name := ignored[flag]; name != "" && !given {
			fmt.Fprintf(os.Stderr, "behalf: warning: %s is ignored: give --%s on the command line\n", name, flag.Name)
		}
	}
}
