package mcp

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/netguard"
)

// httpClient sends one link's requests, all to one origin. It uses no http.Client, which might send one twice.
type httpClient struct {
	url *url.URL
	// postTo is the URL, or an HTTP+SSE endpoint, or where redirects led from there.
	// It is learnt from the handshake, so that a write needs no redirect.
	postTo      atomic.Pointer[url.URL]
	header      http.Header
	token       connector.Token // may be nil
	connections *http.Transport
	cookies     *cookies
}

type httpRequest struct {
	method string
	url    *url.URL // nil for where messages are posted
	header http.Header
	body   []byte
	jar    *cookieJar
	opens  bool // it begins a handshake
	writes bool // it must not be sent twice
	// traceparent is for post, which makes the header itself.
	traceparent string
}

func (r *request) asPost(id int64, jar *cookieJar) httpRequest {
	return httpRequest{
		method: http.MethodPost, body: r.encode(id), jar: jar,
		opens: r.isOpening(), writes: r.call != nil && !r.call.ReadOnly, traceparent: r.traceparent(),
	}
}

func newHTTPClient(t Target) (*httpClient, *failure) {
	u, err := url.Parse(t.URL)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" {
		return nil, &failure{summary: "the connection's address is not a valid HTTP URL"}
	}
	c := &httpClient{
		url: u, header: baseHeader(u, t.Headers), token: t.Token,
		connections: newConnectionPool(t.Dialling, u), cookies: newCookies(t.Owner),
	}
	c.postTo.Store(u)
	return c, nil
}

func (c *httpClient) close() { c.connections.CloseIdleConnections() }

// do sends a request, and follows the redirects that are safe. Any other comes back as the response.
func (c *httpClient) do(ctx context.Context, r httpRequest) (*http.Response, *failure) {
	r.url = cmp.Or(r.url, c.postTo.Load())
	var redirect *http.Response
	for followed := 0; ; followed++ {
		response, f := c.roundTrip(ctx, r)
		if f != nil {
			return nil, f
		}
		response.Request.Response = redirect
		next := r.redirectedTo(response)
		if next == nil || followed == maxRedirects {
			if redirect != nil && r.foundServer(response) {
				c.postTo.Store(r.url)
			}
			return response, nil
		}
		_ = response.Body.Close()
		r.url = next
		redirect = response
	}
}

// foundServer tells the server's answer to a part of the handshake from an error or a sign-in page.
func (r httpRequest) foundServer(response *http.Response) bool {
	isPage := strings.HasPrefix(response.Header.Get("Content-Type"), "text/html")
	return response.StatusCode == http.StatusAccepted || r.opens && response.StatusCode == http.StatusOK && !isPage
}

// post sends a message to which the response holds no answer.
func (c *httpClient) post(ctx context.Context, r httpRequest, d dialect) *failure {
	r.method = http.MethodPost
	r.header = c.dialectHeader(d)
	connector.SetTraceparent(r.header, r.traceparent)
	response, f := c.do(ctx, r)
	switch {
	case f != nil && ctx.Err() != nil:
		return interrupted(ctx, f.mayHaveRun)
	case f != nil:
		return f
	case response.StatusCode >= http.StatusMultipleChoices:
		return r.refusal(response, d)
	}
	_ = response.Body.Close()
	return nil
}

// roundTrip sends one request. It tries again only when a kept-alive connection turned out to be
// dead before a byte was written.
func (c *httpClient) roundTrip(ctx context.Context, r httpRequest) (*http.Response, *failure) {
	for {
		var use connectionUse
		// Without GetBody, net/http cannot replay the request, whatever its headers say.
		out := &http.Request{Method: r.method, URL: r.url, Host: r.header.Get("Host"), Header: maps.Clone(r.header)}
		if r.body != nil {
			out.Body = io.NopCloser(bytes.NewReader(r.body))
			out.ContentLength = int64(len(r.body))
		}
		if c.token != nil {
			out.Header.Set("Authorization", c.token.Authorization())
		}
		for _, cookie := range r.jar.cookiesFor(r.url) {
			out.AddCookie(cookie)
		}
		response, err := c.connections.RoundTrip(out.WithContext(use.trace(ctx)))
		switch {
		case err == nil:
			r.jar.keep(r.url, response.Cookies())
			response.Request = out
			return response, nil
		case netguard.Refusal(err) != nil:
			return nil, &failure{fault: faultUnreachable, summary: netguard.Refusal(err).Error()}
		case use.conn != nil && (ctx.Err() != nil || use.wrote()):
			return nil, c.broken(err)
		case !use.reused:
			return nil, &failure{fault: faultUnreachable, summary: "the upstream could not be reached", detail: c.explain(err)}
		}
	}
}

func (c *httpClient) broken(err error) *failure {
	return &failure{
		fault:      faultBroken,
		summary:    "the connection to the upstream broke before it answered",
		detail:     c.explain(err),
		mayHaveRun: true,
	}
}

func (c *httpClient) explain(err error) string {
	return c.url.Host + ": " + netguard.ExplainConnection(err)
}

func discard(response *http.Response) {
	_, _ = io.CopyN(io.Discard, response.Body, envelopeBytes)
	_ = response.Body.Close()
}
