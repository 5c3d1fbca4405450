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

	"github.com/behalf-gateway/behalf/models/inflight"
)

// position is what a stream of server-sent events has said about resuming it.
type position struct {
	lastID string        // of the last whole event
	retry  time.Duration // zero if it named none
}

type event struct {
	name string
	data frame
}

// eventBuffer is how much of a stream is read at once. Every open stream holds as much.
const eventBuffer = 16 << 10

// eventReader reads server-sent events.
type eventReader struct {
	lines    *bufio.Reader
	limit    int
	position *position
	budget   *inflight.Budget
	outlines bool // as a frame's
}

func newEventReader(stream io.Reader, limit int, at *position, budget *inflight.Budget) *eventReader {
	return &eventReader{lines: bufio.NewReaderSize(stream, eventBuffer), limit: limit, position: at, budget: budget}
}

// next returns the next event that has any data, which the caller must close.
func (r *eventReader) next() (event, error) {
	e := event{data: frame{Spool: r.budget.NewSpool(), limit: r.limit, outlines: r.outlines}}
	if err := r.read(&e); err != nil {
		e.data.Close()
		return event{}, err
	}
	return e, nil
}

func (r *eventReader) read(e *event) error {
	id := r.position.lastID
	for {
		if r.skip("data:") {
			if err := r.readData(e); err != nil {
				return err
			}
			continue
		}
		line, err := readLine(r.lines, r.limit)
		if errors.Is(err, io.EOF) && !e.data.isEmpty() {
			return nil // without its id: if it was cut short, it must come again
		}
		if err != nil {
			return err
		}
		line = bytes.TrimRight(line, "\r\n")
		if len(line) == 0 {
			r.position.lastID = id
			if !e.data.isEmpty() {
				return nil
			}
			e.name = ""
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
	if !e.data.isEmpty() {
		if err := e.data.add([]byte("\n")); err != nil {
			return err
		}
	}
	return e.data.addLine(r.lines)
}
