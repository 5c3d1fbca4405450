package mcp

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/behalf-gateway/behalf/models/netguard"
)

const (
	maxRefusalBytes = 64 << 10

	usualPaths = "an MCP server's usually ends in /mcp or /sse"
)

// refusal explains a status that is not a success, and closes the response.
func (r httpRequest) refusal(response *http.Response, d dialect) *failure {
	defer func() { _ = response.Body.Close() }()
	status := response.StatusCode
	body, err := readBody(response, maxRefusalBytes)
	if err != nil {
		body = nil // a part of it might end in a part of a secret
	}
	if status < http.StatusBadRequest {
		return r.refusedRedirect(response)
	}
	advice := netguard.StatusAdvice(response.Request.URL, status, body)
	if status == http.StatusNotFound || status == http.StatusMethodNotAllowed {
		advice += "; " + usualPaths
	}
	f := &failure{
		summary:    fmt.Sprintf("the upstream answered with HTTP status %d", status),
		detail:     answerer(response) + ": " + advice,
		said:       netguard.Gist(body),
		mayHaveRun: status >= http.StatusInternalServerError,
	}
	reason := rpcError{Message: string(body)}
	if m, err := parseMessage(body); err == nil && m.Error != nil {
		reason = *m.Error
		f = reason.failure()
		f.status = status
		f.detail = fmt.Sprintf("HTTP %d from %s: %s", status, answerer(response), advice)
	}

	f.maySpeakSSE = mayMeanOtherTransport(status)
	switch {
	case isSessionLost(status, reason, d):
		f.fault = faultSessionLost
	case status == http.StatusUnauthorized:
		f.fault = faultUnavailable
		f.unauthorized = true
	case reason.Code == 0 && turnsAllAway(status):
		f.fault = faultUnavailable
	}
	return f
}

func turnsAllAway(status int) bool {
	return status == http.StatusForbidden || status == http.StatusProxyAuthRequired || status > http.StatusNotImplemented
}

// mayMeanOtherTransport is true of the statuses with which a server of HTTP+SSE may answer a POST to its stream.
func mayMeanOtherTransport(status int) bool {
	switch status {
	case http.StatusUnauthorized, http.StatusProxyAuthRequired, http.StatusTooManyRequests:
		return false
	}
	return status < http.StatusInternalServerError || status == http.StatusNotImplemented
}

// answerer names the host that answered, and the page if a redirect led there.
func answerer(response *http.Response) string {
	request := response.Request
	if request.Response != nil {
		return request.URL.Host + ", after a redirect to " + request.URL.EscapedPath()
	}
	return request.URL.Host
}

// notMCP explains a success whose body is no JSON-RPC message.
func notMCP(response *http.Response, body []byte) *failure {
	what := "something other than JSON-RPC: check the URL's path; " + usualPaths
	switch {
	case netguard.IsPage(body):
		what = "a web page: if that is a sign-in page, give the connection a credential that gets past it; " +
			"otherwise check the URL's path; " + usualPaths
	case len(body) == 0:
		what = "nothing: check the URL's path; " + usualPaths
	}
	f := malformed(fmt.Sprintf("%s sent HTTP status %d with %s", answerer(response), response.StatusCode, what))
	f.said = netguard.Gist(body)
	f.maySpeakSSE = true // some serve their stream beside a page that answers every other request
	return f
}

var aboutHandshake = regexp.MustCompile(`(?i)session|not initialized|protocol.?version`)

// isSessionLost recognises a request turned away before dispatch, by an upstream that forgot the
// session or changed era. It decides whether a write is resent, so a doubtful case is false.
// reason has code 0 if the body was not JSON-RPC.
func isSessionLost(status int, reason rpcError, d dialect) bool {
	if status == http.StatusNotFound {
		return d.session != "" || reason.Code == 0 || reason.Code == codeSessionNotFound
	}
	if status != http.StatusBadRequest {
		return false
	}
	switch reason.Code {
	case codeUnsupportedVersion:
		return true
	case codeHeaderMismatch:
		return !d.modern()
	case codeInvalidParams:
		return !d.modern() && strings.Contains(reason.Message, "_meta")
	case 0, codeServerError, codeSessionNotFound, codeInvalidRequest:
		return aboutHandshake.MatchString(reason.Message)
	}
	return false
}
