package mcp

import (
	"bufio"
	"errors"
	"io"
)

// envelopeBytes is the room that a message gets beyond the result limit, so that the limit is on
// the result itself.
const envelopeBytes = 16 << 10

var errTooLarge = errors.New("message too large")

// readLine returns the next line, valid until the next read. One over limit is abandoned.
func readLine(r *bufio.Reader, limit int) ([]byte, error) {
	var line []byte
	for {
		chunk, err := r.ReadSlice('\n')
		more := errors.Is(err, bufio.ErrBufferFull)
		if len(line)+len(chunk) > limit {
			return nil, errTooLarge
		}
		if err == nil && line == nil {
			return chunk, nil
		}
		line = append(line, chunk...)
		if errors.Is(err, io.EOF) && len(line) > 0 {
			return line, nil
		}
		if !more {
			return line, err
		}
	}
}

const (
	maxOutline       = 4 << 10
	maxOutlineString = 256
)

// outline reduces a JSON object of any size to its top level, with nested values and long strings
// emptied. That is enough to tell whose answer it was, wherever the id stands.
type outline struct {
	text        []byte
	depth       int
	inString    bool
	escaped     bool
	stringStart int
}

// Write is add.
func (o *outline) Write(chunk []byte) (int, error) {
	o.add(chunk)
	return len(chunk), nil
}

func (o *outline) add(chunk []byte) {
	for _, c := range chunk {
		if o.inString {
			o.addToString(c)
			continue
		}
		if c == '}' || c == ']' {
			o.depth--
		}
		if o.depth <= 1 && len(o.text) < maxOutline {
			o.text = append(o.text, c)
		}
		switch c {
		case '{', '[':
			o.depth++
		case '"':
			o.inString, o.stringStart = true, len(o.text)
		}
	}
}

func (o *outline) addToString(c byte) {
	o.inString = o.escaped || c != '"'
	o.escaped = !o.escaped && c == '\\'
	if o.depth > 1 || o.stringStart >= maxOutline {
		return
	}
	switch {
	case len(o.text)-o.stringStart < maxOutlineString:
		o.text = append(o.text, c)
	case !o.inString:
		o.text = append(o.text[:o.stringStart], '"')
	}
}

// message returns the outlined message, marked as unreadable, or nil if it was not one.
func (o *outline) message(why *failure) *message {
	m, err := parseMessage(o.text)
	if err != nil {
		return nil
	}
	m.unreadable = why
	return m
}
