package registry

import (
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/behalf-gateway/behalf/models"
)

// MaxCABytes bounds a connection's certificates. A system's whole bundle fits.
const MaxCABytes = 512 << 10

// PEMStart begins every block of a PEM file.
const PEMStart = "-----BEGIN "

const certificateBlock = "CERTIFICATE"

// setCA is for the operator alone: whoever holds a trusted CA's key can pose as the system, and get its secrets.
func (spec ConnectionSpec) setCA(connection *models.Connection, actor models.Actor) error {
	takesCA := !connection.IsLocal() && !connection.Kind.Traits().IsDatabase
	if !takesCA {
		connection.CA = "" // it was given for a URL, and must not wait for the next one
	}
	if spec.CA == nil {
		return nil
	}
	bundle, err := CleanCA(*spec.CA)
	switch {
	case err != nil || bundle == connection.CA:
		return err
	case !takesCA:
		return models.Invalid("ca", "ca belongs to a url. Give a command NODE_EXTRA_CA_CERTS or SSL_CERT_FILE in its env")
	case !actor.Operator:
		return models.Forbidden("only the operator may change which certificates a connection trusts")
	}
	connection.CA = bundle
	return nil
}

// CleanCA returns the certificates of a PEM file, without what stands around them.
// Its errors quote nothing, since the file may be a key.
func CleanCA(file string) (string, error) {
	if len(file) > MaxCABytes {
		return "", models.Invalid("ca", "the ca must fit in %s", models.ByteSize(MaxCABytes))
	}
	certificates, err := parsePEM(file)
	if err != nil {
		return "", err
	}
	var bundle strings.Builder
	for _, certificate := range certificates {
		bundle.Write(pem.EncodeToMemory(&pem.Block{Type: certificateBlock, Bytes: certificate.Raw}))
	}
	return bundle.String(), nil
}

func parsePEM(file string) (certificates []*x509.Certificate, _ error) {
	text, _, _ := transform.String(unicode.BOMOverride(unicode.UTF8.NewDecoder()), file) // it replaces bad bytes
	blocks := strings.Split(text, PEMStart)[1:]
	switch {
	case strings.Contains(text, "PRIVATE KEY"):
		return nil, models.Invalid("ca", "the ca holds a private key, which Behalf must not have: give only certificates")
	case len(blocks) == 0 && strings.TrimSpace(text) != "":
		return nil, models.Invalid("ca", "the ca holds no certificate in PEM form, which starts with %s%s-----", PEMStart, certificateBlock)
	}
	for i, rest := range blocks {
		var unindented strings.Builder
		for line := range strings.Lines(PEMStart + rest) {
			unindented.WriteString(strings.TrimSpace(line) + "\n")
		}
		block, _ := pem.Decode([]byte(unindented.String()))
		if block == nil {
			return nil, models.Invalid("ca", "block %d of the ca is cut off or damaged: copy it again, with its lines", i+1)
		}
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, models.Invalid("ca", "block %d of the ca is not a certificate: %s", i+1, err)
		}
		certificates = append(certificates, certificate)
	}
	return certificates, nil
}

// DescribeCA names a stored bundle by its first certificate and its digest.
func DescribeCA(bundle string) string {
	name := "unnamed"
	if block, _ := pem.Decode([]byte(bundle)); block != nil {
		if first, err := x509.ParseCertificate(block.Bytes); err == nil {
			name = models.Clip(models.OneLine(cmp.Or(first.Subject.CommonName, first.Subject.String(), name)), 80)
		}
	}
	if more := strings.Count(bundle, PEMStart) - 1; more > 0 {
		name += fmt.Sprintf(" and %d more", more)
	}
	return fmt.Sprintf("%s (%.12s)", name, models.Digest(bundle))
}
