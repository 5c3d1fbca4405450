package registry

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/behalf-gateway/behalf/models"
)

// maxNameLength leaves room for the server name that some clients put in front.
const maxNameLength = 48

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9_]`)

// assignNames gives each of the tools a name that every client accepts and that is not taken.
// Names are stored, and calls are routed by that table, never by splitting a name.
func assignNames(connection *models.Connection, tools []*models.Tool, taken map[string]bool) {
	wanted := func(tool *models.Tool) string {
		switch {
		case tool.Kind == models.OfferLinks || tool.Kind == models.OfferInstructions:
			return connection.Name
		case connection.Prefix == "":
			return ownName(tool)
		}
		return connection.Prefix + "_" + ownName(tool)
	}
	// A name that needs no repair goes first, so that "a.b" never displaces "a_b".
	repairs := func(tool *models.Tool) int { return len(unsafeInName.FindAllString(tool.UpstreamName, -1)) }
	ordered := slices.SortedFunc(slices.Values(tools), func(a, b *models.Tool) int {
		if order := repairs(a) - repairs(b); order != 0 {
			return order
		}
		return strings.Compare(a.UpstreamName, b.UpstreamName)
	})
	for _, tool := range ordered {
		stem := unsafeInName.ReplaceAllString(wanted(tool), "_")
		name := stem
		for attempt := 0; len(name) > maxNameLength || taken[tool.Kind.Name(name)]; attempt++ {
			sum := sha256.Sum256([]byte(connection.Name + "\n" + tool.UpstreamName + "\n" + strconv.Itoa(attempt)))
			suffix := "_" + hex.EncodeToString(sum[:3])
			name = stem[:min(len(stem), maxNameLength-len(suffix))] + suffix
		}
		tool.Name = tool.Kind.Name(name)
		taken[tool.Name] = true
	}
}

// ownName is a resource's name rather than its URI, which would make a poor one.
func ownName(tool *models.Tool) string {
	if tool.Kind == models.OfferTool {
		return tool.UpstreamName
	}
	offered := parseOffering(tool.Kind, tool.Offered)
	return cmp.Or(offered.Text("name"), offered.key())
}

// takenNames returns the names that a new tool may not have.
func takenNames(existing []*models.Tool) map[string]bool {
	taken := map[string]bool{}
	for _, builtIn := range append([]BuiltIn{readTool, callTool}, Tools...) {
		taken[builtIn.Name] = true
	}
	for _, tool := range existing {
		taken[tool.Name] = true
	}
	return taken
}
