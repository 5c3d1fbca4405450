package importer

import (
	"fmt"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models/mcpconfig"
)

func TestBehalfKnowsItsOwnEndpoint(t *testing.T) {
	for address, want := range map[string]bool{
		"https://Gate.example.com:443/mcp/": true, "http://localhost:8080/mcp": true,
		"https://gate.example.com/other": false, "http://localhost:8081/mcp": false, "": false,
	} {
		if got := isBehalf(address, "https://gate.example.com", "http://127.0.0.1:8080", ""); got != want {
			t.Errorf("%q: got %v", address, got)
		}
	}
}

func TestASecretInAnAddressIsMaskedOrRefused(t *testing.T) {
	const secret = "plainword"
	for address, want := range map[string]string{
		"x --tenant plainword":               "x --tenant [masked]",
		"x --tenant=plainword":               "x --tenant=[masked]",
		"https://h.example/mcp?t=plainword":  "https://h.example/mcp?t=[masked]",
		"x postgres://u:plainword@h/db":      "x postgres://u:[masked]@h/db",
		"x plainword":                        "refused",
		"https://h.example/plainword/stream": "refused",
	} {
		server := &mcpconfig.Server{URL: address, Secrets: []string{secret}}
		if strings.HasPrefix(address, "x ") {
			server.URL, server.Command = "", strings.Fields(address)
		}
		got := strings.Join(maskedWords(server, secretNames(server)), " ")
		if checkSecrets(server) != nil {
			got = "refused"
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", address, got, want)
		}
	}
}

func TestSettingsHideWhatAFilterDenies(t *testing.T) {
	for _, c := range []struct {
		filter mcpconfig.ToolFilter
		want   string // whether a and b are hidden
	}{
		{nil, "false false"},
		{mcpconfig.ToolFilter{{Name: "a"}}, "true false"},
		{mcpconfig.ToolFilter{{Name: "*"}, {Name: "a", Allow: true}}, "false true"},
		{mcpconfig.ToolFilter{{Name: "*"}, {Name: "a", Allow: true}, {Name: "a"}}, "true true"},
		{mcpconfig.ToolFilter{{Pattern: "a.*"}}, "true true"}, // until the tools are listed
	} {
		settings := settingsOf(c.filter)
		if got := fmt.Sprint(settings.hides("a"), settings.hides("b")); got != c.want {
			t.Errorf("%v: got %s, want %s", c.filter, got, c.want)
		}
	}
}
