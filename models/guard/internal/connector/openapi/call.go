package openapi

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/netguard"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

const (
	maxRedirects          = 5
	defaultMaxResultBytes = 8 << 20
)

// Target says how to reach an API.
type Target struct {
	// OwnAccount makes a 401 an error and not a result, since the caller can mend it by connecting again.
	OwnAccount bool
	// URL is the API's base. The document's servers and basePath are ignored.
	URL string
	// Headers go with every request, and no argument can change them.
	Headers map[string]string
	// Traceparent may be empty.
	Traceparent string
	// Transport is required, since it decides which addresses may be dialled.
	Transport http.RoundTripper
	// MaxResultBytes takes a default if it is zero.
	MaxResultBytes int
}

// Call sends the operation that a definition pins, with arguments that have passed its input
// schema, and returns an MCP tool result. Every error is a *connector.Error, not yet masked.
func Call(ctx context.Context, t Target, definition, arguments jsontext.Value) (jsontext.Value, error) {
	tool, _ := rawjson.ParseObject(definition) // a broken one has no operation
	var op operation
	if err := json.Unmarshal(tool.Get("behalf/operation"), &op); err != nil || op.Method == "" || !strings.HasPrefix(op.Path, "/") {
		return nil, failure("the tool's definition has no operation to send", err, false)
	}
	base, err := url.Parse(t.URL)
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Host == "" || t.Transport == nil {
		return nil, failure("the connection has no usable http or https address", err, false)
	}
	var given rawjson.Object
	if !isNull(arguments) {
		given, err = rawjson.ParseObject(arguments)
	}
	var r *request
	if err == nil {
		r, err = op.build(base, t.Headers, given)
	}
	if err != nil {
		return rawjson.Must(textResult("Nothing was sent: "+err.Error(), true)), nil //nolint:nilerr // a refusal is a result
	}
	connector.SetTraceparent(r.header, t.Traceparent)
	for redirects := 0; ; redirects++ {
		response, err := r.send(ctx, t.Transport, redirects > 0)
		if err != nil {
			return nil, err
		}
		if t.OwnAccount && response.StatusCode == http.StatusUnauthorized {
			_ = response.Body.Close()
			return nil, &connector.Error{Message: "the API refused the credential", Unauthorized: true}
		}
		next := redirectWithin(base, r.url, response)
		if next == nil || !reads(op.Method) || redirects == maxRedirects {
			result, err := readResult(ctx, response, base, cmp.Or(max(t.MaxResultBytes, 0), defaultMaxResultBytes))
			_ = response.Body.Close()
			return result, err
		}
		_ = response.Body.Close()
		r.url = next
		if response.StatusCode == http.StatusSeeOther && r.method == methodQuery { // its result is to be fetched
			r.method, r.body = http.MethodGet, nil
			r.header.Del("Content-Type")
		}
	}
}

func failure(message string, cause error, mayHaveRun bool) error {
	detail := message
	if cause != nil {
		detail += ": " + strings.ToValidUTF8(strings.ReplaceAll(cause.Error(), "\x00", ""), "")
	}
	return &connector.Error{Message: message, Detail: detail, MayHaveRun: mayHaveRun}
}

func (r *request) send(ctx context.Context, transport http.RoundTripper, sentBefore bool) (*http.Response, error) {
	if ctx.Err() != nil {
		return nil, broken(ctx, nil, sentBefore)
	}
	var asked, connected atomic.Bool
	trace := &httptrace.ClientTrace{GetConn: func(string) { asked.Store(true) }, GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	out := (&http.Request{Method: r.method, URL: r.url, Header: r.header.Clone()}).WithContext(httptrace.WithClientTrace(ctx, trace))
	// net/http resends a request that has GetBody or no body, if it is OPTIONS or if it finds one of
	// these headers under its canonical spelling.
	if len(r.body) > 0 || r.method == http.MethodOptions {
		out.Body, out.ContentLength = io.NopCloser(bytes.NewReader(r.body)), int64(len(r.body))
	}
	for _, name := range []string{"Idempotency-Key", "X-Idempotency-Key"} {
		if values, ok := out.Header[name]; ok {
			delete(out.Header, name)
			out.Header[strings.ToLower(name)] = values
		}
	}
	response, err := transport.RoundTrip(out)
	if err == nil {
		response.Request = out
		return response, nil
	}
	left := sentBefore || connected.Load()
	if refusal := netguard.Refusal(err); refusal != nil {
		return nil, &connector.Error{Message: refusal.Error(), Detail: err.Error(), MayHaveRun: left}
	}
	// A transport that reports nothing may have sent the request, unless it failed to dial.
	if dial, ok := errors.AsType[*net.OpError](err); !asked.Load() && (!ok || dial.Op != "dial") {
		left = true
	}
	return nil, broken(ctx, err, left)
}

func broken(ctx context.Context, err error, mayHaveRun bool) error {
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return failure("the upstream did not answer within the time limit", context.Cause(ctx), mayHaveRun)
	case ctx.Err() != nil:
		return failure("the call was cancelled", context.Cause(ctx), mayHaveRun)
	case mayHaveRun:
		return failure("the connection to the upstream broke", explained(err), true)
	}
	return failure("the upstream could not be reached", explained(err), false)
}

// explained is why a request got no answer, and what to change.
func explained(err error) error { return errors.New(netguard.ExplainConnection(err)) }

// redirectWithin returns where a response redirects to, if that is within the base's origin.
func redirectWithin(base, from *url.URL, response *http.Response) *url.URL {
	location := response.Header.Get("Location")
	next, err := from.Parse(location)
	if !isRedirect(response.StatusCode) || location == "" || err != nil || origin(next) != origin(base) {
		return nil
	}
	next.User = nil
	return next
}

func isRedirect(status int) bool { return status/100 == 3 && status != http.StatusNotModified }

func origin(u *url.URL) string {
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	return u.Scheme + "://" + net.JoinHostPort(strings.ToLower(u.Hostname()), port)
}
