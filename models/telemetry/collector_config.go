package telemetry

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/behalf-gateway/behalf/models/netguard"
)

const (
	exporterPrefix  = "OTEL_EXPORTER_OTLP_"
	defaultEndpoint = "http://localhost:4318"
	defaultTimeout  = 10_000 // milliseconds
)

// nameFor is the variable that holds a signal's setting: its own if that is set, or else the general one.
func (v *variables) nameFor(signal, setting string) string {
	if own := exporterPrefix + signal + "_" + setting; v.text(own) != "" {
		return own
	}
	return exporterPrefix + setting
}

// collector returns nil unless the signal has an endpoint, or asks for otlp by name.
func (v *variables) collector(signal, version string) *collector {
	exporters := v.choices("OTEL_"+signal+"_EXPORTER", "otlp", "none")
	if exporters["none"] || !exporters["otlp"] && v.text(v.nameFor(signal, "ENDPOINT")) == "" {
		return nil
	}
	v.choice(v.nameFor(signal, "PROTOCOL"), "http/protobuf")
	c := &collector{
		url:    v.endpoint(signal),
		header: v.header(v.nameFor(signal, "HEADERS"), version),
		gzips:  v.choice(v.nameFor(signal, "COMPRESSION"), "none", "gzip") == "gzip",
	}
	transport := netguard.Policy{ByOperator: true}.Transport()
	transport.TLSClientConfig = &tls.Config{RootCAs: v.authorities(v.nameFor(signal, "CERTIFICATE"))}
	transport.TLSClientConfig.Certificates, c.keyFile = v.clientCertificate(signal)
	c.client = http.Client{
		Transport: transport,
		Timeout:   v.milliseconds(v.nameFor(signal, "TIMEOUT"), defaultTimeout),
		// A redirect would take the headers elsewhere, and its 200 would not mean that anything was stored.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return c
}

// endpoint takes a signal's own URL as it is, and the general one as a base.
func (v *variables) endpoint(signal string) string {
	name := v.nameFor(signal, "ENDPOINT")
	address, err := url.Parse(cmp.Or(v.text(name), defaultEndpoint))
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "" {
		v.refuse(name, "must be a URL that begins with http:// or https://, such as http://collector:4318")
		return ""
	}
	if _, err := strconv.ParseUint(cmp.Or(address.Port(), "0"), 10, 16); err != nil {
		v.refuse(name, "has a port over 65535")
	}
	address.Path = cmp.Or(address.Path, "/")
	if name == exporterPrefix+"ENDPOINT" {
		address = address.JoinPath("v1", strings.ToLower(signal))
	}
	return address.String()
}

func (v *variables) header(name, version string) http.Header {
	header := http.Header{"User-Agent": {"behalf/" + version}}
	for key, value := range v.pairs(name) {
		if !httpguts.ValidHeaderFieldName(key) || !httpguts.ValidHeaderFieldValue(value) {
			v.refuse(name, "has a name or a value that no HTTP header may have")
		}
		header.Set(key, value)
	}
	header.Set("Content-Type", protobufType)
	return header
}

// authorities is nil, which trusts the system's, unless the variable names a file.
func (v *variables) authorities(name string) *x509.CertPool {
	if v.text(name) == "" {
		return nil
	}
	pool := x509.NewCertPool()
	if text, err := os.ReadFile(v.text(name)); err != nil {
		v.refuse(name, "cannot be read: "+withoutPath(err))
	} else if !pool.AppendCertsFromPEM(text) {
		v.refuse(name, "names a file that holds no PEM certificate")
	}
	return pool
}

func (v *variables) clientCertificate(signal string) (_ []tls.Certificate, keyFile string) {
	certificateName, keyName := v.nameFor(signal, "CLIENT_CERTIFICATE"), v.nameFor(signal, "CLIENT_KEY")
	if v.text(certificateName) == "" && v.text(keyName) == "" {
		return nil, ""
	}
	pair, err := tls.LoadX509KeyPair(v.text(certificateName), v.text(keyName))
	if err == nil {
		keyFile, err = filepath.Abs(v.text(keyName))
	}
	if err != nil {
		v.refuse(certificateName, "and "+keyName+" must name a PEM certificate and its key: "+withoutPath(err))
	}
	return []tls.Certificate{pair}, keyFile
}

// withoutPath leaves out the file's name, in whose place someone may have put the key itself.
func withoutPath(err error) string {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err.Error()
	}
	return err.Error()
}
