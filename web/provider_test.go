package web_test

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/oauth2"

	. "github.com/behalf-gateway/behalf/web/webtest"
)

const clientSecret = "the-secret-of-our-client"

// provider is a scripted OAuth provider of a connection. Its tokens state no lifetime; its refresh tokens work once.
type provider struct {
	providerScript
	URL string
	// While down it answers 503. While distrusted, its systems refuse every token.
	down, distrusted atomic.Bool

	t      *testing.T
	mu     sync.Mutex
	codes  map[string]url.Values
	live   map[string]bool
	issued []string
	grants []url.Values
}

type providerScript struct {
	// issuer is what its metadata calls it, if not its URL. authorizeURL replaces its own.
	issuer, authorizeURL string
	noRefresh            bool
	guardsDocument       bool
	// resource is what a system says after its origin. The default is /mcp.
	resource string
	scope    string // of a system's challenge
	// start starts each server. The default is without TLS.
	start func(http.Handler) *httptest.Server
}

func newProvider(t *testing.T, script providerScript) *provider {
	p := &provider{providerScript: script, t: t, codes: map[string]url.Values{}, live: map[string]bool{}}
	mux := http.NewServeMux()
	mux.HandleFunc("/.well-known/oauth-authorization-server", func(w http.ResponseWriter, _ *http.Request) {
		sendJSON(w, http.StatusOK, Claims{
			"issuer": cmp.Or(p.issuer, p.URL), "authorization_endpoint": cmp.Or(p.authorizeURL, p.URL+"/authorize"),
			"token_endpoint": p.URL + "/token", "registration_endpoint": p.URL + "/register",
		})
	})
	mux.HandleFunc("/register", func(w http.ResponseWriter, _ *http.Request) {
		sendJSON(w, http.StatusCreated, Claims{"client_id": "registered"})
	})
	mux.HandleFunc("/token", p.token)
	p.URL = p.serve(mux)
	return p
}

func (p *provider) serve(handler http.Handler) string {
	start := httptest.NewServer
	if p.start != nil {
		start = p.start
	}
	server := start(handler)
	p.t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

func sendJSON(w http.ResponseWriter, status int, body Claims) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func (p *provider) token(w http.ResponseWriter, r *http.Request) {
	if p.down.Load() {
		http.Error(w, "<html><body>Maintenance</body></html>", http.StatusServiceUnavailable)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	grant := r.FormValue("grant_type")
	p.grants = append(p.grants, r.PostForm)
	_, secret, _ := r.BasicAuth()
	challenge := oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier"))
	switch {
	case grant == "client_credentials" && secret != clientSecret:
		sendJSON(w, http.StatusUnauthorized, Claims{"error": "invalid_client", "error_description": "not " + secret})
		return
	case grant == "authorization_code" && p.codes[r.FormValue("code")].Get("code_challenge") != challenge,
		grant == "refresh_token" && !p.live[r.FormValue("refresh_token")]:
		sendJSON(w, http.StatusBadRequest, Claims{"error": "invalid_grant"})
		return
	}
	delete(p.live, r.FormValue("refresh_token"))
	answer := Claims{"access_token": p.issue("access-"), "token_type": "Bearer"}
	if grant != "client_credentials" && !p.noRefresh {
		answer["refresh_token"] = p.issue("refresh-")
	}
	sendJSON(w, http.StatusOK, answer)
}

func (p *provider) issue(prefix string) string {
	token := prefix + rand.Text()
	p.live[token] = true
	p.issued = append(p.issued, token)
	return token
}

// end ends the tokens with this prefix.
func (p *provider) end(prefix string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for token := range p.live {
		p.live[token] = p.live[token] && !strings.HasPrefix(token, prefix)
	}
}

func (p *provider) tokens() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.issued)
}

// asked returns the requests for a token with one type of grant.
func (p *provider) asked(grant string) []url.Values {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.grants), func(form url.Values) bool { return form.Get("grant_type") != grant })
}

func (p *provider) accepts(r *http.Request) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.live[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")] && !p.distrusted.Load()
}

// protect returns an origin that passes on to the system's only the requests with a live token.
func (p *provider) protect(system string) (origin string) {
	return p.protectHandler(proxyTo(p.t, system))
}

// proxyTo passes requests on to the origin of an address.
func proxyTo(t *testing.T, address string) http.Handler {
	target, err := url.Parse(address)
	Must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: target.Scheme, Host: target.Host})
	proxy.ErrorLog = log.New(io.Discard, "", 0) // a caller who hangs up
	return proxy
}

func (p *provider) protectHandler(system http.Handler) (origin string) {
	origin = p.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/about":
			resource := origin + cmp.Or(p.resource, "/mcp")
			sendJSON(w, http.StatusOK, Claims{
				"resource": resource, "authorization_servers": []string{p.URL}, "scopes_supported": []string{"everything"},
			})
		case r.URL.Path == "/spec.yaml" && !p.guardsDocument || p.accepts(r):
			system.ServeHTTP(w, r)
		default:
			w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer resource_metadata="%s/about", scope=%q`, origin, p.scope))
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	return origin
}

// signIn connects an account, and returns what the provider was asked and the words of the last page.
func (p *provider) signIn(v *Visitor, connection string) (asked url.Values, words string) {
	asked = toProvider(v, connection).Query()
	code := rand.Text()
	p.mu.Lock()
	p.codes[code] = asked
	p.mu.Unlock()
	back := strings.TrimPrefix(asked.Get("redirect_uri"), v.URL) + "?code=" + code + "&state=" + asked.Get("state")
	page := v.Get(back)
	if page.Status == http.StatusSeeOther {
		page = v.Follow(page)
	}
	return asked, page.Words()
}

// asClient is the identity with which a connection gets tokens of its own.
func (p *provider) asClient(secret string) string {
	const identity = "identity: {mode: client_credentials, token_url: %s/token, client_id: ours, client_secret: %q, scopes: [read, write]}"
	return fmt.Sprintf(identity, p.URL, secret)
}
