package views

import (
	"slices"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"
)

func TestAnAddressStaysOneWordOfACommand(t *testing.T) {
	const address = "https://behalf.example/a b;c$(d)'/mcp"
	commands := 0
	for _, setup := range oauthSetups(address) {
		first, _, _ := strings.Cut(setup.text, "\n")
		if !strings.Contains(first, " mcp add ") {
			continue
		}
		commands++
		if words, err := shellquote.Split(first); err != nil || !slices.Contains(words, address) {
			t.Errorf("%s: %q splits into %q: %v", setup.client, first, words, err)
		}
	}
	if commands != 4 {
		t.Errorf("%d commands were checked", commands)
	}
}

func TestTheBridgeMayUsePlainHTTPOnlyIfTheAddressDoes(t *testing.T) {
	for address, want := range map[string]bool{"http://behalf.lan/mcp": true, "https://behalf.example/mcp": false} {
		if got := strings.Contains(mcpRemote(address), "--allow-http"); got != want {
			t.Errorf("%s: --allow-http is %v", address, got)
		}
	}
}
