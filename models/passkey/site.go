// Package passkey keeps members' passkeys, and checks what is signed with them.
//
// Site asks a user's key to sign a statement, and verifies the answer. Keeper builds on that: it signs people in,
// and adds or removes a key only on a Proof that its owner is there, since a browser session may be an agent's.
package passkey

import (
	"cmp"
	"net/netip"
	"net/url"
	"strings"

	"github.com/go-webauthn/webauthn/protocol"

	"github.com/behalf-gateway/behalf/models"
)

// Site is the server as browsers know it. A passkey works only under the host name that it was made for.
type Site struct {
	origin, host string
	problem      error
}

// NewSite returns the site at the server's base URL.
func NewSite(baseURL string) *Site {
	address, err := url.Parse(strings.ToLower(baseURL))
	if err != nil {
		address = new(url.URL)
	}
	site := &Site{origin: address.Scheme + "://" + address.Host, host: address.Hostname()}
	if !allowsPasskeys(address) {
		site.problem = models.Conflict("passkeys need a host name, and HTTPS unless that is localhost, "+
			"but this server is at %s: the operator can start it with --public-url %s", baseURL, example(address))
	}
	return site
}

func allowsPasskeys(address *url.URL) bool {
	host := address.Hostname()
	isLocal := host == "localhost" || strings.HasSuffix(host, ".localhost")
	return protocol.ValidateRPID(host) == nil && (address.Scheme == "https" || isLocal)
}

// example is an address that would do in place of this one.
func example(address *url.URL) string {
	if ip, err := netip.ParseAddr(address.Hostname()); err == nil && ip.IsLoopback() {
		return "http://localhost:" + cmp.Or(address.Port(), "80")
	}
	return "https://behalf.example.com"
}

// Usable says why browsers offer no passkeys at this address, and what the operator changes. It is nil if they do.
func (s *Site) Usable() error { return s.problem }

// Obstacle is the text of Usable, or "".
func (s *Site) Obstacle() string {
	if s.problem == nil {
		return ""
	}
	return s.problem.Error()
}

// Accepts reports whether the key was made for this site.
func (s *Site) Accepts(key *Key) bool { return s.problem == nil && key.Host == s.host }
