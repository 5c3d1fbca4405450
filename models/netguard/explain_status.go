package netguard

import (
	"bytes"
	"cmp"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"golang.org/x/net/html"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

// wantsTLS is how Go, nginx and Apache answer plain HTTP on a port for TLS.
var wantsTLS = regexp.MustCompile(`(?i)HTTP request (was sent )?to (an )?HTTPS|plain HTTP to an SSL`)

// StatusAdvice says what to change when a request for target is answered with a status of 400 or more.
// It quotes neither the address nor the body.
func StatusAdvice(target *url.URL, status int, body []byte) string {
	// Without a tunnel, the proxy's own answers look like the server's.
	mayBeProxy := target.Scheme == "http" && Proxied(target)
	switch {
	case status == http.StatusBadRequest && wantsTLS.Match(body):
		return "the server speaks TLS on this port: begin the URL with https://"
	case status == http.StatusProxyAuthRequired:
		return "the proxy wants a password: " + proxyWantsPassword
	case status == http.StatusUnauthorized && mayBeProxy:
		return "the server or the proxy did not accept a credential: check the connection's headers or identity, " +
			"and the password in HTTP_PROXY"
	case status == http.StatusUnauthorized:
		return "the credential is missing or was not accepted: check the connection's headers or identity, " +
			"which is OAuth for a server that people sign in to"
	case status == http.StatusForbidden && mayBeProxy:
		return "the proxy or the server denies access: allow the host at the proxy or add it to NO_PROXY, " +
			"and check the credential's rights"
	case status == http.StatusForbidden:
		return "access is denied: check the credential's rights, and that the server admits this machine"
	case status == http.StatusNotFound || status == http.StatusGone:
		return "nothing is served there: check the URL's path"
	case status == http.StatusMethodNotAllowed:
		return "that address does not take this kind of request: check the URL's path"
	case status == http.StatusTooManyRequests:
		return "the server is limiting requests: try again later"
	case status >= http.StatusInternalServerError && mayBeProxy:
		return "the server failed, or the proxy could not reach it: check the URL's host and port, and the server's log"
	case status >= http.StatusInternalServerError:
		return "the server, or a gateway in front of it, failed: see its log, and try again"
	}
	return "the server turned the request away: check the URL and the connection's headers"
}

// IsPage reports whether a body is HTML or other markup, whatever its Content-Type says.
func IsPage(body []byte) bool {
	return bytes.HasPrefix(bytes.TrimLeft(body, "\ufeff \t\r\n"), []byte("<"))
}

// Gist returns a body's own words: a page's title, a JSON error's message, or plain text. It may be empty.
// It shortens nothing and keeps the spacing, so that the caller can still mask secrets.
func Gist(body []byte) string {
	text := bytes.TrimSpace(body)
	switch {
	case IsPage(text):
		return pageTitle(text)
	case bytes.HasPrefix(text, []byte("{")) || bytes.HasPrefix(text, []byte("[")):
		fields, _ := rawjson.ParseObject(text) // anything else has no message
		return beforeMarkup(errorMessage(fields))
	case !strings.HasPrefix(http.DetectContentType(text), "text/plain"):
		return ""
	}
	return beforeMarkup(string(text))
}

var markup = regexp.MustCompile(`(?is)<(!doctype|html|head|body|h1|div|pre|p|b|br)[\s/>].*`)

// beforeMarkup leaves out a page that a message quotes.
func beforeMarkup(text string) string { return strings.TrimSpace(markup.ReplaceAllString(text, "")) }

func errorMessage(fields rawjson.Object) string {
	return cmp.Or(fields.Text("error_description"), fields.Text("message"), fields.Text("detail"),
		fields.Object("error").Text("message"), fields.Text("error"), fields.Text("title"))
}

func pageTitle(page []byte) string {
	tokens := html.NewTokenizer(bytes.NewReader(page))
	for tokens.Next() != html.ErrorToken {
		if token := tokens.Token(); token.Type == html.StartTagToken && token.Data == "title" && tokens.Next() == html.TextToken {
			return strings.TrimSpace(tokens.Token().Data)
		}
	}
	return ""
}
