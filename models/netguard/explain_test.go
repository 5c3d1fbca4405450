package netguard

import (
	"context"
	"errors"
	"net"
	"net/url"
	"strings"
	"syscall"
	"testing"
)

func TestAFailureIsExplainedWithoutItsAddress(t *testing.T) {
	dial := func(err error) error { return &net.OpError{Op: "dial", Err: err} }
	for want, cause := range map[string]error{
		"check its spelling":              dial(&net.DNSError{Name: "hush.example", IsNotFound: true}),
		"the server is running":           dial(syscall.ECONNREFUSED),
		"this network needs HTTPS_PROXY":  dial(context.DeadlineExceeded),
		"--allow-private":                 dial(ErrPrivate),
		"did not answer in time":          context.DeadlineExceeded,
		"the proxy could not be reached":  &net.OpError{Op: "proxyconnect", Err: dial(syscall.ECONNREFUSED)},
		"status 407: the operator puts":   tunnelError{407},
		"status 403: allow this host":     tunnelError{403},
		"status 502: it could not reach":  tunnelError{502},
		"ask for no client certificate":   &net.OpError{Op: "remote error", Err: errors.New("tls: certificate required")},
		"no valid HTTP answer: check the": errors.New(`malformed HTTP response "hush"`),
	} {
		got := Explain(&url.Error{Op: "Post", URL: "https://hush.example", Err: cause})
		if !strings.Contains(got, want) || strings.Contains(got, "hush") {
			t.Errorf("%v is explained as %q, want %q", cause, got, want)
		}
	}
}

func TestGistIsABodysOwnWordsWithoutMarkup(t *testing.T) {
	for body, want := range map[string]string{
		"\ufeff<!DOCTYPE html><title>\n502 Bad &amp; Gateway</title><h1>No</h1>": "502 Bad & Gateway",
		"<h1>No title</h1>":                        "",
		`{"error":{"message":"No such key"}}`:      "No such key",
		`{"message":"Upstream: <b>down</b>"}`:      "Upstream:",
		`{"other":1}`:                              "",
		"Proxy error: <!DOCTYPE html><p>Sorry":     "Proxy error:",
		"the limit must be < 100\n":                "the limit must be < 100",
		"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03": "",
	} {
		if got := Gist([]byte(body)); got != want {
			t.Errorf("the gist of %q is %q, want %q", body, got, want)
		}
	}
}
