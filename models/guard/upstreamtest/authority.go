package upstreamtest

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

// Authority is a private certificate authority.
type Authority struct {
	// PEM is its certificate.
	PEM string

	t    testing.TB
	root tls.Certificate
}

// NewAuthority makes one that nothing trusts yet.
func NewAuthority(t testing.TB) *Authority {
	t.Helper()
	a := &Authority{t: t}
	a.root = a.sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
	a.PEM = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.root.Leaf.Raw}))
	return a
}

// Serve runs a handler on loopback until the test ends, with a certificate for localhost that lasts until then.
func (a *Authority) Serve(handler http.Handler, until time.Time) *httptest.Server {
	a.t.Helper()
	server := httptest.NewUnstartedServer(handler)
	leaf := a.sign(&x509.Certificate{DNSNames: []string{"localhost"}, NotAfter: until})
	server.TLS = &tls.Config{Certificates: []tls.Certificate{leaf}}
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError) // refused handshakes
	server.StartTLS()
	a.t.Cleanup(server.Close)
	return server
}

// sign gives a certificate a new key. The first one signs itself.
func (a *Authority) sign(template *x509.Certificate) tls.Certificate {
	a.t.Helper()
	public, private, _ := ed25519.GenerateKey(nil) // the system's randomness does not fail
	parent, signer := a.root.Leaf, a.root.PrivateKey
	if parent == nil {
		parent, signer = template, private
	}
	raw, err := x509.CreateCertificate(rand.Reader, template, parent, public, signer)
	if err != nil {
		a.t.Fatalf("upstreamtest: %v", err)
	}
	leaf, err := x509.ParseCertificate(raw)
	if err != nil {
		a.t.Fatalf("upstreamtest: %v", err)
	}
	return tls.Certificate{Certificate: [][]byte{raw}, PrivateKey: private, Leaf: leaf}
}
