package mcp

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
)

const (
	codeInvalidRequest     = -32600
	codeInvalidParams      = -32602
	codeServerError        = -32000
	codeSessionNotFound    = -32001
	codeHeaderMismatch     = -32020
	codeMissingCapability  = -32021
	codeUnsupportedVersion = -32022
)

func isEventStream(response *http.Response) bool {
	return strings.HasPrefix(strings.ToLower(response.Header.Get("Content-Type")), "text/event-stream")
}

// receive reads the answer to a request, and closes the response.
func (e *exchange) receive(ctx context.Context, post httpRequest, response *http.Response) (reply, *failure) {
	r := e.request
	if response.StatusCode >= http.StatusMultipleChoices {
		return reply{}, post.refusal(response, r.dialect)
	}
	if r.method == methodInitialize {
		r.session = response.Header.Get(headerSession) // the stream may already carry a ping
	}
	var m *message
	var f *failure
	if isEventStream(response) {
		m, f = e.readResuming(ctx, response)
	} else {
		m, f = e.readJSON(response)
	}
	if f != nil {
		return reply{}, f
	}
	answer, f := m.outcome()
	if m.Error != nil && m.Error.Code == codeUnsupportedVersion {
		f.fault = faultSessionLost
	}
	answer.session = r.session
	return answer, f
}

func (e *exchange) readJSON(response *http.Response) (*message, *failure) {
	defer func() { _ = response.Body.Close() }()
	body, f := e.readWhole(response)
	if f != nil {
		return nil, f
	}
	m, err := parseMessage(body)
	if err != nil {
		return nil, notMCP(response, body)
	}
	if !m.answers(e.id) {
		return nil, malformed("the response is not for this request")
	}
	return m, nil
}

func (e *exchange) readWhole(response *http.Response) ([]byte, *failure) {
	limit := int64(e.maxResult + envelopeBytes)
	if response.ContentLength > limit {
		return nil, tooLarge(e.maxResult)
	}
	spool := e.request.memory.Budget.NewSpool()
	defer spool.Close()
	if size, err := spool.ReadFrom(io.LimitReader(response.Body, limit+1)); size > limit {
		return nil, tooLarge(e.maxResult)
	} else if err != nil {
		return nil, e.client.broken(err)
	}
	return e.request.load(spool)
}

// answers also accepts an error without an id: on HTTP it can only concern the one request.
func (m *message) answers(id int64) bool {
	got := parseID(m.ID)
	return m.isResponse() && (got == id || (got == 0 && m.Error != nil))
}

// readEvents relays what one stream carries, until the answer comes or the stream ends.
func (e *exchange) readEvents(response *http.Response) (*message, *failure) {
	r := e.request
	events := newEventReader(response.Body, e.maxResult+envelopeBytes, &e.position, r.memory.Budget)
	for {
		next, err := events.next()
		if err != nil {
			return nil, e.readFailure(err)
		}
		data, f := r.load(next.data.Spool)
		if f != nil {
			return nil, f
		}
		if next.name == eventEndpoint && r.isOpening() {
			return nil, &failure{summary: "the upstream opened an HTTP+SSE stream in answer to a POST", maySpeakSSE: true}
		}
		m, err := parseMessage(data)
		if err == nil && m.answers(e.id) {
			return m, nil
		}
		r.memory.Release() // the room is not kept for an answer that may be long in coming
		switch {
		case err != nil: // a keep-alive or some other event
		case m.isAnnouncement():
			e.announced(m)
		case m.isRequest() || m.Method == methodLog:
			r.hear(m, e.notifyDetached)
		default:
			if token, update := m.progress(); token == e.id && r.progress != nil {
				r.progress(update)
			}
		}
	}
}

func (e *exchange) readFailure(err error) *failure {
	if errors.Is(err, errTooLarge) {
		return tooLarge(e.maxResult)
	}
	return e.client.broken(err)
}

// readBody is for a body that must be short.
func readBody(response *http.Response, limit int) ([]byte, error) {
	if response.ContentLength > int64(limit) {
		return nil, errTooLarge
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, int64(limit)+1))
	if len(body) > limit {
		return nil, errTooLarge
	}
	return body, err
}
