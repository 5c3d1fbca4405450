package mcp

import (
	"strings"
	"testing"
)

func TestOutlineFindsTheID(t *testing.T) {
	for line, want := range map[string]int64{
		`{"jsonrpc":"2.0","id":7,"result":{"id":8}}`:                                      7,
		`{"result":{"id":8,"t":"}\\\"\"id\":9\\","a":[{}]},"jsonrpc":"2.0","id":7}`:       7,
		`{"note":"` + strings.Repeat(`\"`, 9000) + `","jsonrpc":"2.0","id":"7"}` + "\r\n": 7,
		`{"level":"debug","id":7}`:                                                        0,
		`sent {"jsonrpc":"2.0","id":7}`:                                                   0,
		strings.Repeat(`"a",`, 9000):                                                      0,
	} {
		var o outline
		for i := range len(line) {
			o.add([]byte{line[i]})
		}
		var got int64
		if m := o.message(nil); m != nil {
			got = parseID(m.ID)
		}
		if got != want || len(o.text) > maxOutline+maxOutlineString {
			t.Errorf("%.60s: id %d from %d bytes, want id %d", line, got, len(o.text), want)
		}
	}
}

func TestMessageHidesAddressesAndSecrets(t *testing.T) {
	web := Target{URL: "https://db:8443/k3y/mcp", Mask: strings.NewReplacer("hunter2", "***").Replace}
	local := Target{Command: []string{"npx", "-y", "--root=/srv/docs"}}
	for _, test := range []struct {
		target      Target
		quote, want string
	}{
		{web, "no feedback from db:8443 or DB for hunter2", "no feedback from [address] or [address] for ***"},
		{web, "POST /k3y/mcp via http://inner/x and 10.0.0.1:80 or [::1]:80", "POST [address] via [address] and [address] or [address]"},
		{local, "npx cannot read /srv/docs/a.txt", "[address] cannot read [address]/a.txt"},
		{web, strings.Repeat("x", maxErrorText-6) + "hunter2", strings.Repeat("x", maxErrorText-6) + "***"},
	} {
		err := test.target.present(&failure{summary: "e", quote: test.quote})
		if err.Message != "e: "+test.want || strings.Contains(err.Detail, "hun") {
			t.Errorf("%q became %q, with detail %q", test.quote, err.Message, err.Detail)
		}
	}
}

func TestStderrIsMaskedBeforeItIsCut(t *testing.T) {
	secret := strings.Repeat("s3cr3t-", 300) + "end"
	tail := stderrTail{mask: strings.NewReplacer(secret, "*").Replace}
	for range 200 {
		for _, chunk := range []string{secret[:1000], secret[1000:]} {
			_, _ = tail.Write([]byte(chunk))
		}
	}
	if got := tail.String(); got != strings.Repeat("*", 200) {
		t.Errorf("stderr = %.300q", got)
	}
}
