package netguard

import (
	"context"
	"errors"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"golang.org/x/net/http/httpproxy"
)

// Nothing here dials or looks a name up: requests are only routed.
func TestARequestIsJudgedBeforeAProxyGetsIt(t *testing.T) {
	names := map[string]string{
		"public.example": "203.0.113.7", "inner.example": "10.0.0.1", "both.example": "203.0.113.7 10.0.0.1",
		"local.example": "169.254.0.1", "proxy.example": "10.0.0.2",
	}
	lookUp := func(_ context.Context, _, host string) (addresses []netip.Addr, _ error) {
		for text := range strings.FieldsSeq(names[host]) {
			addresses = append(addresses, netip.MustParseAddr(text))
		}
		return addresses, nil
	}
	settings := httpproxy.Config{HTTPProxy: "plain.example:3128", HTTPSProxy: "http://proxy.example:3128", NoProxy: "proxy.example"}
	admin, operator := Policy{}, Policy{ByOperator: true}
	for _, test := range []struct {
		policy      Policy
		target, via string
		err         error
	}{
		{admin, "https://public.example", "proxy.example", nil},
		{admin, "http://203.0.113.7", "plain.example", nil},
		{admin, "http://public.example", "", ErrPlainByName},
		{admin, "https://inner.example", "", ErrPrivate},
		{admin, "https://both.example", "", ErrPrivate},
		{admin, "https://10.0.0.1", "", ErrPrivate},
		{admin, "https://unknown.example", "", ErrUnresolved},
		{admin, "http://proxy.example:3128", "", ErrPrivate},
		{admin, "https://proxy.example", "", nil}, // dial judges it
		{Policy{AllowPrivate: prefixes("10.0.0.0/8")}, "https://inner.example", "proxy.example", nil},
		{operator, "http://inner.example", "plain.example", nil},
		{operator, "https://unknown.example", "proxy.example", nil},
		{operator, "https://local.example", "", ErrForbidden},
		{operator, "http://169.254.0.1", "", ErrForbidden},
		{operator, "http://127.0.0.1:8080", "", nil},
	} {
		routes := newRouter(test.policy, settings)
		routes.lookUp = lookUp
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, test.target, nil)
		for range 2 { // the second may meet a kept verdict
			proxy, err := routes.proxyFor(request)
			via := ""
			if err == nil && proxy != nil {
				via = proxy.Hostname()
			}
			if via != test.via || !errors.Is(err, test.err) {
				t.Errorf("%+v: went by %q, with %v", test, via, err)
			}
		}
	}
}

func TestAProxySettingThatCannotBeReadLetsNothingOut(t *testing.T) {
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://203.0.113.7", nil)
	for _, value := range []string{"http://user:hush%zz@proxy.example", "ftp://user:hush@proxy.example", "http://user:hush@"} {
		_, err := newRouter(Policy{}, httpproxy.Config{HTTPSProxy: value}).proxyFor(request)
		if said := Explain(err); !strings.HasPrefix(said, "HTTPS_PROXY must be") || strings.Contains(said, "hush") {
			t.Errorf("%s: %s", value, said)
		}
	}
}
