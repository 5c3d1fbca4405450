package doctor

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/netguard"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// visit is what a client finds at an address.
type visit struct {
	// Failure is why there was no answer, and what to change. IsDown says that nothing took the connection.
	Failure string
	IsDown  bool
	Status  int
	// CertificateEnd is zero without TLS.
	CertificateEnd time.Time
	// Said is nil unless this installation answered.
	Said *testimony
	// Discovery is what is wrong with the documents from which clients learn how to sign in, or empty.
	Discovery string
}

// visitor follows no redirect, so that it contacts no host that the operator did not name.
type visitor struct {
	transport    http.RoundTripper
	key          *secrets.Key // may be nil
	installation string
}

func (v visitor) visit(ctx context.Context, address string) visit {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address+challengePath, nil)
	if err != nil {
		return visit{Failure: "it is not a URL"}
	}
	nonce := rand.Text()
	if v.key != nil {
		request.Header.Set(challengeHeader, v.key.SealText(nonce, challengePlace))
	}
	response, err := v.transport.RoundTrip(request)
	if err != nil {
		return visit{Failure: netguard.Explain(err), IsDown: isDown(err)}
	}
	defer func() { _ = response.Body.Close() }()
	seen := visit{Status: response.StatusCode}
	if response.TLS != nil && len(response.TLS.PeerCertificates) > 0 {
		seen.CertificateEnd = response.TLS.PeerCertificates[0].NotAfter
	}
	// A server whose database is down cannot name its installation, but it has shown the key.
	said := readAnswer(response, v.key, nonce)
	if said != nil && (said.Installation == v.installation || said.Installation == "") {
		seen.Said = said
	}
	return seen
}

// discovery says what is wrong with the two documents that a client reads before it signs in.
func (v visitor) discovery(ctx context.Context, address string) string {
	for _, document := range []struct{ path, field, want string }{
		{"/.well-known/oauth-protected-resource/mcp", "resource", address + "/mcp"},
		{"/.well-known/oauth-authorization-server", "issuer", address},
	} {
		if problem := v.expect(ctx, address+document.path, document.field, document.want); problem != "" {
			return document.path + " " + problem
		}
	}
	return ""
}

func (v visitor) expect(ctx context.Context, address, field, want string) (problem string) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return "is not a URL"
	}
	response, err := v.transport.RoundTrip(request)
	if err != nil {
		return "gets no answer"
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Sprintf("answers HTTP %d", response.StatusCode)
	}
	var document map[string]jsontext.Value
	var got string
	err = json.UnmarshalRead(io.LimitReader(response.Body, maxAnswer), &document)
	if err != nil || json.Unmarshal(document[field], &got) != nil || got != want {
		return "does not name " + want + " as its " + field
	}
	return ""
}

// isDown is false for a failure of TLS or of a name, which starting the server would not mend.
func isDown(err error) bool {
	_, unknownName := errors.AsType[*net.DNSError](err)
	failed, ok := errors.AsType[*net.OpError](err)
	return ok && failed.Op == "dial" && !unknownName
}
