package doctor

import (
	"cmp"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/passkey"
	"github.com/behalf-gateway/behalf/models/policy"
)

// certificateNotice is less than the third of its life at which a certificate of 45 days is renewed.
const certificateNotice = 10 * 24 * time.Hour

const oneThrottle = "so everyone shares one address, and one person's failed sign-ins can throttle all."

// presence is whether a server is running.
type presence int

const (
	unknown presence = iota
	stopped
	running
)

type addressFacts struct {
	chosen
	Presence presence
	// LastBeat is zero if no server ever ran.
	LastBeat time.Time
	// Said is nil unless the server answered at some address.
	Said *testimony
	// Public is nil without a public URL.
	Public *visit
	Now    time.Time
}

func (f addressFacts) findings() []Finding {
	findings := []Finding{f.liveness()}
	findings = append(findings, f.exposure()...)
	if f.Public == nil || f.Public.Said == nil {
		findings = append(findings, f.noticedProxy()...)
	}
	if f.Public == nil {
		return findings
	}
	findings = append(findings, f.destination())
	if end := f.Public.CertificateEnd; !end.IsZero() && end.Sub(f.Now) < certificateNotice {
		day := end.UTC().Format(time.DateOnly)
		findings = append(findings, found(Warning, "The certificate of %s expires on %s.", f.PublicURL, day).
			fix("Renew it at the proxy, or check that it renews by itself."))
	}
	if f.Public.Said != nil {
		findings = append(findings, f.proxy(*f.Public.Said)...)
	}
	return findings
}

func (f addressFacts) liveness() Finding {
	switch {
	case f.Presence == unknown:
		return found(CannotTell, "Whether a server is running is not known, since the database cannot be used.").
			fix(seeDatabase)
	case f.Presence == stopped && f.LastBeat.IsZero():
		return found(Warning, "The server is not running, and has never run here.").fix("Start it.").
			line("behalf serve")
	case f.Presence == stopped:
		return found(Warning, "The server is not running. It was last seen %s.", ago(f.LastBeat, f.Now)).
			fix("Start it with `behalf serve` and its usual flags.")
	case f.Said != nil && f.Said.Problem != "":
		return found(Fault, "The server is running, but fails /healthz: %s.", f.Said.Problem).
			fix("Read the server's log for the cause. Mend it, and restart the server if it is still failing.")
	case f.Said == nil:
		return found(OK, "The server is running, by its heartbeat in the database. It did not answer this shell.")
	}
	return found(OK, "The server is running.")
}

func isLoopback(host string) bool {
	return host == "localhost" || strings.HasSuffix(host, ".localhost") || net.ParseIP(host).IsLoopback()
}

// exposure needs only the settings.
func (f addressFacts) exposure() []Finding {
	const behindTLS = "Put a proxy that ends TLS in front of it, and start the server with the proxy's address:"
	const example = "--public-url https://behalf.example.com"
	listenHost, _, _ := net.SplitHostPort(f.Listen)
	public, err := url.Parse(f.PublicURL)
	switch {
	case f.BaseURL() == "":
		return []Finding{found(CannotTell, "The server's address is not known.").
			fix("Start the server once, or give doctor its --listen or --public-url.")}
	case f.PublicURL == "" && isLoopback(listenHost):
		return []Finding{found(OK, "It listens on %s with no public URL, so its links work on this machine only.",
			f.Listen)}
	case f.PublicURL == "":
		const text = "It listens on %s, beyond this machine, with no public URL. Its links and sign-ins lead to %s, " +
			"without TLS, and it answers to no host name."
		return []Finding{found(Fault, text, f.Listen, f.BaseURL()).fix(behindTLS).line(example)}
	case err == nil && public.Scheme == "http" && !isLoopback(public.Hostname()):
		const text = "%s is plain HTTP. Passwords and tokens travel unencrypted, and clients may refuse to sign in."
		return []Finding{found(Fault, text, f.PublicURL).fix(behindTLS).line(example)}
	}
	return nil
}

// destination says where the public URL leads.
func (f addressFacts) destination() Finding {
	seen, address := f.Public, f.PublicURL
	target := cmp.Or(f.listenURL(), "the server's --listen address")
	lacksServer := seen.IsDown || seen.Status >= http.StatusBadGateway && seen.Status <= http.StatusGatewayTimeout
	switch {
	case seen.Failure != "" && (f.Presence == running || !seen.IsDown):
		cause, advice, _ := strings.Cut(seen.Failure, ": ")
		silent := found(Fault, "%s gets no answer from here: %s.", address, cause)
		if seen.IsDown {
			return silent.fix("Correct --public-url, or start a proxy there that passes all on to %s.", target)
		}
		return silent.fix("%s", models.Sentence(cmp.Or(advice, "check --public-url, and the proxy")))
	case f.Presence != running && lacksServer:
		return found(CannotTell, "Where %s leads shows only while the server runs.", address).
			fix("Start the server, and run doctor again.")
	case f.Presence == unknown:
		return found(CannotTell, "%s answers, but it takes the database to know whether that is this installation.",
			address).
			fix(seeDatabase)
	case seen.Said == nil:
		return found(Fault, "%s does not lead to this installation: something else answers there, with HTTP %d.",
			address, seen.Status).
			fix("Correct --public-url, or have the proxy pass all on to %s, with no sign-in of its own.", target)
	case f.server != nil && f.server.PublicURL != address:
		return found(Warning, "%s leads to this installation, but the running server is at %s.", address,
			f.server.BaseURL()).
			fix("Restart the server with:").line("--public-url " + address)
	case seen.Discovery != "":
		return found(Fault, "%s leads to this installation, but clients cannot sign in: %s.", address, seen.Discovery).
			fix("Have the proxy pass /.well-known/ on to %s, with the Host header unchanged.", target)
	}
	return found(OK, "%s leads to this installation, and serves the documents that clients sign in by.", address)
}

// proxy judges the doctor's own request, as it reached the server through the public URL.
func (f addressFacts) proxy(said testimony) (findings []Finding) {
	public, _ := url.Parse(f.PublicURL) // it has been fetched
	if host := (&url.URL{Host: said.Host}).Hostname(); !strings.EqualFold(host, public.Hostname()) {
		const text = "The proxy replaces the Host header with %s, so Behalf cannot refuse requests for other names."
		findings = append(findings, found(Warning, text, said.Host).
			fix("Have the proxy pass Host on unchanged. In nginx:").line("proxy_set_header Host $host;"))
	}
	untrusted := f.untrustedProxies(said)
	switch {
	case said.ForwardedFor == "" && public.Scheme == "https":
		return append(findings, found(Warning, "The proxy sends no X-Forwarded-For, %s", oneThrottle).
			fix("Have the proxy send it, and name the proxy in --trusted-proxy. In nginx:").
			line("proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;"))
	case said.ForwardedFor == "":
		return findings
	case untrusted != nil:
		return append(findings,
			found(Warning, "X-Forwarded-For comes from a proxy that is not trusted, %s", oneThrottle).
				fix("Start the server with:").
				line("--trusted-proxy "+joinPrefixes(slices.Concat(f.TrustedProxies, untrusted))))
	}
	return append(findings, found(OK, "The proxy is trusted, so each visitor is throttled by their own address."))
}

// noticedProxy goes by others' requests, where the doctor's own did not come through a proxy.
func (f addressFacts) noticedProxy() []Finding {
	if f.Said == nil || !f.Said.Forwarder.IsValid() {
		return nil
	}
	ip := f.Said.Forwarder
	if slices.ContainsFunc(f.TrustedProxies, func(prefix netip.Prefix) bool { return prefix.Contains(ip) }) {
		return nil
	}
	trusted := append(slices.Clone(f.TrustedProxies), netip.PrefixFrom(ip, ip.BitLen()))
	return []Finding{found(Warning, "X-Forwarded-For has come from %s, which is not trusted, %s", ip, oneThrottle).
		fix("If that is your proxy, start the server with its --public-url, and with:").
		line("--trusted-proxy " + joinPrefixes(trusted))}
}

// untrustedProxies looks at all that passed the request on. The first address in the header is the doctor's own.
func (f addressFacts) untrustedProxies(said testimony) (untrusted []netip.Prefix) {
	peer, _, _ := net.SplitHostPort(said.Peer)
	for _, hop := range append(strings.Split(said.ForwardedFor, ",")[1:], peer) {
		ip, err := netip.ParseAddr(strings.TrimSpace(hop))
		ip = ip.WithZone("").Unmap()
		holds := func(prefix netip.Prefix) bool { return prefix.Contains(ip) }
		if err == nil && !slices.ContainsFunc(slices.Concat(f.TrustedProxies, untrusted), holds) {
			untrusted = append(untrusted, netip.PrefixFrom(ip, ip.BitLen()))
		}
	}
	return untrusted
}

func joinPrefixes(prefixes []netip.Prefix) string {
	texts := make([]string, len(prefixes))
	for i, prefix := range prefixes {
		texts[i] = prefix.String()
	}
	return strings.Join(texts, ",")
}

// passkeyFindings is about a workspace that asks for passkeys at an address where browsers offer none.
func passkeyFindings(state *policy.State, baseURL string) []Finding {
	var askers []string
	if state.Workspace.RequirePasskey {
		askers = append(askers, "signing in")
	}
	for _, rule := range state.Rules {
		if rule.Passkey {
			askers = append(askers, "the rule “"+rule.Name+"”")
		}
	}
	for _, connection := range state.Connections {
		if connection.Requests.Passkey {
			askers = append(askers, "requests for "+connection.Name)
		}
	}
	if askers == nil || baseURL == "" {
		return nil
	}
	if obstacle := passkey.NewSite(baseURL).Obstacle(); obstacle != "" {
		cause, advice, _ := strings.Cut(obstacle, ": ")
		return []Finding{found(Fault, "A passkey is needed for %s, and nobody can show one: %s.",
			models.JoinWords(askers), cause).
			fix("%s", models.Sentence(advice))}
	}
	return []Finding{found(OK, "A passkey is needed for %s, and passkeys work at this address.",
		models.JoinWords(askers))}
}
