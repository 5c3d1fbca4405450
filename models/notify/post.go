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
	"strings"
	"time"

	"github.com/behalf-gateway/behalf/models/netguard"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// payload is a webhook's body. Slack shows the text and ignores the rest.
type payload struct {
	ID        string `json:"id"`
	Event     string `json:"event"`
	Workspace string `json:"workspace"`
	URL       string `json:"url"`
	Text      string `json:"text"`
}

// inert escapes Slack's markup. Chat apps also find mentions and links in plain text, so a zero-width space breaks those up.
var inert = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u200b", "#", "#\u200b", ".", ".\u200b", ":", ":\u200b", "]", "]\u200b")

// post sends one signed request. Its error is fit to show.
func post(ctx context.Context, policy netguard.Policy, to endpoint, message payload) error {
	body, timestamp := rawjson.Must(message), strconv.FormatInt(time.Now().Unix(), 10)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.URL, bytes.NewReader(body))
	if err != nil {
		return errors.New("the URL is not valid")
	}
	mac := hmac.New(sha256.New, []byte(to.Secret))
	mac.Write([]byte(timestamp + "."))
	mac.Write(body)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "Behalf")
	request.Header.Set("Behalf-Timestamp", timestamp)
	request.Header.Set("Behalf-Signature", "sha256="+hex.EncodeToString(mac.Sum(nil)))

	transport := policy.Transport()
	transport.DisableKeepAlives = true
	client := http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return errors.New(netguard.Explain(err))
	}
	_ = response.Body.Close() // never read: a webhook must not be a way to fetch pages
	switch response.StatusCode / 100 {
	case 2:
		return nil
	case 3:
		return fmt.Errorf("the receiver answered HTTP %d, and redirects are not followed", response.StatusCode)
	}
	return fmt.Errorf("the receiver answered HTTP %d", response.StatusCode)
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
