package netguard

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/idna"
)

const (
	// lookupTimeout is short for the operator's names, which may be known only to the proxy.
	lookupTimeout = 2 * time.Second
	// verdictLifetime spares each request a lookup of its own.
	verdictLifetime = time.Minute
)

var defaultPorts = map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}

// Port is a URL's port, or else its scheme's.
func Port(u *url.URL) string { return cmp.Or(u.Port(), defaultPorts[u.Scheme]) }

func proxySettings() httpproxy.Config { return *httpproxy.FromEnvironment() }

// CheckProxies returns an error if a proxy variable cannot be used. It quotes none, as they may hold a password.
func CheckProxies() error {
	_, err := parseProxies(proxySettings())
	return err
}

func parseProxies(settings httpproxy.Config) (proxies []*url.URL, _ error) {
	for _, variable := range []struct{ name, value string }{
		{"HTTP_PROXY", settings.HTTPProxy}, {"HTTPS_PROXY", settings.HTTPSProxy},
	} {
		if variable.value == "" {
			continue
		}
		if !strings.Contains(variable.value, "://") {
			variable.value = "http://" + variable.value
		}
		proxy, err := url.Parse(variable.value)
		if err != nil || proxy.Hostname() == "" || defaultPorts[proxy.Scheme] == "" {
			return nil, badProxyError{variable.name}
		}
		proxies = append(proxies, proxy)
	}
	return proxies, nil
}

type badProxyError struct{ variable string }

func (e badProxyError) Error() string {
	return e.variable + " must be of the form http://user:password@host:3128, with special characters percent-encoded"
}

// Proxied reports whether requests for a URL go through a proxy.
func Proxied(target *url.URL) bool {
	settings := proxySettings()
	proxy, _ := settings.ProxyFunc()(target) // with an error, nothing is sent at all
	return proxy != nil
}

// router takes a transport's requests to their host or to a proxy.
type router struct {
	policy  Policy
	choose  func(*url.URL) (*url.URL, error)
	proxies []*url.URL
	invalid error // of the settings, which then let nothing out
	lookUp  func(ctx context.Context, network, host string) ([]netip.Addr, error)
	passed  atomic.Pointer[verdict]
}

// verdict is the last name whose addresses were allowed.
type verdict struct {
	host  string
	until time.Time
}

func newRouter(policy Policy, settings httpproxy.Config) *router {
	r := &router{policy: policy, choose: settings.ProxyFunc(), lookUp: net.DefaultResolver.LookupNetIP}
	r.proxies, r.invalid = parseProxies(settings)
	return r
}

// proxyFor judges the requests whose host dial will not judge.
func (r *router) proxyFor(request *http.Request) (*url.URL, error) {
	target := request.URL
	proxy, err := r.choose(target)
	if err = cmp.Or(r.invalid, err); err != nil {
		return nil, err
	}
	// A request for the proxy's own address would look to dial like one that goes through it.
	mayNameProxy := slices.ContainsFunc(r.proxies, func(proxy *url.URL) bool { return Port(proxy) == Port(target) })
	if proxy == nil && !mayNameProxy {
		return nil, nil
	}
	if ip, err := netip.ParseAddr(target.Hostname()); err == nil {
		return proxy, r.policy.Judge(ip)
	}
	if err := r.judgeName(request.Context(), target.Hostname()); err != nil {
		return nil, err
	}
	// The proxy looks the name up again, and may be told another address. Only a certificate would show that.
	if proxy != nil && target.Scheme != "https" && !r.policy.ByOperator {
		return nil, ErrPlainByName
	}
	return proxy, nil
}

// judgeName requires every address of a name to be allowed, since the proxy may pick any.
func (r *router) judgeName(ctx context.Context, host string) error {
	if last := r.passed.Load(); last != nil && last.host == host && time.Now().Before(last.until) {
		return nil
	}
	patience := dialTimeout
	if r.policy.ByOperator {
		patience = lookupTimeout
	}
	lookup, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	addresses, _ := r.lookUp(lookup, "ip", asciiName(host)) // why there are none makes no difference
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if len(addresses) == 0 && !r.policy.ByOperator {
		return ErrUnresolved
	}
	for _, ip := range addresses {
		if err := r.policy.Judge(ip); err != nil {
			return err
		}
	}
	r.passed.Store(&verdict{host, time.Now().Add(verdictLifetime)})
	return nil
}

// asciiName spells a host as net/http does when it dials.
func asciiName(host string) string {
	if ascii, err := idna.Lookup.ToASCII(host); err == nil {
		return ascii
	}
	return host
}

// dial lets a proxy be at a private address, since the operator chose it.
func (r *router) dial(ctx context.Context, network, address string) (net.Conn, error) {
	policy := r.policy
	policy.ByOperator = policy.ByOperator || slices.ContainsFunc(r.proxies, func(proxy *url.URL) bool {
		return strings.EqualFold(address, net.JoinHostPort(asciiName(proxy.Hostname()), Port(proxy)))
	})
	dialer := net.Dialer{Timeout: dialTimeout, Control: policy.Control}
	return dialer.DialContext(ctx, network, address)
}

// tunnelError is a proxy's refusal of CONNECT.
type tunnelError struct{ status int }

func (e tunnelError) Error() string {
	return fmt.Sprintf("the proxy answered with HTTP status %d", e.status)
}

func checkTunnel(_ context.Context, _ *url.URL, _ *http.Request, response *http.Response) error {
	if response.StatusCode != http.StatusOK {
		return tunnelError{response.StatusCode}
	}
	return nil
}
