package netguard

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"time"
)

const (
	untrusted = "the server's TLS certificate is not trusted: "
	checkURL  = "check the URL's host and port"
)

// Explain says why a request got no answer, and what to change. It quotes no address and nothing of the error.
func Explain(err error) string {
	return explain(err, "if a private authority signed it, the operator adds that one's certificate to SSL_CERT_FILE")
}

// ExplainConnection is Explain for a connection's request, which can have an authority of its own.
func ExplainConnection(err error) string {
	return explain(err, "if a private authority signed it, give that one's certificate as the connection's ca: setting")
}

func explain(err error, howToTrust string) string {
	if refusal := Refusal(err); refusal != nil {
		return refusal.Error()
	}
	if sentence := explainProxy(err); sentence != "" {
		return sentence
	}
	if sentence := explainTLS(err, howToTrust); sentence != "" {
		return sentence
	}
	return explainNetwork(err)
}

func explainProxy(err error) string {
	if bad, ok := errors.AsType[badProxyError](err); ok {
		return bad.Error()
	}
	if tunnel, ok := errors.AsType[tunnelError](err); ok {
		return tunnel.Error() + ": " + tunnelAdvice(tunnel.status)
	}
	failed, ok := errors.AsType[*net.OpError](err)
	switch {
	case !ok:
		return ""
	case failed.Op == "proxyconnect":
		return "the proxy could not be reached: the operator checks HTTP_PROXY and HTTPS_PROXY, or adds the host to NO_PROXY"
	case strings.HasPrefix(failed.Op, "socks"):
		return "the proxy did not connect to the server: " + checkURL + ", and the proxy's user and password"
	}
	return ""
}

const proxyWantsPassword = "the operator puts the proxy's user and password in HTTP_PROXY and HTTPS_PROXY"

func tunnelAdvice(status int) string {
	switch {
	case status == http.StatusProxyAuthRequired || status == http.StatusUnauthorized:
		return proxyWantsPassword
	case status >= http.StatusInternalServerError:
		return "it could not reach the server, so " + checkURL
	}
	return "allow this host and port at the proxy, or have the operator add the host to NO_PROXY"
}

func explainTLS(err error, howToTrust string) string {
	if _, ok := errors.AsType[x509.HostnameError](err); ok {
		return "the server's TLS certificate is for another name: put a name that it covers in the URL"
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		if time.Now().Before(invalid.Cert.NotBefore) {
			return "the server's TLS certificate is not valid yet: check this machine's clock"
		}
		return fmt.Sprintf("the server's TLS certificate expired on %s: renew it", invalid.Cert.NotAfter.Format(time.DateOnly))
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return untrusted + howToTrust
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok || errors.Is(err, http.ErrSchemeMismatch) {
		return "the server does not speak TLS on this port: begin the URL with http://, or correct the port"
	}
	// crypto/tls reports the other side's alert in this form only.
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
		return "the server refused the TLS handshake: it must offer TLS 1.2 or later for this name, " +
			"and ask for no client certificate"
	}
	return ""
}

func explainNetwork(err error) string {
	_, unknownHost := errors.AsType[*net.DNSError](err)
	failed, _ := errors.AsType[*net.OpError](err)
	timeout, _ := errors.AsType[net.Error](err)
	switch {
	case unknownHost:
		return "the host's name could not be resolved: check its spelling, and that this machine's DNS knows it"
	case errors.Is(err, syscall.ECONNREFUSED):
		return "the connection was refused: check that the server is running, and the URL's port"
	case errors.Is(err, context.Canceled):
		return "the request was cancelled"
	case failed != nil && failed.Op == "dial":
		return "the server could not be reached: " + checkURL + ", and whether this network needs HTTPS_PROXY"
	case timeout != nil && timeout.Timeout():
		return "the server did not answer in time: check that it is working, and the URL's port"
	case failed != nil || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return "the server closed the connection before it had answered: see its log, and check whether the URL needs https://"
	}
	return "the server gave no valid HTTP answer: check the URL's port, and whether it needs https://"
}
