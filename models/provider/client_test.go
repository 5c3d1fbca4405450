package provider

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// ask asks a server that fails once in the given way, and counts its requests.
func ask(t *testing.T, fail http.HandlerFunc) (Message, int32, error) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if requests.Add(1) == 1 {
			fail(w, r)
		} else {
			_, _ = io.WriteString(w, events(`{"content":"Hello"}`)+finish)
		}
	}))
	defer server.Close()
	client := Client{Settings: &Settings{BaseURL: server.URL, Model: "m", ByOperator: true}, Patience: time.Minute}
	message, err := client.Complete(t.Context(), []Message{{Role: User, Text: "hi"}}, nil, Listener{})
	return message, requests.Load(), err
}

func answers(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "0")
		w.WriteHeader(status)
	}
}

func dropsAfter(stream string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if stream != "" {
			_, _ = io.WriteString(w, stream)
			_ = http.NewResponseController(w).Flush()
		}
		panic(http.ErrAbortHandler)
	}
}

func TestWhatMayPassIsRetriedUntilTheModelWrites(t *testing.T) {
	const overloaded = `data: {"error":{"type":"overloaded_error","message":"Overloaded"}}` + "\n\n"
	for name, c := range map[string]struct {
		fail      http.HandlerFunc
		isRetried bool
	}{
		"408": {answers(408), true}, "500": {answers(500), true}, "502": {answers(502), true},
		"503": {answers(503), true}, "504": {answers(504), true}, "529": {answers(529), true},
		"307": {answers(307), false}, "400": {answers(400), false}, "501": {answers(501), false},
		"dropped at once":         {dropsAfter(""), true},
		"dropped after a thought": {dropsAfter(events(`{"reasoning":"first"}`)), true},
		"overloaded at once":      {dropsAfter(overloaded), true},
		"dropped after text":      {dropsAfter(events(`{"content":"Hel"}`)), false},
		"overloaded after text":   {dropsAfter(events(`{"content":"Hel"}`) + overloaded), false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			message, requests, err := ask(t, c.fail)
			isAnswered := err == nil && message.Text == "Hello" && message.Reasoning == ""
			if c.isRetried && (requests != 2 || !isAnswered) || !c.isRetried && (requests != 1 || err == nil) {
				t.Errorf("%d requests, %+v, %v", requests, message, err)
			}
		})
	}
}

// slowProvider sends each line after a pause.
type slowProvider struct {
	pause time.Duration
	lines []string
}

func (p slowProvider) RoundTrip(r *http.Request) (*http.Response, error) {
	body, stream := io.Pipe()
	go func() {
		defer func() { _ = stream.Close() }()
		for _, line := range p.lines {
			select {
			case <-r.Context().Done():
				return
			case <-time.After(p.pause):
				_, _ = io.WriteString(stream, line)
			}
		}
	}()
	return &http.Response{StatusCode: http.StatusOK, Body: body}, nil
}

func TestKeepAlivesCountAsLifeForAWhile(t *testing.T) {
	for name, c := range map[string]struct {
		pause    time.Duration
		comments int
		want     error
	}{
		"ten minutes of them": {50 * time.Second, 12, nil},
		"silence":             {61 * time.Second, 1, errSilent},
		"no end to them":      {50 * time.Second, 1000, errSlow},
	} {
		synctest.Test(t, func(t *testing.T) {
			lines := strings.SplitAfter(strings.Repeat(": keep-alive\n", c.comments)+finish, "\n")
			settings := &Settings{BaseURL: "http://model.test", Model: "m"}
			s := sender{Client: Client{Settings: settings, Patience: time.Minute}, transport: slowProvider{c.pause, lines}}
			if _, err := s.sendUntilAnswered(t.Context(), newRequest(settings, nil, nil)); !errors.Is(err, c.want) {
				t.Errorf("%s: %v", name, err)
			}
		})
	}
}
