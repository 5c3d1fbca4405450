package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/rawjson"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

const (
	proxyPassword = "proxy-password-1"
	proxySettings = "Listen 127.0.0.1\nPort %s\nBasicAuth gateway " + proxyPassword + `
LogLevel Connect
LogFile "%[2]s/log"
Filter "%[2]s/hosts"
FilterDefaultDeny Yes
`
)

// proxiedName is loopback by a name that needs no DNS. Only in lower case is it exempt from the proxy.
var proxiedName = strings.NewReplacer("127.0.0.1", "LocalHost").Replace

// tinyproxy is the real program, with a password.
type tinyproxy struct {
	t       *testing.T
	address string
	folder  string
}

// startTinyproxy starts a proxy that leads only to one host.
func startTinyproxy(t *testing.T, allowed string) *tinyproxy {
	t.Helper()
	program, err := exec.LookPath("tinyproxy")
	if err != nil {
		Missing(t, "tinyproxy")
	}
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	Must(t, err)
	p := &tinyproxy{t: t, address: listener.Addr().String(), folder: t.TempDir()}
	Must(t, listener.Close())
	_, port, _ := strings.Cut(p.address, ":")
	settings := filepath.Join(p.folder, "settings")
	Must(t, os.WriteFile(settings, fmt.Appendf(nil, proxySettings, port, p.folder), 0o600))
	Must(t, os.WriteFile(filepath.Join(p.folder, "hosts"), []byte("^"+allowed+"$\n"), 0o600))
	command := exec.CommandContext(t.Context(), program, "-d", "-c", settings)
	Must(t, command.Start())
	t.Cleanup(func() { _ = command.Wait() }) // the test's end kills it
	Eventually(t, "tinyproxy listens", func() bool {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", p.address)
		return err == nil && conn.Close() == nil
	})
	return p
}

func (p *tinyproxy) variables(password string) []string {
	proxy := "http://gateway:" + password + "@" + p.address
	return []string{"HTTP_PROXY=" + proxy, "HTTPS_PROXY=" + proxy, "NO_PROXY=", "no_proxy="}
}

// carried counts the requests and tunnels to a URL's host and port.
func (p *tinyproxy) carried(address string) int {
	target, err := url.Parse(address)
	Must(p.t, err)
	log, err := os.ReadFile(filepath.Join(p.folder, "log"))
	Must(p.t, err)
	return strings.Count(string(log), target.Host+" ") + strings.Count(string(log), target.Host+"/")
}

// behindTLS serves what is at an address under the authority's certificate, by the proxied name.
func behindTLS(t *testing.T, authority *upstreamtest.Authority, address string) string {
	t.Helper()
	target, err := url.Parse(address)
	Must(t, err)
	front := authority.Serve(upstreamtest.ProxyTo(t, "http://"+target.Host), time.Now().Add(time.Hour))
	return proxiedName(front.URL) + target.Path
}

func writeAuthority(t *testing.T, authority *upstreamtest.Authority) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "root.pem")
	Must(t, os.WriteFile(path, []byte(authority.PEM), 0o600))
	return path
}

var pingAPI = map[string]string{
	"/ping":  `{"answer":"pong"}`,
	"/token": `{"access_token":"a-token-for-the-client","token_type":"Bearer"}`,
	"/openapi.json": `{"openapi":"3.0.3","info":{"title":"Ping","version":"1"},
		"paths":{"/ping":{"get":{"operationId":"ping","responses":{"200":{"description":"Pong"}}}}}}`,
}

func servePingAPI(t *testing.T, authority *upstreamtest.Authority) (address string) {
	t.Helper()
	return proxiedName(authority.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, pingAPI[r.URL.Path])
	}), time.Now().Add(time.Hour)).URL)
}

func TestEveryOutboundRequestTakesTheProxyAndTrustsTheCertificateFile(t *testing.T) {
	t.Parallel()
	proxy, authority := startTinyproxy(t, "localhost"), upstreamtest.NewAuthority(t)
	i := install(t)
	i.env = append(i.env, proxy.variables(proxyPassword)...)
	i.env = append(i.env, "SSL_CERT_FILE="+writeAuthority(t, authority))
	s := i.demo()
	app := &App{T: t, URL: s.url}
	admin, editor := app.SignIn("admin"), s.client(s.token("editor", "agent"))
	through := func(what, address string, act func()) {
		t.Helper()
		before := proxy.carried(address)
		act()
		Equal(t, what+" went through the proxy", proxy.carried(address) > before, true)
	}

	for name, kind := range map[string]upstreamtest.Options{"legacy": {SSE: true}, "modern": {Modern: true}, "sse": {OnlySSE: true}} {
		plain, secured := upstreamtest.NewHTTP(t, kind), upstreamtest.NewHTTP(t, kind)
		for name, address := range map[string]string{name: proxiedName(plain.URL), name + "tls": behindTLS(t, authority, secured.URL)} {
			through(name, address, func() {
				Contains(t, s.feed(localServer(name, "url: '"+address+"'"), "apply", "-"), "tools accepted")
			})
			for range 3 {
				Equal(t, name+": a write", editor.Call(name+"_write", `{"a":1}`).Text(), `{"a":1}`)
			}
		}
		Equal(t, name+": calls", len(plain.Calls())+len(secured.Calls()), 6)
		Equal(t, name+": the proxy is named in a call", strings.Contains(plain.Calls()[0].Header.Get("Via"), "tinyproxy"), true)
		Lacks(t, fmt.Sprint(plain.Calls(), secured.Calls()), "Proxy-Authorization")
	}

	document, api := servePingAPI(t, authority)+"/openapi.json", servePingAPI(t, authority)
	through("an API's document", document, func() {
		s.feed(localServer("api", fmt.Sprintf("kind: openapi, spec: %q, url: %q", document, api)), "apply", "-")
	})
	through("an API's call", api, func() { Contains(t, editor.Call("api_ping", `{}`).Text(), "pong") })

	receiver := NewReceiver(t)
	webhook := behindTLS(t, authority, receiver.URL)
	s.feed(fmt.Sprintf("webhooks: [{name: chat, url: %q, secret: %s}]", webhook, WebhookSecret), "apply", "-")
	through("a webhook", webhook, func() { admin.Press("/settings/notifications", "Send a test") })
	Equal(t, "posts", len(receiver.Posts()) > 0, true)

	model := NewModel(t)
	model.URL = behindTLS(t, authority, model.URL)
	model.Then(Says("Hello"))
	s.feed(model.Settings(), "apply", "-")
	through("the model's request", model.URL, func() {
		admin.Press("/assistant", "Send", "message", "Hi")
		Eventually(t, "the model is asked", func() bool { return len(model.Requests()) > 0 })
	})

	tokens := servePingAPI(t, authority) + "/token"
	guarded := upstreamtest.NewHTTP(t, upstreamtest.Options{})
	identity := fmt.Sprintf("{mode: client_credentials, token_url: %q, client_id: behalf, client_secret: %s}", tokens, IssuerSecret)
	through("a connection's OAuth", tokens, func() {
		s.feed(localServer("guarded", fmt.Sprintf("url: %q, identity: %s", guarded.URL, identity)), "apply", "-")
		Contains(t, editor.Call("guarded_env", `{}`).Text(), "Authorization")
	})

	issuer := NewIssuer(t)
	issuer.Name = behindTLS(t, authority, issuer.URL)
	s.feed(IssuerSecret+"\n", "sso", "set", "--issuer", issuer.Name, "--client-id", IssuerClient)
	through("sign-on", issuer.Name, func() { issuer.SignOn(app, Person("admin@example.com")) })

	// What the operator did not set is judged first, so the proxy never hears of it.
	private := servePingAPI(t, authority)
	Contains(t, admin.Get("/oauth/authorize?client_id="+url.QueryEscape(private+"/client.json")).Words(), "not at a public address")
	Equal(t, "requests for a private address", proxy.carried(private), 0)

	local := upstreamtest.NewStdio(t, upstreamtest.Options{})
	s.feed(localServer("local", "command: "+string(rawjson.Must(local.Command))), "apply", "-")
	inherited := editor.Call("local_env", `{}`).Text()
	Contains(t, inherited, "HTTPS_PROXY=http://", proxy.address, "NODE_EXTRA_CA_CERTS=")
	Lacks(t, inherited+admin.Get("/connections/local").Words()+s.log.String(), proxyPassword)
}

func TestAConnectionsAuthorityHoldsThroughTheProxyAndForItAlone(t *testing.T) {
	t.Parallel()
	proxy, authority := startTinyproxy(t, "localhost"), upstreamtest.NewAuthority(t)
	i := install(t)
	i.env = append(i.env, proxy.variables(proxyPassword)...)
	s := i.demo()
	address := behindTLS(t, authority, upstreamtest.NewHTTP(t, upstreamtest.Options{}).URL)
	s.feed(localServer("crm", fmt.Sprintf("url: %q, ca: %q", address, writeAuthority(t, authority))), "apply", "-")
	Equal(t, "a call", s.client(s.token("editor", "agent")).Call("crm_echo", `{}`).Code(), "ok")
	Equal(t, "through the proxy", proxy.carried(address) > 0, true)
	api := servePingAPI(t, authority)
	settings := fmt.Sprintf("kind: openapi, spec: %q, url: %q, ca: %q", api+"/openapi.json", api, writeAuthority(t, authority))
	s.feed(localServer("api", settings), "apply", "-")
	Contains(t, s.client(s.token("editor", "script")).Call("api_ping", `{}`).Text(), "pong")
	_, problem, _ := s.try(localServer("other", fmt.Sprintf("url: %q", address)), "apply", "-")
	Contains(t, problem, "certificate is not trusted")
}

func TestAProxysRefusalIsExplained(t *testing.T) {
	t.Parallel()
	open, closed := startTinyproxy(t, "localhost"), startTinyproxy(t, "nothing")
	upstream, down := upstreamtest.NewHTTP(t, upstreamtest.Options{}), upstreamtest.NewHTTP(t, upstreamtest.Options{})
	down.Down()
	gone := &tinyproxy{address: strings.TrimSuffix(strings.TrimPrefix(down.URL, "http://"), "/mcp")}
	s := install(t).demo()
	apply := func(variables []string, address string) string {
		i := *s.installation
		i.env = slices.Concat(i.env, variables)
		output, problem, _ := i.try(localServer("crm", "url: '"+proxiedName(address)+"'"), "apply", "-")
		return output + problem
	}
	for _, test := range []struct {
		variables     []string
		address, want string
	}{
		{open.variables("wrong-password"), upstream.URL, "password in HTTP_PROXY"},
		{closed.variables(proxyPassword), upstream.URL, "NO_PROXY"},
		{open.variables(proxyPassword), down.URL, "could not reach"},
		{gone.variables(proxyPassword), upstream.URL, "the proxy could not be reached"},
	} {
		for _, scheme := range []string{"http:", "https:"} {
			said := apply(test.variables, strings.Replace(test.address, "http:", scheme, 1))
			t.Log(said)
			Contains(t, said, "proxy", test.want)
			Lacks(t, said, "<", proxyPassword, "wrong-password")
		}
	}
	Equal(t, "requests that arrived", upstream.Requests(), 0)
	Contains(t, apply(append(closed.variables(proxyPassword), "NO_PROXY=localhost"), upstream.URL), "tools accepted")

	i := install(t)
	i.env = append(i.env, "HTTPS_PROXY=http://gateway:100%@"+open.address)
	Contains(t, i.fail("", "serve", "--listen", "127.0.0.1:0"), "HTTPS_PROXY must be of the form")
}
