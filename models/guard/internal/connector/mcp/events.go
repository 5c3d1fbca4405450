package mcp

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

// position is what a stream of server-sent events has said about resuming it.
type position struct {
	lastID string        // of the last whole event
	retry  time.Duration // zero if it named none
}

type event struct {
	name string
	data []byte
	// overflow stands for the data if that is over the limit.
	overflow *outline
}

// eventReader reads server-sent events.
type eventReader struct {
	lines    *bufio.Reader
	limit    int
	position *position
	// outlines has an event over the limit read to its end, so that its request can be told and the stream can go on.
	outlines bool
}

func newEventReader(stream io.Reader, limit int, at *position) *eventReader {
	return &eventReader{lines: bufio.NewReader(stream), limit: limit, position: at}
}

// next returns the next event that has any data.
func (r *eventReader) next() (event, error) {
	var e event
	id := r.position.lastID
	for {
		if r.skip("data:") {
			if err := r.readData(&e); err != nil {
				return event{}, err
			}
			continue
		}
		line, err := readLine(r.lines, r.limit, nil)
		if errors.Is(err, io.EOF) && e.hasData() {
			return e, nil // without its id: if it was cut short, it must come again
		}
		if err != nil {
			return event{}, err
		}
		line = bytes.TrimRight(line, "\r\n")
		if len(line) == 0 {
			r.position.lastID = id
			if e.hasData() {
				return e, nil
			}
			e = event{}
		}
		field, value, _ := strings.Cut(string(line), ":")
		value = strings.TrimPrefix(value, " ")
		switch field {
		case "event":
			e.name = value
		case "id":
			if httpguts.ValidHeaderFieldValue(value) {
				id = value
			}
		case "retry":
			if ms, err := strconv.ParseUint(value, 10, 32); err == nil {
				r.position.retry = time.Duration(max(ms, 1)) * time.Millisecond
			}
		}
	}
}

func (e event) hasData() bool { return len(e.data) > 0 || e.overflow != nil }

// skip passes over a prefix, if it comes next. It waits for no byte beyond the first that differs.
func (r *eventReader) skip(prefix string) bool {
	for n := 1; n <= len(prefix); n++ {
		if next, _ := r.lines.Peek(n); string(next) != prefix[:n] { // the next read fails too
			return false
		}
	}
	_, _ = r.lines.Discard(len(prefix))
	return true
}

// readData adds the rest of a line to an event's data. It keeps the space after the field's name, which JSON ignores.
func (r *eventReader) readData(e *event) error {
	room := r.limit - len(e.data)
	overflow := e.overflow
	if overflow != nil {
		room = -1
	} else if r.outlines {
		overflow = &outline{pending: e.data}
	}
	line, err := readLine(r.lines, room, overflow)
	if errors.Is(err, errTooLarge) && r.outlines {
		e.data = nil
		e.overflow = overflow
		return nil
	}
	if len(e.data) > 0 {
		e.data = append(e.data, '\n')
	}
	e.data = append(e.data, bytes.TrimRight(line, "\r\n")...)
	return err
}
