package provider

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/netip"
	"strconv"
	"time"

	"github.com/behalf-gateway/behalf/models/netguard"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/secrets"
)

const (
	maxRetries     = 3
	firstRetryWait = 500 * time.Millisecond
	maxRetryWait   = 30 * time.Second
	// maxPatiences bounds a whole answer, with its retries and keep-alives, in units of Client.Patience.
	maxPatiences = 15
)

// Client asks one workspace's model.
type Client struct {
	Settings *Settings
	Key      *secrets.Key
	// AllowPrivate is the operator's allow-list, and Patience how long the model may be silent.
	AllowPrivate []netip.Prefix
	Patience     time.Duration
}

// Listener hears of a reply while it is made. Either function may be nil.
type Listener struct {
	Text    func(soFar string)
	Waiting func(time.Duration)
}

// Complete returns the model's next message.
// On an error, which is safe to show, the message holds the text that had arrived, and no calls.
func (c Client) Complete(
	ctx context.Context, history []Message, tools []*policy.Tool, listener Listener,
) (Message, error) {
	apiKey, err := c.Settings.apiKey(c.Key)
	if err != nil {
		return Message{}, errors.New("the model's key cannot be read: an admin must enter it again")
	}
	transport := netguard.Policy{AllowPrivate: c.AllowPrivate, ByOperator: c.Settings.ByOperator}.Transport()
	defer transport.CloseIdleConnections()

	sender := sender{Client: c, transport: transport, apiKey: apiKey, listener: listener}
	reply, err := sender.sendUntilAnswered(ctx, newRequest(c.Settings, history, tools))
	if err != nil {
		return Message{Role: Assistant, Text: reply.text.String()}, failureOf(err, apiKey)
	}
	return reply.message(c.Settings.author()), nil
}

// sender makes the attempts at one answer. It follows no redirect, which would carry the key elsewhere.
type sender struct {
	Client
	transport http.RoundTripper
	apiKey    string
	listener  Listener
}

// sendUntilAnswered never sends again once the model has begun to write.
func (s sender) sendUntilAnswered(ctx context.Context, request *request) (*reply, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, maxPatiences*s.Patience, errSlow)
	defer cancel()
	for retries := 0; ; {
		reply := &reply{byIndex: map[string]*callBuilder{}}
		err := s.send(ctx, request.body(), reply)
		refused, _ := errors.AsType[refusal](err)
		switch {
		case err == nil || reply.hasOutput():
			return reply, err
		case !mayPass(err) && request.adaptTo(refused.message):
			continue
		case !mayPass(err) || retries == maxRetries:
			return reply, err
		}
		wait := retryWait(refused.retryAfter, retries)
		retries++
		if s.listener.Waiting != nil {
			s.listener.Waiting(wait)
		}
		select {
		case <-ctx.Done():
			return reply, context.Cause(ctx)
		case <-time.After(wait):
		}
	}
}

func retryWait(retryAfter string, retries int) time.Duration {
	if seconds, err := strconv.ParseUint(retryAfter, 10, 32); err == nil {
		return min(time.Duration(seconds)*time.Second, maxRetryWait)
	}
	return firstRetryWait << retries
}

func (s sender) send(ctx context.Context, body []byte, reply *reply) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(s.Patience, func() { cancel(errSilent) })
	defer silence.Stop()

	address := s.Settings.BaseURL + "/chat/completions"
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return unreachable{err}
	}
	post.Header.Set("Content-Type", "application/json")
	post.Header.Set("Accept", "text/event-stream")
	if s.apiKey != "" {
		post.Header.Set("Authorization", "Bearer "+s.apiKey)
	}
	response, err := s.transport.RoundTrip(post)
	if err != nil {
		return cmp.Or[error](context.Cause(ctx), unreachable{err})
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return refusalOf(response)
	}
	err = reply.read(response.Body, func() {
		silence.Reset(s.Patience)
		if s.listener.Text != nil {
			s.listener.Text(reply.text.String())
		}
	})
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}
