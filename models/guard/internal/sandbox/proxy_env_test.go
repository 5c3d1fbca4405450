//go:build unix

package sandbox

import (
	"slices"
	"strings"
	"testing"
)

// No process starts here.
func TestAServerInheritsTheProxyAndTheAuthorities(t *testing.T) {
	for name, value := range map[string]string{
		"HTTPS_PROXY": "http://proxy.example:3128", "http_proxy": "http://proxy.example:3128", "NO_PROXY": ".example",
		"SSL_CERT_FILE": "/company.pem", "NODE_EXTRA_CA_CERTS": "", "BEHALF_TRUSTED_PROXY": "192.0.2.1/32",
	} {
		t.Setenv(name, value)
	}
	server := Server{WorkspaceID: "w", ConnectionID: "c", Home: "h", Command: []string{"sh"}, Unconfined: true}
	server.Env = map[string]string{"HTTP_PROXY": ""}
	run, err := NewHost([]string{t.TempDir()}, nil).Prepare(server)
	must(t, err)
	defer func() { must(t, run.Close()) }()
	for pair, want := range map[string]bool{
		"HTTPS_PROXY=http://proxy.example:3128": true, "NO_PROXY=.example": true, "HTTP_PROXY=": true,
		"SSL_CERT_FILE=/company.pem": true, "NODE_EXTRA_CA_CERTS=/company.pem": true,
		"http_proxy=http://proxy.example:3128": false, "BEHALF_TRUSTED_PROXY=192.0.2.1/32": false,
	} {
		if slices.Contains(run.Cmd.Env, pair) != want {
			t.Errorf("the server has %s: %t", pair, !want)
		}
	}
}

func TestAProxysPasswordIsMaskedInEachSpelling(t *testing.T) {
	t.Setenv("HTTPS_PROXY", "http://gateway:open%40sesame@proxy.example:3128")
	text := proxyMasker().Text("gateway:open%40sesame@proxy.example open@sesame Basic Z2F0ZXdheTpvcGVuQHNlc2FtZQ==")
	if strings.Contains(text, "sesame") || strings.Contains(text, "Z2F0") || !strings.Contains(text, "proxy.example") {
		t.Errorf("masked as %q", text)
	}
}
