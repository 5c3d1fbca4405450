package doctor

import (
	"net/http"
	"testing"
)

func TestOnlyAPrivateAddressIsNotedAsAProxy(t *testing.T) {
	for peer, want := range map[string]bool{
		"127.0.0.1:1": true, "10.0.0.5:1": true, "[::ffff:10.0.0.5]:1": true, "198.51.100.1:1": false, "@": false,
	} {
		w := new(Witness)
		w.noteForwarder(&http.Request{RemoteAddr: peer, Header: http.Header{"X-Forwarded-For": {"192.0.2.1"}}})
		if got := w.forwarder.Load() != nil; got != want {
			t.Errorf("%s is noted: %t, want %t", peer, got, want)
		}
	}
}
