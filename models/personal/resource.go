package personal

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/behalf-gateway/behalf/models"
)

// resourceMetadata is a system's own word on its tokens: RFC 9728.
type resourceMetadata struct {
	Resource string   `json:"resource"`
	Issuers  []string `json:"authorization_servers"`
	Scopes   []string `json:"scopes_supported"`
}

// findResource looks where the system's 401 points, then at the well-known paths. The scopes of that 401 come first.
// Without a document, the failure may say why. The connection's URL must be real.
func findResource(ctx context.Context, web *http.Client, connection *models.Connection) (found resourceMetadata, failure *ProviderError) {
	const wellKnown = "/.well-known/oauth-protected-resource"
	address, _ := url.Parse(connection.URL) // checked when it was saved
	challenge := challengeOf(ctx, web, connection)
	root, path := originOf(address)+wellKnown, address.EscapedPath()
	candidates := slices.Compact([]string{root + path, root + strings.TrimRight(path, "/"), root})
	if pointed := challenge["resource_metadata"]; isProtected(pointed, connection.URL) {
		candidates = slices.Insert(candidates, 0, pointed)
	}
	for _, candidate := range candidates {
		resource, err := readMetadata[resourceMetadata](ctx, web, candidate)
		if err != nil {
			failure = err
		}
		if resource == nil || len(resource.Issuers) == 0 {
			continue
		}
		if covers(resource.Resource, address) || connection.Identity.Resource != "" {
			found, failure = *resource, nil
			break
		}
		// Else a system could have tokens issued for another, and use them there.
		failure = &ProviderError{
			Cause:  "its metadata is for a resource at another address: correct the connection's url, or set its resource",
			Detail: "the metadata says " + quoted(resource.Resource),
		}
	}
	if scopes := strings.Fields(challenge["scope"]); len(scopes) > 0 {
		found.Scopes = scopes
	}
	return found, failure
}

// covers reports whether a resource is the address or lies above it. Queries and trailing slashes do not count.
func covers(resource string, address *url.URL) bool {
	named, err := url.Parse(resource)
	if err != nil || originOf(named) != originOf(address) {
		return false
	}
	return strings.HasPrefix(address.Path+"/", strings.TrimRight(named.Path, "/")+"/")
}

// challengeOf returns the parameters with which the system asks for a token, or nil.
func challengeOf(ctx context.Context, web *http.Client, connection *models.Connection) map[string]string {
	challenge := challengeTo(ctx, web, http.MethodGet, connection.URL, "")
	if challenge != nil || !connection.Kind.Traits().KeepsSessions {
		return challenge
	}
	// An MCP server without streams may turn a GET away before it asks for a token.
	return challengeTo(ctx, web, http.MethodPost, connection.URL, `{"jsonrpc":"2.0","id":0,"method":"ping"}`)
}

func challengeTo(ctx context.Context, web *http.Client, method, address, body string) map[string]string {
	request, err := http.NewRequestWithContext(ctx, method, address, strings.NewReader(body))
	if err != nil {
		return nil
	}
	request.Header.Set("Accept", "application/json, text/event-stream")
	if body != "" {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := web.Do(request)
	if err != nil {
		return nil
	}
	_ = response.Body.Close()
	challenges, _ := oauthex.ParseWWWAuthenticate(response.Header.Values("WWW-Authenticate")) // a broken one points nowhere
	for _, challenge := range challenges {
		if challenge.Scheme == "bearer" {
			return challenge.Params
		}
	}
	return nil
}
