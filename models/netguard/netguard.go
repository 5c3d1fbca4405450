// Package netguard keeps requests to addresses that users supply away from the server's own network.
//
// The judgement is made on the IP address at the moment of dialling, so no DNS answer can get round it.
// A request that goes through the operator's proxy is judged before it is handed over.
package netguard

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"
)

// The refusals. They name no address, since the URL may be a secret.
var (
	ErrForbidden = errors.New("the address is link-local, multicast, reserved or a cloud's metadata service, and is never contacted")
	ErrPrivate   = errors.New("the address is private: the operator must set it, or allow it with --allow-private")
	// ErrUnresolved and ErrPlainByName are for a request that would go through a proxy, to where the proxy finds its host.
	ErrUnresolved = errors.New("the host's name cannot be looked up here, so where the proxy would take it is unknown: " +
		"check the name, or have the operator set the address")
	ErrPlainByName = errors.New("a proxy could take plain HTTP for this name anywhere: " +
		"use https, or have the operator set the address or add its host to NO_PROXY")
)

const dialTimeout = 10 * time.Second

// Refusal returns the refusal that an error holds, without the address around it, or nil.
func Refusal(err error) error {
	for _, refusal := range []error{ErrForbidden, ErrPrivate, ErrUnresolved, ErrPlainByName} {
		if errors.Is(err, refusal) {
			return refusal
		}
	}
	return nil
}

var (
	forbidden = prefixes(
		"0.0.0.0/8", "255.255.255.255/32",
		// Metadata services outside the link-local range.
		"100.100.100.200/32", "168.63.129.16/32", "192.0.0.192/32", "fd00:ec2::/32", "fd20:ce::254/128", "fd00:c1::a9fe:a9fe/128",
		// Local NAT64 and Teredo: which IPv4 address they lead to cannot be told from here.
		"64:ff9b:1::/48", "2001::/32",
	)
	// private adds carrier-grade NAT, site-local and the reserved ranges that networks borrow to what netip knows.
	private = prefixes("100.64.0.0/10", "192.0.0.0/24", "198.18.0.0/15", "240.0.0.0/4", "fec0::/10")
	// endsInIPv4 is NAT64, and the translated and compatible forms.
	endsInIPv4 = prefixes("64:ff9b::/96", "::ffff:0:0:0/96", "::/96")
	sixToFour  = netip.MustParsePrefix("2002::/16")
)

func prefixes(texts ...string) []netip.Prefix {
	list := make([]netip.Prefix, len(texts))
	for i, text := range texts {
		list[i] = netip.MustParsePrefix(text)
	}
	return list
}

func within(list []netip.Prefix, ip netip.Addr) bool {
	return slices.ContainsFunc(list, func(prefix netip.Prefix) bool { return prefix.Contains(ip) })
}

// destination is the IPv4 address that an IPv6 address stands for, or else the address itself.
func destination(ip netip.Addr) netip.Addr {
	ip = ip.WithZone("").Unmap() // no prefix contains an address with a zone
	switch bytes := ip.As16(); {
	case within(endsInIPv4, ip) && !ip.IsLoopback():
		return netip.AddrFrom4([4]byte(bytes[12:]))
	case sixToFour.Contains(ip):
		return netip.AddrFrom4([4]byte(bytes[2:6]))
	}
	return ip
}

// Policy says which private addresses may be reached. The zero value allows none.
type Policy struct {
	// AllowPrivate is the operator's allow-list.
	AllowPrivate []netip.Prefix
	// ByOperator is true if the operator set the URL, which may then be any private address.
	ByOperator bool
	// CA holds, as PEM, the certificates that are trusted besides the system's. It may be empty.
	CA string
}

// Judge returns nil, ErrPrivate or ErrForbidden. It does no I/O.
func (p Policy) Judge(ip netip.Addr) error {
	ip = destination(ip)
	if !ip.IsValid() || ip.IsLinkLocalUnicast() || ip.IsMulticast() || within(forbidden, ip) {
		return ErrForbidden
	}
	if (ip.IsPrivate() || ip.IsLoopback() || within(private, ip)) && !p.ByOperator && !within(p.AllowPrivate, ip) {
		return ErrPrivate
	}
	return nil
}

// Control is Judge as a net.Dialer's hook, which runs after the name is resolved and before a packet is sent.
func (p Policy) Control(_, address string, _ syscall.RawConn) error {
	target, err := netip.ParseAddrPort(address)
	if err != nil {
		return ErrForbidden
	}
	return p.Judge(target.Addr())
}

// Transport reaches only what the policy allows, through the proxy that the environment names, if any.
func (p Policy) Transport() *http.Transport {
	routes := newRouter(p, proxySettings())
	return &http.Transport{
		Proxy: routes.proxyFor, OnProxyConnectResponse: checkTunnel, DialContext: routes.dial,
		TLSClientConfig: p.tlsConfig(), TLSHandshakeTimeout: dialTimeout, ForceAttemptHTTP2: true,
		MaxIdleConnsPerHost: 64, IdleConnTimeout: 90 * time.Second, MaxResponseHeaderBytes: 1 << 20,
	}
}

// tlsConfig is nil, which trusts the system's authorities, unless the policy has more.
func (p Policy) tlsConfig() *tls.Config {
	if p.CA == "" {
		return nil
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	roots.AppendCertsFromPEM([]byte(p.CA)) // what is no certificate adds no trust
	return &tls.Config{RootCAs: roots}
}

// OnlyAt is a transport for requests that may be steered elsewhere. What the policy
// owes to the operator holds only at the hosts of these URLs. It keeps no connection open.
func OnlyAt(policy Policy, urls ...string) http.RoundTripper { return namedHosts{policy, urls} }

type namedHosts struct {
	policy Policy
	urls   []string
}

func (n namedHosts) RoundTrip(request *http.Request) (*http.Response, error) {
	n.policy.ByOperator = n.policy.ByOperator && slices.ContainsFunc(n.urls, func(text string) bool {
		named, err := url.Parse(text)
		return err == nil && named.Host != "" && strings.EqualFold(named.Hostname(), request.URL.Hostname())
	})
	transport := n.policy.Transport()
	transport.DisableKeepAlives = true
	return transport.RoundTrip(request)
}
