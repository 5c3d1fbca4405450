package netguard_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models/netguard"
)

// Nothing here dials: addresses are only judged.
func TestJudge(t *testing.T) {
	everything := []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("::/0")}
	for want, addresses := range map[error]string{
		nil: `203.0.113.7 172.32.0.1 100.128.0.1 2001:db8::1 ::ffff:203.0.113.7 64:ff9b::203.0.113.7 2002:cb00:7107::1`,
		netguard.ErrPrivate: `127.0.0.1 127.9.9.9 10.0.0.1 172.16.0.1 192.168.1.1 100.64.0.1 198.18.0.1 ::1 fd12::1 fd12::1%eth0 fec0::1
			::ffff:127.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 2002:7f00:1::`,
		netguard.ErrForbidden: `169.254.169.254 169.254.0.1 fe80::1 fe80::1%eth0 100.100.100.200 168.63.129.16 192.0.0.192 fd00:ec2::254
			fd00:ec2::254%eth0 fd20:ce::254 224.0.0.1 ff02::1 255.255.255.255 0.0.0.0 0.1.2.3 :: ::ffff:0.0.0.0 ::ffff:169.254.169.254
			::169.254.169.254 ::ffff:0:a9fe:a9fe 64:ff9b::169.254.169.254 64:ff9b::224.0.0.1 64:ff9b:1::1 2002:a9fe:a9fe::1 2002:6464:64c8:: 2001::1`,
	} {
		for text := range strings.FieldsSeq(addresses) {
			ip := netip.MustParseAddr(text)
			if got := (netguard.Policy{}).Judge(ip); !errors.Is(got, want) {
				t.Errorf("%s: got %v, want %v", text, got, want)
			}
			for _, lenient := range []netguard.Policy{{ByOperator: true}, {AllowPrivate: everything}} {
				if got := lenient.Judge(ip); (got != nil) != errors.Is(want, netguard.ErrForbidden) {
					t.Errorf("%s under %+v: got %v", text, lenient, got)
				}
			}
		}
	}
	if (netguard.Policy{ByOperator: true}).Judge(netip.Addr{}) == nil {
		t.Error("the zero address passed")
	}
}

func TestControlAllowsOnlyTheListedRange(t *testing.T) {
	policy := netguard.Policy{AllowPrivate: []netip.Prefix{netip.MustParsePrefix("10.1.0.0/16")}}
	for address, want := range map[string]error{
		"10.1.2.3:443": nil, "[::ffff:10.1.2.3]:443": nil, "10.2.0.1:443": netguard.ErrPrivate, "not-an-ip:443": netguard.ErrForbidden,
	} {
		if got := policy.Control("tcp", address, nil); !errors.Is(got, want) {
			t.Errorf("%s: got %v, want %v", address, got, want)
		}
	}
}

func TestTheOperatorsTrustHoldsAtItsHostInAnyCase(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	address := strings.Replace(server.URL, "127.0.0.1", "localhost", 1)
	for named, want := range map[string]error{"http://LocalHost/mcp": nil, "http://other.example": netguard.ErrPrivate} {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
		response, err := netguard.OnlyAt(netguard.Policy{ByOperator: true}, named).RoundTrip(request)
		if err == nil {
			_ = response.Body.Close()
		}
		if !errors.Is(err, want) {
			t.Errorf("with %s named: got %v, want %v", named, err, want)
		}
	}
}
