package telemetry

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"mime"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

const (
	protobufType   = "application/x-protobuf"
	maxAnswerBytes = 64 << 10

	firstPause = 250 * time.Millisecond
	maxPause   = 30 * time.Second
	// maxRetryAfter bounds the wait that a collector may ask for.
	maxRetryAfter = 5 * time.Minute
)

// collector is where one signal goes. The SDK's HTTP exporters would not do: a cursor needs an answer's status and
// what it rejected, which they tell only in text that quotes the collector. They also follow redirects, and link gRPC.
type collector struct {
	url     string
	header  http.Header
	gzips   bool
	client  http.Client
	keyFile string
}

// refusal is an answer that accepts nothing.
type refusal struct {
	status     int
	retryAfter time.Duration
}

func (r *refusal) Error() string {
	return fmt.Sprintf("the collector answered HTTP %d %s", r.status, http.StatusText(r.status))
}

var errNotACollector = errors.New("the answer is not a collector's: check the endpoint")

// post sends TracesData or LogsData, which are the same on the wire as OTLP's requests.
// With no error the collector has answered for the batch, though it may have rejected some of it for good.
func (c *collector) post(ctx context.Context, data proto.Message) (rejected int64, err error) {
	request, err := c.request(ctx, data)
	if err != nil {
		return 0, err
	}
	response, err := c.client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return 0, fmt.Errorf("the collector did not answer: %w", failed.Err) // without the URL, which may hold a secret
	} else if err != nil {
		return 0, err
	}
	defer func() { _ = response.Body.Close() }() // it has been read
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	if response.StatusCode/100 != 2 {
		return 0, &refusal{response.StatusCode, retryAfter(response.Header.Get("Retry-After"))}
	}
	if err != nil {
		return 0, fmt.Errorf("the collector's answer broke off: %w", err)
	}
	return rejectedIn(response.Header.Get("Content-Type"), answer)
}

func (c *collector) request(ctx context.Context, data proto.Message) (*http.Request, error) {
	body, err := proto.Marshal(data)
	if err != nil {
		return nil, err
	}
	header := c.header.Clone()
	if c.gzips {
		body = compressed(body)
		header.Set("Content-Encoding", "gzip")
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err == nil {
		request.Header = header
	}
	return request, err
}

func compressed(body []byte) []byte {
	var packed bytes.Buffer
	packer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // the level is valid, and a buffer takes every write
	_, _ = packer.Write(body)
	_ = packer.Close()
	return packed.Bytes()
}

// rejectedIn reads the count of a partial success: field 1 of field 1, for both signals.
func rejectedIn(contentType string, answer []byte) (int64, error) {
	switch kind, _, _ := mime.ParseMediaType(contentType); kind {
	case "text/html": // as from a sign-in page
		return 0, errNotACollector
	case protobufType:
		partial, _ := protowire.ConsumeBytes(firstField(answer, protowire.BytesType))
		rejected, _ := protowire.ConsumeVarint(firstField(partial, protowire.VarintType))
		return max(0, int64(rejected)), nil
	}
	return 0, nil
}

// firstField returns a message from the value of its field 1 on, or nil.
func firstField(message []byte, want protowire.Type) []byte {
	for len(message) > 0 {
		number, kind, length := protowire.ConsumeField(message)
		if length < 0 {
			return nil
		}
		if number == 1 && kind == want {
			return message[protowire.SizeTag(number):]
		}
		message = message[length:]
	}
	return nil
}

func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseInt(header, 10, 32); err == nil {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	if date, err := http.ParseTime(header); err == nil {
		return min(time.Until(date), maxRetryAfter)
	}
	return 0
}

// pauseAfter is how long to leave a collector alone after this many failures in a row, of which err is the last.
func pauseAfter(failures int, err error) time.Duration {
	pause := min(firstPause<<min(failures-1, 10), maxPause)
	pause -= rand.N(pause / 2)
	if refused, ok := errors.AsType[*refusal](err); ok {
		return max(pause, refused.retryAfter)
	}
	return pause
}

// isTransient reports whether OTLP lets a batch be sent again after this error.
func isTransient(err error) bool {
	refused, ok := errors.AsType[*refusal](err)
	if !ok {
		return !errors.Is(err, errNotACollector)
	}
	switch refused.status {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	}
	return false
}

// mayBeTooLarge includes 400, with which OpenTelemetry's own collector refuses a body over its limit.
func mayBeTooLarge(err error) bool {
	refused, ok := errors.AsType[*refusal](err)
	return ok && (refused.status == http.StatusRequestEntityTooLarge || refused.status == http.StatusBadRequest)
}
