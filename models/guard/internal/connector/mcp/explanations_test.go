package mcp_test

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models/guard/internal/connector/mcp"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
)

const errorPage = "<!DOCTYPE html>\n<html><head><title>Acme &amp; Co</title></head>\n<body><pre>Sorry</pre></body></html>"

// explains checks what a manager is told of a connection that fails. An agent is told no address.
func (c *client) explains(want ...string) {
	c.t.Helper()
	err := c.fails("write", "", "")
	c.t.Log(err.Detail)
	contains(c.t, err.Detail, want...)
	equal(c.t, "markup in "+err.Detail, strings.ContainsAny(err.Detail+err.Message, "<>"), false)
	equal(c.t, "an address in "+err.Message, strings.Contains(err.Message, "127.0.0.1"), false)
	equal(c.t, "MayHaveRun", err.MayHaveRun, false)
}

func TestAnAnswerThatIsNotMCPIsExplained(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		status     int
		body, want string
	}{
		{401, errorPage, "check the connection's headers or identity"},
		{401, `{"error":"invalid_token","error_description":"It has expired"}`, "It said: It has expired"},
		{403, errorPage, "check the credential's rights"},
		{404, errorPage, "check the URL's path; an MCP server's usually ends in /mcp or /sse. It said: Acme & Co"},
		{405, "", "check the URL's path"},
		{429, "slow down", "try again later"},
		{500, "Proxy error: " + errorPage, "see its log"},
		{502, errorPage, "a gateway in front of it"},
		{502, `{"message":"<h1>Bad gateway</h1>"}`, "a gateway in front of it"},
		{200, errorPage, "a web page: if that is a sign-in page"},
		{200, `{"status":"ok"}`, "check the URL's path"},
		{204, "", "with nothing: check the URL's path"},
		{302, "", "no address to go to"},
	} {
		clientOf(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(test.status)
			_, _ = io.WriteString(w, test.body)
		}).explains(test.want)
	}
}

func TestARedirectThatLeadsToNoServerIsExplained(t *testing.T) {
	t.Parallel()
	clientOf(t, http.RedirectHandler("/mcp", http.StatusTemporaryRedirect).ServeHTTP).explains("does not take the request either")
	clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/login" {
			http.Redirect(w, r, "/login", http.StatusFound)
			return
		}
		_, _ = io.WriteString(w, errorPage)
	}).explains("after a redirect to /login", "give the connection a credential")
}

func TestAPageShowsNoSecret(t *testing.T) {
	t.Parallel()
	const secret = "a-long-and-secret-key"
	c := clientOf(t, func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, strings.Repeat("x", 190)+secret, http.StatusForbidden)
	})
	c.target.Mask = strings.NewReplacer(secret, "[masked]").Replace
	c.explains("x[masked]")
}

func TestOnlyTheConnectionsOwnAuthorityIsTrusted(t *testing.T) {
	onEveryHTTPKind(t, func(t *testing.T, kind upstreamtest.Options) {
		behind, authority := newBehind(t, kind), upstreamtest.NewAuthority(t)
		byAddress := authority.Serve(behind.pass, time.Now().Add(time.Hour)).URL
		expired := authority.Serve(behind.pass, time.Date(2020, 1, 2, 0, 0, 0, 0, time.UTC)).URL
		byName := strings.NewReplacer("127.0.0.1", "localhost").Replace
		connect := func(address, ca string) *client {
			target := mcp.Target{URL: address}
			target.Dialling.CA = ca
			return newClient(t, target, mcp.Options{})
		}
		connect(byName(byAddress), "").explains("not trusted", "the connection's ca")
		connect(byName(byAddress), upstreamtest.NewAuthority(t).PEM).explains("not trusted")
		connect(byAddress, authority.PEM).explains("is for another name")
		connect(byName(expired), authority.PEM).explains("expired on 2020-01-02: renew it")
		connect(strings.Replace(byAddress, "https", "http", 1), "").explains("begin the URL with https://")
		connect(strings.Replace(behind.URL, "http", "https", 1), "").explains("begin the URL with http://")
		equal(t, "requests so far", behind.Requests(), 0)
		equal(t, "the result", connect(byName(byAddress), authority.PEM).text("write", "{}"), "{}")
	})
}

func TestAServerThatDoesNotAnswerIsExplained(t *testing.T) {
	t.Parallel()
	down := upstreamtest.NewHTTP(t, upstreamtest.Options{})
	down.Down()
	newClient(t, mcp.Target{URL: down.URL}, mcp.Options{}).explains("refused: check that the server is running")
	clientOf(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }).explains("closed the connection")
	silent := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		peek(r)
		<-r.Context().Done()
	})
	newClient(t, mcp.Target{URL: silent}, mcp.Options{CallTimeout: 50 * time.Millisecond}).explains("no answer came: check")
}

func TestACommandThatDoesNotServeIsExplained(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("the commands are a shell's")
	}
	folder := t.TempDir()
	plain := filepath.Join(folder, "server.js")
	equal(t, "error", os.WriteFile(plain, nil, 0o600), nil)
	for want, command := range map[string][]string{
		"not found on Behalf's PATH: install it":                            {"no-such-server"},
		"or correct the path":                                               {filepath.Join(folder, "missing")},
		"a file that Behalf's user may execute":                             {plain},
		"exit status 3: KEY is not set\nIt ended before it answered: check": {"sh", "-c", "echo KEY is not set >&2; exit 3"},
	} {
		newClient(t, mcp.Target{Command: command}, mcp.Options{}).explains(want)
	}
	listens := mcp.Target{Command: []string{"sh", "-c", "while read -r line; do :; done"}}
	newClient(t, listens, mcp.Options{StartTimeout: 100 * time.Millisecond}).explains("speaks MCP on its standard input")
}
