package personal

import (
	"net/url"
	"strings"
	"testing"
)

func TestAResourceMustBeTheAddressOrLieAboveIt(t *testing.T) {
	t.Parallel()
	address, _ := url.Parse("https://a.example.com/team/mcp?key=1")
	for resource, want := range map[string]bool{
		"https://a.example.com/team/mcp":      true,
		"https://a.example.com/team/mcp/":     true,
		"https://a.example.com/team/mcp?x=2":  true,
		"https://A.example.com:443/team":      true,
		"https://a.example.com":               true,
		"https://a.example.com/te":            false,
		"https://a.example.com/team/mcp/deep": false,
		"https://a.example.com:8443/team/mcp": false,
		"http://a.example.com/team/mcp":       false,
		"https://b.example.com/team/mcp":      false,
		"":                                    false,
	} {
		if got := covers(resource, address); got != want {
			t.Errorf("%q: got %t", resource, got)
		}
	}
}

func TestSecretsGoInTheClearOnlyWhereTheConnectionAlreadyDoes(t *testing.T) {
	t.Parallel()
	for address, want := range map[string]bool{
		"https://id.example.com/token":       true,
		"http://127.0.0.1:9000/token":        true,
		"http://[::1]/token":                 true,
		"http://inside:9000/token":           true,
		"http://secure.example.com/token":    false,
		"http://localhost.example.com/token": false,
		"javascript://inside/%0aalert(1)":    false,
		"/token":                             false,
	} {
		if got := isProtected(address, "http://inside/mcp", "https://secure.example.com"); got != want {
			t.Errorf("%q: got %t", address, got)
		}
	}
}

func TestWhereAnIssuerWithAPathMayPublish(t *testing.T) {
	t.Parallel()
	issuer, _ := url.Parse("https://id.example.com/realms/a/")
	const want = `https://id.example.com/.well-known/oauth-authorization-server/realms/a
https://id.example.com/.well-known/openid-configuration/realms/a
https://id.example.com/realms/a/.well-known/openid-configuration
https://id.example.com/realms/a/.well-known/oauth-authorization-server`
	if got := strings.Join(serverMetadataURLs(issuer), "\n"); got != want {
		t.Errorf("got:\n%s", got)
	}
}
