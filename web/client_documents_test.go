package web_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"

	"github.com/behalf-gateway/behalf/models/netguard"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// badDocuments fails as the path says, and dials nothing.
type badDocuments struct{}

func (badDocuments) RoundTrip(r *http.Request) (*http.Response, error) {
	status, body := http.StatusOK, io.Reader(strings.NewReader("<html>"))
	switch r.URL.Path {
	case "/no-dns":
		return nil, &net.OpError{Op: "dial", Err: &net.DNSError{Err: "no such host", Server: "10.0.0.53:53"}}
	case "/no-route":
		return nil, &net.OpError{Op: "dial", Err: syscall.ENETUNREACH}
	case "/dropped":
		return nil, context.DeadlineExceeded
	case "/by-proxy":
		return nil, netguard.ErrUnresolved
	case "/cut":
		body = iotest.ErrReader(errors.New("connection reset"))
	case "/missing":
		status = http.StatusNotFound
	}
	return &http.Response{StatusCode: status, Body: io.NopCloser(body)}, nil
}

func TestADocumentThatNeverArrivesNamesTheWayOut(t *testing.T) {
	t.Parallel()
	app := New(t, func(c *web.Config) { c.Documents = badDocuments{} })
	c := newOAuthClient(app)
	page := func(path string) string {
		return c.user.Get(c.authorize("client_id", "https://client.example"+path)).Words()
	}
	for path, cause := range map[string]string{
		"/no-dns": "looked up", "/by-proxy": "looked up",
		"/no-route": "reached", "/dropped": "reached", "/cut": "reached",
	} {
		words := page(path)
		Contains(t, words, "could not be fetched", cause, "its operator can start Behalf with --no-client-documents")
		Contains(t, words, "Then sign in from the client again, so that it registers itself. Support")
		Lacks(t, words, "10.0.0.53")
	}
	Contains(t, app.Log.String(), "sign-in was refused", "host=client.example", "looked up", "--no-client-documents")
	for path, cause := range map[string]string{"/missing": "answered 404", "/page": "is not JSON"} {
		words := page(path)
		Contains(t, words, cause)
		Contains(t, app.Log.String(), cause)
		Lacks(t, words, "--no-client-documents")
	}

	c = newOAuthClient(New(t)) // as with the flag
	Contains(t, page("/client"), "add it again, so that the client registers itself")
	Contains(t, c.user.Get("/.well-known/oauth-authorization-server").Body, `document_supported":false`)
}
