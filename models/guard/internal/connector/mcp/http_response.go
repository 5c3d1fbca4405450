package mcp

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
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

	maxRefusalBytes = 64 << 10
)

func isEventStream(response *http.Response) bool {
	return strings.HasPrefix(strings.ToLower(response.Header.Get("Content-Type")), "text/event-stream")
}

func (h *httpTransport) receive(response *http.Response, r *request, id int64) (reply, *failure) {
	if response.StatusCode >= http.StatusMultipleChoices {
		return reply{}, h.refusal(response, r.dialect)
	}
	if r.method == methodInitialize {
		r.session = response.Header.Get(headerSession) // the stream may already carry a ping
	}
	read := h.readJSON
	if isEventStream(response) {
		read = h.readEvents
	}
	m, f := read(response, r, id)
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

func (h *httpTransport) readJSON(response *http.Response, _ *request, id int64) (*message, *failure) {
	body, err := readBody(response, h.maxResult+envelopeBytes)
	if err != nil {
		return nil, h.readFailure(err)
	}
	m, err := parseMessage(body)
	if err != nil {
		return nil, malformed(fmt.Sprintf("HTTP %d, %s: %v", response.StatusCode, response.Header.Get("Content-Type"), err))
	}
	if !m.answers(id) {
		return nil, malformed("the response is not for this request")
	}
	return m, nil
}

// answers also accepts an error without an id: on HTTP it can only concern the one request.
func (m *message) answers(id int64) bool {
	got := parseID(m.ID)
	return m.isResponse() && (got == id || (got == 0 && m.Error != nil))
}

func (h *httpTransport) readEvents(response *http.Response, r *request, id int64) (*message, *failure) {
	events := bufio.NewReader(response.Body)
	for {
		data, err := readEvent(events, h.maxResult+envelopeBytes)
		if err != nil {
			return nil, h.readFailure(err)
		}
		m, err := parseMessage(data)
		switch {
		case err != nil: // a keep-alive or some other event
		case m.answers(id):
			return m, nil
		case m.isAnnouncement():
			h.announced(m)
		case m.isRequest() || m.Method == methodLog:
			r.hear(m, func(frame []byte) { h.notifyDetached(r.dialect, frame) })
		default:
			if token, update := m.progress(); token == id && r.progress != nil {
				r.progress(update)
			}
		}
	}
}

func (h *httpTransport) readFailure(err error) *failure {
	if errors.Is(err, errTooLarge) {
		return tooLarge(h.maxResult)
	}
	return h.broken(err)
}

// readEvent returns the data of the next server-sent event that has any.
func readEvent(r *bufio.Reader, limit int) ([]byte, error) {
	var data []byte
	for {
		line, err := readLine(r, limit-len(data), nil)
		if errors.Is(err, io.EOF) && len(data) > 0 {
			return data, nil
		}
		if err != nil {
			return nil, err
		}
		line = bytes.TrimRight(line, "\r\n")
		if len(line) == 0 && len(data) > 0 {
			return data, nil
		}
		if value, ok := bytes.CutPrefix(line, []byte("data:")); ok {
			if len(data) > 0 {
				data = append(data, '\n')
			}
			data = append(data, value...)
		}
	}
}

func readBody(response *http.Response, limit int) ([]byte, error) {
	if response.ContentLength > int64(limit) {
		return nil, errTooLarge
	}
	if response.ContentLength >= 0 {
		body := make([]byte, response.ContentLength)
		_, err := io.ReadFull(response.Body, body)
		return body, err
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, int64(limit)+1))
	if len(body) > limit {
		return nil, errTooLarge
	}
	return body, err
}

// refusal explains a status that is not a success.
func (h *httpTransport) refusal(response *http.Response, d dialect) *failure {
	status := response.StatusCode
	body, err := readBody(response, maxRefusalBytes)
	if err != nil {
		body = nil // a part of it might end in a part of a secret
	}
	f := &failure{
		summary:    fmt.Sprintf("the upstream answered with HTTP status %d", status),
		detail:     strings.TrimSpace(h.url.Host + " " + string(body)),
		mayHaveRun: status >= http.StatusInternalServerError,
	}
	reason := rpcError{Message: string(body)}
	if m, err := parseMessage(body); err == nil && m.Error != nil {
		reason = *m.Error
		f = reason.failure()
		f.status, f.detail = status, fmt.Sprintf("HTTP %d from %s", status, h.url.Host)
	}

	switch {
	case isSessionLost(status, reason, d):
		f.fault = faultSessionLost
	case status < http.StatusBadRequest:
		f.fault, f.summary = faultUnavailable, "the upstream answered with a redirect, which the gateway does not follow"
		f.detail = fmt.Sprintf("HTTP %d to %s", status, response.Header.Get("Location"))
		f.mayHaveRun = status == http.StatusSeeOther
	case status == http.StatusUnauthorized:
		f.fault, f.unauthorized = faultUnavailable, true
	case reason.Code == 0 && (status == http.StatusForbidden || status > http.StatusNotImplemented):
		f.fault = faultUnavailable
	}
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
