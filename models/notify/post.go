package notify

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/behalf-gateway/behalf/models/netguard"
)

// refusal is a receiver's answer other than 2xx.
type refusal struct {
	status int
	// retryAfter is how long the receiver asked to be left alone.
	retryAfter time.Duration
}

func (r refusal) Error() string {
	if r.status/100 == 3 {
		return fmt.Sprintf("the receiver answered HTTP %d, and redirects are not followed", r.status)
	}
	return fmt.Sprintf("the receiver answered HTTP %d", r.status)
}

func signedRequest(ctx context.Context, to endpoint, format Format, l letter) (*http.Request, error) {
	body, timestamp := format.body(l), strconv.FormatInt(time.Now().Unix(), 10)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.URL, bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("the URL is not valid")
	}
	if format == Discord {
		// Otherwise Discord answers 204 before it knows whether it will show the message.
		query := request.URL.Query()
		query.Set("wait", "true")
		request.URL.RawQuery = query.Encode()
	}
	mac := hmac.New(sha256.New, []byte(to.Secret))
	mac.Write([]byte(timestamp + "."))
	mac.Write(body)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "Behalf")
	request.Header.Set("Behalf-Id", l.id)
	request.Header.Set("Behalf-Event", l.event)
	request.Header.Set("Behalf-Timestamp", timestamp)
	request.Header.Set("Behalf-Signature", "sha256="+hex.EncodeToString(mac.Sum(nil)))
	return request, nil
}

// post sends one request. Its error is fit to show.
func post(policy netguard.Policy, request *http.Request) error {
	transport := policy.Transport()
	transport.DisableKeepAlives = true
	client := http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return errors.New(netguard.Explain(err))
	}
	_ = response.Body.Close() // never read: a webhook must not be a way to fetch pages
	if response.StatusCode/100 == 2 {
		return nil
	}
	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16) // with none, the usual pace holds
	return refusal{status: response.StatusCode, retryAfter: time.Duration(seconds) * time.Second}
}

// withoutAddress says what kind of network failure a mail met. The error's own text would quote the host.
func withoutAddress(err error, otherwise string) error {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New("the host's name could not be resolved")
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return errors.New("the server's TLS certificate is not trusted")
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("no answer came within %s", sendTimeout)
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" {
		return errors.New("the server could not be reached")
	}
	return errors.New(otherwise)
}
