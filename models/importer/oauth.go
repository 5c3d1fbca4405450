package importer

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/mcpconfig"
	"github.com/behalf-gateway/behalf/models/netguard"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

const (
	// probeTimeout is how long the servers, all at once, have to say that they want OAuth. One that is slower fails
	// its first contact, and is asked again by the next import.
	probeTimeout     = 5 * time.Second
	maxMetadataBytes = 1 << 20
	maxRedirects     = 5
)

func maySignIn(server *mcpconfig.Server) bool {
	return server.URL != "" && !server.NoOAuth && server.Headers["Authorization"] == ""
}

// findOAuth marks the servers that want OAuth. A config does not say so: its client finds out in the same way.
func findOAuth(ctx context.Context, entries []*Entry) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var probes sync.WaitGroup
	for _, e := range entries {
		if !e.awaitsContact() || e.SignsIn || !maySignIn(e.server) {
			continue
		}
		probes.Go(func() {
			if wantsOAuth(ctx, e.server) {
				e.server.OAuth.Mode = models.IdentityOAuth
			}
		})
	}
	probes.Wait()
}

// wantsOAuth reports whether the server refuses the entry as it is, and has a provider. One that only lacks its API
// key has none.
func wantsOAuth(ctx context.Context, server *mcpconfig.Server) bool {
	transport := netguard.Policy{ByOperator: true}.Transport()
	defer transport.CloseIdleConnections()
	client := &http.Client{Transport: transport, CheckRedirect: withinOrigin}
	status, challenge := knock(ctx, client, http.MethodPost, server)
	if status == http.StatusNotFound || status == http.StatusMethodNotAllowed {
		status, challenge = knock(ctx, client, http.MethodGet, server) // an SSE server
	}
	address, err := url.Parse(server.URL)
	if status != http.StatusUnauthorized || err != nil {
		return false
	}
	wellKnown := address.Scheme + "://" + address.Host + "/.well-known/"
	return strings.Contains(challenge, "resource_metadata=") ||
		namesProvider(ctx, client, wellKnown+"oauth-protected-resource"+address.EscapedPath()) ||
		namesProvider(ctx, client, wellKnown+"oauth-protected-resource") ||
		namesProvider(ctx, client, wellKnown+"oauth-authorization-server")
}

func withinOrigin(next *http.Request, earlier []*http.Request) error {
	if first := earlier[0].URL; next.URL.Scheme != first.Scheme || next.URL.Host != first.Host {
		return http.ErrUseLastResponse
	} else if len(earlier) > maxRedirects {
		return errors.New("too many redirects")
	}
	return nil
}

// knock sends a request that opens no session. The status is 0 if no answer came.
func knock(ctx context.Context, client *http.Client, method string, server *mcpconfig.Server) (int, string) {
	var body io.Reader
	if method == http.MethodPost {
		body = strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)
	}
	request, err := http.NewRequestWithContext(ctx, method, server.URL, body)
	if err != nil {
		return 0, ""
	}
	for name, value := range server.Headers {
		request.Header.Set(name, value)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	response, err := client.Do(request)
	if err != nil {
		return 0, ""
	}
	_ = response.Body.Close() // only the head matters
	return response.StatusCode, strings.Join(response.Header.Values("WWW-Authenticate"), ", ")
}

func namesProvider(ctx context.Context, client *http.Client, address string) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return false
	}
	response, err := client.Do(request)
	if err != nil {
		return false
	}
	defer func() { _ = response.Body.Close() }() // only read
	body, err := io.ReadAll(io.LimitReader(response.Body, maxMetadataBytes))
	if err != nil || response.StatusCode != http.StatusOK {
		return false
	}
	metadata, _ := rawjson.ParseObject(body) // anything else names none
	return metadata.Get("authorization_servers") != nil || metadata.Get("authorization_endpoint") != nil
}
