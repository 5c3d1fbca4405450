package upstreamtest

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"testing"
)

// Proxy passes each request on as rewrite says. It reads the whole body first: net/http closes a body
// once the answer begins, and a bare ReverseProxy that is still reading it then cuts the answer off.
func Proxy(rewrite func(*httputil.ProxyRequest)) http.Handler {
	proxy := &httputil.ReverseProxy{Rewrite: rewrite}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		proxy.ServeHTTP(w, r)
	})
}

// ProxyTo passes each request on to this address.
func ProxyTo(t testing.TB, address string) http.Handler {
	t.Helper()
	target, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	return Proxy(func(r *httputil.ProxyRequest) { r.SetURL(target) })
}
