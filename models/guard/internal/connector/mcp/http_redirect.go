package mcp

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/behalf-gateway/behalf/models/netguard"
)

const maxRedirects = 5

// redirectedTo returns where to send the request again, or nil.
func (r httpRequest) redirectedTo(response *http.Response) *url.URL {
	if !r.mayFollow(response.StatusCode) {
		return nil
	}
	return withinOrigin(r.url, response.Header.Get("Location"))
}

// mayFollow never repeats a write. Another message is repeated only where the status says that it was not acted on.
func (r httpRequest) mayFollow(status int) bool {
	switch status {
	case http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return !r.writes
	case http.StatusMovedPermanently, http.StatusFound:
		return r.opens || r.method == http.MethodGet
	case http.StatusSeeOther:
		return r.method == http.MethodGet
	}
	return false
}

// withinOrigin resolves a reference, and returns nil if that leads to another origin than base's.
func withinOrigin(base *url.URL, reference string) *url.URL {
	next, err := base.Parse(reference)
	if err != nil || reference == "" || !strings.EqualFold(next.Hostname(), base.Hostname()) {
		return nil
	}
	isSame := next.Scheme == base.Scheme && netguard.Port(next) == netguard.Port(base)
	// A server behind a proxy that ends TLS believes that it is reached without.
	lostTLS := base.Scheme == "https" && next.Scheme == "http" && next.Port() == base.Port()
	if !isSame && !lostTLS {
		return nil
	}
	return &url.URL{Scheme: base.Scheme, Host: base.Host, Path: next.Path, RawPath: next.RawPath, RawQuery: next.RawQuery}
}

// withoutSecrets leaves out the parts of an upstream's URL that may hold a token.
func withoutSecrets(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}).String()
}

func (r httpRequest) refusedRedirect(response *http.Response) *failure {
	status := response.StatusCode
	f := &failure{
		fault:      faultUnavailable,
		summary:    "the upstream answered with a redirect, which the gateway does not follow",
		mayHaveRun: status == http.StatusSeeOther,
	}
	location, err := response.Location()
	if err != nil {
		f.detail = fmt.Sprintf("%s sent HTTP status %d with no address to go to: check the URL", answerer(response), status)
		return f
	}
	isOwn := withinOrigin(response.Request.URL, location.String()) != nil
	why := "which is another origin and gets none of the connection's credentials"
	switch {
	case isOwn && (r.opens || r.mayFollow(status)):
		why = "which does not take the request either"
	case isOwn:
		why = "and this request is never sent twice"
		f.mayHaveRun = true        // many programs redirect once they have done what was asked
		f.fault = faultSessionLost // the next handshake finds where the server is now
	}
	f.detail = fmt.Sprintf("HTTP status %d leads to %s, %s. If the server is there, set the connection's URL to that. "+
		"If it is a sign-in page, give the connection a credential", status, withoutSecrets(location), why)
	return f
}
