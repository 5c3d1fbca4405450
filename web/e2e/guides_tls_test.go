package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http"
	"net/http/cookiejar"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/sso"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// visitorsAddress is on loopback, but is not the proxy's.
const visitorsAddress = "127.0.0.2"

func putItBehindTLS(g *guide) {
	t := g.t
	needPrograms(t, "caddy")
	provider, authority := startGitea(t), upstreamtest.NewAuthority(t)
	provider.addUser("boss", "--email", "admin@example.com")
	provider.addUser("stranger")
	token := g.token("admin", "My editor")
	site := "localhost:" + g.freePort()
	clientID, secret := provider.oauthApp("https://" + site + sso.CallbackPath)
	certificate, key := g.writeCertificate(authority)
	g.alias("behalf.example.com", site)
	g.alias("203.0.113.7", visitorsAddress)
	g.set("BIND", "127.0.0.1")
	g.set("CERT", certificate)
	g.set("KEY", key)
	g.set("BACKEND", strings.TrimPrefix(g.server.url, "http://"))
	g.set("ISSUER", provider.url)
	g.set("CLIENT_ID", clientID)
	g.setEnv("CURL_CA_BUNDLE", writeAuthority(t, authority))
	g.setEnv("BEHALF_SSO_CLIENT_SECRET", secret)

	g.runTo("SITE=")
	Must(t, g.server.stop(os.Interrupt))
	behalf := g.leaveRunning("behalf serve")
	Eventually(t, "Behalf serves", func() bool { return strings.Contains(behalf.output.String(), "serving") })
	g.runTo("Caddyfile")
	caddy := g.leaveRunning("caddy run")
	Eventually(t, "Caddy serves", func() bool { return strings.Contains(caddy.output.String(), "serving initial") })
	g.runTo("sso set")

	visit := func() *Visitor { return g.visitorOver(authority, "https://"+site) }
	signIn := func(v *Visitor) int {
		return v.Press("/login", "Sign in", "email", "admin@example.com", "password", Password).Status
	}
	byPassword := visit()
	Equal(t, "signing in by password", signIn(byPassword), http.StatusSeeOther)
	Contains(t, byPassword.Press("/settings/sign-on", "Turn passwords off").Words(), "to prove that you can")
	Equal(t, "a password after that refusal", signIn(visit()), http.StatusSeeOther)

	Equal(t, "a stranger signs on", provider.signOn(visit(), "stranger").Status, http.StatusForbidden)
	admin := visit()
	Contains(t, admin.Get("/login").Words(), "Continue with Company account")
	admin.Follow(provider.signOn(admin, "boss"))
	admin.Follow(admin.Press("/settings/sign-on", "Turn passwords off"))
	Lacks(t, visit().Get("/login").Body, `type="password"`)
	Equal(t, "the session that began with a password", byPassword.Get("/members").Status, http.StatusSeeOther)
	Equal(t, "the session that began with sign-on", admin.Get("/members").Status, http.StatusOK)
	g.runTo("user.sign_in")
	g.setEnv("SSL_CERT_FILE", writeAuthority(t, authority))
	Contains(t, g.runTo("behalf doctor"), "https://"+site)

	agent := visit()
	agent.Header.Set("Authorization", "Bearer "+token)
	const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"whoami"}}`
	Contains(t, agent.Do(http.MethodPost, "/mcp", "application/json", call).Body, "admin@example.com")

	g.runTo("passwords on")
	Equal(t, "the way back in", signIn(visit()), http.StatusSeeOther)
	g.runTo("sso off")
	Lacks(t, visit().Get("/login").Words(), "Continue with")
}

func (g *guide) freePort() string {
	listener, err := new(net.ListenConfig).Listen(g.t.Context(), "tcp", "127.0.0.1:0")
	Must(g.t, err)
	Must(g.t, listener.Close())
	_, port, err := net.SplitHostPort(listener.Addr().String())
	Must(g.t, err)
	return port
}

// writeCertificate returns the files of a certificate for localhost, and of its key.
func (g *guide) writeCertificate(authority *upstreamtest.Authority) (certificate, key string) {
	issued := authority.Serve(http.NotFoundHandler(), time.Now().Add(time.Hour)).TLS.Certificates[0]
	private, err := x509.MarshalPKCS8PrivateKey(issued.PrivateKey)
	Must(g.t, err)
	write := func(name, kind string, content []byte) string {
		path := filepath.Join(g.home, name)
		Must(g.t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content}), 0o600))
		return path
	}
	return write("certificate.pem", "CERTIFICATE", issued.Certificate[0]), write("key.pem", "PRIVATE KEY", private)
}

// visitorOver is a new browser at visitorsAddress that trusts the authority.
func (g *guide) visitorOver(authority *upstreamtest.Authority, url string) *Visitor {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(authority.PEM))
	dialer := &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(visitorsAddress)}}
	transport := &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: roots}, DialContext: dialer.DialContext, DisableKeepAlives: true,
	}
	return newVisitor(g.t, url, transport)
}

func newVisitor(t T, url string, transport http.RoundTripper) *Visitor {
	jar, err := cookiejar.New(nil)
	Must(t, err)
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	client := &http.Client{Transport: transport, Jar: jar, CheckRedirect: stay}
	return &Visitor{T: t, URL: url, HTTP: client, Header: http.Header{}}
}

// signOn takes a visitor to Gitea, where the user agrees, and returns Behalf's answer when they come back.
func (g *gitea) signOn(v *Visitor, name string) Response {
	g.t.Helper()
	there := newVisitor(g.t, g.url, &http.Transport{DisableKeepAlives: true})
	there.Header.Set(giteaUserHeader, name)
	address := v.Get("/login/sso").Header.Get("Location")
	agreed := there.Press(strings.TrimPrefix(address, g.url), "Authorize Application")
	return v.Get(strings.TrimPrefix(agreed.Header.Get("Location"), v.URL))
}
