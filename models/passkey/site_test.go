package passkey

import (
	"strings"
	"testing"
)

func TestPasskeysNeedAHostNameAndHTTPS(t *testing.T) {
	for address, advice := range map[string]string{
		"https://behalf.example.com":      "",
		"https://behalf.example.com:8443": "",
		"http://localhost:8080":           "",
		"http://behalf.localhost":         "",
		"http://behalf.example.com":       "--public-url https://",
		"https://10.0.0.7":                "--public-url https://",
		"http://127.0.0.1:9000":           "--public-url http://localhost:9000",
		"http://[::1]:9000":               "--public-url http://localhost:9000",
		"":                                "--public-url https://",
	} {
		err := NewSite(address).Usable()
		if (err == nil) != (advice == "") || err != nil && !strings.Contains(err.Error(), advice) {
			t.Errorf("%q: got %v, want %q", address, err, advice)
		}
	}
}
