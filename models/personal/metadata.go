package personal

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

const maxMetadataBytes = 1 << 20

// serverMetadata is what Behalf reads of RFC 8414, or of OpenID discovery.
type serverMetadata struct {
	Issuer       string   `json:"issuer"`
	AuthorizeURL string   `json:"authorization_endpoint"`
	TokenURL     string   `json:"token_endpoint"`
	RegisterURL  string   `json:"registration_endpoint"`
	Scopes       []string `json:"scopes_supported"`
	AuthMethods  []string `json:"token_endpoint_auth_methods_supported"`
}

// readMetadata returns the JSON document at the address. A page or a 404 is none, and no error.
func readMetadata[T serverMetadata | resourceMetadata](ctx context.Context, web *http.Client, address string) (*T, *ProviderError) {
	const what = "the OAuth metadata"
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, &ProviderError{Cause: what + " is said to be at something that is no URL", Detail: quoted(address)}
	}
	request.Header.Set("Accept", "application/json")
	response, err := web.Do(request)
	if err != nil {
		return nil, unreachable(what, err)
	}
	defer func() { _ = response.Body.Close() }()
	status := response.StatusCode
	if status >= http.StatusInternalServerError || status == http.StatusTooManyRequests {
		cause := fmt.Sprintf("%s was answered with HTTP status %d: try again later", what, status)
		return nil, &ProviderError{Cause: cause, Detail: request.URL.Host, isPassing: true}
	}
	document := new(T)
	if status != http.StatusOK || json.UnmarshalRead(io.LimitReader(response.Body, maxMetadataBytes), document) != nil {
		return nil, nil
	}
	return document, nil
}

// serverMetadataURLs is where an issuer may publish, in the order that MCP gives. Some only append RFC 8414's path.
func serverMetadataURLs(issuer *url.URL) []string {
	const oauth, openID = "/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"
	origin, path := originOf(issuer), strings.TrimRight(issuer.EscapedPath(), "/")
	if path == "" {
		return []string{origin + oauth, origin + openID}
	}
	return []string{origin + oauth + path, origin + openID + path, origin + path + openID, origin + path + oauth}
}

// readServer returns the metadata under an address, preferring a document that names it as the issuer.
func readServer(ctx context.Context, web *http.Client, issuer string) (found *serverMetadata, failure *ProviderError) {
	address, err := url.Parse(issuer)
	if err != nil || address.Host == "" {
		return nil, &ProviderError{Cause: "its provider's address is no URL, so the connection needs an issuer", Detail: quoted(issuer)}
	}
	for _, candidate := range serverMetadataURLs(address) {
		server, err := readMetadata[serverMetadata](ctx, web, candidate)
		switch {
		case err != nil:
			failure = err
		case server == nil || server.TokenURL == "":
		case sameIssuer(server.Issuer, issuer):
			return server, nil
		case found == nil:
			found = server
		}
	}
	switch {
	case found != nil:
		return found, nil
	case failure != nil:
		return nil, failure
	}
	return nil, &ProviderError{
		Cause:  "no OAuth metadata was found, so the connection needs another issuer, or its provider's URLs and a client_id",
		Detail: "looked under " + quoted(issuer),
	}
}

func sameIssuer(a, b string) bool { return strings.TrimRight(a, "/") == strings.TrimRight(b, "/") }

// originOf spells an origin in one way.
func originOf(address *url.URL) string {
	usualPort := map[string]string{"http": ":80", "https": ":443"}[address.Scheme]
	return address.Scheme + "://" + strings.TrimSuffix(strings.ToLower(address.Host), usualPort)
}

// isProtected reports whether secrets may go to a discovered address: by HTTPS, to this machine,
// or to a host that the connection itself names without HTTPS.
func isProtected(address string, named ...string) bool {
	found, err := url.Parse(address)
	if err != nil || found.Host == "" || found.Scheme != "http" {
		return err == nil && found.Host != "" && found.Scheme == "https"
	}
	ip, _ := netip.ParseAddr(found.Hostname()) // a name is no loopback address
	return ip.IsLoopback() || found.Hostname() == "localhost" || slices.ContainsFunc(named, func(text string) bool {
		own, err := url.Parse(text)
		return err == nil && own.Scheme == "http" && own.Hostname() == found.Hostname()
	})
}
